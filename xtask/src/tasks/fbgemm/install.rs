//! `install fbgemm`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::build::{BuildOptions, SourceBuild};
use super::checkout::Checkout;
use super::environment::IndexOption;
use super::location::LocationOptions;
use super::site::{Expected, Site};
use super::testing::{self, TestRun};
use super::{Release, Variant};
use crate::base::failure::no_longer_a_refusal;
use crate::base::{dirs, paths};
use crate::exec::Executor;
use crate::python::{Environment, Installer};

const EXAMPLES: &str = "\
Examples:
  cargo xtask install fbgemm pip release --env build       the release that fits the installed torch
  cargo xtask install fbgemm pip nightly --variant rocm/7.0 --test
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
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        building: BuildOptions,
    },
    /// Install a published wheel
    #[command(after_help = EXAMPLES)]
    Pip {
        /// nightly, test, release, test/1.3.0 or 1.3.0
        #[arg(value_name = "CHANNEL[/VERSION]")]
        release: Release,
        /// cpu, cuda/12.9.1, rocm/7.0 or genai/12.9.1 [default: that of the installed torch]
        #[arg(long)]
        variant: Option<Variant>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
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
}

pub fn run(command: &Command, exec: &Executor) -> Result<()> {
    let (Command::Wheel { common, .. } | Command::Pip { common, .. }) = command;
    let needs_source = common.test || matches!(command, Command::Wheel { wheel: None, .. });
    let checkout =
        needs_source.then(|| Checkout::open(common.location.source.as_deref())).transpose()?;
    let environment = Environment::choose(exec, common.location.env.as_deref())?;
    let (site, _lock) = Site::open_for(exec, environment, checkout.as_ref())?;
    paths::require_writable_dir(
        &site.python.site,
        "the environment",
        "use an environment that this user owns",
    )?;
    Installer::find(&site.environment)?;
    let expecting = |build| {
        // A checkout with no tests for this build is refused before anything is installed.
        if common.test
            && let (Some(checkout), Some(build)) = (&checkout, build)
        {
            checkout.tests(build)?;
        }
        anyhow::Ok(Expected { build, allow_mismatch: common.allow_mismatch, is_built_here: false })
    };

    let verified = match command {
        Command::Pip { release, variant, .. } => {
            let variant = variant.clone().unwrap_or_else(|| Variant::of_torch(&site.torch));
            let expected = expecting(Some(variant.build()))?;
            let wanted =
                site.choose_published(&common.wheels.index, release, &variant, expected)?;
            exec.log_as("install");
            site.install_published(exec, &wanted, expected)?
        }
        Command::Wheel { wheel: None, building, .. } => {
            let checkout = checkout.as_ref().context("a build needs FBGEMM's checkout")?;
            let source = SourceBuild::resolve(exec, building, &site, checkout)?;
            let expected = Expected { is_built_here: true, ..expecting(Some(source.build))? };
            let _lock = exec.lock(&dirs::lock_file_for(&checkout.root))?;
            exec.log_as("install");
            let Some(wheel) = source.run(exec, &common.wheels.index)? else { return Ok(()) };
            site.check_wheel(exec, &wheel, expected).map_err(no_longer_a_refusal)?;
            site.install(exec, None, vec![wheel.into()], expected)?
        }
        Command::Wheel { wheel: Some(wheel), building, .. } => {
            let wheel = paths::absolute(wheel);
            let expected = expecting(building.target)?;
            site.check_wheel(exec, &wheel, expected)?;
            exec.log_as("install");
            site.install(exec, None, vec![wheel.into()], expected)?
        }
    };
    match (verified, &checkout) {
        (Some(verified), Some(checkout)) if common.test => {
            let files = checkout.tests(verified.build).map_err(no_longer_a_refusal)?;
            let results =
                TestRun { site: &site, checkout, verified: &verified, limits: Default::default() }
                    .run(exec, &files)?;
            testing::conclude(exec, &results, None)
        }
        _ => Ok(()),
    }
}
