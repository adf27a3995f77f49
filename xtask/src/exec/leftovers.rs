//! Finding what a killed run left running.
//!
//! Children do not inherit a lock, or a daemon such as sccache's server would keep it. They inherit a tag: the
//! lock file opened once more, at an offset that stands for the run's session. Compilers stay in that session,
//! and a daemon leaves it. An offset needs no right to write, and is shared by all who inherit it.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::path::Path;

use crate::base::{files, paths};

/// Dropping it releases the children too; a run that is killed never gets there.
pub struct Tag(File);

impl Tag {
    pub fn new(lock_file: &Path) -> Option<Tag> {
        let mut file = File::open(lock_file).ok()?;
        file.seek(SeekFrom::Start(offset_for(0)?)).ok()?;
        // SAFETY: the descriptor is open, and this only clears its close-on-exec flag.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
        Some(Tag(file))
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        let _ = self.0.rewind();
    }
}

/// Never 0, which is the offset of any other reader. The process 0 is this one.
fn offset_for(process: i32) -> Option<u64> {
    // SAFETY: `getsid` takes no pointers.
    u64::try_from(unsafe { libc::getsid(process) }).ok().map(|session| session + 1)
}

/// Only for the sole holder of the lock, since a living run's children carry the tag too.
pub fn are_running(lock_file: &Path) -> bool {
    let lock_file = paths::resolve(&paths::absolute(lock_file));
    // Processes end while they are looked at, and other users' are closed to us.
    let listed = |dir: &Path| dir.read_dir().into_iter().flatten().flatten();
    listed("/proc".as_ref()).any(|process| {
        let Ok(id) = process.file_name().to_string_lossy().parse() else { return false };
        let is_tag = |descriptor: &std::fs::DirEntry| {
            let state =
                files::read_best_effort(process.path().join("fdinfo").join(descriptor.file_name()));
            let offset =
                state.lines().find_map(|line| line.strip_prefix("pos:")?.trim().parse().ok());
            offset.is_some() && offset == offset_for(id)
        };
        listed(&process.path().join("fd")).any(|descriptor| {
            descriptor.path().read_link().is_ok_and(|file| file == lock_file) && is_tag(&descriptor)
        })
    })
}
