//! Listing and reading files. Nothing here changes one.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The matches of `pattern` under `base`, sorted. `base` is text, even with a `[` in it.
pub fn matching(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let base = glob::Pattern::escape(&base.to_string_lossy());
    let matches = glob::glob(&format!("{}/{pattern}", base.trim_end_matches('/')));
    matches.into_iter().flatten().flatten().collect()
}

/// The entries of a directory, sorted; none if it cannot be read.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> =
        dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

/// The files and links under `dir`, sorted. Links are not followed.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let expand = |path: PathBuf| match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => files_under(&path),
        _ => vec![path],
    };
    entries(dir).into_iter().flat_map(expand).collect()
}

/// Changes when the file is replaced or edited; empty when it is missing.
pub fn stamp(path: &Path) -> String {
    path.metadata().map_or(String::new(), |file| {
        format!("{}@{}.{:09}", file.len(), file.mtime(), file.mtime_nsec())
    })
}

/// A file's text, or `None` if there is no such file. One that cannot be read is an error.
pub fn read(path: impl AsRef<Path>) -> Result<Option<String>> {
    let path = path.as_ref();
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) if is_absence(&error) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Whether an error proves that nothing is there. Any other leaves that unknown.
pub fn is_absence(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// For a file whose absence means the same as an empty one.
pub fn read_or_empty(path: impl AsRef<Path>) -> Result<String> {
    Ok(read(path)?.unwrap_or_default())
}

/// Empty if the file cannot be read. Only for what is shown or is a guess anyway, such as `/proc`
/// and `/etc/os-release`; nothing may be deleted, reused or called a success on its word.
pub fn glance(path: impl AsRef<Path>) -> String {
    read_or_empty(path).unwrap_or_default()
}
