//! The GPUs that this process may hand out to cells.

use anyhow::Result;

use crate::base::text::{list_items, unique};
use crate::exec::Executor;
use crate::host;
use crate::rocm::Rocm;
use crate::rocm::gpu::LocalGpus;
use crate::tasks::fbgemm::Backend;

pub enum VisibleGpus {
    NotNeeded,
    /// Each of `devices` is a value for `variable`.
    Listed {
        variable: &'static str,
        devices: Vec<String>,
    },
    Unknown(anyhow::Error),
}

impl VisibleGpus {
    pub fn detect(exec: &Executor, backend: Backend) -> Result<VisibleGpus> {
        if backend == Backend::Cpu {
            return Ok(VisibleGpus::NotNeeded);
        }
        // `variable` is not used here, since an empty `*_VISIBLE_DEVICES` is not unset: it hides every GPU.
        let list = |name| std::env::var(name).ok();
        let variable =
            if backend.uses_rocm() { "HIP_VISIBLE_DEVICES" } else { "CUDA_VISIBLE_DEVICES" };
        let is_hidden_below_hip = backend.uses_rocm()
            && list("ROCR_VISIBLE_DEVICES").is_some_and(|allowed| named_in(&allowed).is_empty());
        if is_hidden_below_hip {
            return Ok(VisibleGpus::Listed { variable, devices: Vec::new() });
        }
        // HIP also obeys CUDA's variable.
        if let Some(allowed) = list(variable).or(list("CUDA_VISIBLE_DEVICES")) {
            return Ok(VisibleGpus::Listed { variable, devices: named_in(&allowed) });
        }
        let present = if backend.uses_rocm() {
            LocalGpus::detect(exec, Rocm::find_if_usable(exec)?.as_ref())?.visible().len()
        } else if host::find("nvidia-smi").is_none() {
            0
        } else {
            let listed = exec.read(cmd!("nvidia-smi --list-gpus"));
            exec.check_interruption()?;
            match listed {
                Ok(listing) => listing.lines().filter(|line| line.starts_with("GPU ")).count(),
                Err(error) => return Ok(VisibleGpus::Unknown(error)),
            }
        };
        let devices = (0..present).map(|device| device.to_string()).collect();
        Ok(VisibleGpus::Listed { variable, devices })
    }

    pub fn may_have_one(&self) -> bool {
        match self {
            VisibleGpus::NotNeeded => false,
            VisibleGpus::Listed { devices, .. } => !devices.is_empty(),
            VisibleGpus::Unknown(_) => true,
        }
    }
}

fn named_in(list: &str) -> Vec<String> {
    unique(list_items(list).take_while(|device| *device != "-1").map(str::to_owned))
}
