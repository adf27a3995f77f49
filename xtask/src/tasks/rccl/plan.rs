//! From flags to a build that can start. Every refusal happens here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkout::Checkout;
use super::definitions::Definitions;
use super::flags::{Flags, ScriptFlags};
use super::needs::Survey;
use super::rocshmem::Rocshmem;
use super::switches::{DEVICE_LINKER, ROCSHMEM, ROCSHMEM_GIN};
use super::{compiler, gpus, unit_tests};
use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::compiler_cache::{CompilerCache, LAUNCHER_VARIABLES};
use crate::cmake::{self, BuildTree, Cache, CmakeOptions, Generator, TargetCheck, UserOptions};
use crate::exec::Executor;
use crate::host::{self, Jobs};
use crate::rocm::{Rocm, Toolchain};

/// What `--limit-nprocs` meant.
const LIMITED_JOBS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Clean,
    /// `--no-compiler-cache`: not even the identity of the compiler is remembered.
    CleanWithoutCaches,
    Incremental,
    /// `--no_clean`: CMake runs over whatever is there.
    AsItIs,
}

pub struct Plan {
    pub tree: BuildTree,
    pub start: Start,
    pub jobs: Jobs,
    pub hip: Toolchain,
    pub targets: TargetCheck,
    pub asked_by: BTreeMap<&'static str, String>,
    pub rocshmem: Option<Rocshmem>,
    pub time_trace: Option<PathBuf>,
}

pub fn build_dir(checkout: &Checkout, flags: &ScriptFlags) -> PathBuf {
    checkout.root.join(if flags.is_debug() { "build/debug" } else { "build/release" })
}

pub fn resolve(exec: &Executor, all: &Flags, checkout: &Checkout) -> Result<Plan> {
    let flags = &all.script;
    flags.refuse_conflicts(&checkout.script)?;
    if all.incremental && flags.no_clean {
        refuse!("--incremental forgets dropped options, and --no_clean remembers them"; "give one of the two");
    }
    let dir = build_dir(checkout, flags);
    paths::require_writable_dir(&dir, "the build directory", "use a checkout that this user owns")?;
    let has_tests = unit_tests::main_binary(&dir).is_some();
    let start = match () {
        () if all.incremental => Start::Incremental,
        () if flags.no_clean || (flags.runs_tests() && has_tests && !flags.tests_build) => {
            Start::AsItIs
        }
        () if all.no_compiler_cache => Start::CleanWithoutCaches,
        () => Start::Clean,
    };
    if flags.cmake_options.len() > 1 {
        exec.report
            .warn("only the last --cmake-options counts, as in install.sh; put them all in one");
    }
    let mut user = flags.cmake_options.last().cloned().unwrap_or_default();
    let rocm = cmake::choose_rocm(exec, &mut user)?;
    let is_kept = start == Start::AsItIs;

    let Definitions { mut options, asked_by } = Definitions::of(exec, flags, checkout, &dir);
    // Before ROCm 6.2 the script always names the prefix, and packages install there.
    let names_prefix = flags.installs()
        || checkout.script.values_of("CMAKE_INSTALL_PREFIX").any(|value| value == "$ROCM_PATH");
    options
        .on_if("BUILD_TESTS", flags.tests_build || (flags.runs_tests() && !(has_tests && is_kept)))
        .path("ROCM_PATH", &rocm.root)
        .path_if("CMAKE_INSTALL_PREFIX", names_prefix.then(|| prefix(flags, &rocm)))
        .user(&user);
    let targets = gpus::define(
        exec,
        flags,
        checkout,
        &rocm,
        &mut options,
        is_kept && Cache::file(&dir).exists(),
    )?;
    let needs_rocshmem =
        [ROCSHMEM, ROCSHMEM_GIN].iter().any(|option| asked_by.contains_key(option));
    let rocshmem = needs_rocshmem.then(|| Rocshmem::resolve(exec, checkout)).transpose()?;
    if let Some(rocshmem) = &rocshmem {
        rocshmem.define(&mut options);
    }
    if flags.installs() {
        check_prefix(&options, &dir)?;
    }
    check_users_files(&user, checkout, &dir, start)?;

    if flags.hcc {
        let Some(hcc) = rocm.tool("hcc") else {
            refuse!("--hcc needs bin/hcc, which {} lacks", rocm.root.display(); "leave it out, and clang compiles");
        };
        options.path("CMAKE_CXX_COMPILER", &hcc);
    }
    let hip = compiler::choose(&mut options, checkout, rocm)?;
    hip.warn_of_foreign_parts(exec);
    let kept = is_kept.then(|| Cache::of(&dir));
    let is_set = |name: &str| {
        let remembered =
            || kept.as_ref()?.value(name).filter(|value| !value.ends_with("-NOTFOUND"));
        user.value(name).or_else(remembered).is_some_and(|value| !value.is_empty())
    };
    Survey { checkout, hip: &hip, is_set: &is_set }.refuse_certain_lacks(exec)?;

    let mut environment = hip.variables(exec, variable)?;
    let cache = if all.no_compiler_cache {
        None
    } else {
        CompilerCache::choose(exec, host::find, Some(&hip))?
    };
    if let Some(cache) = cache {
        cache.define_launchers(&mut options);
        environment.extend(&cache.variables(&hip.fingerprint()));
    } else if let Some(kept) = &kept {
        forget_launchers(&mut options, kept);
    }

    let generator =
        generator(exec, flags, checkout, &user, is_kept.then(|| Generator::of(&dir)).flatten())?;
    let tree = BuildTree {
        cmake: cmake::program()?,
        source: checkout.root.clone(),
        dir,
        generator,
        options,
        environment,
        toolchain: hip.fingerprint(),
        hip: Some(hip.clone()),
    };
    let time_trace = flags.time_trace.then(|| checkout.time_trace_script()).transpose()?;
    let mut jobs = host::compile_jobs(exec, flags.jobs)?;
    if flags.limit_nprocs && flags.jobs.is_none() {
        jobs = Jobs(jobs.0.min(LIMITED_JOBS));
    }
    Ok(Plan { tree, start, jobs, hip, targets, asked_by, rocshmem, time_trace })
}

fn prefix(flags: &ScriptFlags, rocm: &Rocm) -> PathBuf {
    match (&flags.prefix, variable("ROCM_PATH")) {
        (Some(prefix), _) => paths::absolute(prefix),
        (None, Some(named)) => paths::absolute(named.trim()),
        // Nobody asked to overwrite the distribution's files.
        (None, None) if rocm.is_system() => "/opt/rocm".into(),
        (None, None) => rocm.root.clone(),
    }
}

fn check_prefix(options: &CmakeOptions, build_dir: &Path) -> Result<()> {
    let prefix = paths::absolute_from(
        build_dir,
        options.value("CMAKE_INSTALL_PREFIX").unwrap_or_default().as_ref(),
    );
    cmake::check_path("the prefix", &prefix)?;
    let destination = match variable("DESTDIR") {
        Some(staging) => {
            paths::absolute_from(build_dir, format!("{staging}{}", prefix.display()).as_ref())
        }
        None => prefix,
    };
    paths::require_writable_dir(&destination, "the prefix", "choose another with --prefix DIR")
}

/// CMake runs in the build directory, so a relative file starts there.
fn check_users_files(
    user: &UserOptions,
    checkout: &Checkout,
    dir: &Path,
    start: Start,
) -> Result<()> {
    for file in user.files() {
        let path = paths::absolute_from(dir, file.as_ref());
        let survives = path.is_file()
            && (matches!(start, Start::Incremental | Start::AsItIs) || !path.starts_with(dir));
        let is_toolchain =
            user.words().iter().any(|word| word.strip_prefix("--toolchain=") == Some(file));
        if !(survives || is_toolchain && checkout.root.join(file).is_file()) {
            refuse!("--cmake-options names {file}, which CMake will not find from {}", dir.display(); "give an absolute path outside the build directory");
        }
    }
    Ok(())
}

/// An earlier run's launcher would otherwise outlive `--no-compiler-cache`.
fn forget_launchers(options: &mut CmakeOptions, cache: &Cache) {
    let is_ours = |name: &&str| cache.value(name).is_some_and(CompilerCache::is_launcher);
    for name in LAUNCHER_VARIABLES.into_iter().filter(is_ours) {
        options.text(name, "");
    }
}

/// `kept` is the generator of a tree that stays as it is.
fn generator(
    exec: &Executor,
    flags: &ScriptFlags,
    checkout: &Checkout,
    user: &UserOptions,
    kept: Option<Generator>,
) -> Result<Generator> {
    // While the device linker had to be asked for, it worked only with Ninja.
    let needs_ninja = flags.time_trace
        || (flags.switches.turn_on(DEVICE_LINKER)
            && checkout.script.can_switch(DEVICE_LINKER, true));
    let asked = match user.generator() {
        Some(name) => Some(Generator::named(name)?),
        None if needs_ninja || (flags.ninja && host::find("ninja").is_some()) => {
            Some(Generator::Ninja)
        }
        None if flags.ninja => {
            exec.report.warn(format!(
                "ninja is not on the PATH, so Make builds instead; {}",
                host::install_command("ninja")
            ));
            None
        }
        None => None,
    };
    if let Some((asked, kept)) = asked.zip(kept).filter(|(asked, kept)| asked != kept) {
        refuse!(
            "the build directory was made for {}, and is to be kept, so it cannot use {}", kept.name(), asked.name();
            "use --incremental, which starts afresh when the generator changes"
        );
    }
    let generator = asked.or(kept).unwrap_or(Generator::Make);
    host::require(generator.program())?;
    Ok(generator)
}
