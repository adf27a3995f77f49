//! Limiting how many actions work here, and how many on the fleet, while the build tool starts enough for both.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::settings::{Fleet, LauncherSettings};

const POLL: Duration = Duration::from_millis(5);

/// The slot is taken until this is dropped. Where locks fail, the action goes on without one.
#[must_use]
pub struct Slot {
    _lock: Option<File>,
}

/// Without a fleet, the build tool's own job count is the limit.
pub fn here(settings: &LauncherSettings) -> Slot {
    take_local(settings, "here")
}

/// Links have slots of their own, since the GPU link inside one takes a slot `here`.
pub fn for_link(settings: &LauncherSettings) -> Slot {
    take_local(settings, "link")
}

fn take_local(settings: &LauncherSettings, kind: &str) -> Slot {
    let take = |fleet: &Fleet| take(&fleet.locks, kind, fleet.local_slots).ok();
    Slot { _lock: settings.fleet.as_ref().and_then(take) }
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
