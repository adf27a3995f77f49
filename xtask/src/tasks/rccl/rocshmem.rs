//! Where `--rocshmem` gets rocSHMEM: a built one, the monorepo's, or a worktree of it at a pinned commit.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkout::Checkout;
use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::CmakeOptions;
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
        Checkout { root: checkout, script, .. }: &Checkout,
    ) -> Result<Rocshmem> {
        const CURE: &str = "set ROCSHMEM_INSTALL_DIR to a built rocSHMEM";
        if let Some(value) = variable("ROCSHMEM_INSTALL_DIR") {
            let dir = paths::absolute(&value);
            if !dir.is_dir() {
                refuse!("ROCSHMEM_INSTALL_DIR={value} is not a directory"; "{CURE}, or unset it");
            }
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
        if git::ask(
            exec,
            &monorepo,
            ["rev-parse", "--quiet", "--verify", &format!("{commit}:{PROJECT}")],
        )?
        .is_none()
        {
            refuse!("commit {pin} has no {PROJECT}"; "{CURE}");
        }
        Ok(Rocshmem::Worktree(Worktree {
            dir: monorepo.join(".rocshmem-worktree"),
            monorepo,
            commit,
        }))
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

    pub fn set_up(&self, exec: &Executor) -> Result<()> {
        let Worktree { monorepo, dir, commit } = self;
        // Without its own `.git`, git would answer for the monorepo around it.
        let is_current = dir.join(".git").exists()
            && git::commit_of(exec, dir, "HEAD")?.as_ref() == Some(commit);
        if is_current
            && git::ask_own(exec, dir, ["ls-files", "--error-unmatch", PROJECT])?.is_some()
            && dir.join(PROJECT).is_dir()
        {
            exec.report.note(format!("{} is already at {commit}", dir.display()));
            return Ok(());
        }
        exec.delete(dir, Ours::Listed(monorepo))?;
        // Twice, because git still lists a worktree that was deleted, and locks one that it was killed adding.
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
