//! `build fbgemm`.

mod gpu;
mod options;
mod source;

use anyhow::Result;
use serde_json::json;

pub(super) use self::options::WheelOptions;
pub(super) use self::source::SourceBuild;
use super::environment::IndexOption;
use super::location::LocationOptions;
use super::{FbgemmCheckout, Site};
use crate::exec::Executor;
use crate::python::{Environment, Installer};

const EXAMPLES: &str = "\
Examples:
  cargo xtask build fbgemm --env build
  cargo xtask build fbgemm --target genai/rocm --gpu-targets gfx942 --channel release";

/// Build FBGEMM's wheel against an environment's torch, and install nothing of it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    location: LocationOptions,
    #[command(flatten)]
    wheels: IndexOption,
    /// Build with a ROCm or an nvcc that does not seem to fit torch
    #[arg(long)]
    allow_mismatch: bool,
    #[command(flatten)]
    building: WheelOptions,
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let checkout = FbgemmCheckout::open(options.location.source.as_deref())?;
    let environment = Environment::choose(exec, options.location.env.as_deref())?;
    let (site, _lock) = Site::open(exec, environment, Some(&checkout))?;
    Installer::find(&site.environment)?;
    let source =
        SourceBuild::resolve(exec, &options.building, &site, &checkout, options.allow_mismatch)?;
    if let (Some(wheel), _lock) = source.run_as(exec, "build", &options.wheels.index)? {
        let path = wheel.display().to_string();
        exec.report.result(&format!("{path}\n"), &json!({"wheel": path}));
    }
    Ok(())
}
