//! Reusing the kernels that rocFFT compiles ahead of time.
//!
//! `rocfft_aot_helper` generates them all, and writes them to one database. rocFFT's own key for a kernel covers
//! only a list of the generator's files that is kept by hand. Ours is the helper itself, which holds all of them.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};

use super::call::Call;
use super::journal::Phase;
use super::key::Key;
use super::settings::Settings;
use super::store::{self, Step};
use crate::base::{files, paths};

const HELPER: &str = "rocfft_aot_helper";
/// Where the helper keeps kernels under rocFFT's key, unless it is told of another place.
const OWN_CACHE: &str = "rocfft_temp_cache.db";
const OWN_CACHE_KEY: &str = "xtask-temp-cache.key";

pub fn run(settings: &Settings, call: Call) -> Result<ExitStatus> {
    let program = call.program.to_string_lossy();
    let words = [vec![program.as_ref()], call.words().unwrap_or_default()].concat();
    let is_helper = |word: &&str| paths::name_of(word.as_ref()) == HELPER;
    // Other commands name the helper too, as when they copy it.
    let Some(at) = words.iter().position(is_helper).filter(|at| words.len() > at + 3) else {
        return call.take_over();
    };
    let describe = || step(settings, &words[..at], &words[at..]);
    keep_own_cache_only_for(describe().map(|step| step.key.digest()))?;
    store::reuse_in(Phase::Kernels, settings, &call, describe)
}

/// So a helper that was interrupted goes on where it stopped, and no other gets its kernels.
fn keep_own_cache_only_for(key: Option<String>) -> Result<()> {
    if key.as_ref() == Some(&files::glance(OWN_CACHE_KEY)) {
        return Ok(());
    }
    for old in files::matching(".".as_ref(), &format!("{OWN_CACHE}*")) {
        std::fs::remove_file(&old).with_context(|| format!("cannot delete {}", old.display()))?;
    }
    std::fs::write(OWN_CACHE_KEY, key.unwrap_or_default())
        .with_context(|| format!("cannot write {OWN_CACHE_KEY}"))
}

/// `before` is empty, or `cmake -E env` with its variables.
fn step(settings: &Settings, before: &[&str], words: &[&str]) -> Option<Step> {
    let [helper, users_cache, output, compiler, targets @ ..] = words else { return None };
    // What the user's own cache holds is not known.
    if !users_cache.is_empty() {
        return None;
    }
    let mut key = Key::new(HELPER);
    key.variables(&["ROCFFT_", "HIPRTC_", "AMD_COMGR_"]).file(helper)?.file(compiler)?;
    targets.iter().for_each(|target| _ = key.text(target));
    for library in libraries_of(helper, before)? {
        if library.starts_with(settings.build_dir()) {
            key.file(&library)?;
        } else {
            key.installed(&library);
        }
    }
    Some(Step { key, outputs: vec![output.into()] })
}

/// Those that it loads, and those with which hiprtc compiles.
fn libraries_of(helper: &str, before: &[&str]) -> Option<Vec<PathBuf>> {
    let mut ldd = Command::new("ldd");
    ldd.arg(helper).envs(before.iter().filter_map(|word| word.split_once('=')));
    let listed = ldd.output().ok().filter(|done| done.status.success())?.stdout;
    let listed = String::from_utf8_lossy(&listed);
    let paths = listed.lines().filter_map(|line| line.split_once(" => ")?.1.rsplit_once(" ("));
    let mut libraries = Vec::new();
    for library in paths.map(|(path, _)| Path::new(path)) {
        libraries.push(library.to_owned());
        let name = paths::name_of(library);
        if name.starts_with("libhiprtc") || name.starts_with("libamdhip64") {
            let dir = library.parent()?;
            libraries.extend(files::matching(dir, "libamd_comgr.so*"));
            libraries.extend(files::matching(dir, "libhiprtc-builtins.so*"));
        }
    }
    Some(libraries)
}
