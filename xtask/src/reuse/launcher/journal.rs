//! A line from each action: whether it was reused and its CPU time for the summary, and what it read for the manifest.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::call::absolute_path;
use super::history::Cause;
use super::settings::LauncherSettings;
use super::store::write_atomically;
use crate::base::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Hipify,
    HostCode,
    Kernels,
    GpuLink,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Reuse {
    Reused,
    Made,
    /// It ran uncached, for this reason.
    NotUnderstood(String),
    /// A small part of another action. Counting it would make the share of reused work look larger.
    Uncounted,
}

/// A way to make a compile that was not reused for less.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Shortcut {
    PrecompiledHeaders,
    EarlyStop,
    ByGpu,
}

#[derive(Serialize, Deserialize)]
pub struct Saving {
    pub shortcut: Shortcut,
    pub uses: usize,
    /// This is negative for what the shortcut cost.
    pub cpu_seconds: f64,
}

/// What became of a compile that was meant for another machine.
#[derive(Serialize, Deserialize)]
pub enum Placement {
    Elsewhere {
        retries: usize,
        cpu_seconds: f64,
    },
    /// It ran on this machine after all, for this reason.
    Here(String),
}

/// How an action that was not reused came about.
#[derive(Default, Serialize, Deserialize)]
pub struct Effort {
    pub savings: Vec<Saving>,
    pub placement: Option<Placement>,
}

#[derive(Serialize, Deserialize)]
pub struct JournalLine {
    /// The process id lets a trace of the build be matched with the action.
    process: u32,
    pub phase: Phase,
    pub reuse: Reuse,
    pub cpu_seconds: f64,
    /// The file that it compiled or translated.
    pub source: Option<PathBuf>,
    /// Why it was not reused, if the user has asked.
    pub causes: Vec<Cause>,
    pub effort: Effort,
    /// The name of the file that lists its other inputs. Thousands of kernels may share one list.
    reads: String,
}

impl JournalLine {
    /// A lost line would leave inputs out of the manifest, so that fails the action.
    pub(super) fn add(
        settings: &LauncherSettings,
        phase: Phase,
        (reuse, causes, effort): (Reuse, Vec<Cause>, Effort),
        source: Option<&str>,
        reads: &[PathBuf],
    ) -> Result<()> {
        let add = || {
            let dir = std::env::current_dir()?;
            let source = source.map(|source| absolute_path(&dir, source.as_ref()));
            let others = reads.iter().map(|file| absolute_path(&dir, file));
            let others = others.filter(|file| Some(file) != source.as_ref());
            let list =
                others.map(|file| file.into_os_string()).collect::<Vec<_>>().join("\0".as_ref());
            let reads = blake3::hash(list.as_bytes()).to_string();
            if !list_file(settings, &reads).exists() {
                write_atomically(&list_file(settings, &reads), list.as_bytes())?;
            }
            let (process, cpu_seconds) = (std::process::id(), cpu_seconds());
            let line =
                JournalLine { process, phase, reuse, cpu_seconds, source, causes, effort, reads };
            let mut file =
                std::fs::File::options().create(true).append(true).open(file_in(settings))?;
            anyhow::Ok(file.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?)
        };
        add().with_context(|| format!("cannot write in {}", settings.run_dir().display()))
    }
}

fn list_file(settings: &LauncherSettings, name: &str) -> PathBuf {
    settings.run_dir().join("reads").join(name)
}

pub fn file_in(settings: &LauncherSettings) -> PathBuf {
    settings.run_dir().join("journal")
}

/// The actions of one run of CMake or of the build tool.
#[derive(Default)]
pub struct ActionJournal {
    pub lines: Vec<JournalLine>,
    /// All that the actions read besides their sources.
    pub reads: BTreeSet<PathBuf>,
}

impl ActionJournal {
    pub fn of(settings: &LauncherSettings) -> Result<ActionJournal> {
        let text = files::read_or_empty(file_in(settings))?;
        // An action that left half a line has failed.
        let lines: Vec<JournalLine> =
            text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let mut reads = BTreeSet::new();
        for list in lines.iter().map(|line| &line.reads).collect::<BTreeSet<_>>() {
            let file = list_file(settings, list);
            let list =
                std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let names = list.split(|byte| *byte == 0).filter(|name| !name.is_empty());
            reads.extend(names.map(<[u8]>::to_vec));
        }
        let reads = reads.iter().map(|name| OsStr::from_bytes(name).into()).collect();
        Ok(ActionJournal { lines, reads })
    }

    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.lines.iter().filter_map(|line| line.source.as_deref())
    }
}

/// The CPU time of this process, and of all its descendants that have ended so far.
pub fn cpu_seconds() -> f64 {
    let times = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].into_iter().flat_map(|who| {
        // SAFETY: all-zero is a valid `rusage`.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: the call writes only to `usage`.
        unsafe { libc::getrusage(who, &mut usage) };
        [usage.ru_utime, usage.ru_stime]
    });
    times.map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

/// The result of `work`, and its CPU time.
pub(super) fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let before = cpu_seconds();
    (work(), cpu_seconds() - before)
}
