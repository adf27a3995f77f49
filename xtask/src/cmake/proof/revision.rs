//! What git tells a project that asks for its version.

use std::path::Path;

use anyhow::Result;

use crate::exec::Executor;
use crate::host::git::git;

/// The commit with its branches and tags. Where git will not tell us, it will not tell the project either.
pub fn commit(exec: &Executor, source: &Path) -> Result<String> {
    let words = [
        "log",
        "-1",
        "--no-show-signature",
        "--format=%H %D",
        "--decorate-refs-exclude=refs/remotes",
    ];
    Ok(exec.try_read(git(source, words))?.unwrap_or_default())
}

pub fn is_dirty(exec: &Executor, source: &Path) -> Result<bool> {
    let words = ["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"];
    Ok(exec.try_read(git(source, words))?.is_ok_and(|edits| !edits.is_empty()))
}
