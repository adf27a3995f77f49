//! From flags to a build that can start. Every refusal happens here.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkout::{Checkout, TOOLCHAIN_FILE};
use super::flags::{Flags, ScriptFlags};
use super::rocshmem::Rocshmem;
use super::unit_tests;
use crate::cmake::{self, BuildTree, Cache, CmakeOptions, Generator, UserOptions};
use crate::compiler_cache::{CompilerCache, LAUNCHER_VARIABLES};
use crate::exec::Executor;
use crate::gpu::{GpuTargets, LocalGpus};
use crate::host::{self, Jobs};
use crate::paths::{self, variable};
use crate::rocm::Rocm;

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
    pub rocm: Rocm,
    pub rocshmem: Option<Rocshmem>,
    pub time_trace: Option<PathBuf>,
}

pub fn build_dir(checkout: &Checkout, flags: &ScriptFlags) -> PathBuf {
    checkout.root.join(if flags.is_debug() { "build/debug" } else { "build/release" })
}

pub fn resolve(exec: &Executor, all: &Flags, checkout: &Checkout) -> Result<Plan> {
    let flags = &all.script;
    if flags.enable_mpi_tests && !flags.is_debug() {
        refuse!("--enable-mpi-tests needs a debug build"; "add --debug");
    }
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
    let user = flags.cmake_options.last().cloned().unwrap_or_default();
    let rocm = Rocm::require(exec)?;
    let rocshmem = flags.rocshmem.then(|| Rocshmem::resolve(exec, &checkout.root)).transpose()?;

    let mut options = definitions(flags, checkout, &dir);
    options
        .on_if(
            "BUILD_TESTS",
            flags.tests_build || (flags.runs_tests() && !(has_tests && start == Start::AsItIs)),
        )
        .path("ROCM_PATH", &rocm.root)
        .path_if("CMAKE_INSTALL_PREFIX", flags.installs().then(|| prefix(flags, &rocm)))
        .list(checkout.targets_variable(), &targets(exec, flags, checkout, &rocm, &user)?.0)
        .user(&user);
    if let Some(rocshmem) = &rocshmem {
        rocshmem.define(&mut options);
    }
    if flags.installs() {
        check_prefix(&options, &dir)?;
    }
    check_users_files(&user, checkout, &dir, start)?;

    let toolchain = rocm.toolchain_fingerprint(&choose_compiler(&mut options, checkout, &rocm)?);
    // The toolchain file reads the variable, not the definition.
    let mut environment = vec![("ROCM_PATH", rocm.root.to_string_lossy().into_owned())];
    if let Some(cache) = CompilerCache::find(all.no_compiler_cache) {
        cache.define_launchers(&mut options);
        environment.push(cache.separated_by(&toolchain));
    } else if start == Start::AsItIs {
        forget_launchers(&mut options, &dir);
    }

    let generator = generator(
        exec,
        flags,
        &user,
        (start == Start::AsItIs).then(|| Generator::of(&dir)).flatten(),
    )?;
    let tree = BuildTree {
        cmake: cmake::program()?,
        source: checkout.root.clone(),
        dir,
        generator,
        options,
        environment,
        toolchain,
    };
    let time_trace = flags.time_trace.then(|| checkout.time_trace_script()).transpose()?;
    Ok(Plan {
        tree,
        start,
        jobs: host::compile_jobs(exec, flags.jobs)?,
        rocm,
        rocshmem,
        time_trace,
    })
}

fn definitions(flags: &ScriptFlags, checkout: &Checkout, dir: &Path) -> CmakeOptions {
    let mut options = CmakeOptions::new();
    if checkout.has_toolchain_file() {
        options.raw(format!("--toolchain={TOOLCHAIN_FILE}"));
    }
    options.text("CMAKE_BUILD_TYPE", if flags.is_debug() { "Debug" } else { "Release" });
    if flags.debug_fast {
        options.text("CMAKE_BUILD_SUBTYPE", "DebugFast");
    }
    const LEGACY_HEADERS: &str = "BUILD_FILE_REORG_BACKWARD_COMPATIBILITY";
    options
        .on_if("BUILD_ADDRESS_SANITIZER", flags.address_sanitizer)
        .on_if("ENABLE_CODE_COVERAGE", flags.enable_code_coverage)
        .on_if("BUILD_BFD", flags.enable_backtrace)
        .on_if("BUILD_LOCAL_GPU_TARGET_ONLY", flags.is_local_only() && has_local_switch(checkout))
        .off_if("BUILD_SHARED_LIBS", flags.static_library)
        .on_if("INSTALL_DEPENDENCIES", flags.dependencies)
        .on_if("REPORT_KERNEL_RESOURCE_USE", flags.kernel_resource_use)
        .on_if("TRACE", flags.log_trace)
        .off_if("ROCTX", flags.disable_roctx)
        .on_if("DUMP_ASM", flags.dump_asm)
        .on_if("OPENMP_TESTS_ENABLED", flags.openmp_test_enable)
        .on_if("ENABLE_MPI_TESTS", flags.enable_mpi_tests)
        .on_if("FORCE_REDUCE_PIPELINING", flags.force_reduce_pipeline)
        .off_if("GENERATE_SYM_KERNELS", flags.disable_sym_kernels)
        .off_if("ENABLE_DEVICE_LINKER", flags.no_device_linker)
        .on_if("ENABLE_WARP_SPEED", !flags.disable_warp_speed)
        .on_if("QUIET_WARNINGS", flags.quiet_warnings)
        .switch("ENABLE_ROCSHMEM", flags.rocshmem)
        .off_if(LEGACY_HEADERS, flags.rm_legacy_include_dir && checkout.mentions(LEGACY_HEADERS))
        .text("CMAKE_EXE_LINKER_FLAGS", rpath_flags(dir))
        .text("ONLY_FUNCS", variable("ONLY_FUNCS").unwrap_or_default().trim());
    options
}

/// Packaging resolves the test binaries' dependencies through this. The quotes are part of the value.
fn rpath_flags(dir: &Path) -> String {
    match dir.to_string_lossy() {
        dir if dir.contains(',') => format!("-Xlinker -rpath -Xlinker \"{dir}\""),
        dir => format!("\"-Wl,-rpath,{dir}\""),
    }
}

fn has_local_switch(checkout: &Checkout) -> bool {
    checkout.has_toolchain_file() || checkout.mentions("BUILD_LOCAL_GPU_TARGET_ONLY")
}

/// The targets to name; none leaves the choice to the checkout.
fn targets(
    exec: &Executor,
    flags: &ScriptFlags,
    checkout: &Checkout,
    rocm: &Rocm,
    user: &UserOptions,
) -> Result<GpuTargets> {
    let named = flags.amdgpu_targets.clone().unwrap_or_default();
    named.warn_of_unknown(exec);
    let user_names_them =
        ["GPU_TARGETS", "AMDGPU_TARGETS"].iter().any(|name| user.value(name).is_some());
    if !flags.is_local_only() || !named.is_empty() || user_names_them {
        return Ok(named);
    }
    let local = LocalGpus::require_targets(exec, Some(rocm), "--amdgpu_targets")?;
    Ok(if has_local_switch(checkout) { named } else { local })
}

fn prefix(flags: &ScriptFlags, rocm: &Rocm) -> PathBuf {
    match &flags.prefix {
        Some(prefix) => paths::absolute(prefix),
        // Nobody asked to overwrite the distribution's files.
        None if rocm.root == Path::new("/usr") && variable("ROCM_PATH").is_none() => {
            "/opt/rocm".into()
        }
        None => rocm.root.clone(),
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

/// Returns the C++ compiler, and defines it where the checkout would not find it by itself.
fn choose_compiler(
    options: &mut CmakeOptions,
    checkout: &Checkout,
    rocm: &Rocm,
) -> Result<PathBuf> {
    let toolchain_default = rocm.root.join("bin/amdclang++");
    let lacks_c_compiler =
        checkout.has_toolchain_file() && !rocm.root.join("bin/amdclang").exists();
    if lacks_c_compiler && variable("CC").is_none() {
        options.path_if("CMAKE_C_COMPILER", rocm.tool("amdclang").or_else(|| host::find("cc")));
    }
    // The scripts of older checkouts set CXX themselves, so the user's does not count there.
    let from_environment = variable("CXX").filter(|_| checkout.has_toolchain_file());
    if let Some(chosen) =
        options.value("CMAKE_CXX_COMPILER").map(str::to_owned).or(from_environment)
    {
        let program = host::find(&chosen).or_else(|| host::find(chosen.split_whitespace().next()?));
        return program.ok_or_else(|| refusal!("the C++ compiler {chosen} was not found"; "correct CXX or CMAKE_CXX_COMPILER, or unset it"));
    }
    let compilers = match rocm.hipcc() {
        Some(hipcc) if !checkout.has_toolchain_file() => hipcc,
        _ => rocm.compilers()?,
    };
    if !checkout.has_toolchain_file() || compilers.cxx != toolchain_default {
        options.path("CMAKE_CXX_COMPILER", &compilers.cxx);
    }
    Ok(compilers.cxx)
}

/// An earlier run's launcher would otherwise outlive `--no-compiler-cache`.
fn forget_launchers(options: &mut CmakeOptions, dir: &Path) {
    let cache = Cache::of(dir);
    for name in LAUNCHER_VARIABLES
        .into_iter()
        .filter(|name| matches!(cache.value(name), Some("ccache" | "sccache")))
    {
        options.text(name, "");
    }
}

/// `kept` is the generator of a tree that stays as it is.
fn generator(
    exec: &Executor,
    flags: &ScriptFlags,
    user: &UserOptions,
    kept: Option<Generator>,
) -> Result<Generator> {
    let asked = match user.generator() {
        Some(name) => Some(Generator::named(name)?),
        None if flags.time_trace || (flags.ninja && host::find("ninja").is_some()) => {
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
