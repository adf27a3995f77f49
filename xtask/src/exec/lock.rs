//! One run at a time in a directory. The kernel frees the lock however its holder dies.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Executor, signals};

type Mode = fn(&File) -> Result<(), TryLockError>;

/// Held until dropped.
#[must_use]
pub struct Lock {
    _file: Option<File>,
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
        self.report.note(format!("waiting for another run, which holds {}", file.display()));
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
            return Ok(Some(Lock { _file: None }));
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
            Ok(()) => Ok(Some(Lock { _file: Some(file) })),
            Err(TryLockError::WouldBlock) => Ok(None),
            // Some cluster file systems are mounted without locks.
            Err(TryLockError::Error(error)) => {
                self.report.warn(format!(
                    "cannot lock {} ({error}); start no second run here",
                    path.display()
                ));
                Ok(Some(Lock { _file: None }))
            }
        }
    }
}
