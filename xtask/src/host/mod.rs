//! This machine: its programs, its distribution and its capacity.

mod distribution;
pub mod git;
mod jobs;
pub mod slurm;
mod tools;

pub use self::distribution::os_release;
pub use self::jobs::{Jobs, available_memory, compile_jobs, fitting_jobs, usable_cores};
pub use self::tools::{find, find_any, install_command, require, require_all, version_line};

pub fn name() -> String {
    crate::base::files::read_best_effort("/proc/sys/kernel/hostname").trim().to_owned()
}

/// Bytes that this user may still write on the file system of `path`, which need not exist yet.
pub fn free_space(path: &std::path::Path) -> Option<u64> {
    let existing = path.ancestors().find(|path| path.exists())?;
    let facts = rustix::fs::statvfs(existing).ok()?;
    Some(facts.f_bavail.saturating_mul(facts.f_frsize))
}
