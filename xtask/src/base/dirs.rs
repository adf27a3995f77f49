//! The user's directories, and this tool's own among them.

use std::path::PathBuf;

use etcetera::base_strategy::{BaseStrategy, Xdg};

use crate::base::paths::{home, resolve};

pub const CACHE_CURE: &str = "set XDG_CACHE_HOME to a directory of this user's";

/// `fallback` is for a user who has no home directory.
fn xdg_dir(choose: impl FnOnce(Xdg) -> Option<PathBuf>, fallback: &str) -> PathBuf {
    Xdg::new().ok().and_then(choose).unwrap_or_else(|| home().join(fallback))
}

/// Where other programs keep their settings.
pub fn config_home() -> PathBuf {
    xdg_dir(|xdg| Some(xdg.config_dir()), ".config")
}

/// Where other programs keep their caches.
pub fn cache_home() -> PathBuf {
    xdg_dir(|xdg| Some(xdg.cache_dir()), ".cache")
}

/// Deleting anything under here loses only speed.
pub fn cache_dir() -> PathBuf {
    resolve(&cache_home().join("rocm-xtask"))
}

pub fn state_dir() -> PathBuf {
    resolve(&xdg_dir(|xdg| xdg.state_dir(), ".local/state").join("rocm-xtask"))
}
