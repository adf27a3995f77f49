//! The flags that a checkout's `xtask.toml` may make defaults. Any other must be typed, so a new flag is safe.
//!
//! A flag is harmless if it changes nothing outside the checkout, loses no work, runs no program in a command that
//! only looks, and lets no run pass that has not done its job.

use std::path::Path;

use super::{libraries, rccl};
use crate::base::paths;
use crate::base::text::is_among;
use crate::cmake::UserOptions;
use crate::library::{NAMING_DESTINATIONS, NAMING_PROGRAMS};
use crate::python::is_environment;

const WITH_ANY_VALUE: &str = "\
    amdgpu-targets amdgpu-arch channel color compile-commands compiler debug debug-fast define device \
    exclude explain fail-fast fail-on-flaky fail-on-unavailable filter format gpu-targets \
    hcc hip-clang include-dir incremental installer jobs json keywords label limit-nprocs local-gpu-only \
    max-jobs max-rocm min-rocm ninja no-compiler-cache no-incremental package package-build problem \
    python rebuild relocatable reporter require-gpu run-tests-all run-tests-quick slurm suite \
    test-filter test-jobs tests-build threshold time-trace timeout torch variant variant-versions verbose";
const INSIDE_THE_CHECKOUT: [&str; 8] =
    ["build-dir", "dest", "junit", "out", "repo", "solmap-folder", "source", "timings"];

/// The error says why the flag is not harmless, as words that follow "since it".
pub fn check_harmless(command: &str, flag: &str, value: &str) -> Result<(), &'static str> {
    let is_definition =
        |word: &String| ["-D", "-G", "-W"].iter().any(|start| word.starts_with(start));
    match flag {
        _ if names_a_program(flag, value) => Err("names a program to run"),
        "cmake-options"
            if defines(value, &NAMING_DESTINATIONS)
                || defines(value, &["CMAKE_TOOLCHAIN_FILE"])
                || !parsed(value).0.iter().all(is_definition) =>
        {
            Err("may say where files are installed or written")
        }
        "sbatch" if value.contains(['/', '~']) => {
            Err("may say where files are installed or written")
        }
        // FBGEMM's target is a kind of build. Any other is only a part of one.
        "target" if command.contains("fbgemm") => Ok(()),
        "cmake-options" | "env" | "sbatch" => Ok(()),
        _ if INSIDE_THE_CHECKOUT.contains(&flag) => Ok(()),
        _ if WITH_ANY_VALUE.split_whitespace().any(|name| name == flag) => Ok(()),
        _ if rccl::switch_named(flag).is_some() || libraries::is_switch(flag) => Ok(()),
        _ => Err("is not marked as harmless"),
    }
}

/// Where a path leads depends on the current directory and on links, so this is only for the command that is to run.
pub fn check_place(flag: &str, value: &str, checkout: &Path) -> Result<(), &'static str> {
    let (path, checkout) = (paths::resolve(&paths::absolute(value)), paths::resolve(checkout));
    let is_inside = path.strip_prefix(&checkout).is_ok_and(|inner| !inner.starts_with(".git"));
    match flag {
        // A repository that came with the checkout brings its own git configuration, which can name programs.
        "repo" if path != checkout => Err("names another repository than the checkout"),
        _ if INSIDE_THE_CHECKOUT.contains(&flag) && !is_inside => {
            Err("names a place outside the checkout")
        }
        _ => Ok(()),
    }
}

/// Whether even a command that only looks would run a program that this value chooses.
pub fn names_a_program(flag: &str, value: &str) -> bool {
    match flag {
        // A plain name is that of one of the user's own conda environments.
        "env" => {
            value.contains(['/', '~']) || value.starts_with('.') || is_environment(value.as_ref())
        }
        "cmake-options" => defines(value, &NAMING_PROGRAMS),
        _ => false,
    }
}

fn parsed(options: &str) -> UserOptions {
    options.parse().unwrap_or_default()
}

fn defines(options: &str, patterns: &[&str]) -> bool {
    parsed(options).definitions().any(|(name, _)| is_among(name, patterns.iter().copied()))
}
