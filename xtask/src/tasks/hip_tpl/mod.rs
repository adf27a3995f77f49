//! `ci hip-tpl`, in place of LLVM's `hip-tpl.py` and the `worker` module behind it.

mod options;
mod places;
mod suite;

use anyhow::Result;

pub use self::options::Options;
use self::places::{Places, empty};
use self::suite::KOKKOS_SWITCHES;
use crate::base::failure::is_interruption;
use crate::base::variables::variable;
use crate::base::{dirs, files, paths};
use crate::cmake::timings::Measured;
use crate::cmake::{self, BuildTree, CmakeOptions, Generator, Reuse};
use crate::exec::{Executor, Variables};
use crate::host::{self, Jobs};
use crate::report::is_on_buildbot;

const NINJA_STATUS: (&str, &str) = ("NINJA_STATUS", "[%p/%es :: %u->%r->%f (of %t)] ");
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
    let (jobs, architectures) = (options.jobs()?, options.architectures(exec)?);
    require_tools()?;
    let places = Places::resolve(exec, options)?;
    require_launchers(&places)?;
    let may_discard = options.discard_local_changes || is_on_buildbot();
    suite::check_updatable(exec, &places.suite, may_discard)?;
    suite::warn_of_missing_rocm(exec, &places.externals);
    let llvm = tree(
        &places,
        places.llvm.join("llvm"),
        &places.llvm_build,
        CmakeOptions::new().initial_cache(&places.cache_file),
    )?;
    let _workdir = exec.lock(&dirs::lock_file_for(&paths::resolve(&places.workdir)))?;
    let _suite = exec.lock(&dirs::lock_file_for(&paths::resolve(&places.suite)))?;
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
        non_halting_step("clean", &|| {
            files::entries(&places.workdir).iter().try_for_each(|entry| exec.delete(entry))
        })?;
    } else if !options.incremental {
        non_halting_step("clobber", &|| {
            // The script's own copies, which a bot that has just switched over still has.
            ["prevscript.py", "prevcache.cmake"]
                .iter()
                .try_for_each(|name| exec.delete(&places.workdir.join(name)))?;
            empty(exec, &places.llvm_build)
        })?;
    }
    exec.halting_step("configure llvm", || configure_llvm(exec, &llvm))?;
    exec.halting_step("compile llvm", || llvm.compile(exec, "LLVM", None, jobs, false))?;
    exec.halting_step("update llvm-test-suite", || {
        suite::update(exec, &places.suite, may_discard)
    })?;
    exec.halting_step("clean llvm-test-suite build", || empty(exec, &places.suite_build))?;
    exec.halting_step("configure llvm-test-suite", || {
        configure_suite(exec, &places, &architectures)
    })?;
    non_halting_step("clean GPU core dumps", &|| {
        suite::remove_core_dumps(exec, &places.externals)
    })?;
    exec.halting_step("build kokkos and kokkos test suite", || build_tests(exec, &places, jobs))?;
    exec.halting_step("run kokkos test suite", || run_tests(exec, &places, jobs))?;
    if !failed.is_empty() {
        fail!("Kokkos passed, but an earlier step did not: {}", failed.join(", "));
    }
    Ok(())
}

fn require_tools() -> Result<()> {
    ["ninja", "git", cmake::program()?]
        .into_iter()
        .try_for_each(|program| host::require(program).map(drop))?;
    if variable("CXX").is_none() && host::find_any(&["c++", "g++", "clang++"]).is_none() {
        host::require("c++")?;
    }
    Ok(())
}

/// The bot's cache file asks for ccache, whose absence CMake would not notice.
fn require_launchers(places: &Places) -> Result<()> {
    let text = files::text_of(&places.cache_file);
    let settings = text.lines().filter_map(|line| {
        line.strip_prefix("set(")?.split_once("_COMPILER_LAUNCHER")?.1.split_whitespace().next()
    });
    settings
        .map(|value| value.trim_matches('"'))
        .filter(|value| ["ccache", "sccache"].contains(value))
        .try_for_each(|program| host::require(program).map(drop))
}

fn tree(
    places: &Places,
    source: std::path::PathBuf,
    dir: &std::path::Path,
    options: &CmakeOptions,
) -> Result<BuildTree> {
    let mut environment = Variables::default();
    environment.set(NINJA_STATUS.0, NINJA_STATUS.1);
    Ok(BuildTree {
        cmake: cmake::program()?,
        source,
        dir: dir.to_owned(),
        generator: Generator::Ninja,
        options: options.clone(),
        environment,
        hip: None,
        toolchain: crate::base::fingerprint::fingerprint([files::text_of(&places.cache_file)]),
    })
}

fn show_platform(exec: &Executor) -> Result<()> {
    let field = |file, name| {
        files::text_of(file).lines().find_map(|line: &str| {
            Some(line.strip_prefix(name)?.trim_matches([' ', '\t', ':', '=', '"']).to_owned())
        })
    };
    exec.report.note(format!(
        "CPU: {} {}",
        std::env::consts::ARCH,
        field("/proc/cpuinfo", "model name").unwrap_or_default()
    ));
    exec.report
        .note(format!("OS: {}", field("/etc/os-release", "PRETTY_NAME").unwrap_or_default()));
    for tool in LISTED_TOOLS {
        if let Some(version) = host::version_line(exec, tool.as_ref()) {
            exec.report.note(format!("{tool}: {version}"));
        }
    }
    Ok(())
}

/// The objects always stay: Ninja compiles again whatever the new cache changes the command of.
fn configure_llvm(exec: &Executor, llvm: &BuildTree) -> Result<()> {
    if cmake::Cache::file(&llvm.dir).exists() && !matches!(llvm.reuse()?, Reuse::Everything(_)) {
        exec.report
            .note("configuring from a fresh cache: the cache file or the CMake files changed");
        llvm.drop_cache(exec)?;
    }
    llvm.configure(exec).map(drop)
}

fn configure_suite(exec: &Executor, places: &Places, architectures: &[String]) -> Result<()> {
    let [switch, old_switch] = KOKKOS_SWITCHES;
    let mut options = CmakeOptions::new();
    options
        .path("TEST_SUITE_EXTERNALS_DIR", &places.externals)
        .list("AMDGPU_ARCHS", architectures)
        .text("TEST_SUITE_SUBDIRS", "External")
        .switch(switch, true)
        .on_if(old_switch, suite::mentions(exec, &places.suite, old_switch))
        .path("CMAKE_C_COMPILER", &places.llvm_build.join("bin/clang"))
        .path("CMAKE_CXX_COMPILER", &places.llvm_build.join("bin/clang++"));
    let tests = tree(places, places.suite.clone(), &places.suite_build, &options)?;
    let unused = tests.configure(exec)?;
    tests.warn_of_unused(exec, &unused, |name| {
        !name.starts_with("CMAKE_") && !KOKKOS_SWITCHES.contains(&name)
    });
    suite::require_kokkos(exec, &places.suite_build)
}

fn suite_target(
    places: &Places,
    target: &str,
    jobs: Option<Jobs>,
) -> Result<std::process::Command> {
    let (cmake, dir, jobs) =
        (cmake::program()?, &places.suite_build, jobs.map(|jobs| jobs.to_string()));
    let parallel: Vec<&str> = ["--parallel"]
        .into_iter()
        .chain(jobs.as_deref())
        .filter(|_| target == "build-kokkos")
        .collect();
    let mut command = cmd!("{cmake} --build {dir} {parallel...} --target {target}");
    // Kokkos is an external project, with a build of its own that --parallel does not reach.
    command
        .current_dir(dir)
        .envs([NINJA_STATUS])
        .envs(jobs.iter().map(|jobs| ("CMAKE_BUILD_PARALLEL_LEVEL", jobs)));
    Ok(command)
}

fn build_tests(exec: &Executor, places: &Places, jobs: Option<Jobs>) -> Result<()> {
    let target = "build-kokkos";
    let measured = Measured {
        name: "Kokkos",
        logs: &["**/.ninja_log"],
        dir: &places.suite_build,
        ninja: "ninja".as_ref(),
        target: Some(target),
        uses_sccache: false,
    };
    measured.run(exec, |variables| {
        exec.run(suite_target(places, target, jobs)?.envs(variables.iter().cloned()))
    })
}

fn run_tests(exec: &Executor, places: &Places, jobs: Option<Jobs>) -> Result<()> {
    let ended =
        exec.attempt(suite_target(places, "test-kokkos", jobs)?, Default::default())?.checked()?;
    // CTest exits with 0 here.
    if ["No tests were found", "No test configuration file found"]
        .iter()
        .any(|sign| ended.digest.tail().contains(sign))
    {
        fail!("CTest found no Kokkos test"; "check that the test suite builds Kokkos with Kokkos_ENABLE_TESTS");
    }
    Ok(())
}
