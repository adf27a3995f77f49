//! Whether a run may pass without a GPU.

use anyhow::Result;

use crate::base::variables::variable;
use crate::tasks::fbgemm::BuildKind;
use crate::testing::gpus::{GpuWaiver, WAIVER_CURE};

#[derive(clap::Args, Clone, Copy)]
pub struct GpuFlags {
    /// Fail for a CPU build too, since it tests no GPU
    #[arg(long, conflicts_with = "allow_missing_gpus")]
    pub require_gpu: bool,
    #[command(flatten)]
    pub waiver: GpuWaiver,
}

impl GpuFlags {
    /// The flag or variable that insists on a GPU, whatever the build.
    pub fn insister(self) -> Option<&'static str> {
        let is_off = |value: String| {
            ["0", "false", "no", "off"].contains(&value.trim().to_lowercase().as_str())
        };
        let is_on = |name: &&str| !variable(name).is_none_or(is_off);
        let upstreams = ["ENFORCE_CUDA_DEVICE", "ENFORCE_ROCM_DEVICE"].into_iter().find(is_on);
        self.require_gpu.then_some("--require-gpu").or(upstreams)
    }

    pub fn is_waived(self) -> bool {
        self.waiver.allow_missing_gpus && self.insister().is_none()
    }

    /// `has_gpu` is asked only if the answer matters.
    pub fn check(self, build: BuildKind, has_gpu: impl FnOnce() -> Result<bool>) -> Result<()> {
        if let (Some(asker), false) = (self.insister(), build.variant.uses_gpu()) {
            refuse!(
                "{asker} asks for a GPU, and FBGEMM's {build} build uses none";
                "test a cuda or rocm build, or leave {asker} out"
            );
        }
        if !build.variant.uses_gpu() || self.is_waived() || has_gpu()? {
            return Ok(());
        }
        let filter = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
            .into_iter()
            .find_map(|name| Some(format!("{name} is {:?}; ", std::env::var_os(name)?)));
        let cure = format!(
            "{}`cargo xtask doctor` shows what this machine has",
            filter.unwrap_or_default()
        );
        match self.insister() {
            Some(asker) => {
                refuse!("{asker} asks for a GPU, and there is none that can be used"; "{cure}")
            }
            None => refuse!(
                "the tests of FBGEMM's {build} build need a GPU, and there is none that can be used";
                "{cure}; {WAIVER_CURE}"
            ),
        }
    }
}
