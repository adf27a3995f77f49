//! The flags that the build commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cmake::UserOptions;
use crate::exec::Executor;
use crate::host::Jobs;
use crate::rocm::gpu::GpuTargets;

pub(super) const UNUSED_FLAG_CURE: &str =
    "leave it out, or add --allow-unused-flags to build without it";

/// The flags of any command that compiles.
#[derive(Args)]
pub struct BuildFlags {
    /// Compilers to run at once [default: as many as the cores and memory allow]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<Jobs>,
    /// More arguments for CMake, split as a shell would; they come last and win
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    pub cmake_options: Vec<UserOptions>,
    /// Reuse no object or GPU code of an earlier build, and store none
    #[arg(long)]
    pub no_compiler_cache: bool,
    #[arg(from_global)]
    pub timings: Option<PathBuf>,
}

/// The flags of a command that builds a library's working tree.
#[derive(Args)]
pub struct TreeFlags {
    /// The checkout, or the monorepo that holds it [default: the current directory]
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// GPUs to build for, such as gfx90a,gfx942:xnack- [default: the checkout's list]
    #[arg(long, value_name = "LIST")]
    pub gpu_targets: Option<GpuTargets>,
    /// Make a Debug build in build/debug
    #[arg(long)]
    pub debug: bool,
    /// Install here
    #[arg(long, value_name = "DIR")]
    pub prefix: Option<PathBuf>,
    /// Keep the build directory, and still get what a clean build would give
    #[arg(long)]
    pub incremental: bool,
    /// Build with Ninja, or with Make if there is none
    #[arg(long)]
    pub ninja: bool,
    /// Print each compiler command
    #[arg(long)]
    pub verbose: bool,
    /// Only warn of a flag that asks for something which this checkout cannot give
    #[arg(long)]
    pub allow_unused_flags: bool,
    #[command(flatten)]
    pub build: BuildFlags,
}

impl TreeFlags {
    /// Refuses `flag`, which asks for something that the checkout has no option for.
    pub fn refuse_unknown(&self, exec: &Executor, flag: &str) -> Result<()> {
        let problem = format!("{flag} has no effect: this checkout has no such option");
        if !self.allow_unused_flags {
            refuse!("{problem}"; "{UNUSED_FLAG_CURE}");
        }
        exec.report.warn(problem);
        Ok(())
    }
}
