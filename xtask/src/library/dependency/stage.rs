//! A copy of what a tree would install, beside that tree.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::{files, paths};
use crate::cmake::Cache;
use crate::exec::{Executor, Ours};

pub fn stage_of(dir: &Path) -> PathBuf {
    dir.with_file_name(format!("xtask-{}-stage", paths::name_of(dir)))
}

/// `install` gets a root to install below. CMake never removes a file, and skips one by its time, so that root is
/// new each time. Only what differs is then moved to the stage, so that the builds which use it stay current.
pub fn update(
    exec: &Executor,
    dir: &Path,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let stage = stage_of(dir);
    let root = stage.with_file_name(format!("{}-next", paths::name_of(&stage)));
    if stage.is_symlink() {
        fail!("{} is a link, so staging would change what it leads to", stage.display(); "remove it");
    }
    exec.discard(&root, Ours::Named)?;
    install(&root)?;
    if exec.is_dry_run() {
        return Ok(());
    }
    let prefix = paths::absolute_from(
        dir,
        Cache::of(dir)?.value("CMAKE_INSTALL_PREFIX").unwrap_or("/").as_ref(),
    );
    let installed = root.join(prefix.strip_prefix("/").unwrap_or(&prefix));
    let fresh = files::files_under(&installed)?;
    if fresh.is_empty() {
        fail!("{} installs nothing under its prefix", dir.display(); "give --with a project that has install() rules");
    }
    for old in files::files_under(&stage)? {
        let new = installed.join(old.strip_prefix(&stage)?);
        if fresh.binary_search(&new).is_err() {
            exec.discard(&old, Ours::Listed(&stage))?;
            exec.discard_empty_dirs(old.parent().unwrap_or(&stage), &stage);
        }
    }
    for new in &fresh {
        let old = stage.join(new.strip_prefix(&installed)?);
        if !paths::is_present(&old) || digest(&old)? != digest(new)? {
            exec.rename(new, &old)?;
        }
    }
    exec.discard(&root, Ours::Named)
}

fn digest(file: &Path) -> Result<blake3::Hash> {
    if let Ok(target) = file.read_link() {
        return Ok(blake3::hash(target.as_os_str().as_encoded_bytes()));
    }
    let read = || {
        Ok::<_, std::io::Error>(blake3::Hasher::new().update_reader(File::open(file)?)?.finalize())
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}
