//! Telling what the builds have made in a tree from what the user has put there.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::{files, paths};
use crate::cmake::{Cache, Rules};
use crate::exec::{Executor, Ours};
use crate::library::BuildTree;
use crate::reuse::launcher::is_source;
use crate::reuse::manifest::Manifest;

const HEADER_ENDINGS: [&str; 6] = [".h", ".hh", ".hpp", ".cuh", ".inc", ".inl"];
/// This file exists while the tree changes, and lists the user's entries in it.
pub(super) const DIRTY: &str = "xtask-dirty";
/// FetchContent's directory.
pub(super) const DOWNLOADS: &str = "_deps";
/// Entries that can neither stay in their place nor be deleted are moved here.
pub(super) const SET_ASIDE: &str = "set-aside";
/// CMake owns these, with all that is in them.
const CMAKES: [&str; 8] = [
    ".cmake",
    "CMakeCache.txt",
    "CMakeFiles",
    "Makefile",
    "build.ninja",
    "cmake_install.cmake",
    "compile_commands.json",
    DOWNLOADS,
];

/// The topmost entries of a tree that no build can be shown to have made, as paths from its top.
#[derive(Default)]
pub struct ForeignEntries {
    pub users: BTreeSet<PathBuf>,
    /// These are the user's, or else those of a build that left no record.
    pub unknown: BTreeSet<PathBuf>,
}

impl BuildTree {
    pub(super) fn is_dirty(&self) -> bool {
        self.dir.join(DIRTY).exists()
    }

    pub(super) fn foreign_entries(
        &self,
        exec: &Executor,
        last: Option<&Manifest>,
    ) -> Result<ForeignEntries> {
        let before_kill = std::fs::read(self.dir.join(DIRTY)).unwrap_or_default();
        let before_kill = before_kill.split(|byte| *byte == 0).map(OsStr::from_bytes);
        let users: BTreeSet<&Path> =
            before_kill.map(Path::new).chain([SET_ASIDE.as_ref()]).collect();
        let is_record_whole =
            last.is_some_and(|last| !last.has_unknown_entries) && !self.is_dirty();
        let is_input = |path: &Path| {
            path.is_file() && exec.check_deletable(path, Ours::Output(&self.dir)).is_err()
        };
        let (mut foreign, mut rules) = (ForeignEntries::default(), None);
        let mut pending = self.names_in(&self.dir)?;
        while let Some(name) = pending.pop() {
            let path = self.dir.join(&name);
            if users.contains(name.as_path()) {
                foreign.users.insert(name);
                continue;
            }
            let (is_dir, is_at_top) = (path.is_dir(), name.iter().count() == 1);
            let is_recorded = last.is_some_and(|last| last.outputs.contains(&name));
            let is_new = is_record_whole && !is_recorded;
            // A log or a note may be written at the top while a build runs, and is then recorded with its outputs.
            let looks_like_a_note = is_at_top
                && !is_dir
                && !may_be_read_by_build(&path)
                && !last.is_some_and(|last| last.watches(&path));
            let looks_made = if is_dir {
                // A directory with a cache of its own may be a project of the user's.
                path.join("CMakeFiles").exists() && !Cache::file(&path).exists()
            } else {
                !is_at_top || path.extension() == Some("cmake".as_ref())
            };
            let is_made = is_cmakes(&name)
                || (!is_new && !looks_like_a_note && (is_recorded || looks_made))
                || {
                    let rules = match &rules {
                        Some(rules) => rules,
                        None => rules.insert(Rules::of(&self.dir)?),
                    };
                    rules.name(&self.dir, &name, is_dir) && !is_input(&path)
                };
            if is_made {
                pending.extend(self.names_below(&name)?);
            } else if is_new || looks_like_a_note {
                foreign.users.insert(name);
            } else {
                foreign.unknown.insert(name);
            }
        }
        Ok(foreign)
    }

    /// All entries but the `foreign` ones.
    pub(super) fn outputs(&self, foreign: &ForeignEntries) -> Result<BTreeSet<PathBuf>> {
        let (mut outputs, mut pending) = (BTreeSet::new(), self.names_in(&self.dir)?);
        while let Some(name) = pending.pop() {
            // A name that JSON cannot hold counts as the user's.
            if !foreign.users.contains(&name)
                && !foreign.unknown.contains(&name)
                && name.to_str().is_some()
            {
                pending.extend(self.names_below(&name)?);
                outputs.insert(name);
            }
        }
        Ok(outputs)
    }

    /// Does not enter a repository, whose work the deletion itself looks after.
    fn names_below(&self, name: &Path) -> Result<Vec<PathBuf>> {
        let dir = self.dir.join(name);
        let is_plain_dir = dir.symlink_metadata().is_ok_and(|found| found.is_dir());
        if !is_plain_dir || is_cmakes(name) || paths::is_top_of_checkout(&dir) {
            return Ok(Vec::new());
        }
        self.names_in(&dir)
    }

    /// The entries of `dir` as paths from the top of the tree, without the tool's and Ninja's own files.
    pub(super) fn names_in(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let is_ours = |name: &&Path| {
            let name = name.as_os_str().as_bytes();
            ["xtask-", ".xtask-", ".ninja_"].iter().any(|start| name.starts_with(start.as_bytes()))
        };
        let entries = files::entries(dir)?;
        let names = entries.iter().filter_map(|entry| entry.strip_prefix(&self.dir).ok());
        Ok(names.filter(|name| !is_ours(name)).map(Path::to_owned).collect())
    }
}

fn is_cmakes(name: &Path) -> bool {
    CMAKES.iter().any(|known| name.ends_with(known))
}

pub(super) fn may_be_read_by_build(file: &Path) -> bool {
    may_be_compiled(file) || file.extension() == Some("cmake".as_ref())
}

pub(super) fn may_be_compiled(file: &Path) -> bool {
    let is_header = |name: &str| HEADER_ENDINGS.iter().any(|ending| name.ends_with(ending));
    file.to_str().is_some_and(|name| is_source(name) || is_header(name))
}
