//! Questions about paths. Nothing here changes a file.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// An environment variable; an empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/".into())
}

fn xdg_dir(name: &str, fallback: &str) -> PathBuf {
    let chosen = variable(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
    resolve(&chosen.unwrap_or_else(|| home().join(fallback)).join("rocm-xtask"))
}

/// Where other programs keep their settings.
pub fn config_home() -> PathBuf {
    variable("XDG_CONFIG_HOME").map_or_else(|| home().join(".config"), PathBuf::from)
}

/// Deleting anything under here loses only speed.
pub fn cache_dir() -> PathBuf {
    xdg_dir("XDG_CACHE_HOME", ".cache")
}

pub fn state_dir() -> PathBuf {
    xdg_dir("XDG_STATE_HOME", ".local/state")
}

/// The lock for a directory beside which nothing should be left.
pub fn lock_file_for(dir: &Path) -> PathBuf {
    cache_dir().join("locks").join(crate::text::fingerprint([dir.as_os_str().as_bytes()]))
}

/// A path as the user meant it: `~` is home, and a relative one starts in the current directory.
pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    absolute_from(&std::env::current_dir().unwrap_or_default(), path.as_ref())
}

pub fn absolute_from(base: &Path, path: &Path) -> PathBuf {
    let path = path.strip_prefix("~").map_or_else(|_| base.join(path), |rest| home().join(rest));
    let mut clean = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            // After a link, `..` is the parent of its target.
            clean = resolve(&clean);
            clean.pop();
        } else {
            clean.push(component);
        }
    }
    clean
}

/// An absolute path with the links resolved in as much of it as exists.
pub fn resolve(path: &Path) -> PathBuf {
    path.ancestors()
        .find_map(|known| {
            let mut real = known.canonicalize().ok()?;
            real.extend(path.strip_prefix(known).ok()?);
            Some(real)
        })
        .unwrap_or_else(|| path.to_owned())
}

/// True for a dangling link too.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_allowed(path: &Path, mode: i32) -> bool {
    // SAFETY: the string outlives the call, which only reads it.
    CString::new(path.as_os_str().as_bytes())
        .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), mode) } == 0)
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && is_allowed(path, libc::X_OK)
}

/// Refuses unless files can be made in `dir`, which need not exist yet.
pub fn require_writable_dir(dir: &Path, what: &str, cure: &str) -> anyhow::Result<()> {
    let nearest = dir.ancestors().find(|path| is_present(path)).unwrap_or(dir);
    let problem = match nearest.is_dir() {
        false => "is not a directory",
        true if is_allowed(nearest, libc::W_OK | libc::X_OK) => return Ok(()),
        true => "is not writable for this user",
    };
    refuse!("cannot write to {what} {}: {} {problem}", dir.display(), nearest.display(); "{cure}")
}

/// The absolute path of a file that is to be written at the end of a long run.
pub fn require_writable_file(file: &Path) -> anyhow::Result<PathBuf> {
    let file = absolute(file);
    if file.is_dir() {
        refuse!("{} is a directory", file.display(); "name a file to write");
    }
    if file.is_file() || !file.exists() {
        require_writable_dir(
            file.parent().unwrap_or(&file),
            "the directory",
            "name a file somewhere else",
        )?;
    }
    Ok(file)
}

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

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A file's text; empty if it cannot be read.
pub fn text_of(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

/// Changes when the file is replaced or edited; empty when it is missing.
pub fn stamp(path: &Path) -> String {
    path.metadata().map_or(String::new(), |file| {
        format!("{}@{}.{:09}", file.len(), file.mtime(), file.mtime_nsec())
    })
}

#[cfg(test)]
#[allow(clippy::disallowed_methods)]
pub mod scratch {
    /// A temporary directory that holds `files`, as pairs of path and text.
    pub fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = dir.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        dir
    }
}
