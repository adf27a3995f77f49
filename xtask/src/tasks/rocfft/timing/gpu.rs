//! The GPU that the times are taken on.

use anyhow::Result;

use crate::base::format::count;
use crate::base::text::{join, list_items};
use crate::exec::Executor;
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuTarget, LocalGpus};

/// HIP obeys the first of these that is set. rocminfo has already obeyed `ROCR_VISIBLE_DEVICES`.
const FILTERS: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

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
    if local.devices.is_empty() || local.is_blocked {
        refuse!(
            "timing needs a GPU, and none can be used: {}", local.absence;
            "run this where there is one; `perf-build rocfft --gpu-targets LIST` builds without"
        );
    }
    let filter = FILTERS.into_iter().find_map(|name| Some((name, std::env::var(name).ok()?)));
    let is_there = |id: &&str| {
        id.parse().map_or(id.starts_with("GPU-"), |index: usize| index < local.devices.len())
    };
    let visible: Vec<String> = match &filter {
        Some((_, list)) => list_items(list).take_while(is_there).map(str::to_owned).collect(),
        None => (0..local.devices.len()).map(|index| index.to_string()).collect(),
    };
    let Some(id) = visible.get(device as usize) else {
        let hidden =
            filter.map(|(name, list)| format!(" with {name}={list:?}")).unwrap_or_default();
        refuse!(
            "there is no device {device}: HIP sees {}{hidden}", count(visible.len(), "GPU");
            "--device counts the visible GPUs from 0"
        );
    };
    let target = id.parse().ok().and_then(|index: usize| local.devices.get(index)).cloned();
    let kind = target.as_ref().map(|target| format!(" ({target})")).unwrap_or_default();
    let mut name = format!("GPU {id}{kind}");
    if let Ok(list) = std::env::var("ROCR_VISIBLE_DEVICES") {
        name += &format!(" of ROCR_VISIBLE_DEVICES={list}");
    }
    let others = visible.iter().filter(|other| *other != id);
    Ok(TimedGpu { target, name, visible: join(std::iter::once(id).chain(others), ",") })
}
