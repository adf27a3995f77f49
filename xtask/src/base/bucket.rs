//! The directories at the top of the tool's cache.

use std::path::{Path, PathBuf};

use crate::base::dirs::cache_dir;
use crate::base::fingerprint::stored_fingerprint;

/// A change to what a bucket holds needs a new version in its name, such as `-v2`. A name without one is at version 1.
/// `cache prune` also deletes the buckets that this release does not know.
#[derive(Clone, Copy)]
pub enum Bucket {
    /// The launcher's results. CI jobs keep this directory by its name, so the version is one level down.
    Results,
    /// A directory for each repository of the library with this CMake project, whose commits are built.
    Repositories(&'static str),
    /// The clones in which `kernels diff` builds other commits.
    OtherCommits,
    Downloads,
    /// Two releases must lock each other out, so this name never changes.
    Locks,
}

impl Bucket {
    pub fn dir(self) -> PathBuf {
        cache_dir().join(match self {
            Bucket::Results => "steps",
            Bucket::Repositories(project) => project,
            Bucket::OtherCommits => "other-commits",
            Bucket::Downloads => "downloads",
            Bucket::Locks => "locks",
        })
    }
}

/// Whoever uses a directory of the cache holds this lock, so that `cache prune` leaves the directory alone.
pub fn use_lock_of(dir: &Path) -> PathBuf {
    dir.with_extension("lock")
}

/// This file names the repository that a directory of `Bucket::Repositories` is for, once the clone is whole.
pub fn address_file_in(dir: &Path) -> PathBuf {
    dir.join("address")
}

/// The lock for a directory of the user's, beside which nothing should be left.
pub fn lock_file_for(dir: &Path) -> PathBuf {
    Bucket::Locks.dir().join(stored_fingerprint([dir.as_os_str().as_encoded_bytes()]))
}
