//! One run at a time in a directory.
//!
//! The kernel frees a lock when its run ends. After `kill -9` the next run also waits for the compilers
//! that were left running.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::leftovers::{self, Tag};
use super::{Executor, signals, write};
use crate::base::{dirs, paths};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Alone,
    Shared,
}

/// The lock is held until this is dropped.
#[must_use]
#[derive(Default)]
pub struct Lock {
    file: Option<File>,
    tag: Option<Tag>,
}

impl Drop for Lock {
    /// Closing would not be enough: another thread's child has the file open until it has started.
    fn drop(&mut self) {
        self.tag = None;
        let _ = self.file.as_ref().map(File::unlock);
    }
}

impl Executor {
    /// Waits for `file`, which must lie outside the directory that it guards, since that directory may be wiped.
    pub fn lock(&self, file: &Path) -> Result<Lock> {
        self.wait_for(file, Mode::Alone)
    }

    /// Any number of runs can hold this at once, and none while `lock` or `try_lock` holds it.
    pub fn lock_shared(&self, file: &Path) -> Result<Lock> {
        self.wait_for(file, Mode::Shared)
    }

    pub fn try_lock(&self, file: &Path) -> Result<Option<Lock>> {
        self.take(file, Mode::Alone)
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
            return Ok(Some(Lock::default()));
        }
        let open = || {
            write::create_parent(path)?;
            if path.is_symlink() {
                fs::remove_file(path)?;
            }
            // A run under sudo leaves a file that we can only read, which is enough to lock it.
            let writable = File::options().read(true).create(true).append(true).open(path);
            writable.or_else(|error| File::open(path).map_err(|_| error))
        };
        let opened = open();
        if opened.is_err() && path.starts_with(dirs::cache_dir()) {
            let dir = path.parent().unwrap_or(path);
            paths::require_writable_dir(dir, "the cache", dirs::CACHE_CURE)
                .map_err(|error| self.late_refusal(error))?;
        }
        let file = opened.with_context(|| format!("cannot open {}", path.display()))?;
        match if mode == Mode::Alone { file.try_lock() } else { file.try_lock_shared() } {
            Ok(()) => {
                let mut lock = Lock { file: Some(file), tag: None };
                if mode == Mode::Alone && leftovers::are_running(path) {
                    return Ok(None);
                }
                lock.tag = Tag::new(path);
                Ok(Some(lock))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            // Some cluster file systems are mounted without locks.
            Err(TryLockError::Error(error)) => {
                self.report.warn(format!(
                    "cannot lock {} ({error}); start no second run here",
                    path.display()
                ));
                Ok(Some(Lock::default()))
            }
        }
    }
}
