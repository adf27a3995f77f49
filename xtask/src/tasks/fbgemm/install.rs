//! `install fbgemm`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::build::{SourceBuild, WheelOptions};
use super::checkout::FbgemmCheckout;
use super::environment::IndexOption;
use super::location::LocationOptions;
use super::site::{Expected, Site};
use super::testing::{TESTS_HELP, TestOptions, TestRequest};
use super::{ReleaseSpec, Variant};
use crate::base::failure::no_longer_a_refusal;
use crate::base::paths;
use crate::exec::Executor;
use crate::host::Jobs;
use crate::python::{Environment, Installer};

const EXAMPLES: &str = "\
Examples:
  cargo xtask install fbgemm pip release --env build       the release that fits the installed torch
  cargo xtask install fbgemm pip nightly --variant rocm/7.0 --test tbe
  cargo xtask install fbgemm wheel dist/fbgemm_gpu_cpu-1.8.0-cp312-cp312-manylinux_2_28_x86_64.whl
  cargo xtask install fbgemm wheel --source ~/FBGEMM --target genai/cuda -j 16";

/// Install FBGEMM, and prove that it works with the environment's torch
#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Command {
    /// Install a wheel file, or build one from source and install that
    #[command(after_help = EXAMPLES)]
    Wheel {
        /// [default: build one]
        wheel: Option<PathBuf>,
        #[arg(value_name = "TEST", help = TESTS_HELP, requires = "test")]
        tests: Vec<PathBuf>,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        building: WheelOptions,
    },
    /// Install a published wheel
    #[command(after_help = EXAMPLES)]
    #[command(mut_arg("test_jobs", |jobs| jobs.short('j').alias("jobs")))]
    Pip {
        /// nightly, test, release, test/1.3.0 or 1.3.0
        #[arg(value_name = "CHANNEL[/VERSION]")]
        release: ReleaseSpec,
        #[arg(value_name = "TEST", help = TESTS_HELP, requires = "test")]
        tests: Vec<PathBuf>,
        /// cpu, cuda/12.9.1, rocm/7.0 or genai/12.9.1 [default: that of the installed torch]
        #[arg(long)]
        variant: Option<Variant>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
#[command(mut_group("TestOptions", |options| options.requires("test")))]
pub struct Common {
    #[command(flatten)]
    location: LocationOptions,
    #[command(flatten)]
    wheels: IndexOption,
    /// Run the checkout's tests afterwards
    #[arg(long)]
    test: bool,
    /// Install a wheel that does not seem to fit torch, and let the import decide
    #[arg(long, visible_alias = "force")]
    allow_mismatch: bool,
    #[command(flatten)]
    testing: TestOptions,
    /// Test files to run at once
    #[arg(long, default_value = "1", value_name = "N", allow_negative_numbers = true)]
    #[arg(requires = "test")]
    test_jobs: Jobs,
}

impl Command {
    /// Returns the wheel and the tests. With `--test`, a first word that does not end in `.whl` names a
    /// test.
    fn paths(&self) -> (Option<PathBuf>, Vec<PathBuf>) {
        match self {
            Command::Wheel { wheel: Some(first), tests, common, .. }
                if common.test && first.extension().is_none_or(|ending| ending != "whl") =>
            {
                (None, [first].into_iter().chain(tests).cloned().collect())
            }
            Command::Wheel { wheel, tests, .. } => (wheel.clone(), tests.clone()),
            Command::Pip { tests, .. } => (None, tests.clone()),
        }
    }
}

pub fn run(command: &Command, exec: &Executor) -> Result<()> {
    let (Command::Wheel { common, .. } | Command::Pip { common, .. }) = command;
    let (wheel, tests) = command.paths();
    if let (Command::Wheel { building, .. }, Some(_)) = (command, &wheel) {
        building.refuse_for_a_file()?;
    }
    let needs_source = common.test || (matches!(command, Command::Wheel { .. }) && wheel.is_none());
    let checkout = needs_source
        .then(|| FbgemmCheckout::open(common.location.source.as_deref()))
        .transpose()?;
    let testing = match &checkout {
        Some(checkout) if common.test => {
            Some(TestRequest::new(exec, &common.testing, checkout, &tests, common.test_jobs)?)
        }
        _ => None,
    };
    let environment = Environment::choose(exec, common.location.env.as_deref())?;
    let (site, _lock) = Site::open(exec, environment, checkout.as_ref())?;
    let cure = "use an environment that this user owns";
    paths::require_writable_dir(&site.python.site, "the environment", cure)?;
    Installer::find(&site.environment)?;
    let expecting =
        |build| Expected { build, allow_mismatch: common.allow_mismatch, is_built_here: false };
    let check_tests =
        |build| testing.iter().try_for_each(|testing| testing.check(exec, &site, build));

    let verified = match (command, wheel) {
        (Command::Pip { release, variant, .. }, _) => {
            let variant = variant.clone().unwrap_or_else(|| Variant::of_torch(&site.torch));
            let expected = expecting(Some(variant.build()));
            let wanted =
                site.choose_published(exec, &common.wheels.index, release, &variant, expected)?;
            check_tests(variant.build())?;
            exec.log_as("install");
            site.install_published(exec, &wanted, expected)?
        }
        (Command::Wheel { building, .. }, None) => {
            let checkout = checkout.as_ref().context("a build needs FBGEMM's checkout")?;
            let source =
                SourceBuild::resolve(exec, building, &site, checkout, common.allow_mismatch)?;
            check_tests(source.build)?;
            let (Some(wheel), _lock) = source.run_as(exec, "install", &common.wheels.index)? else {
                return Ok(());
            };
            site.install(exec, None, vec![wheel.into()], source.expected())?
        }
        (Command::Wheel { building, .. }, Some(wheel)) => {
            let wheel = paths::absolute(wheel);
            let expected = expecting(building.target);
            let package = site.check_wheel(exec, &wheel, expected)?;
            if testing.is_some() {
                check_tests(package.build_name().parse().map_err(anyhow::Error::msg)?)?;
            }
            exec.log_as("install");
            site.install(exec, None, vec![wheel.into()], expected)?
        }
    };
    match (verified, testing) {
        (Some(verified), Some(testing)) => {
            testing.run(exec, &site, &verified).map_err(no_longer_a_refusal)
        }
        _ => Ok(()),
    }
}
