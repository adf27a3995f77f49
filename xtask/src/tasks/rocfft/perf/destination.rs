//! A directory that holds one commit's build, stands alone, and says what made it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::cached::Cached;
use super::settings::Inputs;
use super::workspace::Built;
use crate::base::fingerprint::fingerprint;
use crate::base::text::{join, unique};
use crate::base::{dirs, files, paths};
use crate::exec::record::Record;
use crate::exec::{Executor, Lock, Ours};
use crate::host::elf::SearchPath;

const RECORD: &str = "xtask-build.json";
/// `rocfft-perf` takes a destination for built when this exists, so it goes first and comes last.
const LIBRARY: &str = "lib/librocfft.so";
const BENCH: &str = "rocfft-bench";

#[derive(Clone, Serialize, Deserialize)]
pub struct BuildRecord {
    pub commit: String,
    pub name: String,
    pub repository: String,
    pub compiler_version: String,
    #[serde(flatten)]
    pub inputs: Inputs,
    /// The files that are ours, each with its size and time. All others are the user's.
    pub files: BTreeMap<PathBuf, String>,
}

impl Record for BuildRecord {
    const FORMAT: u64 = 1;
}

/// In the cache: where a commit was put, so that another name for it is a copy.
#[derive(Default, Serialize, Deserialize)]
struct KnownDestinations {
    destinations: Vec<PathBuf>,
}

impl Record for KnownDestinations {
    const FORMAT: u64 = 1;
}

pub struct Destination {
    pub dir: PathBuf,
}

impl Destination {
    pub fn lock(&self, exec: &Executor) -> Result<Lock> {
        exec.lock(&dirs::lock_file_for(&self.dir))
    }

    fn record(&self) -> Result<Option<BuildRecord>> {
        let stays_inside =
            |file: &PathBuf| file.components().all(|part| matches!(part, Component::Normal(_)));
        Ok(BuildRecord::load(&self.dir.join(RECORD))?
            .filter(|record| record.files.keys().all(stays_inside)))
    }

    /// Its record, if it holds this very build, whole and unchanged.
    pub fn holding(&self, commit: &str, inputs: &Inputs) -> Result<Option<BuildRecord>> {
        let inputs = &crate::exec::record::as_stored(inputs)?;
        let is_intact = |record: &BuildRecord| {
            record.files.iter().all(|(file, stamp)| stamp_of(&self.dir.join(file)) == *stamp)
        };
        Ok(self.record()?.filter(|record| {
            record.commit == commit && record.inputs == *inputs && is_intact(record)
        }))
    }

    /// Other places that may hold `commit`.
    pub fn known_for(commit: &str) -> Result<Vec<Destination>> {
        let known = KnownDestinations::load(&known_destinations_file(commit))?.unwrap_or_default();
        Ok(known.destinations.into_iter().map(|dir| Destination { dir }).collect())
    }

    /// Removes the build that is here, so that it cannot pass for the one that is wanted.
    pub fn retire(&self, exec: &Executor) -> Result<()> {
        let recorded = self
            .record()?
            .map(|record| record.files.into_keys().map(|file| self.dir.join(file)).collect());
        // Without a record, the build is build.py's.
        let files: Vec<PathBuf> = recorded.unwrap_or_else(|| {
            ["lib*/librocfft*", "*rocfft-bench", "*rocfft-rider"]
                .iter()
                .flat_map(|pattern| files::matching(&self.dir, pattern))
                .collect()
        });
        exec.delete(&self.dir.join(LIBRARY), Ours::Listed(&self.dir))?;
        for file in files
            .iter()
            .chain([&self.dir.join(RECORD)])
            .filter(|file| file.is_symlink() || !file.is_dir())
        {
            exec.discard(file, Ours::Listed(&self.dir))?;
            exec.discard_empty_dirs(file.parent().unwrap_or(file), &self.dir);
        }
        self.stages().iter().try_for_each(|stage| exec.discard(stage, Ours::Named))?;
        exec.discard_empty_dirs(&self.dir.join("lib"), &self.dir);
        Ok(())
    }

    fn stages(&self) -> [PathBuf; 2] {
        [
            self.dir.with_file_name(format!(".{}.xtask-new", paths::name_of(&self.dir))),
            self.dir.join(".xtask-new"),
        ]
    }

    /// Where the files gather: beside a new destination, inside one that has the user's files in it.
    fn stage(&self) -> PathBuf {
        let [beside, inside] = self.stages();
        if self.dir.exists() { inside } else { beside }
    }

    /// `cache` is the directory that no file may point back to.
    pub fn receive(
        &self,
        exec: &Executor,
        built: &Built,
        cache: &Path,
        wants_bench: bool,
        record: BuildRecord,
    ) -> Result<()> {
        self.fill(exec, record, |stage| {
            for dir in [&built.installed, &built.clients] {
                for file in files::files_under(dir)? {
                    let relative = file.strip_prefix(dir)?;
                    exec.copy(&file, &stage.join(relative))?;
                    point_at_own_library(exec, stage, relative, cache)?;
                }
            }
            // The bench clients were called riders before ROCm 6.0.
            for (old, new) in [("rocfft-rider", BENCH), ("dyna-rocfft-rider", "dyna-rocfft-bench")]
            {
                if stage.join(old).exists() && !stage.join(new).exists() {
                    exec.link(old.as_ref(), &stage.join(new))?;
                }
            }
            if !stage.join(LIBRARY).exists() && !stage.join("lib/librocfft.a").exists() {
                fail!(
                    "the build installed no {LIBRARY}";
                    "check that --repo is rocFFT, and any --cmake-options that move the library"
                );
            }
            if wants_bench && !stage.join(BENCH).exists() {
                fail!(
                    "the build made no {BENCH} in clients/staging";
                    "add --cmake-options -DBUILD_CLIENTS_BENCH=OFF if the library is enough"
                );
            }
            Ok(())
        })
    }

    pub fn copy_from(
        &self,
        exec: &Executor,
        other: &Destination,
        record: BuildRecord,
    ) -> Result<()> {
        let files = record.files.clone();
        self.fill(exec, record, |stage| {
            files.keys().try_for_each(|file| exec.copy(&other.dir.join(file), &stage.join(file)))
        })
    }

    fn fill(
        &self,
        exec: &Executor,
        mut record: BuildRecord,
        gather: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        if exec.is_dry_run() {
            exec.report.note(format!("not yet known: the files for {}", self.dir.display()));
            return Ok(());
        }
        let stage = self.stage();
        let filled = gather(&stage).and_then(|()| {
            let stamped =
                |file: PathBuf| Some((file.strip_prefix(&stage).ok()?.to_owned(), stamp_of(&file)));
            record.files = files::files_under(&stage)?.into_iter().filter_map(stamped).collect();
            record.store(exec, &stage.join(RECORD))?;
            self.publish(exec, &stage, &record)
        });
        exec.discard(&stage, Ours::Named)?;
        filled?;
        let others = Destination::known_for(&record.commit)?
            .into_iter()
            .map(|other| other.dir)
            .filter(|dir| dir.exists());
        let known = KnownDestinations { destinations: unique(others.chain([self.dir.clone()])) };
        // Losing this costs only speed.
        let _ = known.store(exec, &known_destinations_file(&record.commit));
        Ok(())
    }

    fn publish(&self, exec: &Executor, stage: &Path, record: &BuildRecord) -> Result<()> {
        if !self.dir.exists() {
            return exec.rename(stage, &self.dir);
        }
        // The record comes first: it names files to retire, and is not believed until all are there.
        let mut files: Vec<&Path> = record.files.keys().map(PathBuf::as_path).collect();
        files.sort_by_key(|file| (*file == Path::new(LIBRARY), file.starts_with("lib")));
        std::iter::once(Path::new(RECORD))
            .chain(files)
            .try_for_each(|file| exec.rename(&stage.join(file), &self.dir.join(file)))
    }
}

fn known_destinations_file(commit: &str) -> PathBuf {
    Cached::of_destinations().dir.join(format!("{}.json", fingerprint([commit])))
}

fn stamp_of(file: &Path) -> String {
    std::fs::read_link(file)
        .map_or_else(|_| files::stamp(file), |target| format!("-> {}", target.display()))
}

/// A program from the build tree would load whichever commit's library that tree holds later.
fn point_at_own_library(exec: &Executor, stage: &Path, file: &Path, cache: &Path) -> Result<()> {
    let path = stage.join(file);
    let Some(search) = SearchPath::of(&path)? else { return Ok(()) };
    let own = format!("$ORIGIN/{}lib", "../".repeat(file.components().count() - 1));
    // An empty entry, which CMake leaves as padding, means the current directory.
    let others =
        search.text.split(':').filter(|dir| !dir.is_empty() && !Path::new(dir).starts_with(cache));
    let Some(edits) = search.edits(&join(unique([own.as_str()].into_iter().chain(others)), ":"))
    else {
        anyhow::ensure!(
            !search.text.contains(cache.to_str().unwrap_or_default()),
            "no room for a new library path in {}",
            file.display()
        );
        return Ok(());
    };
    exec.patch(&path, &edits).context("cannot make the destination stand alone")
}
