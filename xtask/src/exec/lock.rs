//! One run at a time in a directory. The kernel frees the lock however its holder dies.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Executor, signals};

/// Held until dropped.
#[must_use]
pub struct Lock {
    _file: Option<File>,
}

impl Executor {
    /// Waits for `file`, which must lie outside the directory that it guards: that may be wiped.
    pub fn lock(&self, file: &Path) -> Result<Lock> {
        if let Some(lock) = self.try_lock(file)? {
            return Ok(lock);
        }
        self.report.note(format!("waiting for another run, which holds {}", file.display()));
        signals::listen();
        loop {
            self.sleep(Duration::from_millis(50))?;
            if let Some(lock) = self.try_lock(file)? {
                return Ok(lock);
            }
        }
    }

    pub fn try_lock(&self, path: &Path) -> Result<Option<Lock>> {
        if self.dry_run {
            return Ok(Some(Lock { _file: None }));
        }
        let open = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            // A run under sudo leaves a file that we can only read, which is enough to lock it.
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .or_else(|error| File::open(path).map_err(|_| error))
        };
        let file = open().with_context(|| format!("cannot open {}", path.display()))?;
        match file.try_lock() {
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
