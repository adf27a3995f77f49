//! The one way to get a tree ready to compile: keep what may be kept, run CMake, and check what it did.

use std::path::Path;

use anyhow::Result;

use super::reuse::Reuse;
use super::{BuildTree, Cache, TargetCheck};
use crate::base::text::{nearest, quote};
use crate::base::{files, paths};
use crate::exec::{Executor, Ours};

/// How much of an earlier build may stay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Nothing,
    /// CMake's identification of the compilers, if nothing has changed since.
    Identification,
    /// What the tree's record shows to be as a clean build would make it.
    WhatIsProven,
    /// The same, after the sources were exchanged for another commit's.
    AcrossCommits(Changes),
    /// The objects, whatever happened: Ninja compiles again what a new cache changes the command of.
    Objects,
    /// Also whatever CMake's cache remembers.
    Everything,
}

/// What differs between two commits that the build tool would not notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Changes {
    /// Options, generated files or programs may have come or gone.
    pub structure: bool,
    /// A header that only device code includes. clang does not list those, though the compiler cache sees them.
    pub device_headers: bool,
}

impl BuildTree {
    pub fn configure(
        &self,
        exec: &Executor,
        keep: Keep,
        targets: Option<&TargetCheck>,
    ) -> Result<()> {
        let unused = self.keep_and_run_cmake(exec, keep)?;
        if exec.is_dry_run() {
            return Ok(());
        }
        self.warn_of_unused(exec, &unused)?;
        self.check_toolchain(exec)?;
        targets.map_or(Ok(()), |targets| targets.run(exec, &self.dir, self.toolchain.hip.as_ref()))
    }

    /// Returns the definitions that the project never read.
    fn keep_and_run_cmake(&self, exec: &Executor, keep: Keep) -> Result<Vec<String>> {
        let fresh_cache = |reason: &str| {
            exec.report.note(format!("configuring from a fresh cache: {reason}"));
            self.drop_cache(exec)
        };
        match keep {
            Keep::Nothing => exec.delete(&self.dir, Ours::Output(&self.dir))?,
            Keep::Identification => return self.configure_anew(exec),
            Keep::WhatIsProven => match self.reuse()? {
                Reuse::Everything(unused) => return Ok(unused),
                Reuse::Objects(reason) => fresh_cache(reason)?,
                Reuse::Nothing(reason) if self.dir.exists() => {
                    exec.report.note(format!("the build directory cannot be kept: {reason}"));
                    exec.delete(&self.dir, Ours::Output(&self.dir))?;
                }
                Reuse::Nothing(_) => {}
            },
            // CMake runs even with none of its files changed: a version header may hold the commit.
            Keep::AcrossCommits(changes) => {
                match self.reuse()? {
                    Reuse::Nothing(_) => exec.delete(&self.dir, Ours::Output(&self.dir))?,
                    Reuse::Everything(_) if !changes.structure => {}
                    _ => keep_only_objects(exec, &self.dir)?,
                }
                if changes.device_headers {
                    discard_objects(exec, &self.dir)?;
                }
            }
            Keep::Objects if Cache::file(&self.dir).exists() => match self.reuse()? {
                Reuse::Everything(_) => {}
                Reuse::Objects(reason) | Reuse::Nothing(reason) => fresh_cache(reason)?,
            },
            Keep::Objects | Keep::Everything => {}
        }
        self.run_cmake_and_record(exec)
    }

    /// CMake only warns of these, which is how a renamed option goes unnoticed. What nobody asked for is no news.
    fn warn_of_unused(&self, exec: &Executor, unused: &[String]) -> Result<()> {
        let cache = Cache::of(&self.dir)?;
        for name in unused {
            let problem = format!("this checkout never read the option {name}");
            if self.options.users().value(name).is_some() {
                let known = cache.lines().map(|(name, _)| name);
                let nearest =
                    nearest(name, known.filter(|known| !unused.iter().any(|name| name == known)));
                exec.report.warn(
                    match strsim::osa_distance(&name.to_lowercase(), &nearest.to_lowercase()) {
                        0..=2 => format!("{problem}; did you mean {nearest}?"),
                        _ => format!(
                            "{problem}; `cmake -LH -N {}` lists its options",
                            quote(&self.dir)
                        ),
                    },
                );
            } else if let Some(asker) = self.options.asker_of(name) {
                exec.report.warn(format!("{asker} has no effect: {problem}"));
            }
        }
        Ok(())
    }
}

fn discard_objects(exec: &Executor, dir: &Path) -> Result<()> {
    let is_object =
        |file: &&std::path::PathBuf| file.extension().is_some_and(|extension| extension == "o");
    files::files_under(dir)?
        .iter()
        .filter(is_object)
        .try_for_each(|object| exec.discard(object, Ours::Output(dir)))
}

/// Deletes the cache and every generated file and program, so that none outlives its commit. What stays
/// is checked by the build tool against its command and its inputs.
fn keep_only_objects(exec: &Executor, dir: &Path) -> Result<()> {
    for entry in files::entries(dir)? {
        let name = paths::name_of(&entry);
        // `_deps` holds FetchContent's downloads, which it checks by itself.
        if name.ends_with(".dir") || [".ninja_log", ".ninja_deps", "_deps"].contains(&name.as_str())
        {
            continue;
        }
        if entry.is_dir() && !entry.is_symlink() {
            keep_only_objects(exec, &entry)?;
            exec.discard_empty_dirs(&entry, &entry);
        } else {
            exec.discard(&entry, Ours::Output(dir))?;
        }
    }
    Ok(())
}
