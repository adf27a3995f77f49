//! The tree of commands, with one module for each. A command makes its refusals first, and then runs named steps.

mod cache;
mod doctor;
mod fbgemm;
mod flag_rules;
mod harmless;
mod headers;
mod hip_tpl;
mod kernels;
mod libraries;
mod rccl;
mod rocfft;
mod variables;

use std::path::Path;

use anyhow::Result;
use clap::Subcommand;

use self::fbgemm::matrix;
pub use self::flag_rules::{FLAG_VARIABLES, FlagRules};
pub use self::harmless::{check_harmless, check_place, names_a_program};
use self::rocfft::timing;
use crate::base::settings::Trust;
use crate::exec::Executor;

#[derive(Subcommand)]
pub enum Task {
    /// Build a library from a checkout; in the checkout, its name may be left out
    #[command(subcommand)]
    Build(BuildTask),
    /// Build commits of a library to compare their speed
    #[command(subcommand)]
    PerfBuild(PerfBuildTask),
    /// Time commits of a library, and fail if one is slower
    #[command(subcommand)]
    PerfCompare(PerfCompareTask),
    /// Find the commit that made a library slower
    #[command(subcommand)]
    PerfBisect(PerfBisectTask),
    #[command(subcommand)]
    Env(fbgemm::environment::Command),
    /// Install a library into a Python environment
    #[command(subcommand)]
    Install(InstallTask),
    /// Run a library's tests
    #[command(subcommand)]
    Test(TestTask),
    #[command(subcommand)]
    Matrix(matrix::Command),
    /// Run a CI job
    #[command(subcommand)]
    Ci(CiTask),
    /// Check source code
    #[command(subcommand)]
    Check(CheckTask),
    #[command(subcommand)]
    Kernels(kernels::Command),
    Doctor(doctor::Options),
    Cache(cache::Options),
}

#[derive(Subcommand)]
pub enum BuildTask {
    Rccl(rccl::Flags),
    Fbgemm(fbgemm::build::Options),
    #[command(flatten)]
    Row(libraries::Build),
}

#[derive(Subcommand)]
pub enum PerfBuildTask {
    Rocfft(rocfft::commits::Options),
}

#[derive(Subcommand)]
pub enum PerfCompareTask {
    Rocfft(timing::compare::Options),
}

#[derive(Subcommand)]
pub enum PerfBisectTask {
    Rocfft(timing::bisect::Options),
}

#[derive(Subcommand)]
pub enum InstallTask {
    #[command(subcommand)]
    Fbgemm(fbgemm::install::Command),
}

#[derive(Subcommand)]
pub enum TestTask {
    Rccl(rccl::test::Options),
    Fbgemm(fbgemm::testing::Options),
    #[command(flatten)]
    Row(libraries::Test),
}

#[derive(Subcommand)]
pub enum CiTask {
    HipTpl(hip_tpl::Options),
}

#[derive(Subcommand)]
pub enum CheckTask {
    Headers(headers::Options),
}

impl Task {
    pub fn run(self, exec: &Executor, trust: Trust) -> Result<()> {
        match self {
            Task::Build(BuildTask::Rccl(flags)) => rccl::run(&flags, exec),
            Task::Build(BuildTask::Row(command)) => command.run(exec),
            Task::Build(BuildTask::Fbgemm(options)) => fbgemm::build::run(&options, exec),
            Task::PerfBuild(PerfBuildTask::Rocfft(options)) => rocfft::commits::run(&options, exec),
            Task::PerfCompare(PerfCompareTask::Rocfft(options)) => {
                timing::compare::run(&options, exec)
            }
            Task::PerfBisect(PerfBisectTask::Rocfft(options)) => {
                timing::bisect::run(&options, exec)
            }
            Task::Env(command) => fbgemm::environment::run(&command, exec),
            Task::Install(InstallTask::Fbgemm(command)) => fbgemm::install::run(&command, exec),
            Task::Test(TestTask::Rccl(options)) => rccl::test::run(&options, exec),
            Task::Test(TestTask::Row(command)) => command.run(exec),
            Task::Test(TestTask::Fbgemm(options)) => fbgemm::testing::run(&options, exec),
            Task::Matrix(command) => matrix::run(&command, exec),
            Task::Ci(CiTask::HipTpl(options)) => hip_tpl::run(&options, exec),
            Task::Check(CheckTask::Headers(options)) => headers::run(&options, exec, trust),
            Task::Kernels(command) => kernels::run(&command, exec, trust),
            Task::Doctor(options) => doctor::run(&options, exec),
            Task::Cache(options) => cache::run(&options, exec),
        }
    }
}

/// The name that `build` and `test` have for the library whose checkout is `dir`. A monorepo has no one name.
pub fn library_in(dir: &Path) -> Option<&'static str> {
    let known = libraries::ROWS.iter().filter(|row| !row.is_any_project()).map(|row| &row.library);
    let mut known = known.chain([&rccl::RCCL]);
    let own =
        known.find(|library| library.find_in(dir).is_ok_and(|root| root.as_deref() == Some(dir)));
    own.map(|library| library.project)
        .or(dir.join("fbgemm_gpu/setup.py").exists().then_some("fbgemm"))
}

/// `command` is written as it is typed, as in `build rccl`.
pub fn flag_rules_of(command: &str) -> FlagRules {
    match command {
        "build rccl" => rccl::FLAG_RULES,
        _ => FlagRules::default(),
    }
}

/// Whether `flag` decides this option of CMake's, so that a default in `xtask.toml` must not.
pub fn decides_option(flag: &str, option: &str) -> bool {
    let mut sets = rccl::switch_named(flag).into_iter().flat_map(|switch| switch.sets);
    flag_rules::sets_option(flag, option)
        || libraries::sets_option(flag, option)
        || sets.any(|(name, _)| *name == option)
}
