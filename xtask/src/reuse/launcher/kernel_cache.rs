//! Reusing the kernels that rocFFT compiles ahead of time.
//!
//! `rocfft_aot_helper` generates them all, and writes them to one database. rocFFT's own key for a kernel covers
//! only a list of the generator's files that is kept by hand. Ours is the helper itself, which holds all of them.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result, bail, ensure};

use super::action::{self, KeyedAction};
use super::call::ProgramCall;
use super::journal::Phase;
use super::key::Key;
use super::programs;
use super::settings::LauncherSettings;
use crate::base::{files, paths};

const HELPER: &str = "rocfft_aot_helper";
/// Where the helper keeps kernels under rocFFT's key, unless it is told of another place.
const OWN_CACHE: &str = "rocfft_temp_cache.db";
const OWN_CACHE_KEY: &str = "xtask-temp-cache.key";

pub fn run(settings: &LauncherSettings, call: ProgramCall) -> Result<ExitStatus> {
    let program = call.program.to_string_lossy();
    let words = [vec![program.as_ref()], call.words().unwrap_or_default()].concat();
    let is_helper = |word: &&str| paths::name_of(word.as_ref()) == HELPER;
    // Other commands name the helper too, as when they copy it.
    let Some(at) = words.iter().position(is_helper).filter(|at| words.len() > at + 3) else {
        return call.take_over();
    };
    let action = action(settings, &words[..at], &words[at..]);
    let may_resume = settings.store.as_ref().is_some_and(|store| store.reads);
    let key =
        action.as_ref().ok().filter(|_| may_resume).map(|action| action.key.digest().to_string());
    keep_own_cache_only_for(key)?;
    action::reuse(settings, &call, action)?.conclude(settings, Phase::Kernels, None)
}

/// The helper's own cache lets it go on after an interruption. Under another key, its kernels may be wrong.
fn keep_own_cache_only_for(key: Option<String>) -> Result<()> {
    if key.as_ref() == Some(&files::read_best_effort(OWN_CACHE_KEY)) {
        return Ok(());
    }
    for old in files::matching(".".as_ref(), &format!("{OWN_CACHE}*")) {
        std::fs::remove_file(&old).with_context(|| format!("cannot delete {}", old.display()))?;
    }
    std::fs::write(OWN_CACHE_KEY, key.unwrap_or_default())
        .with_context(|| format!("cannot write {OWN_CACHE_KEY}"))
}

/// `before` is empty, or `cmake -E env` with its variables.
fn action<'a>(
    settings: &'a LauncherSettings,
    before: &[&str],
    words: &[&str],
) -> Result<KeyedAction<'a>> {
    let [helper, users_cache, output, compiler, targets @ ..] = words else {
        bail!("{HELPER} has too few arguments");
    };
    ensure!(users_cache.is_empty(), "rocFFT's kernels come from the cache {users_cache}");
    let counts = |name: &str| {
        ["ROCFFT_", "HIPRTC_", "AMD_COMGR_"].iter().any(|start| name.starts_with(start))
    };
    let variables: Vec<_> = before.iter().filter_map(|word| word.split_once('=')).collect();
    let mut key = Key::new(settings, HELPER);
    key.variables(counts).texts(before.iter().filter(|word| counts(word))).texts(targets);
    for program in [helper, compiler].map(Path::new) {
        key.file(program)?;
        for library in libraries_of(program, &variables)? {
            key.file(library)?;
        }
    }
    Ok(KeyedAction { key, outputs: vec![output.into()] })
}

/// Those that it loads at its start, and those that hiprtc loads later, to compile.
fn libraries_of(program: &Path, variables: &[(&str, &str)]) -> Result<Vec<PathBuf>> {
    let mut libraries = programs::libraries_of(program, variables)?;
    let compiles = |library: &&PathBuf| {
        ["libhiprtc", "libamdhip64"].iter().any(|name| paths::name_of(library).starts_with(name))
    };
    let beside = libraries.iter().filter(compiles).filter_map(|library| library.parent());
    let search_path = variables.iter().find(|(name, _)| *name == "LD_LIBRARY_PATH");
    let search_path =
        search_path.map(|(_, dirs)| dirs.into()).or(std::env::var_os("LD_LIBRARY_PATH"));
    let mut dirs: Vec<PathBuf> = beside.map(Path::to_owned).collect();
    dirs.extend(search_path.iter().flat_map(std::env::split_paths).filter(|dir| dir.is_absolute()));
    for dir in crate::base::text::unique(dirs) {
        for name in ["libamd_comgr.so*", "libhiprtc-builtins.so*"] {
            for library in files::matching(&dir, name) {
                libraries.extend(programs::libraries_of(&library, variables)?);
                libraries.push(library);
            }
        }
    }
    Ok(libraries)
}
