//! Exchanging the installed FBGEMM for another so that either can be had back, even after `kill -9`.
//!
//! The old files move into `moving`. Once all are there it is renamed `previous`, and from then on
//! whatever FBGEMM is in site-packages is the new one.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::fit::Package;
use crate::base::failure::no_longer_a_refusal;
use crate::base::text::unique;
use crate::base::{files, paths};
use crate::exec::{Executor, Ours};
use crate::python::Environment;

const PACKAGE: &str = "fbgemm_gpu";

pub struct Swap<'a> {
    pub exec: &'a Executor,
    pub environment: &'a Environment,
    pub site: &'a Path,
}

impl Swap<'_> {
    fn scratch(&self, name: &str) -> PathBuf {
        self.site.join(".xtask-swap").join(name)
    }

    /// The new package is unpacked here, on the same file system, so that it can be renamed into place.
    pub fn stage(&self) -> PathBuf {
        self.scratch("new")
    }

    pub fn is_pending(&self) -> bool {
        self.scratch("moving").exists() || self.scratch("previous").exists()
    }

    pub fn owners(&self, dir: &Path) -> Result<Vec<Package>> {
        Package::all_in(self.exec, self.environment, dir)
    }

    /// Lists FBGEMM's own directories in `dir` whole, and its other files one by one, since other packages
    /// may share their directories.
    fn owned_paths(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let movable = |file: String| {
            let top = file.split('/').next().unwrap_or_default();
            PathBuf::from(if top == PACKAGE || top.ends_with("-info") { top } else { &file })
        };
        let files = self.owners(dir)?.into_iter().flat_map(|owner| owner.files).map(movable);
        let is_inside = |file: &PathBuf| {
            file.components().all(|part| matches!(part, Component::Normal(_)))
                && !file.as_os_str().is_empty()
        };
        let mut files = unique(files.chain([PACKAGE.into()]));
        files.retain(|file| is_inside(file) && paths::is_present(&dir.join(file)));
        // The metadata tells the next run what to clear, so it is the first to arrive.
        files.sort_by_key(|file| !file.to_string_lossy().ends_with("-info"));
        Ok(files)
    }

    /// Puts the staged package in the place of every distribution that owns `fbgemm_gpu/`.
    pub fn exchange(&self) -> Result<()> {
        let (exec, moving, stage) = (self.exec, self.scratch("moving"), self.stage());
        let (old, new) = (self.owned_paths(self.site)?, self.owned_paths(&stage)?);
        // Another package's file of the same name must come back too, if the new one fails.
        let in_the_way = new.iter().filter(|file| paths::is_present(&self.site.join(file)));
        let old = unique(old.into_iter().chain(in_the_way.cloned()));
        for file in old.iter().chain(&new) {
            exec.check_deletable(&self.site.join(file), Ours::Listed(self.site))
                .map_err(no_longer_a_refusal)?;
        }
        exec.create_dir(&moving)?;
        for file in old {
            exec.rename(&self.site.join(&file), &moving.join(&file))?;
        }
        exec.rename(&moving, &self.scratch("previous"))?;
        new.iter().try_for_each(|file| exec.rename(&stage.join(file), &self.site.join(file)))
    }

    pub fn keep_new(&self) -> Result<()> {
        self.exec.rename(&self.scratch("previous"), &self.scratch("trash"))?;
        self.exec.discard(&self.scratch(""), Ours::Named)
    }

    /// Brings back what was installed before, from whichever point was reached.
    pub fn restore(&self) -> Result<()> {
        let (exec, moving, previous) =
            (self.exec, self.scratch("moving"), self.scratch("previous"));
        if previous.try_exists()? {
            for file in self.owned_paths(self.site)?.iter().rev() {
                exec.discard(&self.site.join(file), Ours::Listed(self.site))?;
            }
            exec.rename(&previous, &moving)?;
        }
        for file in files::files_under(&moving)? {
            exec.rename(&file, &self.site.join(file.strip_prefix(&moving)?))?;
        }
        exec.discard(&self.scratch(""), Ours::Named)
    }
}
