//! Limiting how many actions work here, and how many on the fleet, while the build tool starts enough for both.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};

use super::settings::{Fleet, LauncherSettings};

const POLL: Duration = Duration::from_millis(5);

/// The slot is taken until this is dropped. Where locks fail, the action goes on without one.
#[must_use]
pub struct Slot {
    _lock: Option<File>,
}

/// Without a fleet, the build tool's own job count is the limit.
pub fn here(settings: &LauncherSettings) -> Slot {
    let take = |fleet: &Fleet| take(&fleet.locks, "here", fleet.local_slots).ok();
    Slot { _lock: settings.fleet.as_ref().and_then(take) }
}

/// The linker that replaces this process inherits the slot. It is not one of `here`'s, which its GPU link needs.
pub fn for_link(settings: &LauncherSettings) -> Slot {
    let take = |fleet: &Fleet| take(&fleet.locks, "link", fleet.local_slots).ok();
    let lock = settings.fleet.as_ref().and_then(take);
    Slot { _lock: lock.filter(|file| fcntl_setfd(file, FdFlags::empty()).is_ok()) }
}

pub fn on(fleet: &Fleet) -> Slot {
    Slot { _lock: take(&fleet.locks, "fleet", fleet.slots).ok() }
}

fn take(dir: &Path, kind: &str, slots: usize) -> std::io::Result<File> {
    // Only the first in line looks for a free slot, and the others sleep.
    let line = File::create(dir.join(kind))?;
    line.lock()?;
    loop {
        for number in 0..slots {
            let slot = File::create(dir.join(format!("{kind}-{number}")))?;
            match slot.try_lock() {
                Ok(()) => return Ok(slot),
                Err(std::fs::TryLockError::WouldBlock) => {}
                Err(std::fs::TryLockError::Error(error)) => return Err(error),
            }
        }
        std::thread::sleep(POLL);
    }
}
