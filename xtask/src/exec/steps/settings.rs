//! What a run of the tool tells its steps. Each run writes it anew.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// In the scripts' directory: what clang is to start in place of its own linker and bundler.
pub const GPU_LINK_DIR: &str = "gpu-link";
/// The script that ccache takes for a compiler. It renames `made` to `result.o`, and fails without one.
pub const HAND_OVER: &str = "hand-over";
/// Holds the steps' temporary files, so that a kill leaves none elsewhere.
pub const SCRATCH: &str = "scratch";

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// Of the scripts, at the top of the build directory.
    pub dir: PathBuf,
    /// Holds the sources and the build. Paths under it are made relative, so that other checkouts get the results.
    pub base: Option<PathBuf>,
    /// False for a static library, and behind a linker launcher of the user's.
    pub sees_links: bool,
    /// The ccache directory for all that is no compile; `None` if it cannot be written.
    pub store: Option<PathBuf>,
    /// The user's ccache settings, which may name a remote storage.
    pub store_config: Option<PathBuf>,
    /// By those settings. `ccache --cleanup` would evict all the same.
    #[serde(default)]
    pub store_is_read_only: bool,
}

impl Settings {
    pub const FILE: &str = "settings.json";

    pub(super) fn of(dir: &Path) -> Result<Settings> {
        let file = dir.join(Settings::FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&file)?)?);
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    pub(super) fn build_dir(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    pub(super) fn scratch_dir(&self) -> std::io::Result<tempfile::TempDir> {
        let parent = self.dir.join(SCRATCH);
        std::fs::create_dir_all(&parent)?;
        tempfile::tempdir_in(parent)
    }
}
