//! Opening the store, with those of the user's ccache settings that say how results are to be kept.

use std::path::PathBuf;

use anyhow::Result;

use super::launcher::Store;
use crate::base::bucket::Bucket;
use crate::base::{dirs, paths};
use crate::exec::Executor;
use crate::report::ErrorReport;

/// The limit is in bytes, and is ccache's default too.
const USUAL_SIZE_LIMIT: u64 = 5 << 30;

/// Gives `None`, with a note, if nothing can be reused.
pub fn open_store(exec: &Executor, ccache: Option<PathBuf>) -> Result<Option<Store>> {
    let dir = Bucket::Results.dir();
    if !paths::is_writable_dir(&dir) {
        let (dir, cure) = (dir.display(), dirs::CACHE_CURE);
        exec.report.note(format!("nothing is reused: {dir} cannot be written; {cure}"));
        return Ok(None);
    }
    let mut settings = String::new();
    if let Some(ccache) = &ccache {
        let listed = exec.read(cmd!("{ccache} --show-config"));
        exec.check_interruption()?;
        match listed {
            Ok(listed) => settings = listed,
            Err(error) => {
                let said = ErrorReport::from(&error).lines().join(": ");
                exec.report.warn(format!("ccache's settings are not used: {said}"))
            }
        }
    }
    let is_on = |name| ccache_setting(&settings, name) == Some("true");
    if is_on("disable") {
        exec.report.note("nothing is reused: ccache's settings have `disable`");
        return Ok(None);
    }
    let is_named = |name| ccache_setting(&settings, name).is_some_and(|urls| !urls.is_empty());
    let has_remote = is_named("remote_storage") || is_named("secondary_storage");
    let size_limit = ccache_setting(&settings, "max_size").and_then(size_limit);
    Ok(Some(Store {
        dir,
        size_limit: size_limit.unwrap_or(USUAL_SIZE_LIMIT),
        reads: !is_on("recache"),
        writes: !is_on("read_only") && !is_on("read_only_direct"),
        ccache: if has_remote { ccache } else { None },
    }))
}

/// Another machine's answer is checked by the digests of the inputs, which only a launcher with a store makes.
pub fn store_that_reuses_nothing() -> Store {
    let dir = Bucket::Results.dir();
    Store { dir, size_limit: USUAL_SIZE_LIMIT, reads: false, writes: false, ccache: None }
}

/// One value in the output of `ccache --show-config`.
pub fn ccache_setting<'a>(settings: &'a str, name: &str) -> Option<&'a str> {
    let start = format!(") {name} =");
    let value = settings.lines().find_map(|line| Some(line.split_once(&start)?.1))?;
    Some(value.strip_prefix(' ').unwrap_or(value))
}

/// ccache prints a size as `5.0G`, `5.0 GB` or `5.0 GiB`. To it, 0 means no limit.
fn size_limit(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let base: f64 = if unit.contains('i') { 1024.0 } else { 1000.0 };
    let power =
        ['k', 'm', 'g', 't'].iter().position(|letter| unit.to_lowercase().starts_with(*letter));
    let bytes = number.trim().parse::<f64>().ok()? * base.powi(power.map_or(0, |at| at as i32 + 1));
    Some(if bytes == 0.0 { u64::MAX } else { bytes as u64 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_as_each_ccache_prints_it() {
        for (text, bytes) in [
            ("5.0G", 5_000_000_000),
            ("123.0 MB", 123_000_000),
            ("1.5 GiB", 3 << 29),
            ("100.0 kB", 100_000),
            ("512 bytes", 512),
            ("0", u64::MAX),
        ] {
            assert_eq!(size_limit(text), Some(bytes), "{text}");
        }
    }
}
