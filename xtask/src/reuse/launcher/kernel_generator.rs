//! Reusing the kernels that a program of the project's own generates and compiles during the build.
//!
//! Such a program may have a cache whose key covers only some of its sources, as rocFFT's has. Our key holds the
//! program itself, and so covers all of them.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result, ensure};

use super::action::{self, KeyedAction};
use super::call::ProgramCall;
use super::journal::Phase;
use super::key::Key;
use super::programs;
use super::settings::{ArgumentRole, KernelGenerator, LauncherSettings};
use crate::base::text::unique;
use crate::base::{files, paths};

/// This file holds the key under which the generator's own cache was filled.
const OWN_CACHE_KEY: &str = "xtask-temp-cache.key";
/// The prefixes of the variables that hiprtc reads as it compiles.
const HIPRTC_VARIABLES: [&str; 2] = ["HIPRTC_", "AMD_COMGR_"];

/// Every custom command of the project comes here, and all but the generator's run unchanged.
pub fn run(settings: &LauncherSettings, call: ProgramCall) -> Result<ExitStatus> {
    let Some(generator) = &settings.kernel_generator else { return call.exec() };
    let program = call.program.to_string_lossy();
    let words = [vec![program.as_ref()], call.words().unwrap_or_default()].concat();
    let at = words.iter().position(|word| paths::name_of(word.as_ref()) == generator.program);
    // Other commands name the generator too, as when they copy it, but fewer words follow it there.
    let Some(at) = at.filter(|at| words.len() > at + generator.arguments.len()) else {
        return call.exec();
    };
    let action = generator_action(settings, generator, words.split_at(at));
    let may_resume = settings.store.as_ref().is_some_and(|store| store.reads);
    let key = match &action {
        Ok(action) if may_resume => Some(action.key.digest().to_string()),
        _ => None,
    };
    keep_own_cache_only_for(generator, key)?;
    action::reuse(settings, &call, action)?.conclude(settings, Phase::Kernels, None)
}

/// The generator's own cache lets it resume after an interruption. Under another key, its kernels may be stale.
fn keep_own_cache_only_for(generator: &KernelGenerator, key: Option<String>) -> Result<()> {
    if key.as_ref() == Some(&files::read_best_effort(OWN_CACHE_KEY)) {
        return Ok(());
    }
    for old in files::matching(".".as_ref(), &format!("{}*", generator.own_cache)) {
        std::fs::remove_file(&old).with_context(|| format!("cannot delete {}", old.display()))?;
    }
    std::fs::write(OWN_CACHE_KEY, key.unwrap_or_default())
        .with_context(|| format!("cannot write {OWN_CACHE_KEY}"))
}

/// `wrapper` is empty, or `cmake -E env` with its variables. `words` start with the generator's path.
fn generator_action<'a>(
    settings: &'a LauncherSettings,
    generator: &KernelGenerator,
    (wrapper, words): (&[&str], &[&str]),
) -> Result<KeyedAction<'a>> {
    let (mut programs, mut outputs) = (vec![words[0]], Vec::new());
    let (with_roles, others) = words[1..].split_at(generator.arguments.len());
    for (role, word) in generator.arguments.iter().zip(with_roles) {
        match role {
            ArgumentRole::UsersCache => {
                ensure!(
                    word.is_empty(),
                    "{}'s kernels come from the cache {word}",
                    generator.library
                )
            }
            ArgumentRole::Output => outputs.push(word.into()),
            ArgumentRole::Program => programs.push(word),
        }
    }
    let counts = |name: &str| {
        name.starts_with(&generator.variable_prefix)
            || HIPRTC_VARIABLES.iter().any(|start| name.starts_with(start))
    };
    let variables: Vec<_> = wrapper.iter().filter_map(|word| word.split_once('=')).collect();
    let mut key = Key::new(settings, &generator.program);
    key.variables(counts).texts(wrapper.iter().filter(|word| counts(word))).texts(others);
    for program in programs {
        key.file(program)?;
        for library in libraries_of(program.as_ref(), &variables)? {
            key.file(library)?;
        }
    }
    Ok(KeyedAction { key, outputs })
}

/// The libraries that `program` loads at its start, and those that hiprtc loads later to compile.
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
    for dir in unique(dirs) {
        for name in ["libamd_comgr.so*", "libhiprtc-builtins.so*"] {
            for library in files::matching(&dir, name) {
                libraries.extend(programs::libraries_of(&library, variables)?);
                libraries.push(library);
            }
        }
    }
    Ok(libraries)
}
