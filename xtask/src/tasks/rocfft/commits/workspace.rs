//! The one source tree of a repository, moved from commit to commit, and its build directory.
//!
//! Each commit starts from an empty build directory, and gets all that it can from the caches.

use std::path::PathBuf;

use anyhow::Result;

use super::settings::BuildSettings;
use crate::base::paths;
use crate::base::text::{join, quote};
use crate::cmake::{self, CmakeCode, Start};
use crate::exec::{Executor, Lock, Ours};
use crate::host::git::{Commit, SourceRepository};
use crate::library::{BuildFlags, BuildRequest, BuildTree, Fit, Keep, Toolchain};
use crate::reuse::cluster::Places;
use crate::tasks::rocfft::library::{self, CLIENTS_DIR, ROCFFT};

const IN_MONOREPO: &str = ROCFFT.in_monorepo;

pub struct Workspace<'a> {
    pub repository: &'a SourceRepository,
    pub settings: &'a BuildSettings,
    toolchain: Toolchain,
    pub lock: Lock,
}

/// A finished build, still in the cache.
pub struct BuildOutput {
    pub installed: PathBuf,
    pub clients: PathBuf,
    pub compiler_version: String,
    /// No program of the destination may load a library from this directory.
    pub cache: PathBuf,
    pub wants_bench: bool,
}

impl<'a> Workspace<'a> {
    pub fn enter(
        exec: &Executor,
        repository: &'a SourceRepository,
        settings: &'a BuildSettings,
        flags: &BuildFlags,
    ) -> Result<Self> {
        let mut workspace = Workspace {
            repository,
            settings,
            toolchain: Toolchain::resolve(exec, flags, Some(settings.hip.clone()), None)?,
            lock: repository.clone.lock_files(exec)?,
        };
        repository.clone.write_settings(exec)?;
        if !workspace.unfinished_build_marker().exists()
            && let Some(file) = repository.clone.edited_file(exec)?
        {
            refuse!(
                "{} was edited, so a build there would not be of its commit", file.display();
                "save what you want of it, then run `git -C {} reset --hard`", quote(file.parent().unwrap_or(&file))
            );
        }
        let (home, compiler) = (&repository.home, &settings.hip.cxx);
        workspace.toolchain.spread(
            exec,
            flags,
            &Places { checkout: home, build_dir: home, compiler },
        )?;
        Ok(workspace)
    }

    /// This file exists from before a checkout until its build ends uninterrupted. Edits found meanwhile are not the
    /// user's.
    fn unfinished_build_marker(&self) -> PathBuf {
        self.repository.home.join("unsettled")
    }

    /// Checks out the commit, and returns its tree for `build`.
    pub fn prepare(&self, exec: &Executor, commit: &Commit) -> Result<BuildTree> {
        exec.write(&self.unfinished_build_marker(), "")?;
        let tree = self.tree(self.check_out(exec, commit)?)?;
        cmake::required_files(&tree.options, Start::Tree { source: &tree.source, dir: &tree.dir })?;
        Ok(tree)
    }

    /// Follows a build that was not interrupted.
    pub fn mark_finished(&self, exec: &Executor, name: &str) -> Result<()> {
        if self.repository.clone.edited_file(exec)?.is_some() {
            // The marker stays, so that the next run takes these edits for the build's own and undoes them.
            exec.report.warn(format!("tracked files changed while {name} was being built"));
        } else {
            exec.discard(&self.unfinished_build_marker(), Ours::Cached)?;
        }
        Ok(())
    }

    /// Returns rocFFT's directory in the commit.
    fn check_out(&self, exec: &Executor, commit: &Commit) -> Result<&'static str> {
        let (repository, clone) = (self.repository, &self.repository.clone.dir);
        repository.check_out(exec, commit, &self.lock)?;
        let project =
            if clone.join(IN_MONOREPO).join("CMakeLists.txt").exists() { IN_MONOREPO } else { "." };
        let top = clone.join(project);
        let name_is_computed = CmakeCode::read(&top, &["CMakeLists.txt"])?
            .calls("project", &[])
            .iter()
            .any(|arguments| arguments.first().is_some_and(|name| name.starts_with('$')));
        if ROCFFT.find_in(&top)?.is_none() && !name_is_computed && !exec.is_dry_run() {
            fail!(
                "the commit has no CMakeLists.txt with project(rocfft) at its top or in {IN_MONOREPO}";
                "check that --repo is rocFFT"
            );
        }
        repository.update_submodules(exec, project)?;
        Ok(project)
    }

    fn installed_dir(&self) -> PathBuf {
        self.repository.home.join("installed")
    }

    fn tree(&self, project: &str) -> Result<BuildTree> {
        let (home, clone) = (&self.repository.home, &self.repository.clone.dir);
        let mut toolchain = self.toolchain.clone();
        // These variables would make CMake install somewhere else, or install links into the cache.
        toolchain.environment.unset("DESTDIR").unset("CMAKE_INSTALL_MODE");
        if let Some(store) = &mut toolchain.store {
            store.reads &= !self.settings.rebuilds;
        }

        let mut options = self.settings.options.clone();
        // The path into the cache only reserves room for the relative one that replaces it.
        options
            .path("CMAKE_INSTALL_PREFIX", &self.installed_dir())
            .path("CMAKE_INSTALL_RPATH", &self.installed_dir().join("lib"));
        let source = paths::absolute_from(clone, project.as_ref());
        toolchain.hooks = library::hooks(&source)?;
        BuildTree::new(&source, &home.join("build"), self.settings.generator, options, toolchain)
    }

    pub fn build(&self, exec: &Executor, tree: &BuildTree, name: &str) -> Result<BuildOutput> {
        let BuildSettings { targets, jobs, rebuilds, wants_bench, .. } = self.settings;
        let keep = if *rebuilds { Keep::Nothing } else { Keep::Downloads };
        tree.configure(exec, keep, Some(&library::target_check(targets, Fit::EveryMode)))?;
        let installed = self.installed_dir();
        exec.discard(&installed, Ours::Cached)?;
        let all = BuildRequest { name, jobs: Some(*jobs), ..BuildRequest::default() };
        tree.compile(exec, all)?;
        tree.finish(exec, "install", all)?;
        let fact = |name| cmake::identified(&tree.dir, "CXX", name);
        let compiler_version =
            join([fact("COMPILER_ID")?, fact("COMPILER_VERSION")?].into_iter().flatten(), " ");
        let (clients, cache) = (tree.dir.join(CLIENTS_DIR), self.repository.home.clone());
        Ok(BuildOutput { installed, clients, compiler_version, cache, wants_bench: *wants_bench })
    }
}
