//! Deleting an environment, and the bookmark by which it is listed.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::receipt::is_ours;
use crate::base::fingerprint::stored_fingerprint;
use crate::base::{dirs, files, paths};
use crate::exec::{Executor, Ours};
use crate::python::{active_prefix, is_environment};

pub fn bookmarks_dir() -> PathBuf {
    dirs::state_dir().join("environments")
}

/// A bookmark is a link that lets `env list` find an environment outside conda's directories.
pub fn bookmark(prefix: &Path) -> PathBuf {
    bookmarks_dir().join(stored_fingerprint([prefix.to_string_lossy().as_ref()]))
}

pub fn check_removable(exec: &Executor, prefix: &Path) -> Result<()> {
    if ["condabin", "envs", "pkgs", ".git"].iter().any(|sign| prefix.join(sign).exists()) {
        refuse!(
            "{} also holds a conda installation or a checkout", prefix.display();
            "delete it yourself if you mean to"
        );
    }
    if !is_environment(prefix)
        && !is_ours(prefix)
        && let Some(file) = files::entries(prefix)?.first()
    {
        refuse!("{} is no environment, and holds {}", prefix.display(), file.display(); "move it elsewhere");
    }
    if active_prefix().as_deref() == Some(prefix) {
        refuse!("{} is the active environment", prefix.display(); "deactivate it first");
    }
    exec.check_deletable(prefix, Ours::Listed(prefix))
}

pub fn remove(exec: &Executor, prefix: &Path) -> Result<()> {
    // The environment is moved aside first, so that half of one never keeps the name.
    let aside = prefix.with_file_name(format!(".{}.xtask-old", paths::name_of(prefix)));
    exec.discard(&aside, Ours::Named)?;
    if !prefix.exists() {
        return Ok(());
    }
    check_removable(exec, prefix)?;
    if exec.is_dry_run() {
        return exec.delete(prefix, Ours::Listed(prefix));
    }
    exec.rename(prefix, &aside)?;
    // A bookmark that cannot be deleted does no harm, since `env list` skips one that leads nowhere.
    let _ = exec.discard(&bookmark(prefix), Ours::Cached);
    exec.discard(&aside, Ours::Named)?;
    exec.report.note(format!("removed {}", prefix.display()));
    Ok(())
}
