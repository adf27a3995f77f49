//! The one source tree and build tree of a repository, moved from commit to commit.
//!
//! The paths never change, which is what lets Ninja and the compiler cache reuse objects.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::changes::{Changes, namesakes};
use super::repository::{Commit, Repository};
use super::settings::Settings;
use crate::base::failure::is_interruption;
use crate::base::fingerprint::fingerprint;
use crate::base::text::{join, quote};
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::cmake::compiler_cache::CompilerCache;
use crate::cmake::{BuildTree, Generator, Reuse, TargetCheck};
use crate::exec::{Executor, Lock, Variables};
use crate::host;

const IN_MONOREPO: &str = "projects/rocfft";

pub struct Workspace<'a> {
    repository: &'a Repository,
    settings: &'a Settings,
    cache: Option<CompilerCache>,
    environment: Variables,
    _lock: Lock,
}

/// A finished build, still in the cache.
pub struct Built {
    pub installed: PathBuf,
    pub clients: PathBuf,
    pub compiler_version: String,
}

impl<'a> Workspace<'a> {
    pub fn enter(
        exec: &Executor,
        repository: &'a Repository,
        settings: &'a Settings,
    ) -> Result<Self> {
        let workspace = Workspace {
            repository,
            settings,
            cache: match settings.no_compiler_cache {
                true => None,
                false => CompilerCache::choose(exec, host::find, Some(&settings.hip))?,
            },
            environment: settings.hip.variables(exec, variable)?,
            _lock: exec.lock(&repository.home.join("build.lock"))?,
        };
        let clone = repository.clone_dir();
        let has_checkout =
            clone.join(".git/index").exists() && repository.home.join("address").exists();
        if has_checkout && !workspace.unsettled_mark().exists() && workspace.is_dirty(exec)? {
            refuse!(
                "files were edited in {}, so a build there would not be of its commit", clone.display();
                "save what you want of them, then run `git -C {} reset --hard`", quote(&clone)
            );
        }
        Ok(workspace)
    }

    /// Exists from before a checkout until its build has ended by itself.
    fn unsettled_mark(&self) -> PathBuf {
        self.repository.home.join("unsettled")
    }

    fn is_dirty(&self, exec: &Executor) -> Result<bool> {
        let status = self.repository.git([
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--untracked-files=no",
            "--ignore-submodules=untracked",
        ]);
        Ok(!exec.read(status)?.is_empty())
    }

    pub fn build(&self, exec: &Executor, commit: &Commit) -> Result<Built> {
        let mark = self.unsettled_mark();
        let was_settled = !mark.exists();
        exec.write(&mark, "")?;
        let (project, changes) = self.check_out(exec, commit, was_settled)?;
        let tree = self.tree(exec, project);
        self.clear_stale_files(exec, &tree, changes)?;

        let built = self.compile(exec, &tree, &commit.name);
        if !built.as_ref().is_err_and(is_interruption) && !exec.is_dry_run() {
            if self.is_dirty(exec)? {
                exec.report
                    .warn(format!("tracked files changed while {} was being built", commit.name));
                exec.run(self.repository.git(["reset", "--quiet", "--hard"]))?;
            }
            exec.discard(&mark)?;
        }
        built
    }

    /// Returns rocFFT's directory in the commit, and what differs from the last commit if that is known.
    fn check_out(
        &self,
        exec: &Executor,
        commit: &Commit,
        was_settled: bool,
    ) -> Result<(&'static str, Option<Changes>)> {
        let repository = self.repository;
        let clone = repository.clone_dir();
        let diff = repository.git([
            "diff",
            "--name-status",
            "--no-renames",
            "--ignore-submodules=none",
            "-z",
            "HEAD",
            &commit.hash,
            "--",
        ]);
        let changes = was_settled
            .then(|| exec.ask_blindly(diff))
            .flatten()
            .map(|diff| Changes::from_diff(&diff));
        if !was_settled {
            crate::host::git::remove_stale_locks(
                exec,
                &clone.join(".git"),
                &["index.lock", "HEAD.lock", "modules/**/*.lock"],
            )?;
        }
        exec.run(repository.git([
            "-c",
            "core.hooksPath=/dev/null",
            "checkout",
            "--quiet",
            "--force",
            "--detach",
            &commit.hash,
        ]))?;
        exec.run(repository.git(["clean", "-ffdxq"]))?;
        let project =
            if clone.join(IN_MONOREPO).join("CMakeLists.txt").exists() { IN_MONOREPO } else { "." };
        if !clone.join(project).join("CMakeLists.txt").exists() && !exec.is_dry_run() {
            fail!("the commit has no CMakeLists.txt at its top or in {IN_MONOREPO}"; "check that --repo is rocFFT");
        }
        repository.update_submodules(exec, project)?;
        Ok((project, changes))
    }

    fn installed_dir(&self) -> PathBuf {
        self.repository.home.join("installed")
    }

    fn tree(&self, exec: &Executor, project: &str) -> BuildTree {
        let Settings { cmake, generator, hip, inputs, .. } = self.settings;
        let home = &self.repository.home;
        let files = exec
            .ask_blindly(self.repository.git(["ls-files", "-z", "--", project]))
            .unwrap_or_default();
        let toolchain =
            fingerprint(namesakes(&files).into_iter().chain([inputs.toolchain.as_str()]));

        let mut options = self.settings.options.clone();
        // The path into the cache only reserves room for the relative one that replaces it.
        options
            .path("CMAKE_INSTALL_PREFIX", &self.installed_dir())
            .path("CMAKE_INSTALL_RPATH", &self.installed_dir().join("lib"));
        let mut environment = self.environment.clone();
        // These would install somewhere else, or as links into the cache.
        environment.unset("DESTDIR").unset("CMAKE_INSTALL_MODE");
        if let Some(cache) = self.cache {
            cache.define_launchers(&mut options);
            environment.extend(&cache.variables(&toolchain));
            // Lets a fork reuse upstream's objects. Make would misread the relative paths that it causes.
            if *generator == Generator::Ninja {
                environment.set("CCACHE_BASEDIR", home);
            }
        }
        let source = paths::absolute_from(&self.repository.clone_dir(), project.as_ref());
        BuildTree {
            cmake,
            source,
            dir: home.join("build"),
            generator: *generator,
            options,
            environment,
            toolchain,
            hip: Some(hip.clone()),
        }
    }

    fn clear_stale_files(
        &self,
        exec: &Executor,
        tree: &BuildTree,
        changes: Option<Changes>,
    ) -> Result<()> {
        let Changes { structure, headers } =
            changes.unwrap_or(Changes { structure: true, headers: true });
        match tree.reuse()? {
            Reuse::Nothing(_) => return exec.delete(&tree.dir),
            Reuse::Everything(_) if !structure => {}
            _ => keep_only_objects(exec, &tree.dir)?,
        }
        // clang lists no header that only device code includes, so the build tool cannot be trusted
        // with such sources. The compiler cache does see those headers.
        let device_only = crate::host::git::git(
            &tree.source,
            ["grep", "-qE", "__HIP_DEVICE_COMPILE__|__AMDGCN__|__AMDGPU__|__gfx[0-9]"],
        );
        if headers && exec.ask_blindly(device_only).is_some() {
            objects(&tree.dir).try_for_each(|object| exec.discard(&object))?;
        }
        Ok(())
    }

    fn compile(&self, exec: &Executor, tree: &BuildTree, name: &str) -> Result<Built> {
        // Even with no CMake file changed: the version header holds the commit's hash.
        let unused = tree.configure(exec)?;
        // Each of our own options is known to only a part of the history.
        tree.warn_of_unused(exec, &unused, |_| false);
        tree.check_toolchain(exec)?;
        tree.check_targets(exec, &TargetCheck {
            asked: self.settings.targets.clone(),
            are_local: false,
            needs_all: true,
            projects_reason: "this commit's CMake files change the list; give --gpu-targets one that they keep".to_owned(),
        })?;
        let installed = self.installed_dir();
        exec.discard(&installed)?;
        tree.compile(exec, name, Some("install"), Some(self.settings.jobs), false)?;
        Ok(Built {
            installed,
            clients: tree.dir.join("clients/staging"),
            compiler_version: join(
                ["_ID", "_VERSION"].iter().filter_map(|fact| tree.identified("CXX", fact)),
                " ",
            ),
        })
    }
}

fn objects(build_dir: &Path) -> impl Iterator<Item = PathBuf> {
    files::files_under(build_dir)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "o"))
}

/// Deletes the cache and every generated file and program, so that none outlives its commit. What stays
/// is checked by the build tool against its command and its inputs.
fn keep_only_objects(exec: &Executor, dir: &Path) -> Result<()> {
    for entry in files::entries(dir) {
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
            exec.discard(&entry)?;
        }
    }
    Ok(())
}
