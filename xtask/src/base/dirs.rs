//! The user's directories, and this tool's own among them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::fingerprint::fingerprint;
use crate::base::paths::{home, resolve};
use crate::base::variables::variable;

pub const CACHE_CURE: &str = "set XDG_CACHE_HOME to a directory of this user's";

fn xdg_dir(name: &str, fallback: &str) -> PathBuf {
    let chosen = variable(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
    resolve(&chosen.unwrap_or_else(|| home().join(fallback)).join("rocm-xtask"))
}

/// Where other programs keep their settings.
pub fn config_home() -> PathBuf {
    variable("XDG_CONFIG_HOME").map_or_else(|| home().join(".config"), PathBuf::from)
}

/// Where other programs keep their caches.
pub fn cache_home() -> PathBuf {
    variable("XDG_CACHE_HOME").map_or_else(|| home().join(".cache"), PathBuf::from)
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
    cache_dir().join("locks").join(fingerprint([dir.as_os_str().as_bytes()]))
}
