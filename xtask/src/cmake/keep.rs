//! Keeping of a build directory what its manifest allows, and keeping that manifest true.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::rules::Rules;
use super::{BuildTree, Cache, CmakeCode, Generator, file_api};
use crate::base::failure::{Kind, kind_of};
use crate::base::text::unique;
use crate::base::{files, paths};
use crate::exec::record::Record;
use crate::exec::{Executor, Ours, next_tick};
use crate::reuse::Sources;
use crate::reuse::launcher::is_source;
use crate::reuse::launcher::journal::Journal;
use crate::reuse::manifest::{Change, MANIFEST, Manifest};

/// The checkout as it was when the tree was last built.
const SOURCES: &str = "xtask-sources";
/// Exists while the tree changes, and lists the user's entries in it.
const DIRTY: &str = "xtask-dirty";
/// FetchContent's directory.
const DOWNLOADS: &str = "_deps";
const CHANGES_SHOWN: usize = 3;

/// How much of an earlier build may stay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Nothing,
    /// What FetchContent has downloaded, while it would download the same.
    Downloads,
    /// The whole tree if only source files were edited, and otherwise the downloads and the user's files.
    WhatIsSafe,
    /// The objects, whatever happened: Ninja compiles again what a new cache changes the command of.
    Objects,
    /// Also whatever CMake's cache remembers.
    Everything,
}

/// A tree's manifest while this run works on it.
#[derive(Default)]
pub struct Tracked {
    manifest: Manifest,
    users_entries: BTreeSet<String>,
    /// Whether the tree still has the outputs of an earlier build.
    is_kept: bool,
}

impl BuildTree {
    /// Returns the definitions that the project never read.
    pub(super) fn keep_and_run_cmake(&self, exec: &Executor, keep: Keep) -> Result<Vec<String>> {
        // Before CMake runs, so that an edit made meanwhile counts as a change next time.
        let sources = self.survey();
        let last = match keep {
            Keep::Nothing => None,
            _ => Manifest::of(&self.dir)?,
        };
        let mut users_entries = BTreeSet::new();
        let mut manifest = Manifest::new(&self.source);
        match (keep, last) {
            (Keep::Everything, last) => {
                let is_unchecked = Cache::file(&self.dir).exists();
                manifest.doubt =
                    is_unchecked.then(|| "the last build kept it without checking it".to_owned());
                if let Some(last) = last {
                    (users_entries, manifest.options) = (self.users_entries(&last)?, last.options);
                }
            }
            (Keep::Objects, last) => self.drop_cache_if_changed(exec, last)?,
            (_, None) => {
                if keep == Keep::WhatIsSafe && self.dir.exists() {
                    exec.report.note("starting from an empty build directory: it has no manifest");
                }
                exec.delete(&self.dir, Ours::Output(&self.dir))?;
            }
            (_, Some(last)) => {
                let changes = self.unsafe_changes(exec, &last, &sources)?;
                if keep == Keep::WhatIsSafe {
                    users_entries = self.users_entries(&last)?;
                    if changes.is_empty() {
                        self.store_sources(exec, &sources)?;
                        let unused = last.unused.clone();
                        self.tracked.replace(Tracked {
                            manifest: last,
                            users_entries,
                            is_kept: true,
                        });
                        return Ok(unused);
                    }
                    exec.report.note(format!(
                        "starting from an empty build directory: {}",
                        describe(&changes)
                    ));
                }
                self.empty(exec, &users_entries, &last, &changes)?;
                // A failed run of CMake would leave nothing to tell later whether the downloads are good.
                manifest.read_by_cmake = last.read_by_cmake;
            }
        }
        manifest.options =
            unique(manifest.options.into_iter().chain(self.chosen_options.clone()).rev());
        manifest.options.reverse();
        self.tracked.replace(Tracked { manifest, users_entries, is_kept: false });
        self.run_cmake_tracked(exec, &sources)
    }

    /// LLVM has no HIP: its dependency files are whole, and its sources too many to list.
    fn survey(&self) -> Sources {
        if self.toolchain.hip.is_none() {
            return Sources::default();
        }
        let prefix = self.options.value("CMAKE_INSTALL_PREFIX");
        let prefix = prefix.map(|prefix| paths::absolute_from(&self.dir, prefix.as_ref()));
        let timings = self.toolchain.timings_dir.as_ref().map(paths::absolute);
        // The parent also holds the other build type, and the logs.
        let written =
            self.dir.parent().map(Path::to_owned).into_iter().chain(prefix).chain(timings);
        let holds_sources =
            |dir: &PathBuf| self.source.starts_with(dir) || dir.join("CMakeLists.txt").exists();
        let outputs = written.filter(|dir| dir.starts_with(&self.source) && !holds_sources(dir));
        let outputs = outputs.chain([self.dir.clone()]).flat_map(|dir| [paths::resolve(&dir), dir]);
        Sources::survey(&self.source, &unique(outputs))
    }

    fn store_sources(&self, exec: &Executor, sources: &Sources) -> Result<()> {
        if exec.is_dry_run() || self.stored_sources() == *sources {
            return Ok(());
        }
        exec.write(&self.dir.join(SOURCES), &sources.0)
    }

    /// Without the list, every file counts as new.
    fn stored_sources(&self) -> Sources {
        Sources(std::fs::read(self.dir.join(SOURCES)).unwrap_or_default())
    }

    /// The changes since `last` after which the build tool alone might leave something old.
    fn unsafe_changes(
        &self,
        exec: &Executor,
        last: &Manifest,
        sources: &Sources,
    ) -> Result<Vec<Change>> {
        let was_killed = self.dir.join(DIRTY).exists();
        let doubt =
            was_killed.then(|| "the last build was killed".to_owned()).or(last.doubt.clone());
        let mut changes =
            Vec::from_iter(doubt.map(|description| Change { file: None, description }));
        let built_at = self.dir.join(MANIFEST).metadata()?.modified()?;
        for change in last.changed_sources(&self.stored_sources(), sources) {
            match &change.file {
                Some(file)
                    if last.is_plain_edit(file, built_at)
                        && !self.may_cmake_read(last, file)? => {}
                _ => changes.push(change),
            }
        }
        changes.extend(last.changed_inputs(&self.named_inputs(exec, last)?));
        changes.extend(last.changed_files());
        Ok(changes)
    }

    /// CMake does not list what `file(READ)` or a program of its own reads.
    fn may_cmake_read(&self, last: &Manifest, file: &Path) -> Result<bool> {
        let own = last.read_by_cmake.iter().filter(|file| file.starts_with(&self.source));
        let code = CmakeCode::of_files(own)?;
        let name = paths::name_of(file).to_lowercase();
        let readers =
            ["file(read", "file(strings", "file(md5", "file(sha", "file(copy", "execute_process("];
        Ok(readers
            .iter()
            .flat_map(|start| code.arguments_after(start))
            .any(|rest| rest.contains(&name)))
    }

    /// The names at the top of the tree that no run of ours has made, and that the rules do not make.
    fn users_entries(&self, last: &Manifest) -> Result<BTreeSet<String>> {
        if let Some(listed) = files::read(self.dir.join(DIRTY))? {
            return Ok(listed.split_terminator('\0').map(str::to_owned).collect());
        }
        let mut names = self.top_names()?;
        names.retain(|name| !last.outputs.contains(name));
        if !names.is_empty() {
            let rules = Rules::of(&self.dir)?;
            names.retain(|name| !rules.mentions(name) && !rules.has_files_in(&self.dir.join(name)));
        }
        Ok(names)
    }

    /// Without the tool's and Ninja's own files.
    fn top_names(&self) -> Result<BTreeSet<String>> {
        let names = files::entries(&self.dir)?.into_iter().map(|entry| paths::name_of(&entry));
        Ok(names
            .filter(|name| {
                !["xtask-", ".xtask-", ".ninja_"].iter().any(|start| name.starts_with(start))
            })
            .collect())
    }

    fn empty(
        &self,
        exec: &Executor,
        users_entries: &BTreeSet<String>,
        last: &Manifest,
        changes: &[Change],
    ) -> Result<()> {
        let downloads = self.dir.join(DOWNLOADS);
        let may_change_a_download = |change: &Change| match &change.file {
            Some(file) => {
                let is_patch = file.extension().is_some_and(|end| end == "patch" || end == "diff");
                is_patch || last.read_by_cmake.contains(file) || is_in_download(&downloads, file)
            }
            None => {
                change.description.starts_with("the option")
                    || change.description.contains("generator")
            }
        };
        let mut kept: Vec<PathBuf> = users_entries.iter().map(|name| self.dir.join(name)).collect();
        kept.extend([MANIFEST, DIRTY].map(|name| self.dir.join(name)));
        if !changes.iter().any(may_change_a_download) && !downloads.is_symlink() {
            kept.extend(
                files::entries(&downloads)?
                    .into_iter()
                    .filter(|entry| is_in_download(&downloads, entry)),
            );
        }
        self.mark_dirty(exec, users_entries)?;
        exec.empty(&self.dir, &kept)
    }

    /// CMake's cache remembers a definition after its flag is dropped, and an option's old default.
    fn drop_cache_if_changed(&self, exec: &Executor, last: Option<Manifest>) -> Result<()> {
        let reason = match last {
            _ if !Cache::file(&self.dir).exists() => return Ok(()),
            None => "the build directory has no manifest".to_owned(),
            Some(last) => describe(&self.unsafe_changes(exec, &last, &Sources::default())?),
        };
        if reason.is_empty() {
            return Ok(());
        }
        exec.report.note(format!("configuring from a fresh cache: {reason}"));
        let identification = files::matching(&self.dir, "CMakeFiles/[0-9]*.[0-9]*");
        let mut all = [Cache::file(&self.dir)].into_iter().chain(identification);
        all.try_for_each(|path| exec.delete(&path, Ours::Output(&self.dir)))
    }

    fn run_cmake_tracked(&self, exec: &Executor, sources: &Sources) -> Result<Vec<String>> {
        exec.create_dir(&self.dir)?;
        file_api::ask(exec, &self.dir)?;
        if exec.is_dry_run() {
            return self.run_cmake(exec).0;
        }
        let before = self.named_inputs(exec, &Manifest::default())?;
        let started = self.start_changing(exec)?;
        self.store_sources(exec, sources)?;
        let (unused, journal) = self.run_cmake(exec);
        let record = || {
            let Tracked { manifest, users_entries, .. } = &mut *self.tracked.borrow_mut();
            let mut read: BTreeSet<PathBuf> =
                journal.sources().map(Path::to_owned).chain(journal.reads.clone()).collect();
            match &unused {
                Ok(unused) => {
                    (manifest.unused, manifest.read_by_cmake) = (unused.clone(), BTreeSet::new());
                    self.add_cmake_files(manifest)?;
                    let configured = self.configured_files(users_entries)?;
                    let is_generated_source =
                        |file: &&PathBuf| file.starts_with(&self.dir) && may_be_compiled(file);
                    manifest.generated_sources =
                        configured.iter().filter(is_generated_source).cloned().collect();
                    read.extend(configured);
                    manifest.inputs = self.named_inputs(exec, manifest)?;
                }
                Err(_) => manifest.doubt = Some("CMake did not finish".to_owned()),
            }
            // A commit made while CMake ran must count as a change.
            manifest
                .inputs
                .extend(before.into_iter().filter(|(name, _)| !name.contains("compiler")));
            read.extend(manifest.read_by_cmake.clone());
            manifest.watch(read, &self.dir, started);
            anyhow::Ok(())
        };
        let recorded = record().and_then(|()| self.finish_changing(exec));
        unused.and_then(|unused| recorded.map(|()| unused))
    }

    /// Runs the build tool, and adds to the manifest what its steps have read.
    pub(super) fn build_tracked(
        &self,
        exec: &Executor,
        build: impl FnOnce() -> (Result<()>, Journal),
    ) -> Result<()> {
        if exec.is_dry_run() {
            return build().0;
        }
        let started = self.start_changing(exec)?;
        let (built, journal) = build();
        let record = || {
            let outputs = self.outputs()?;
            let manifest = &mut self.tracked.borrow_mut().manifest;
            let has_changed_files = manifest.restamp(&self.dir);
            manifest.add_steps(&journal, &self.dir, started);
            // Make deletes the file that it was making on any other signal, and Ninja trusts only its log.
            let killed = Some(Kind::Tool(128 + libc::SIGKILL as u8));
            if self.generator == Generator::Make
                && built.as_ref().is_err_and(|error| kind_of(error) == killed)
            {
                manifest.doubt = Some("Make was killed, and may have left half a file".to_owned());
            }
            anyhow::Ok(
                built.is_ok()
                    && journal.lines.is_empty()
                    && !has_changed_files
                    && manifest.outputs == outputs,
            )
        };
        let recorded = record().and_then(|was_idle| match was_idle {
            true => exec.discard(&self.dir.join(DIRTY), Ours::Named),
            false => self.finish_changing(exec),
        });
        built.and(recorded)
    }

    /// Ninja looks at its inputs only when it starts, and RCCL rewrites the source of its version later.
    pub(super) fn must_run_ninja_again(&self) -> bool {
        let Tracked { manifest, is_kept, .. } = &*self.tracked.borrow();
        let is_rewritten = |file: &PathBuf| manifest.has_changed(file);
        *is_kept
            && self.generator == Generator::Ninja
            && manifest.generated_sources.iter().any(is_rewritten)
    }

    fn mark_dirty(&self, exec: &Executor, users_entries: &BTreeSet<String>) -> Result<()> {
        if exec.is_dry_run() {
            return Ok(());
        }
        exec.write(
            &self.dir.join(DIRTY),
            String::from_iter(users_entries.iter().map(|name| format!("{name}\0"))),
        )
    }

    fn start_changing(&self, exec: &Executor) -> Result<SystemTime> {
        self.mark_dirty(exec, &self.tracked.borrow().users_entries)?;
        next_tick(&self.dir)
    }

    fn outputs(&self) -> Result<BTreeSet<String>> {
        Ok(&self.top_names()? - &self.tracked.borrow().users_entries)
    }

    /// The manifest's own time is that of the build's end.
    fn finish_changing(&self, exec: &Executor) -> Result<()> {
        let outputs = self.outputs()?;
        let manifest = &mut self.tracked.borrow_mut().manifest;
        manifest.outputs = outputs;
        manifest.store(exec, &self.dir.join(MANIFEST))?;
        exec.discard(&self.dir.join(DIRTY), Ours::Named)?;
        // A script may edit a file at once, and that must be newer.
        next_tick(&self.dir).map(drop)
    }
}

fn may_be_compiled(file: &Path) -> bool {
    file.to_str()
        .is_some_and(|name| is_source(name) || name.ends_with(".h") || name.ends_with(".hpp"))
}

/// Whether `path` is in a download or in FetchContent's account of it, and not in what is built from it.
fn is_in_download(downloads: &Path, path: &Path) -> bool {
    let project = path.strip_prefix(downloads).ok().and_then(|inner| inner.iter().next());
    project.is_some_and(|project| !project.as_encoded_bytes().ends_with(b"-build"))
}

fn describe(changes: &[Change]) -> String {
    let mut all = unique(changes.iter().map(|change| change.description.clone()));
    if all.len() > CHANGES_SHOWN {
        let rest = format!("and {} more", all.len() - CHANGES_SHOWN);
        all.splice(CHANGES_SHOWN.., [rest]);
    }
    all.join(", ")
}
