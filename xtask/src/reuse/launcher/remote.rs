//! Reaching a team's storage through ccache, which knows its protocols, helpers and passwords.
//!
//! ccache is shown a compile: the source holds a key, and the object is that key's entry.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use blake3::Hash;

use super::settings::LauncherSettings;
use super::store::write_atomically;
use crate::base::files;
use crate::report::redact_text;

/// The script that ccache takes for a compiler. It renames `made` to `result.o`, and fails without one.
pub const HAND_OVER: &str = "hand-over";

/// The user's own values for these would change the compile or its result. A variable overrides every file of settings.
const FIXED: [(&str, &str); 13] = [
    ("CCACHE_COMPILER", ""),
    ("CCACHE_COMPILERCHECK", "none"),
    ("CCACHE_COMPILERTYPE", "other"),
    ("CCACHE_EXTRAFILES", ""),
    ("CCACHE_IGNOREOPTIONS", ""),
    ("CCACHE_NODEBUG", "1"),
    ("CCACHE_NODIRECT", "1"),
    ("CCACHE_NOFILECLONE", "1"),
    ("CCACHE_NOHARDLINK", "1"),
    ("CCACHE_PREFIX", ""),
    ("CCACHE_REMOTE_ONLY", "1"),
    ("CCACHE_SLOPPINESS", "locale"),
    ("CCACHE_STATS", "1"),
];
/// These are removed, because where a switch is both on and off, the order of the environment decides.
const OPPOSITES: [&str; 9] = [
    "CCACHE_DEBUG",
    "CCACHE_DIRECT",
    "CCACHE_DISABLE",
    "CCACHE_FILECLONE",
    "CCACHE_HARDLINK",
    "CCACHE_NORECACHE",
    "CCACHE_NOREMOTE_ONLY",
    "CCACHE_NOSTATS",
    "CCACHE_RECACHE",
];

/// Why the storage was given up in this run, if it was.
pub fn remote_failure(settings: &LauncherSettings) -> Option<String> {
    files::read(failure_file(settings)).ok()?
}

fn failure_file(settings: &LauncherSettings) -> PathBuf {
    settings.run_dir().join("remote-failure")
}

pub fn fetch(settings: &LauncherSettings, key: Hash) -> Option<Vec<u8>> {
    exchange(settings, key, None)
}

pub fn send(settings: &LauncherSettings, key: Hash, entry: &[u8]) {
    exchange(settings, key, Some(entry));
}

fn exchange(settings: &LauncherSettings, key: Hash, entry: Option<&[u8]>) -> Option<Vec<u8>> {
    let ccache = settings.store.as_ref()?.ccache.as_ref()?;
    if failure_file(settings).exists() {
        return None;
    }
    let scratch = settings.scratch_dir().ok()?;
    let dir = scratch.path();
    std::fs::write(dir.join("key.i"), format!("xtask {key}\n")).ok()?;
    let mut command = Command::new(ccache);
    command.arg(settings.dir.join(HAND_OVER)).args(["-c", "key.i", "-o", "result.o"]);
    for name in OPPOSITES {
        command.env_remove(name);
    }
    // ccache puts this variable into its key, and in a link it names the build directory.
    command.env_remove("COMPILER_PATH");
    if let Some(entry) = entry {
        std::fs::write(dir.join("made"), entry).ok()?;
        // A stored entry is overwritten, because a compile's list of headers changes under the same key.
        command.env("CCACHE_RECACHE", "1");
    }
    if let Err(reason) = run(command.envs(FIXED), dir) {
        let _ =
            write_atomically(&failure_file(settings), redact_text(&reason.to_string()).as_bytes());
    }
    std::fs::read(dir.join("result.o")).ok()
}

/// ccache goes on when its storage fails, and says so only in its counters.
fn run(ccache: &mut Command, dir: &Path) -> Result<()> {
    let (counters, errors) = (dir.join("counters"), dir.join("errors"));
    // A storage helper outlives ccache, and would hold a pipe open.
    ccache.stdin(Stdio::null()).stdout(Stdio::null()).stderr(std::fs::File::create(&errors)?);
    ccache.env("CCACHE_STATSLOG", &counters).current_dir(dir).status()?;
    let [counters, errors] = [counters, errors].map(files::read_best_effort);
    if counters.contains("_storage_timeout") {
        bail!("it does not answer");
    } else if counters.contains("_storage_error") {
        bail!("it refuses, or cannot be reached");
    } else if let Some(error) = errors.lines().find(|line| line.contains("error")) {
        bail!("{error}");
    }
    Ok(())
}
