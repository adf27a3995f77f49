//! Finding what a killed run left running.
//!
//! Children do not inherit a lock, or a daemon such as sccache's server would keep it. They inherit a tag: the
//! lock file opened once more, at an offset that stands for the run's session. Compilers stay in that session,
//! and a daemon leaves it. An offset needs no right to write, and is shared by all who inherit it.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;

use rustix::io::{FdFlags, fcntl_setfd};

use super::process_tree::{self, LiveProcess};
use crate::base::{files, paths};

/// Dropping a tag clears it in the children too. A run that is killed never drops it.
pub struct Tag(File);

impl Tag {
    pub fn new(lock_file: &Path) -> Option<Tag> {
        let mut file = File::open(lock_file).ok()?;
        file.seek(SeekFrom::Start(offset_for(&LiveProcess::of("self")?))).ok()?;
        // Children inherit the descriptor once its close-on-exec flag is cleared.
        fcntl_setfd(&file, FdFlags::empty()).ok()?;
        Some(Tag(file))
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        let _ = self.0.rewind();
    }
}

/// The offset is never 0, which is that of any other reader.
fn offset_for(process: &LiveProcess) -> u64 {
    u64::from(process.session) + 1
}

/// Only the sole holder of the lock may ask, since a live run's children carry the tag too.
pub fn are_running(lock_file: &Path) -> bool {
    let lock_file = paths::resolve(&paths::absolute(lock_file));
    let is_tag = |id: u32, descriptor: u32| {
        let state = files::read_best_effort(format!("/proc/{id}/fdinfo/{descriptor}"));
        let offset = state.lines().find_map(|line| line.strip_prefix("pos:")?.trim().parse().ok());
        LiveProcess::of(id).is_some_and(|process| offset == Some(offset_for(&process)))
    };
    // Errors are ignored, because processes end while they are looked at, and other users' are closed to us.
    process_tree::ids_in("/proc").any(|id| {
        process_tree::ids_in(&format!("/proc/{id}/fd")).any(|descriptor| {
            let file = std::fs::read_link(format!("/proc/{id}/fd/{descriptor}"));
            file.is_ok_and(|file| file == lock_file) && is_tag(id, descriptor)
        })
    })
}
