//! Paths as users type them, and what this user may do there.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::process::geteuid;

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/".into())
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

/// Unlike `Path::exists`, this is true for a dangling link too.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn is_top_of_checkout(dir: &Path) -> bool {
    is_present(&dir.join(".git"))
}

pub fn top_of_checkout(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| is_top_of_checkout(dir))
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

fn nearest_present(path: &Path) -> &Path {
    path.ancestors().find(|path| is_present(path)).unwrap_or(path)
}

/// Whether files can be made in `dir`, which need not exist yet.
pub fn is_writable_dir(dir: &Path) -> bool {
    let nearest = nearest_present(dir);
    nearest.is_dir() && access(nearest, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

/// Whether another user owns `dir`, and this one cannot change what is in it.
pub fn is_locked_by_another_user(dir: &Path) -> bool {
    dir.metadata().is_ok_and(|found| found.uid() != geteuid().as_raw())
        && access(dir, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK).is_err()
}

pub fn chown_cure(dir: &Path) -> String {
    format!("take it back with `sudo chown -R {} {}`", geteuid().as_raw(), super::text::quote(dir))
}

pub fn require_writable_dir(dir: &Path, what: &str, cure: &str) -> anyhow::Result<()> {
    if is_writable_dir(dir) {
        return Ok(());
    }
    let nearest = nearest_present(dir);
    let problem =
        if nearest.is_dir() { "is not writable for this user" } else { "is not a directory" };
    refuse!("cannot write to {what} {}: {} {problem}", dir.display(), nearest.display(); "{cure}")
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
