//! Emptying a build directory of all but the user's files and the downloads that are still good.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::tracking::{DIRTY, Tracked, may_be_compiled};
use crate::base::{files, paths};
use crate::cmake::Rules;
use crate::exec::{Executor, Ours, is_build_tree};
use crate::library::BuildTree;
use crate::reuse::manifest::{Doubt, InputChange, MANIFEST, Manifest};

/// FetchContent's directory.
const DOWNLOADS: &str = "_deps";
const CMAKES_FILES: [&str; 4] =
    ["CMakeCache.txt", "Makefile", "build.ninja", "compile_commands.json"];

impl BuildTree {
    /// The names at the top of the tree that neither CMake nor a build can be shown to have made.
    pub(super) fn users_entries(
        &self,
        exec: &Executor,
        last: Option<&Manifest>,
    ) -> Result<BTreeSet<String>> {
        let before_kill = files::read(self.dir.join(DIRTY))?;
        // After a kill, or with no manifest, any name may be that of an output.
        let is_known = last.is_some() && before_kill.is_none();
        let is_output = |name: &str| {
            let path = self.dir.join(name);
            let is_new = last.is_some_and(|last| !last.outputs.contains(name));
            if before_kill.iter().flat_map(|names| names.split('\0')).any(|users| users == name) {
                return false;
            }
            let is_read = last.is_some_and(|last| last.watches(&path));
            let looks_generated = may_be_compiled(&path) || name.ends_with(".cmake");
            let may_be_made =
                !(is_known && is_new) && (path.is_dir() || is_read || looks_generated);
            may_be_made || CMAKES_FILES.contains(&name)
        };
        let mut names = self.top_names()?;
        names.retain(|name| !is_output(name));
        if !names.is_empty() {
            let rules = Rules::of(&self.dir)?;
            let is_input = |path: &Path| {
                path.is_file() && exec.check_deletable(path, Ours::Output(&self.dir)).is_err()
            };
            names.retain(|name| {
                let path = self.dir.join(name);
                !(rules.mentions(name) || rules.has_files_in(&path)) || is_input(&path)
            });
        }
        Ok(names)
    }

    /// Empties the tree of all but the good downloads and the user's entries, which `next` lists.
    pub(super) fn empty(
        &self,
        exec: &Executor,
        last: Option<&Manifest>,
        changes: &[InputChange],
        next: &mut Tracked,
    ) -> Result<()> {
        if last.is_none() && (next.users_entries.is_empty() || !is_build_tree(&self.dir)) {
            next.users_entries.clear();
            return exec.delete(&self.dir, Ours::Output(&self.dir));
        }
        let names = next.users_entries.iter().map(String::as_str).chain([MANIFEST, DIRTY]);
        let mut kept: Vec<PathBuf> = names.map(|name| self.dir.join(name)).collect();
        if let Some(last) = last {
            kept.extend(self.good_downloads(last, changes)?);
            // Should CMake fail, the next run still needs this list to decide whether the downloads can stay.
            next.manifest.read_by_cmake = last.read_by_cmake.clone();
        }
        self.mark_dirty(exec, &next.users_entries)?;
        exec.empty(&self.dir, &kept)
    }

    fn good_downloads(&self, last: &Manifest, changes: &[InputChange]) -> Result<Vec<PathBuf>> {
        let dir = self.dir.join(DOWNLOADS);
        // What is built from a download is in the directory that ends in `-build`.
        let is_download = |path: &Path| {
            let project = path.strip_prefix(&dir).ok().and_then(|inner| inner.iter().next());
            project.is_some_and(|project| !project.as_encoded_bytes().ends_with(b"-build"))
        };
        let may_change_one = |change: &InputChange| match change {
            InputChange::File { path, .. } => {
                let is_patch = path.extension().is_some_and(|end| end == "patch" || end == "diff");
                is_patch || last.read_by_cmake.contains(path) || is_download(path)
            }
            InputChange::Argument(_) | InputChange::Doubt(Doubt::Unchecked) => true,
            InputChange::Surroundings(_) | InputChange::Doubt(_) => false,
        };
        if dir.is_symlink() || changes.iter().any(may_change_one) {
            return Ok(Vec::new());
        }
        Ok(files::entries(&dir)?.into_iter().filter(|entry| is_download(entry)).collect())
    }

    /// The names at the top of the tree, without the tool's and Ninja's own files.
    pub(super) fn top_names(&self) -> Result<BTreeSet<String>> {
        let is_ours = |name: &String| {
            ["xtask-", ".xtask-", ".ninja_"].iter().any(|start| name.starts_with(start))
        };
        let names = files::entries(&self.dir)?.into_iter().map(|entry| paths::name_of(&entry));
        Ok(names.filter(|name| !is_ours(name)).collect())
    }
}
