//! `ci hip-tpl`, in place of LLVM's `hip-tpl.py` and the `worker` module behind it.

mod directories;
mod local_work;
mod options;
mod suite;

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use self::directories::{Directories, empty};
pub use self::options::Options;
use self::suite::KOKKOS_SWITCHES;
use crate::base::bucket::lock_file_for;
use crate::base::failure::is_interruption;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::cmake::{self, CmakeOptions, Generator};
use crate::exec::{Executor, MayChange, Ours};
use crate::host::{self, Jobs};
use crate::library::{
    BuildRequest, BuildTree, Fit, Keep, MustBuild, TargetCheck, TimedBuild, Toolchain,
};
use crate::report::{Shown, is_on_buildbot};
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuNames, GpuTargets};
use crate::tasks::variables::RUN_TIME_VARIABLES;
use crate::testing::gpus::GpuNeed;
use crate::testing::{Framework, TestReport, ctest};

const NINJA_STATUS: &str = "[%p/%es :: %u->%r->%f (of %t)] ";
/// The suites with the older Kokkos switch build it for this GPU, whatever they are told.
const OLD_SUITES_GPU: &str = "gfx90a";
const OLD_SUITES_OPTION: &str = "Kokkos_ARCH_AMD_GFX90A=ON";
const LISTED_TOOLS: &[&str] = &[
    "python3",
    "cmake",
    "ninja",
    "sphinx-build",
    "doxygen",
    "gcc",
    "ld",
    "llvm-config",
    "clang",
    "ld.lld",
];

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let jobs = options.jobs()?;
    options.amdgpu_arch.named.warn_of_unknown(exec);
    require_tools()?;
    let junit = exec.claim_report(options.junit.as_deref())?;
    let dirs = Directories::resolve(exec, options)?;
    let mut toolchain = Toolchain::left_to_project(
        &files::read_text(&dirs.cache_file)?.unwrap_or_default(),
        options.timings.clone(),
    )?;
    crate::reuse::project_cache::require_writable_store(exec, &dirs.cache_file)?;
    toolchain.library_variables = RUN_TIME_VARIABLES;
    toolchain.environment.set("NINJA_STATUS", NINJA_STATUS);
    let may_discard = options.discard_local_changes || is_on_buildbot();
    suite::check_updatable(exec, &dirs.suite, may_discard)?;
    suite::warn_of_missing_rocm(exec, &dirs.externals);
    let need = GpuNeed {
        count: 1,
        built_for: &GpuTargets::default(),
        cure: "run this where there is one",
    };
    // The suite takes its ROCm from the externals, so a mistake in ROCM_PATH does not matter.
    let rocm = Rocm::find_if_usable(exec)?.filter(|rocm| !rocm.is_system());
    need.check(exec, rocm.as_ref(), options.waiver)?;
    let mut llvm_options = CmakeOptions::new();
    llvm_options.initial_cache(&dirs.cache_file);
    let llvm = BuildTree::new(
        &dirs.llvm.join("llvm"),
        &dirs.llvm_build,
        Generator::Ninja,
        llvm_options,
        toolchain,
    )?;
    let _workdir = exec.lock(&lock_file_for(&paths::resolve(&dirs.workdir)))?;
    let _suite = exec.lock(&lock_file_for(&paths::resolve(&dirs.suite)))?;
    exec.log_as("hip-tpl");

    let mut failed = Vec::new();
    let mut non_halting_step =
        |name: &'static str, work: &dyn Fn() -> Result<()>| match exec.step(name, work) {
            Err(error) if !is_interruption(&error) => {
                exec.report.error(&error);
                failed.push(name);
                Ok(())
            }
            result => result,
        };
    non_halting_step("platform-info", &|| show_platform(exec))?;
    if options.cleans() {
        non_halting_step("clean", &|| dirs.clean(exec))?;
    } else if !options.incremental {
        non_halting_step("clobber", &|| {
            // A bot that has just switched over from the script still has these files of the script's.
            for name in ["prevscript.py", "prevcache.cmake"] {
                exec.delete(&dirs.workdir.join(name), Ours::Listed(&dirs.workdir))?;
            }
            empty(exec, &dirs.llvm_build)
        })?;
    }
    exec.halting_step("configure llvm", || llvm.configure(exec, Keep::Objects, None))?;
    exec.halting_step("compile llvm", || {
        llvm.compile(exec, BuildRequest { name: "LLVM", jobs, ..BuildRequest::default() })
    })?;
    exec.halting_step("update llvm-test-suite", || suite::update(exec, &dirs.suite, may_discard))?;
    exec.halting_step("clean llvm-test-suite build", || empty(exec, &dirs.suite_build))?;
    let tests = exec.halting_step("configure llvm-test-suite", || {
        configure_suite(exec, &dirs, &options.amdgpu_arch, llvm.toolchain.clone())
    })?;
    non_halting_step("clean GPU core dumps", &|| suite::remove_core_dumps(exec, &dirs.externals))?;
    let watched = |work: &dyn Fn() -> Result<()>| {
        exec.watching_downloads(&tests.dir, MayChange::UntrackedFiles, work)
    };
    exec.halting_step("build kokkos and kokkos test suite", || {
        watched(&|| build_tests(exec, &tests, jobs))
    })?;
    exec.halting_step("run kokkos test suite", || {
        watched(&|| run_tests(exec, &tests, jobs, junit.as_deref()))
    })?;
    if !failed.is_empty() {
        fail!("Kokkos passed, but an earlier step did not: {}", failed.join(", "));
    }
    Ok(())
}

fn require_tools() -> Result<()> {
    host::require_all(&["ninja", "git", cmake::program()?])?;
    if variable("CXX").is_none() && host::find_any(&["c++", "g++", "clang++"]).is_none() {
        host::require("c++")?;
    }
    if variable("CC").is_none() && host::find_any(&["cc", "gcc", "clang"]).is_none() {
        host::require("cc")?;
    }
    Ok(())
}

fn show_platform(exec: &Executor) -> Result<()> {
    let cpus = files::read_best_effort("/proc/cpuinfo");
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let model = model.map_or("", |(_, model)| model.trim());
    exec.report.note(format!("CPU: {} {model}", std::env::consts::ARCH));
    exec.report.note(format!("OS: {}", host::os_release("PRETTY_NAME").unwrap_or_default()));
    for tool in LISTED_TOOLS {
        if let Some(version) = host::version_line(exec, tool.as_ref())? {
            exec.report.note(format!("{tool}: {version}"));
        }
    }
    Ok(())
}

fn configure_suite(
    exec: &Executor,
    dirs: &Directories,
    architectures: &GpuNames,
    toolchain: Toolchain,
) -> Result<BuildTree> {
    let [switch, old_switch] = KOKKOS_SWITCHES;
    let has_old_switch = suite::mentions(exec, &dirs.suite, old_switch)?;
    let asked = architectures.to_string();
    let has_other_gpu = architectures.named.0.iter().any(|gpu| gpu.processor() != OLD_SUITES_GPU);
    if has_old_switch && has_other_gpu && suite::mentions(exec, &dirs.suite, OLD_SUITES_OPTION)? {
        fail!(
            "this test suite builds Kokkos only for {OLD_SUITES_GPU}, and not for {asked}";
            "use a suite that has {switch}, or --amdgpu-arch {OLD_SUITES_GPU}"
        );
    }
    let mut options = CmakeOptions::new();
    options
        .asked(
            "TEST_SUITE_EXTERNALS_DIR",
            dirs.externals.to_string_lossy(),
            "--test-suite-externals",
        )
        .asked("AMDGPU_ARCHS", asked, "--amdgpu-arch")
        .text("TEST_SUITE_SUBDIRS", "External")
        .switch(switch, true)
        .on_if(old_switch, has_old_switch)
        .path("CMAKE_C_COMPILER", &dirs.llvm_build.join("bin/clang"))
        .path("CMAKE_CXX_COMPILER", &dirs.llvm_build.join("bin/clang++"));
    let targets = TargetCheck {
        asked: architectures.named.clone(),
        fit: Fit::EveryMode,
        must_build: MustBuild::All,
        may_build_elsewhere: true,
        may_have_no_kernels: false,
        projects_reason: "the test suite's CMake files change AMDGPU_ARCHS".to_owned(),
    };
    let tests =
        BuildTree::new(&dirs.suite, &dirs.suite_build, Generator::Ninja, options, toolchain)?;
    // The previous step has emptied the directory, so there is nothing to check or delete.
    tests.configure(exec, Keep::Everything, Some(&targets))?;
    suite::require_kokkos(exec, &tests.dir).map(|()| tests)
}

/// The suite is built through `cmake --build`, as the script does it. `arguments` end with the target.
fn cmake_build(tests: &BuildTree, arguments: &[&str], jobs: Option<Jobs>) -> Command {
    let BuildTree { cmake, dir, toolchain, .. } = tests;
    let mut command = cmd!("{cmake} --build {dir} {arguments...}");
    toolchain.environment.apply(&mut command).current_dir(dir);
    // Kokkos is an external project, with a build of its own that --parallel does not reach.
    command.envs(jobs.map(|jobs| ("CMAKE_BUILD_PARALLEL_LEVEL", jobs.to_string())));
    command
}

fn build_tests(exec: &Executor, tests: &BuildTree, jobs: Option<Jobs>) -> Result<()> {
    let (target, count) = ("build-kokkos", jobs.map(|jobs| jobs.to_string()));
    let arguments: Vec<&str> =
        ["--parallel"].into_iter().chain(count.as_deref()).chain(["--target", target]).collect();
    let timed = TimedBuild {
        name: "Kokkos",
        logs: &["**/.ninja_log"],
        dir: &tests.dir,
        ninja: "ninja".as_ref(),
        targets: &[target.to_owned()],
        toolchain: &tests.toolchain,
    };
    timed
        .run(exec, |variables| exec.run(variables.apply(&mut cmake_build(tests, &arguments, jobs))))
}

fn run_tests(
    exec: &Executor,
    tests: &BuildTree,
    jobs: Option<Jobs>,
    junit: Option<&Path>,
) -> Result<()> {
    let target = "test-kokkos";
    let command = cmake_build(tests, &["--target", target], jobs);
    let result = ctest::follow(exec, target, command, Shown::All)?;
    if exec.is_dry_run() {
        return Ok(());
    }
    TestReport::new(Framework::CTest, "kokkos", &[result], junit).conclude(exec)
}
