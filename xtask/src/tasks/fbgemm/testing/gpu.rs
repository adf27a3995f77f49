//! A run that must not pass without a GPU.

use anyhow::Result;

use crate::base::variables::variable;
use crate::tasks::fbgemm::BuildKind;

/// Holds the name of the flag or variable that asks for a GPU.
#[derive(Clone, Copy)]
pub struct GpuRequired(&'static str);

impl GpuRequired {
    pub fn by(flag: bool) -> Option<GpuRequired> {
        let is_off = |value: String| {
            ["0", "false", "no", "off"].contains(&value.trim().to_lowercase().as_str())
        };
        let is_on = |name: &&str| !variable(name).is_none_or(is_off);
        let upstreams = ["ENFORCE_CUDA_DEVICE", "ENFORCE_ROCM_DEVICE"].into_iter().find(is_on);
        flag.then_some("--require-gpu").or(upstreams).map(GpuRequired)
    }

    /// `has_gpu` is asked only for a build that can use one.
    pub fn check(self, build: BuildKind, has_gpu: impl FnOnce() -> Result<bool>) -> Result<()> {
        let GpuRequired(asker) = self;
        if !build.variant.uses_gpu() {
            refuse!(
                "{asker} asks for a GPU, and FBGEMM's {build} build uses none";
                "test a cuda or rocm build, or leave {asker} out"
            );
        }
        if has_gpu()? {
            return Ok(());
        }
        let hint = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
            .into_iter()
            .find_map(|name| Some(format!("{name} is {:?}; ", std::env::var_os(name)?)));
        refuse!(
            "{asker} asks for a GPU, and there is none that can be used";
            "{}`cargo xtask doctor` shows what this machine has", hint.unwrap_or_default()
        )
    }
}
