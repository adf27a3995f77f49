//! What a run of the tool tells its actions, and what they tell each other. Each run starts both anew.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::store::{Store, write_atomically};

/// This subdirectory of the scripts holds what clang is to start in place of its own linker and bundler.
pub const GPU_LINK_DIR: &str = "gpu-link";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LauncherSettings {
    /// The directory of the scripts, at the top of the build directory.
    pub dir: PathBuf,
    /// A directory above the sources and the build. Paths in it are made relative, so that checkouts share results.
    pub base: Option<PathBuf>,
    /// Whether the GPU links come to this tool. Those of a static library do not.
    pub sees_links: bool,
    /// The words of each compiler launcher of the user's.
    pub users_launchers: Vec<Vec<String>>,
    /// Without a store each action runs, and only notes what it reads.
    pub store: Option<Store>,
    /// Whether an action that is not reused finds out why.
    pub explains: bool,
    /// Whether the user has allowed precompiled headers, with which clang can miss an error.
    pub precompiles: bool,
    pub kernel_generator: Option<KernelGenerator>,
    pub fleet: Option<Fleet>,
}

/// The other machines that compile.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fleet {
    /// The words that start a command on one of them.
    pub prefix: Vec<String>,
    /// How many compiles they run at once.
    pub slots: usize,
    /// How many actions work on this machine at once.
    pub local_slots: usize,
    /// A directory on this machine's own disk, for the lock of each slot.
    pub locks: PathBuf,
}

/// A program of the project's own that a custom command runs to generate and compile kernels.
#[derive(Clone, Serialize, Deserialize)]
pub struct KernelGenerator {
    /// The library's name, for messages.
    pub library: String,
    /// The program's file name.
    pub program: String,
    /// The file in its working directory in which it caches kernels.
    pub own_cache: String,
    /// The variables with this prefix go into the key.
    pub variable_prefix: String,
    /// The roles of its first arguments. The others go into the key as text.
    pub arguments: Vec<ArgumentRole>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ArgumentRole {
    /// A cache that the user chose. The action runs uncached unless this argument is empty.
    UsersCache,
    Output,
    /// A program that the generator starts. It goes into the key with its libraries.
    Program,
}

impl LauncherSettings {
    pub const FILE: &str = "settings.json";

    pub(super) fn of(dir: &Path) -> Result<LauncherSettings> {
        let file = dir.join(LauncherSettings::FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&file)?)?);
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    pub fn build_dir(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    /// The directory for all that lasts for one run, so that a kill leaves no temporary file elsewhere.
    pub fn run_dir(&self) -> PathBuf {
        self.dir.join("run")
    }

    /// Precompiled headers are large, so they go as soon as the build ends.
    pub fn precompiled_dir(&self) -> PathBuf {
        self.run_dir().join("precompiled")
    }

    pub(super) fn scratch_dir(&self) -> Result<tempfile::TempDir> {
        std::fs::create_dir_all(self.run_dir())
            .and_then(|()| tempfile::tempdir_in(self.run_dir()))
            .context("cannot make a temporary directory")
    }

    /// Asks a slow question about the toolchain once in a run. The other actions get the same answer, or error.
    pub(super) fn once_per_run<T: Serialize + DeserializeOwned>(
        &self,
        question: blake3::Hash,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let file = self.run_dir().join("answers").join(question.to_string());
        let known = std::fs::read(&file).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let answer: Result<T, String> = known.unwrap_or_else(|| {
            let answer = ask().map_err(|error| format!("{error:#}"));
            // A lost answer is only asked for again.
            let _ = serde_json::to_vec(&answer).map(|text| write_atomically(&file, &text));
            answer
        });
        answer.map_err(anyhow::Error::msg)
    }
}

#[cfg(test)]
impl LauncherSettings {
    /// `top` gets the scripts' directory and the store.
    pub(super) fn for_test(top: &Path) -> LauncherSettings {
        let dir = top.join("store");
        let store = Store { dir, size_limit: u64::MAX, reads: true, writes: true, ccache: None };
        LauncherSettings {
            dir: top.join("steps"),
            store: Some(store),
            ..LauncherSettings::default()
        }
    }
}
