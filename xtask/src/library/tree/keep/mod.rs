//! Deciding from a build directory's manifest how much of it can stay.

mod emptying;
mod entries;
mod inputs;
mod last_options;
mod trace;
mod tracking;

use anyhow::Result;

pub use self::last_options::last_options;
pub use self::tracking::{Tracked, why_outdated};
use crate::base::files;
use crate::base::text::unique;
use crate::cmake::Cache;
use crate::exec::{Executor, Ours};
use crate::library::BuildTree;
use crate::reuse::SourceListing;
use crate::reuse::manifest::{Doubt, InputChange, MANIFEST, Manifest};

const CHANGES_SHOWN: usize = 3;

/// How much of an earlier build may stay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Nothing,
    /// What FetchContent has downloaded stays, as long as it would download the same.
    Downloads,
    /// The whole tree stays if only source files were edited, and otherwise the downloads and the user's files.
    WhatIsSafe,
    /// The objects always stay. A change drops CMake's cache, and Ninja then recompiles where a command differs.
    Objects,
    /// The whole tree stays unchecked, with whatever CMake's cache remembers.
    Everything,
}

impl BuildTree {
    /// Returns the definitions that the project never read.
    pub(in crate::library) fn keep_and_run_cmake(
        &self,
        exec: &Executor,
        keep: Keep,
    ) -> Result<Vec<String>> {
        // The sources are listed before CMake runs, so that an edit made meanwhile counts as a change next time.
        let sources = self.list_sources();
        let last = if keep == Keep::Nothing { None } else { Manifest::of(&self.dir)? };
        let changes = || self.unsafe_changes(exec, last.as_ref(), &sources);
        let mut next = Tracked::new(self);
        match keep {
            Keep::Nothing => exec.delete(&self.dir, Ours::Output(&self.dir))?,
            Keep::Downloads => self.empty(exec, last.as_ref(), &changes()?, &mut next)?,
            Keep::WhatIsSafe => {
                let changes = changes()?;
                next.foreign = self.foreign_entries(exec, last.as_ref())?;
                if let (Some(manifest), []) = (&last, &changes[..]) {
                    self.store_sources(exec, &sources)?;
                    self.tracked.replace(Tracked {
                        manifest: manifest.clone(),
                        is_kept: true,
                        ..next
                    });
                    return Ok(manifest.unused.clone());
                } else if self.dir.exists() {
                    exec.report.note(format!(
                        "starting from an empty build directory: {}",
                        describe(&changes)
                    ));
                }
                self.empty(exec, last.as_ref(), &changes, &mut next)?;
            }
            Keep::Objects => self.drop_cache_after(exec, &changes()?)?,
            Keep::Everything if Cache::file(&self.dir).exists() => {
                next.foreign = self.foreign_entries(exec, last.as_ref())?;
                next.manifest.doubt = Some(Doubt::Unchecked);
                let remembered = last_options(&self.dir, last.as_ref())?;
                // Of two equal words the later one must stay, since the later definition wins.
                next.manifest.options =
                    unique(remembered.into_iter().chain(next.manifest.options).rev());
                next.manifest.options.reverse();
            }
            Keep::Everything => {}
        }
        self.tracked.replace(next);
        self.run_cmake_tracked(exec, &sources)
    }

    /// The changes since `last` after which the build tool alone might leave something old.
    fn unsafe_changes(
        &self,
        exec: &Executor,
        last: Option<&Manifest>,
        sources: &SourceListing,
    ) -> Result<Vec<InputChange>> {
        let Some(last) = last else { return Ok(vec![InputChange::Doubt(Doubt::NoManifest)]) };
        let doubt = if self.is_dirty() { Some(Doubt::Killed) } else { last.doubt.clone() };
        let built_at = self.dir.join(MANIFEST).metadata()?.modified()?;
        let mut changes = Vec::from_iter(doubt.map(InputChange::Doubt));
        changes.extend(last.changed_sources(&self.stored_sources(), sources, built_at));
        changes.extend(last.changed_inputs(&self.named_inputs(exec, last)?));
        changes.extend(last.changed_files());
        Ok(changes)
    }

    /// CMake's cache remembers a definition after its flag is dropped, and an option's old default.
    fn drop_cache_after(&self, exec: &Executor, changes: &[InputChange]) -> Result<()> {
        if changes.is_empty() || !Cache::file(&self.dir).exists() {
            return Ok(());
        }
        exec.report.note(format!("configuring from a fresh cache: {}", describe(changes)));
        let identification = files::matching(&self.dir, "CMakeFiles/[0-9]*.[0-9]*");
        let mut all = [Cache::file(&self.dir)].into_iter().chain(identification);
        all.try_for_each(|path| exec.delete(&path, Ours::Output(&self.dir)))
    }
}

fn describe(changes: &[InputChange]) -> String {
    let mut all = unique(changes.iter().map(InputChange::to_string));
    if all.len() > CHANGES_SHOWN {
        let rest = format!("and {} more", all.len() - CHANGES_SHOWN);
        all.splice(CHANGES_SHOWN.., [rest]);
    }
    all.join(", ")
}
