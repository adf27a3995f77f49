//! The clock that gives files their times. It moves in ticks of some milliseconds, or of a second on some file systems.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

/// FAT has the longest tick of any file system.
const LONGEST_TICK: Duration = Duration::from_secs(2);

/// Waits for the next tick in `dir`, and returns it. Files written before are older, and none written after is.
pub fn next_tick(dir: &Path) -> Result<SystemTime> {
    let now = || {
        let time = tempfile::tempfile_in(dir).and_then(|file| file.metadata()?.modified());
        time.with_context(|| format!("cannot write in {}", dir.display()))
    };
    let (first, started) = (now()?, Instant::now());
    loop {
        let time = now()?;
        if time != first || started.elapsed() > LONGEST_TICK {
            return Ok(time);
        }
        // The longer the tick, the less often it is worth a new file.
        std::thread::sleep(started.elapsed() / 4);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_parts_the_files_before_it_from_those_after() {
        let dir = tempfile::tempdir().unwrap();
        let written = || {
            let file = tempfile::NamedTempFile::new_in(dir.path()).unwrap();
            file.as_file().metadata().unwrap().modified().unwrap()
        };
        for _ in 0..20 {
            let (before, tick, after) = (written(), next_tick(dir.path()).unwrap(), written());
            assert!(before < tick && tick <= after, "{before:?} {tick:?} {after:?}");
        }
    }
}
