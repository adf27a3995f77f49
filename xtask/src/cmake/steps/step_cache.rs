//! The ccache directory of the tool's own, which holds the results of all steps that are no compiles.

use std::path::{Path, PathBuf};

use crate::base::{dirs, paths};
use crate::exec::Executor;

#[derive(Clone, Default)]
pub struct StepCache {
    /// `None` if it cannot be written.
    pub(super) dir: Option<PathBuf>,
    pub(super) config: Option<PathBuf>,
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
        StepCache { dir: Some(dir), config: users_config(settings) }
    }
}

/// In another directory ccache would not find the file that names the user's remote storage or size limit.
fn users_config(settings: &str) -> Option<PathBuf> {
    let origin_of = |name: &str| {
        let setting = format!(") {name} = ");
        let origin =
            settings.lines().find_map(|line| line.strip_prefix('(')?.split_once(&setting))?.0;
        Path::new(origin).is_absolute().then(|| PathBuf::from(origin))
    };
    ["remote_storage", "secondary_storage", "max_size"].into_iter().find_map(origin_of)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_with_the_remote_storage_is_taken_before_one_with_a_size() {
        const LINES: &[&str] = &[
            "(/home/a (b)/ccache.conf) remote_storage = redis://host\n",
            "(/etc/ccache.conf) max_size = 9 GB\n",
            "(environment) secondary_storage = file:/x\n(default) max_files = 0\n",
        ];
        for settings in crate::base::random::texts(LINES, 4) {
            let files = [(LINES[0], "/home/a (b)/ccache.conf"), (LINES[1], "/etc/ccache.conf")];
            let expected = files.into_iter().find(|(line, _)| settings.contains(line));
            assert_eq!(users_config(&settings), expected.map(|(_, file)| file.into()));
        }
    }
}
