//! What `perf-build` keeps in the tool's cache, as `cache` shows and prunes it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::{dirs, files, paths};
use crate::exec::{Executor, Lock, Ours};
use crate::reuse::caches::store_dir;

/// In a repository's directory.
const DIRECTORIES: [&str; 4] = ["source", "build", "builds", "samples"];
const FILES: [&str; 3] = ["address", "gitconfig", "unsettled"];

/// A directory in the cache.
pub struct Cached {
    pub dir: PathBuf,
}

impl Cached {
    /// Holds one repository's clone and build tree.
    pub(super) fn of_repository(key: &str) -> Cached {
        Cached { dir: dirs::cache_dir().join("rocfft").join(key) }
    }

    /// Clears away a file or a link where a directory belongs, and the reverse. Refuses what cannot be written.
    pub(super) fn make_usable(&self, exec: &Executor) -> Result<()> {
        let own = [self.dir.clone()].into_iter().chain(DIRECTORIES.map(|name| self.dir.join(name)));
        for dir in [dirs::cache_dir().join("rocfft")].into_iter().chain(own) {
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
        for file in FILES.map(|name| self.dir.join(name)) {
            if file.is_symlink() || file.is_dir() {
                exec.discard(&file, Ours::Cached)?;
            }
        }
        Ok(())
    }

    /// What lies behind a link may be anybody's.
    pub fn all() -> Vec<Cached> {
        let repositories =
            files::matching(&dirs::cache_dir(), "rocfft/*").into_iter().map(|dir| Cached { dir });
        repositories
            .chain([Cached { dir: store_dir() }])
            .filter(|cached| cached.dir.is_dir() && paths::resolve(&cached.dir) == cached.dir)
            .collect()
    }

    /// Names the repository. It is written once the clone is whole.
    pub(super) fn address_file(dir: &Path) -> PathBuf {
        dir.join("address")
    }

    pub(super) fn lock_file(dir: &Path) -> PathBuf {
        dir.with_extension("lock")
    }

    pub fn purpose(&self) -> String {
        match files::glance(Cached::address_file(&self.dir)) {
            _ if self.dir == store_dir() => {
                "objects, GPU links, hipify and rocFFT's kernels".to_owned()
            }
            address if address.is_empty() => {
                self.dir.strip_prefix(dirs::cache_dir()).unwrap_or(&self.dir).display().to_string()
            }
            address => format!("rocFFT from {address}"),
        }
    }

    /// `None` while a run is using it.
    pub fn claim(&self, exec: &Executor) -> Result<Option<Lock>> {
        exec.try_lock(&Cached::lock_file(&self.dir))
    }

    pub fn delete(&self, exec: &Executor, _claim: Lock) -> Result<()> {
        // Without this file, whatever a killed prune leaves is started afresh.
        exec.discard(&Cached::address_file(&self.dir), Ours::Cached)?;
        exec.delete(&self.dir, Ours::Cached)
    }
}
