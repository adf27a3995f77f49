//! The ccache directory of the tool's own, which holds the results of all steps that are no compiles.

use std::path::PathBuf;

use crate::base::{dirs, paths};
use crate::cmake::cache_store;
use crate::exec::Executor;

#[derive(Clone, Default)]
pub struct StepCache {
    /// `None` if it cannot be written.
    pub(super) dir: Option<PathBuf>,
    pub(super) config: Option<PathBuf>,
    pub(super) is_read_only: bool,
}

impl StepCache {
    pub fn location() -> PathBuf {
        dirs::cache_dir().join("steps")
    }

    /// `settings` is the output of `ccache --show-config`.
    pub fn open(exec: &Executor, settings: &str) -> StepCache {
        let dir = StepCache::location();
        if !paths::is_writable_dir(&dir) {
            exec.report.note(format!(
                "only compiles are reused: {} cannot be written; {}",
                dir.display(),
                dirs::CACHE_CURE
            ));
            return StepCache::default();
        }
        let is_read_only = cache_store::stores_nothing(settings);
        StepCache { dir: Some(dir), config: users_config(settings), is_read_only }
    }
}

/// In another directory ccache would not find the user's own file. It takes only one, and then not the system's.
fn users_config(settings: &str) -> Option<PathBuf> {
    let lines = settings.lines().filter_map(|line| line.strip_prefix('(')?.split_once(" = "));
    let in_files = lines.filter_map(|(start, _)| start.rsplit_once(") "));
    let in_files = in_files.filter(|(file, _)| file.starts_with('/'));
    let best = in_files.max_by_key(|(file, name)| {
        (["remote_storage", "secondary_storage"].contains(name), !file.starts_with("/etc/"))
    });
    best.map(|(file, _)| file.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_with_the_remote_storage_comes_first_and_the_systems_last() {
        const LINES: &[&str] = &[
            "(/home/a (b)/ccache.conf) remote_storage = redis://host\n",
            "(/home/own.conf) read_only = true\n",
            "(/etc/ccache.conf) max_size = 9 GB\n",
            "(environment) secondary_storage = file:/x\n(default) max_files = 0\n",
        ];
        for settings in crate::base::random::texts(LINES, 4) {
            let files = ["/home/a (b)/ccache.conf", "/home/own.conf", "/etc/ccache.conf"];
            let expected = LINES.iter().zip(files).find(|(line, _)| settings.contains(*line));
            assert_eq!(users_config(&settings), expected.map(|(_, file)| file.into()));
        }
    }
}
