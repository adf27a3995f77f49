//! Reusing any step's result through ccache.
//!
//! ccache is shown a compile: the source holds the step's key, and the object is its packed result. So ccache
//! writes each entry whole, checks it when read, limits the size, and shares it through its remote storage.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::Result;

use super::call::{self, Call};
use super::journal::{self, Phase, Reuse};
use super::key::Key;
use super::settings::{HAND_OVER, Settings};

/// By itself a current ccache evicts nothing from a store of few entries, however large they are.
const LARGE_ENTRY: usize = 256 * 1024;

/// A step that can be reused.
pub struct Step {
    pub key: Key,
    pub outputs: Vec<PathBuf>,
}

/// Gives the step's outputs and says what it said. If `describe` gives no step, the call just runs.
pub fn reuse(
    settings: &Settings,
    call: &Call,
    describe: impl Fn() -> Option<Step>,
) -> Result<(ExitStatus, Reuse)> {
    let entry = describe().and_then(|step| Some((Entry::of(settings, &step.key)?, step)));
    if let Some((entry, step)) = &entry
        && let Some(packed) = entry.fetch()
        && let Some([stdout, stderr, files @ ..]) = unpack(&packed).as_deref()
        && files.len() == step.outputs.len()
        && step.outputs.iter().zip(files).all(|(path, bytes)| std::fs::write(path, bytes).is_ok())
    {
        call::pass_on(stdout, stderr)?;
        return Ok((ExitStatus::default(), Reuse::Reused));
    }
    let done = call::capture(&mut call.command())?;
    call::pass_on(&done.stdout, &done.stderr)?;
    if let Some((entry, step)) = entry
        && done.status.success()
        // rocFFT reports a kernel that it could not store, and goes on.
        && !String::from_utf8_lossy(&done.stderr).to_lowercase().contains("error:")
        // An input that was saved meanwhile may have been read in either form.
        && describe().is_some_and(|now| now.key.digest() == step.key.digest())
        && let Ok(files) = step.outputs.iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()
    {
        entry.keep(&pack([done.stdout, done.stderr].into_iter().chain(files)));
    }
    Ok((done.status, Reuse::Made))
}

/// The same for a step that has nothing to do afterwards.
pub fn reuse_in(
    phase: Phase,
    settings: &Settings,
    call: &Call,
    describe: impl Fn() -> Option<Step>,
) -> Result<ExitStatus> {
    let (status, reuse) = reuse(settings, call, describe)?;
    journal::add(&settings.dir, phase, reuse);
    Ok(status)
}

struct Entry<'a> {
    settings: &'a Settings,
    store: &'a Path,
    scratch: tempfile::TempDir,
}

impl<'a> Entry<'a> {
    fn of(settings: &'a Settings, key: &Key) -> Option<Entry<'a>> {
        let (store, scratch) = (settings.store.as_deref()?, settings.scratch_dir().ok()?);
        // The number is that of the packing. A team's remote storage may serve several releases.
        std::fs::write(scratch.path().join("key.i"), format!("xtask 1 {}\n", key.digest())).ok()?;
        Some(Entry { settings, store, scratch })
    }

    fn fetch(&self) -> Option<Vec<u8>> {
        self.ask_ccache().then(|| std::fs::read(self.scratch.path().join("result.o")).ok())?
    }

    fn keep(&self, packed: &[u8]) {
        // Before the entry is there, so that it is not the one to go.
        if packed.len() >= LARGE_ENTRY && !self.settings.store_is_read_only {
            let _ = self.ccache().arg("--cleanup").status();
        }
        if std::fs::write(self.scratch.path().join("made"), packed).is_ok() {
            self.ask_ccache();
        }
    }

    fn ask_ccache(&self) -> bool {
        let mut ccache = self.ccache();
        ccache.arg(self.settings.dir.join(HAND_OVER)).args(["-c", "key.i", "-o", "result.o"]);
        ccache.status().is_ok_and(|status| status.success())
    }

    fn ccache(&self) -> Command {
        let mut ccache = Command::new("ccache");
        for name in ["CCACHE_DIRECT", "CCACHE_FILECLONE", "CCACHE_STATSLOG"] {
            ccache.env_remove(name);
        }
        ccache.env("CCACHE_DIR", self.store).envs([
            ("CCACHE_COMPILERCHECK", "none"),
            ("CCACHE_COMPILERTYPE", "other"),
            ("CCACHE_NODIRECT", "1"),
            // A cloned file has no checksum.
            ("CCACHE_NOFILECLONE", "1"),
            ("CCACHE_PREFIX", ""),
            ("CCACHE_SLOPPINESS", "locale"),
        ]);
        ccache.envs(self.settings.store_config.iter().map(|file| ("CCACHE_CONFIGPATH", file)));
        ccache.current_dir(&self.scratch).stdout(Stdio::null()).stderr(Stdio::null());
        ccache
    }
}

fn pack(parts: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    let mut packed = Vec::new();
    for mut part in parts {
        packed.extend((part.len() as u64).to_le_bytes());
        packed.append(&mut part);
    }
    packed
}

fn unpack(mut packed: &[u8]) -> Option<Vec<&[u8]>> {
    let mut parts = Vec::new();
    while !packed.is_empty() {
        let (length, rest) = packed.split_first_chunk()?;
        let (part, rest) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        parts.push(part);
        packed = rest;
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_come_back_whole_or_not_at_all() {
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..300 {
            let parts: Vec<Vec<u8>> = (0..random.usize(1..5))
                .map(|_| (0..random.usize(..20)).map(|_| random.u8(..)).collect())
                .collect();
            let packed = pack(parts.iter().cloned());
            assert_eq!(unpack(&packed).unwrap(), parts);
            let cut = unpack(&packed[..random.usize(..packed.len())]).unwrap_or_default();
            assert!(cut.len() < parts.len() && cut == parts[..cut.len()]);
        }
    }
}
