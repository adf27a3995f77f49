//! The GPU that the times are taken on.

use anyhow::Result;

use crate::base::text::join;
use crate::exec::Executor;
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuTarget, LocalGpus, VisibleGpu};

pub struct TimedGpu {
    /// The target is unknown if a filter names the GPU by its UUID.
    pub target: Option<GpuTarget>,
    /// This name tells the GPU from the machine's others.
    pub name: String,
    /// The value for `HIP_VISIBLE_DEVICES`. This GPU comes first, because before ROCm 6.2 the programs ignore
    /// `--device`.
    pub visible: String,
}

/// `device` is an index among the GPUs that HIP sees.
pub fn require(exec: &Executor, rocm: Option<&Rocm>, device: u32) -> Result<TimedGpu> {
    let local = LocalGpus::detect(exec, rocm)?;
    let visible = local.visible();
    if visible.is_empty() {
        refuse!(
            "timing needs a GPU, and {}", local.describe_visible();
            "run this where there is one; `perf-build rocfft --gpu-targets LIST` builds without"
        );
    }
    let Some(VisibleGpu { id, target }) = visible.get(device as usize) else {
        refuse!(
            "there is no device {device}: {}", local.describe_visible();
            "--device counts the visible GPUs from 0"
        );
    };
    let kind = target.as_ref().map(|target| format!(" ({target})")).unwrap_or_default();
    let mut name = format!("GPU {id}{kind}");
    if let Ok(list) = std::env::var("ROCR_VISIBLE_DEVICES") {
        name += &format!(" of ROCR_VISIBLE_DEVICES={list}");
    }
    let others = visible.iter().map(|gpu| &gpu.id).filter(|other| *other != id);
    Ok(TimedGpu {
        target: target.clone(),
        name,
        visible: join(std::iter::once(id).chain(others), ","),
    })
}
