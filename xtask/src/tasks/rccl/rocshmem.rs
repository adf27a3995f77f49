//! Where `--rocshmem` gets rocSHMEM: a built one, the monorepo's, or a worktree of it at a pinned commit.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkout::RcclCheckout;
use crate::base::failure::no_longer_a_refusal;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::cmake::CmakeOptions;
use crate::exec::repositories::{self, GitRepository, Layout};
use crate::exec::{Executor, Lock, Ours};
use crate::host::git::{self, git};

const PROJECT: &str = "projects/rocshmem";

pub enum Rocshmem {
    Installed(PathBuf),
    Source(PathBuf),
    Worktree(Worktree),
    /// The checkout's CMake files find it or fetch it.
    LeftToCheckout,
}

pub struct Worktree {
    monorepo: PathBuf,
    dir: PathBuf,
    commit: String,
}

impl Rocshmem {
    pub fn resolve(
        exec: &Executor,
        RcclCheckout { root: checkout, script, .. }: &RcclCheckout,
    ) -> Result<Rocshmem> {
        const CURE: &str = "set ROCSHMEM_INSTALL_DIR to a built rocSHMEM";
        if let Some(value) = variable("ROCSHMEM_INSTALL_DIR") {
            let dir = paths::absolute(&value);
            if !dir.is_dir() {
                refuse!("ROCSHMEM_INSTALL_DIR={value} is not a directory"; "{CURE}, or unset it");
            }
            exec.protect(&dir);
            return Ok(Rocshmem::Installed(dir));
        }
        // The pin moves with RCCL, so the checkout's own script has the last word.
        let Some(pin) = script.default_of("rocshmem_mono_hash") else {
            return Ok(Rocshmem::LeftToCheckout);
        };
        crate::host::require("git")?;
        let Some(monorepo) = git::top_level(exec, checkout)? else {
            refuse!(
                "--rocshmem needs the rocm-systems monorepo, and {} is in no git repository", checkout.display();
                "{CURE}"
            );
        };
        let lists = format!("{PROJECT}/CMakeLists.txt");
        if script.says(&lists) && monorepo.join(&lists).is_file() {
            let is_found = script.default_of("rocshmem_is_monorepo").is_some();
            return Ok(if is_found {
                Rocshmem::LeftToCheckout
            } else {
                Rocshmem::Source(monorepo.join(PROJECT))
            });
        }
        let Some(commit) = git::commit_of(exec, &monorepo, pin)? else {
            refuse!(
                "--rocshmem needs commit {pin}, which {} lacks", monorepo.display();
                "run `git fetch origin {pin}`, or {CURE}"
            );
        };
        let project = format!("{commit}:{PROJECT}");
        if git::ask(exec, &monorepo, ["rev-parse", "--quiet", "--verify", &project])?.is_none() {
            refuse!("commit {pin} has no {PROJECT}"; "{CURE}");
        }
        let worktree = Worktree { dir: monorepo.join(".rocshmem-worktree"), monorepo, commit };
        if !worktree.is_current(exec)? {
            worktree.check_replaceable(exec)?;
        }
        Ok(Rocshmem::Worktree(worktree))
    }

    pub fn define(&self, options: &mut CmakeOptions) {
        match self {
            Rocshmem::Installed(dir) => options.path("ROCSHMEM_INSTALL_DIR", dir),
            Rocshmem::Source(dir) => options.path("ROCSHMEM_SOURCE_DIR", dir),
            Rocshmem::LeftToCheckout => options,
            Rocshmem::Worktree(worktree) => {
                options.path("ROCSHMEM_SOURCE_DIR", &worktree.dir.join(PROJECT))
            }
        };
    }
}

impl Worktree {
    /// A release and a debug build share the worktree.
    pub fn lock(&self, exec: &Executor, checkout: &Path) -> Result<Lock> {
        exec.lock(&checkout.join("build/.xtask-rocshmem.lock"))
    }

    fn is_current(&self, exec: &Executor) -> Result<bool> {
        let Worktree { dir, commit, .. } = self;
        Ok(dir.join(PROJECT).is_dir()
            && git::ask_own(exec, dir, ["rev-parse", "--quiet", "--verify", "HEAD"])?.as_ref()
                == Some(commit)
            && git::ask_own(exec, dir, ["ls-files", "--error-unmatch", PROJECT])?.is_some())
    }

    /// Refuses unless the directory is the monorepo's worktree, and none of the user's work is in it.
    fn check_replaceable(&self, exec: &Executor) -> Result<()> {
        const CURE: &str =
            "move it elsewhere or delete it, or set ROCSHMEM_INSTALL_DIR to a built rocSHMEM";
        let Worktree { dir, commit, .. } = self;
        if std::env::current_dir()?.starts_with(dir) {
            refuse!(
                "{} must be made again, and holds the current directory", dir.display();
                "run the command from outside it"
            );
        }
        // A `git worktree add` that was killed leaves the `.git` file at most.
        let holds_nothing =
            files::entries(dir)?.iter().all(|entry| entry.ends_with(".git") && entry.is_file());
        let problem = match self.as_worktree(exec)? {
            None if !paths::is_present(dir) => None,
            None if holds_nothing && dir.is_dir() => None,
            None => Some("is no worktree of this repository".to_owned()),
            Some(worktree) => exec.work_in(&worktree)?.map(|work| format!("has {work}")),
        };
        if let Some(problem) = problem {
            refuse!("--rocshmem needs commit {commit} in {}, which {problem}", dir.display(); "{CURE}");
        }
        Ok(())
    }

    /// Finds the worktree's git directory by its name, since the path in its `.git` is wrong once the monorepo has moved.
    fn as_worktree(&self, exec: &Executor) -> Result<Option<GitRepository>> {
        let Some(found) = repositories::at(&self.dir)? else { return Ok(None) };
        let all = exec.read(git(&self.monorepo, ["rev-parse", "--git-path", "worktrees"]))?;
        let git_dir = self.monorepo.join(all).join(paths::name_of(&found.git_dir));
        let is_ours = found.layout == Layout::Linked && git_dir.join("commondir").exists();
        Ok(is_ours.then_some(GitRepository { git_dir, ..found }))
    }

    pub fn set_up(&self, exec: &Executor) -> Result<()> {
        let Worktree { monorepo, dir, commit } = self;
        let aside = dir.with_extension("xtask-old");
        exec.discard(&aside, Ours::Named)?;
        if self.is_current(exec)? {
            exec.report.note(format!("{} is already at {commit}", dir.display()));
            return Ok(());
        }
        self.check_replaceable(exec).map_err(no_longer_a_refusal)?;
        if paths::is_present(dir) {
            // The worktree is moved aside first, since half a worktree could not be told from a directory of the user's.
            exec.report.note(format!("replacing {}", dir.display()));
            exec.rename(dir, &aside)?;
            exec.discard(&aside, Ours::Named)?;
        }
        // --force is given twice, because git still lists a worktree that was deleted, and locks one that it was killed adding.
        exec.run(
            git(monorepo, ["worktree", "add", "--force", "--force", "--no-checkout"])
                .arg(dir)
                .arg(commit),
        )?;
        exec.run(git::git_in_own(dir, ["sparse-checkout", "init", "--cone"]))?;
        exec.run(git::git_in_own(dir, ["sparse-checkout", "set", PROJECT]))?;
        exec.run(git::git_in_own(dir, ["checkout"]))
    }
}
