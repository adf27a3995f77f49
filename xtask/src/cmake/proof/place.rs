//! Where a build reads and writes.

use std::path::{Path, PathBuf};

pub struct Place {
    pub source: PathBuf,
    pub dir: PathBuf,
    pub rocm: PathBuf,
    /// The directories that builds write to, which may lie among the sources. `dir` is one.
    pub outputs: Vec<PathBuf>,
    /// CMake's.
    pub arguments: Vec<String>,
}

impl Place {
    /// Whether an option gives this path, so that no search led to it.
    pub fn is_named_in_full(&self, path: &Path) -> bool {
        self.arguments
            .iter()
            .filter_map(|word| word.split_once('='))
            .any(|(_, value)| Path::new(value) == path)
    }
}
