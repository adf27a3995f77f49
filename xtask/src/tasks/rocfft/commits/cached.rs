//! The directory of the tool's cache that holds one repository's clone and build tree.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::bucket::Bucket;
use crate::base::{dirs, paths};
use crate::exec::{Executor, Ours};
use crate::tasks::rocfft::library::ROCFFT;

const DIRECTORIES: [&str; 4] = ["source", "build", "builds", "samples"];
const FILES: [&str; 3] = ["address", "gitconfig", "unsettled"];

pub fn home_of(key: &str) -> PathBuf {
    Bucket::Repositories.dir().join(format!("{}-{key}", ROCFFT.name))
}

/// Clears away a file or a link where a directory belongs, and the reverse. Refuses what cannot be written.
pub fn make_usable(exec: &Executor, home: &Path) -> Result<()> {
    let own = [home.to_owned()].into_iter().chain(DIRECTORIES.map(|name| home.join(name)));
    for dir in [Bucket::Repositories.dir()].into_iter().chain(own) {
        if dir.is_symlink() {
            exec.report.note(format!(
                "the link {} is replaced, as nothing is deleted through one; XDG_CACHE_HOME moves the cache",
                dir.display()
            ));
        }
        if dir.is_symlink() || dir.is_file() {
            exec.discard(&dir, Ours::Cached)?;
            // A dry run would now look through it.
            if exec.is_dry_run() {
                return Ok(());
            }
        }
        paths::require_writable_dir(&dir, "the cache", dirs::CACHE_CURE)?;
    }
    for file in FILES.map(|name| home.join(name)) {
        if file.is_symlink() || file.is_dir() {
            exec.discard(&file, Ours::Cached)?;
        }
    }
    Ok(())
}
