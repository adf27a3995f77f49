//! This machine: its programs, its distribution and its capacity.

mod distribution;
pub mod git;
mod jobs;
pub mod slurm;
mod tools;

pub use self::distribution::os_release;
pub use self::jobs::{Jobs, available_memory, compile_jobs, usable_cores};
pub use self::tools::{find, find_any, install_command, require, version_line};
pub use crate::base::elf;

pub fn name() -> String {
    crate::base::files::read_best_effort("/proc/sys/kernel/hostname").trim().to_owned()
}

/// Bytes that this user may still write on the file system of `path`, which need not exist yet.
pub fn free_space(path: &std::path::Path) -> Option<u64> {
    let existing = path.ancestors().find(|path| path.exists())?;
    let name = std::ffi::CString::new(existing.as_os_str().as_encoded_bytes()).ok()?;
    // SAFETY: all-zero is a valid `statvfs`, and the call writes only to it.
    unsafe {
        let mut facts: libc::statvfs = std::mem::zeroed();
        (libc::statvfs(name.as_ptr(), &mut facts) == 0)
            .then(|| facts.f_bavail.saturating_mul(facts.f_frsize))
    }
}
