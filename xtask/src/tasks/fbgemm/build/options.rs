//! The options that `build fbgemm` and `install fbgemm wheel` share.

use anyhow::Result;

use super::gpu::GpuArchitectures;
use crate::library::BuildFlags;
use crate::tasks::fbgemm::{BuildKind, Channel};

const CMAKE_OPTIONS_HELP: &str = "-D options for CMake, split as a shell would; they come last and win. A plain -DNAME=VALUE needs no flag";

#[derive(clap::Args)]
#[command(next_help_heading = "Building from source")]
#[command(mut_arg("jobs", |jobs| jobs.env("BUILD_PARALLELISM")))]
#[command(mut_arg("cmake_options", |options| options.help(CMAKE_OPTIONS_HELP)))]
pub struct WheelOptions {
    /// cpu, cuda, rocm, docs, genai, genai/rocm or hstu/cuda [default: the variant of the installed torch]
    #[arg(long, value_name = "[TARGET/]VARIANT")]
    pub target: Option<BuildKind>,
    /// gfx90a,gfx942 for ROCm, or 8.0,9.0a for CUDA [default: PYTORCH_ROCM_ARCH, TORCH_CUDA_ARCH_LIST or upstream's list]
    #[arg(long, value_name = "LIST")]
    pub(super) gpu_targets: Option<GpuArchitectures>,
    /// Only warn if the checkout leaves out some of those ROCm GPUs
    #[arg(long)]
    pub(super) allow_dropped_gpus: bool,
    /// Decides the wheel's name and version [default: nightly]
    #[arg(long, value_name = "nightly|test|release")]
    pub(super) channel: Option<Channel>,
    #[command(flatten)]
    pub(super) shared: BuildFlags,
}

impl WheelOptions {
    pub fn refuse_for_a_file(&self) -> Result<()> {
        let given = [
            ("--gpu-targets", self.gpu_targets.is_some()),
            ("--channel", self.channel.is_some()),
            ("--cmake-options", !self.shared.cmake_options.is_empty()),
        ];
        if let Some((flag, _)) = given.into_iter().find(|(_, is_given)| *is_given) {
            refuse!(
                "{flag} cannot be used with a wheel that is already built";
                "leave out the flag, or the wheel to build one"
            );
        }
        Ok(())
    }
}
