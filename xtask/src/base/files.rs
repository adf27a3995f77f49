//! Listing and reading files. Nothing here changes one.

use std::fmt;
use std::fs::Metadata;
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::limits::Limit;

/// The matches of `pattern` under `base`, sorted. `base` is text, even with a `[` in it.
/// It passes over what it cannot read: where a missed file would matter, use `every_match`.
pub fn matching(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let base = glob::Pattern::escape(&base.to_string_lossy());
    let matches = glob::glob(&format!("{}/{pattern}", base.trim_end_matches('/')));
    matches.into_iter().flatten().flatten().collect()
}

/// The matches of a pattern without `**`. A directory that cannot be listed is an error.
pub fn every_match(base: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let mut found = vec![base.to_owned()];
    for part in pattern.split('/') {
        let part = glob::Pattern::new(part)?;
        let listed: Vec<_> = found.iter().map(|dir| entries(dir)).collect::<Result<_>>()?;
        found = listed.concat();
        found.retain(|path| part.matches(&super::paths::name_of(path)));
    }
    Ok(found)
}

/// The entries of a directory, sorted; none if there is no such directory.
pub fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    let listed =
        dir.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = match listed {
        Err(error) if is_absence(&error) => Vec::new(),
        listed => listed.with_context(|| format!("cannot list {}", dir.display()))?,
    };
    entries.sort();
    Ok(entries)
}

/// The files and links under `dir`, sorted. Links are not followed.
pub fn files_under(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in entries(dir)? {
        if path.is_dir() && !path.is_symlink() {
            files.extend(files_under(&path)?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

/// A text that changes when the file is replaced or edited, and is empty for a missing file. For a file that
/// cannot be examined, it equals no other stamp.
pub fn stamp(path: &Path) -> String {
    match path.metadata() {
        Ok(file) => format!("{}@{}.{:09}", file.len(), file.mtime(), file.mtime_nsec()),
        Err(error) if is_absence(&error) => String::new(),
        Err(_) => format!("unknown-{:x}", RandomState::new().hash_one(path)),
    }
}

/// Tells one state of a file from another on this machine. Not even `cp -p` can set it back.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Stamp {
        Stamp {
            inode: file.ino(),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    /// When the file or its attributes were last changed.
    pub fn changed_at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::new(self.changed.0.max(0) as u64, self.changed.1 as u32)
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stamp { inode, size, modified, changed } = self;
        write!(f, "{inode} {size} {}.{} {}.{}", modified.0, modified.1, changed.0, changed.1)
    }
}

/// The text of a file that a program wrote, or `None` if there is no such file. One that cannot be read is an error.
pub fn read(path: impl AsRef<Path>) -> Result<Option<String>> {
    read_within(path.as_ref(), Limit::Output)
}

/// Like `read`, for a file that a person wrote.
pub fn read_text(path: impl AsRef<Path>) -> Result<Option<String>> {
    read_within(path.as_ref(), Limit::Text)
}

fn read_within(path: &Path, limit: Limit) -> Result<Option<String>> {
    match limit.read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) if is_absence(&error) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// A file that a person wrote for this tool, in UTF-8 or as its byte order mark says.
pub fn read_as_saved(path: &Path, limit: Limit) -> std::io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&limit.read(path)?).0.into_owned())
}

/// Whether an error proves that nothing is there. Any other leaves that unknown.
pub fn is_absence(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Reads a file whose absence means the same as an empty one.
pub fn read_or_empty(path: impl AsRef<Path>) -> Result<String> {
    Ok(read(path)?.unwrap_or_default())
}

/// Gives an empty text for any error. Use it only for what is shown or is a guess anyway, such as `/proc`
/// and `/etc/os-release`; nothing may be deleted, reused or called a success on its word.
pub fn read_best_effort(path: impl AsRef<Path>) -> String {
    read_or_empty(path).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_that_cannot_be_listed_is_no_empty_one() {
        let top = tempfile::tempdir().unwrap();
        let circle = top.path().join("circle");
        #[allow(clippy::disallowed_methods)]
        std::os::unix::fs::symlink(&circle, &circle).unwrap();
        assert!(entries(&circle).is_err() && files_under(&circle).is_err());
        assert!(entries(&top.path().join("missing")).unwrap().is_empty());
        assert!(every_match(top.path(), "*/file").is_err());
        assert_eq!(every_match(top.path(), "c*").unwrap(), std::slice::from_ref(&circle));
        assert_ne!(stamp(&circle), stamp(&circle));
        assert_eq!(stamp(&top.path().join("missing")), "");
        assert_eq!(files_under(top.path()).unwrap(), [circle]);
    }
}
