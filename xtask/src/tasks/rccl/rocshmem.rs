//! Where `--rocshmem` gets rocSHMEM: a built one, or a worktree of the monorepo at a pinned commit.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cmake::CmakeOptions;
use crate::exec::{Executor, Lock};
use crate::git::{self, git};
use crate::paths::{self, variable};

/// For a checkout whose own `install.sh` names no pin.
const PINNED_COMMIT: &str = "0e2998b11f99e8302c72f1ac2ce9f2b8c1816587";
const PROJECT: &str = "projects/rocshmem";

pub enum Rocshmem {
    Installed(PathBuf),
    Worktree(Worktree),
}

pub struct Worktree {
    monorepo: PathBuf,
    dir: PathBuf,
    commit: String,
}

impl Rocshmem {
    pub fn resolve(exec: &Executor, checkout: &Path) -> Result<Rocshmem> {
        const CURE: &str = "set ROCSHMEM_INSTALL_DIR to a built rocSHMEM";
        if let Some(value) = variable("ROCSHMEM_INSTALL_DIR") {
            let dir = paths::absolute(&value);
            if !dir.is_dir() {
                refuse!("ROCSHMEM_INSTALL_DIR={value} is not a directory"; "{CURE}, or unset it");
            }
            return Ok(Rocshmem::Installed(dir));
        }
        crate::host::require("git")?;
        let Some(monorepo) = git::top_level(exec, checkout) else {
            refuse!("--rocshmem needs the rocm-systems monorepo, and {} is in no git repository", checkout.display(); "{CURE}");
        };
        let pin = pin_of(checkout);
        let Some(commit) = git::commit_of(exec, &monorepo, &pin) else {
            refuse!("--rocshmem needs commit {pin}, which {} lacks", monorepo.display(); "run `git fetch origin {pin}`, or {CURE}");
        };
        if exec
            .ask(git(&monorepo, ["rev-parse", "--verify", &format!("{commit}:{PROJECT}")]))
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
            Rocshmem::Worktree(worktree) => {
                options.path("ROCSHMEM_SOURCE_DIR", &worktree.dir.join(PROJECT))
            }
        };
    }
}

/// The pin moves with RCCL, so the checkout's own script has the last word.
fn pin_of(checkout: &Path) -> String {
    let script = paths::text_of(checkout.join("install.sh"));
    let pin = script.lines().find_map(|line| line.trim().strip_prefix("rocshmem_mono_hash="));
    pin.map(|pin| {
        pin.trim_start_matches(['"', '\''])
            .chars()
            .take_while(char::is_ascii_hexdigit)
            .collect::<String>()
    })
    .filter(|pin| !pin.is_empty())
    .unwrap_or_else(|| PINNED_COMMIT.to_owned())
}

impl Worktree {
    /// A release and a debug build share the worktree.
    pub fn lock(&self, exec: &Executor, checkout: &Path) -> Result<Lock> {
        exec.lock(&checkout.join("build/.xtask-rocshmem.lock"))
    }

    pub fn set_up(&self, exec: &Executor) -> Result<()> {
        let Worktree { monorepo, dir, commit } = self;
        // Without its own `.git`, git would answer for the monorepo around it.
        let is_current =
            dir.join(".git").exists() && git::commit_of(exec, dir, "HEAD").as_ref() == Some(commit);
        if is_current
            && exec.ask(git(dir, ["ls-files", "--error-unmatch", PROJECT])).is_some()
            && dir.join(PROJECT).is_dir()
        {
            exec.report.note(format!("{} is already at {commit}", dir.display()));
            return Ok(());
        }
        exec.delete(dir)?;
        // Twice, because git still lists a worktree that was deleted, and locks one that it was killed adding.
        exec.run(
            git(monorepo, ["worktree", "add", "--force", "--force", "--no-checkout"])
                .arg(dir)
                .arg(commit),
        )?;
        exec.run(git(dir, ["sparse-checkout", "init", "--cone"]))?;
        exec.run(git(dir, ["sparse-checkout", "set", PROJECT]))?;
        exec.run(git(dir, ["checkout"]))
    }
}
