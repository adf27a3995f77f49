//! One run at a time in a directory.
//!
//! Children inherit a lock, so after `kill -9` the next run waits for the compilers that were left
//! running. The kernel frees it when the last of them ends.

use std::fs::{self, File, TryLockError};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Executor, signals};

type Mode = fn(&File) -> Result<(), TryLockError>;

/// Held until dropped.
#[must_use]
pub struct Lock {
    file: Option<File>,
}

impl Drop for Lock {
    /// Closing would not be enough: a daemon such as sccache's server may have inherited it.
    fn drop(&mut self) {
        let _ = self.file.as_ref().map(File::unlock);
    }
}

impl Executor {
    /// Waits for `file`, which must lie outside the directory that it guards: that may be wiped.
    pub fn lock(&self, file: &Path) -> Result<Lock> {
        self.wait_for(file, File::try_lock)
    }

    /// Any number of runs can hold this at once, and none while `lock` or `try_lock` holds it.
    pub fn lock_shared(&self, file: &Path) -> Result<Lock> {
        self.wait_for(file, File::try_lock_shared)
    }

    pub fn try_lock(&self, file: &Path) -> Result<Option<Lock>> {
        self.take(file, File::try_lock)
    }

    fn wait_for(&self, file: &Path, mode: Mode) -> Result<Lock> {
        if let Some(lock) = self.take(file, mode)? {
            return Ok(lock);
        }
        self.report.note(format!(
            "waiting for another run, or what a killed one left running; `fuser -v {}` names it",
            crate::base::text::quote(file)
        ));
        signals::listen();
        loop {
            self.sleep(Duration::from_millis(50))?;
            if let Some(lock) = self.take(file, mode)? {
                return Ok(lock);
            }
        }
    }

    fn take(&self, path: &Path, mode: Mode) -> Result<Option<Lock>> {
        if self.dry_run {
            return Ok(Some(Lock { file: None }));
        }
        let open = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            // A run under sudo leaves a file that we can only read, which is enough to lock it.
            File::options()
                .read(true)
                .create(true)
                .append(true)
                .open(path)
                .or_else(|error| File::open(path).map_err(|_| error))
        };
        let file = open().with_context(|| format!("cannot open {}", path.display()))?;
        match mode(&file) {
            Ok(()) => {
                // SAFETY: the descriptor is open, and this only clears its close-on-exec flag.
                unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
                Ok(Some(Lock { file: Some(file) }))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            // Some cluster file systems are mounted without locks.
            Err(TryLockError::Error(error)) => {
                self.report.warn(format!(
                    "cannot lock {} ({error}); start no second run here",
                    path.display()
                ));
                Ok(Some(Lock { file: None }))
            }
        }
    }
}
