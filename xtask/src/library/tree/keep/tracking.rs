//! Keeping a tree's manifest true while CMake and the build tool change the tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use rustix::process::Signal;

use super::entries::{DIRTY, ForeignEntries, may_be_compiled};
use super::trace::Trace;
use crate::base::failure::{FailureKind, kind_of};
use crate::cmake::{Generator, file_api, quiet};
use crate::exec::record::Record;
use crate::exec::{Executor, Ours, next_tick};
use crate::library::{BuildTree, dependency};
use crate::reuse::SourceListing;
use crate::reuse::launcher::journal::ActionJournal;
use crate::reuse::manifest::{Doubt, MANIFEST, Manifest};

/// This file lists the checkout's files as they were when the tree was last built.
const SOURCES: &str = "xtask-sources";

/// A tree's manifest while this run works on it.
#[derive(Default)]
pub struct Tracked {
    pub(in crate::library) manifest: Manifest,
    pub(super) foreign: ForeignEntries,
    /// Whether the tree still has the outputs of an earlier build.
    pub(super) is_kept: bool,
}

impl Tracked {
    pub(super) fn new(tree: &BuildTree) -> Tracked {
        let mut manifest = Manifest::new(&tree.source, &tree.chosen_options);
        manifest.shuns_cache = tree.toolchain.shuns_cache;
        manifest.dependencies = tree.toolchain.dependencies.clone();
        Tracked { manifest, ..Tracked::default() }
    }
}

fn sources_stored_in(dir: &Path) -> SourceListing {
    SourceListing(std::fs::read(dir.join(SOURCES)).unwrap_or_default())
}

/// Says why the tree `dir` may not have been built from its checkout's files as they are now.
pub fn why_outdated(dir: &Path, manifest: &Manifest) -> Option<String> {
    let then = sources_stored_in(dir);
    if dir.join(DIRTY).exists() || manifest.built_from != Some(then.digest()) {
        return Some("its last build failed, or was of only a part".to_owned());
    }
    let now = SourceListing::of(
        &manifest.source,
        &[dir.parent().filter(|it| *it != manifest.source).unwrap_or(dir).to_owned()],
    );
    let (then, now) = (then.stamps(), now.stamps());
    let edited =
        then.iter().filter(|(name, stamp)| now.get(*name) != Some(stamp)).map(|(name, _)| name);
    let added =
        now.keys().filter(|name| !then.contains_key(*name) && may_be_compiled(name.as_ref()));
    let names = edited.chain(added).map(|name| manifest.source.join(name));
    // CMake may also have read a file beside the project.
    let read = manifest
        .read_by_cmake
        .iter()
        .filter(|file| manifest.watches(file) && manifest.has_changed(file));
    let file = names.chain(read.filter(|file| !file.starts_with(dir)).cloned()).next()?;
    Some(format!(
        "{} has changed since it was built",
        file.strip_prefix(&manifest.source).unwrap_or(&file).display()
    ))
}

impl BuildTree {
    /// Returns the definitions that the project never read.
    pub(super) fn run_cmake_tracked(
        &self,
        exec: &Executor,
        sources: &SourceListing,
    ) -> Result<Vec<String>> {
        exec.create_dir(&self.dir)?;
        file_api::ask(exec, &self.dir)?;
        if exec.is_dry_run() {
            return self.run_cmake(exec, &[]).0;
        }
        // The commit is asked for first, so that one made while CMake runs counts as a change next time.
        let commit = self.commit(exec)?;
        let started = self.start_changing(exec)?;
        self.store_sources(exec, sources)?;
        let mut own_arguments = Trace::arguments(exec, self)?;
        own_arguments.extend(dependency::script::write(
            exec,
            &self.dir,
            &self.toolchain.dependencies,
            &self.options,
        )?);
        if !self.toolchain.is_left_to_project {
            own_arguments.push(quiet::script(exec, &self.dir, &self.options)?);
        }
        let (unused, journal) = self.run_cmake(exec, &own_arguments);
        let record = || {
            let Tracked { manifest, foreign, .. } = &mut *self.tracked.borrow_mut();
            let trace = Trace::take(exec, self, started)?;
            let mut read: BTreeSet<PathBuf> = journal.sources().map(Path::to_owned).collect();
            read.extend(journal.reads.iter().cloned());
            if let Ok(unused) = &unused {
                manifest.unused = unused.clone();
                self.add_cmake_files(manifest, trace)?;
                let configured = self.configured_files(&foreign.users)?;
                let is_generated_source =
                    |file: &&PathBuf| file.starts_with(&self.dir) && may_be_compiled(file);
                manifest.generated_sources =
                    configured.iter().filter(is_generated_source).cloned().collect();
                read.extend(configured);
            } else {
                manifest.doubt.get_or_insert(Doubt::CmakeFailed);
            }
            manifest.inputs = self.named_inputs(exec, manifest)?;
            manifest.inputs.surroundings.extend(commit);
            read.extend(manifest.read_by_cmake.iter().cloned());
            manifest.watch(read, &self.dir, started);
            anyhow::Ok(())
        };
        let recorded = record().and_then(|()| self.finish_changing(exec));
        unused.and_then(|unused| recorded.map(|()| unused))
    }

    /// Runs the build tool, and adds to the manifest what its actions have read.
    pub(in crate::library) fn build_tracked(
        &self,
        exec: &Executor,
        builds_all: bool,
        build: impl FnOnce() -> (Result<()>, ActionJournal),
    ) -> Result<()> {
        if exec.is_dry_run() {
            return build().0;
        }
        let started = self.start_changing(exec)?;
        let (built, journal) = build();
        let record = || {
            let outputs = self.outputs(&self.tracked.borrow().foreign)?;
            let manifest = &mut self.tracked.borrow_mut().manifest;
            let has_changed_files = manifest.restamp(&self.dir);
            manifest.add_actions(&journal, &self.dir, started);
            // SIGKILL can leave Make with a half-written file that looks current. Ninja trusts only its log.
            let killed = Some(FailureKind::Tool(128 + Signal::KILL.as_raw() as u8));
            if self.generator == Generator::Make
                && built.as_ref().is_err_and(|error| kind_of(error) == killed)
            {
                manifest.doubt.get_or_insert(Doubt::Killed);
            }
            let earlier_sources = manifest.built_from.clone();
            if builds_all && built.is_ok() {
                manifest.built_from = Some(self.stored_sources().digest());
            }
            let is_as_before = !has_changed_files && manifest.built_from == earlier_sources;
            let was_idle = built.is_ok() && journal.lines.is_empty() && is_as_before;
            anyhow::Ok(was_idle && manifest.outputs == outputs)
        };
        let recorded = match record() {
            // The stored manifest is still true.
            Ok(true) => exec.discard(&self.dir.join(DIRTY), Ours::Named),
            Ok(false) => self.finish_changing(exec),
            Err(error) => Err(error),
        };
        built.and(recorded)
    }

    /// Ninja looks at its inputs only when it starts, so it misses a source that the build rewrites, such as RCCL's version.
    pub(in crate::library) fn must_run_ninja_again(&self) -> bool {
        let Tracked { manifest, is_kept, .. } = &*self.tracked.borrow();
        let is_rewritten = |file: &PathBuf| manifest.has_changed(file);
        *is_kept
            && self.generator == Generator::Ninja
            && manifest.generated_sources.iter().any(is_rewritten)
    }

    pub(super) fn store_sources(&self, exec: &Executor, sources: &SourceListing) -> Result<()> {
        if exec.is_dry_run() || self.stored_sources() == *sources {
            return Ok(());
        }
        exec.write(&self.dir.join(SOURCES), &sources.0)
    }

    /// Without the list, every file counts as new.
    pub(super) fn stored_sources(&self) -> SourceListing {
        sources_stored_in(&self.dir)
    }

    pub(super) fn mark_dirty(
        &self,
        exec: &Executor,
        users_entries: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        if exec.is_dry_run() {
            return Ok(());
        }
        let names = users_entries.iter().map(|name| name.as_os_str().as_encoded_bytes());
        exec.write(&self.dir.join(DIRTY), Vec::from_iter(names).join(&0))
    }

    fn start_changing(&self, exec: &Executor) -> Result<SystemTime> {
        self.mark_dirty(exec, &self.tracked.borrow().foreign.users)?;
        next_tick(&self.dir)
    }

    /// Stores the manifest, whose modification time then says when the build ended.
    fn finish_changing(&self, exec: &Executor) -> Result<()> {
        let Tracked { manifest, foreign, .. } = &mut *self.tracked.borrow_mut();
        manifest.outputs = self.outputs(foreign)?;
        manifest.has_unknown_entries = !foreign.unknown.is_empty();
        manifest.store(exec, &self.dir.join(MANIFEST))?;
        exec.discard(&self.dir.join(DIRTY), Ours::Named)?;
        // A script may edit a file at once, and that file must be newer than the manifest.
        next_tick(&self.dir).map(drop)
    }
}
