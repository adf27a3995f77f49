//! The proof as it is stored in the build directory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::names;
use super::outside::Outside;
use super::sources::Sources;
use crate::base::fingerprint::fingerprint;
use crate::cmake::compiler_cache::CacheKeys;
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};

const RECORD: &str = "xtask-proof.json";
/// Written when a build ends, and missing while one runs.
const AT_REST: &str = "xtask-at-rest";

/// The paths that were opened; `None` if that is not known, so that any may have been.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Opened(pub Option<BTreeSet<String>>);

impl Opened {
    pub fn may_hold(&self, path: &str) -> bool {
        self.0.as_ref().is_none_or(|paths| paths.contains(path))
    }

    pub fn add(&mut self, more: Opened) {
        self.0 = self.0.take().zip(more.0).map(|(some, more)| &some | &more);
    }
}

/// A source is named from the top of the sources. A generated file is named from the top of the build
/// directory, but by its whole path among those that were opened.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Proof {
    pub(super) sources: Sources,
    pub(super) outside: Outside,
    pub(super) environment: String,
    /// Of the variables that are known to change a build.
    pub(super) settings: String,
    pub(super) commit: String,
    /// Only if CMake has asked.
    pub(super) is_dirty: Option<bool>,
    /// The sources that CMake's own commands read; `None` where it could not be traced.
    pub(super) named: Option<BTreeSet<String>>,
    /// Those of which they only asked whether they are there.
    #[serde(default)]
    pub(super) sought: BTreeSet<String>,
    pub(super) opened_by_cmake: Opened,
    pub(super) opened_by_build: Opened,
    /// What the build will open at the least, whoever runs it.
    pub(super) named_in_rules: Opened,
    /// All that CMake made in an empty directory. The rest is the build's.
    pub(super) generated: BTreeSet<String>,
    pub(super) generated_dirs: BTreeSet<String>,
    pub(super) keys: CacheKeys,
    /// CMake ran on top of an older cache, or the build on top of older outputs, unchecked.
    pub(super) is_void: bool,
    pub(super) has_outputs: bool,
    /// A build has succeeded, and no source has changed since.
    pub(super) is_built: bool,
    /// When the last build ended, by the file system's clock; `None` if it was killed.
    #[serde(skip)]
    pub(super) rested_at: Option<SystemTime>,
}

impl Record for Proof {
    const FORMAT: u64 = 1;
}

impl Proof {
    pub fn of(dir: &Path) -> Result<Option<Proof>> {
        let Some(mut proof) = Proof::load(&dir.join(RECORD))? else { return Ok(None) };
        proof.rested_at = modified(&dir.join(AT_REST));
        if proof.rested_at.is_none() {
            proof.opened_by_build = Opened(None);
        }
        Ok(Some(proof))
    }

    pub fn save(&self, exec: &Executor, dir: &Path) -> Result<()> {
        self.store(exec, &dir.join(RECORD))
    }

    /// For a tree that is about to be built as it is, whatever has changed. `last` is its earlier proof.
    pub fn voided(mut self, last: Option<Proof>) -> Proof {
        if let Some(last) = last {
            (self.generated, self.generated_dirs) = (last.generated, last.generated_dirs);
        }
        Proof { is_void: true, has_outputs: true, ..self }
    }

    /// For a tree that has no outputs.
    pub fn start_afresh(&mut self, exec: &Executor, dir: &Path) -> Result<()> {
        self.opened_by_build = self.named_in_rules.clone();
        (self.has_outputs, self.is_built) = (false, false);
        self.rest(exec, dir)
    }

    /// For a tree that has taken over the outputs of `last`, from the directory `earlier`.
    pub(super) fn take_over(
        &mut self,
        exec: &Executor,
        dir: &Path,
        earlier: &Path,
        last: &Proof,
    ) -> Result<()> {
        self.opened_by_build = self.named_in_rules.clone();
        self.opened_by_build.add(last.opened_by_build.clone());
        (self.has_outputs, self.rested_at) = (true, last.rested_at);
        if last.rested_at.is_some() {
            exec.rename(&earlier.join(AT_REST), &dir.join(AT_REST))?;
        }
        Ok(())
    }

    pub(super) fn wake(&self, exec: &Executor, dir: &Path) -> Result<()> {
        exec.discard(&dir.join(AT_REST), Ours::Named)
    }

    pub(super) fn rest(&mut self, exec: &Executor, dir: &Path) -> Result<()> {
        exec.write(&dir.join(AT_REST), "")?;
        self.rested_at = modified(&dir.join(AT_REST));
        // A script may edit a file at once, and that must be newer than the mark.
        exec.next_tick(dir).map(drop)
    }

    pub fn keys(&self) -> &CacheKeys {
        &self.keys
    }

    pub fn outside(&self) -> &Outside {
        &self.outside
    }

    /// The generated files that are the project's own, and not CMake's.
    pub(super) fn projects_files(&self) -> impl Iterator<Item = &str> {
        self.generated.iter().map(String::as_str).filter(|path| !names::is_bookkeeping(path))
    }
}

pub(super) fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|file| file.modified()).ok()
}

/// For a build that runs CMake by itself, of which only the sources are known.
pub fn layout_of(source: &Path, outputs: &[PathBuf]) -> String {
    fingerprint(Sources::survey(source, outputs).layout())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Color, Reporter};

    #[test]
    fn a_file_written_right_after_a_build_is_newer_than_its_end() {
        let exec = Executor::new(Reporter::new(None, Color::Never), false);
        let (dir, mut proof) = (tempfile::tempdir().unwrap(), Proof::default());
        for _ in 0..20 {
            proof.rest(&exec, dir.path()).unwrap();
            let edited = tempfile::NamedTempFile::new_in(dir.path()).unwrap();
            assert!(modified(edited.path()) > proof.rested_at);
        }
    }
}
