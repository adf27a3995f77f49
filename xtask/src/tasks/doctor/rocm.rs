//! ROCm, its compiler, the GPUs, and what the checkout in the current directory needs of them.

use anyhow::Result;

use super::{Capability, program};
use crate::base::text::join;
use crate::base::variables::variable;
use crate::diagnose::package_cure;
use crate::exec::Executor;
use crate::host::install_command;
use crate::library::Lack;
use crate::rocm::gpu::{GpuTarget, LocalGpus};
use crate::rocm::{HipCompiler, Rocm};
use crate::tasks::rccl;

/// A machine with no GPU compiles for this one, which every HIP compiler since ROCm 4.2 knows.
const USUAL_TARGET: &str = "gfx90a";

/// These variables change which GPUs are seen, or what they are called.
const GPU_VARIABLES: [&str; 4] = [
    "HSA_OVERRIDE_GFX_VERSION",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
];

pub fn items(exec: &Executor) -> Vec<Capability> {
    let rocm = Rocm::require(exec);
    let gpus = LocalGpus::detect(exec, rocm.as_ref().ok());
    let gpu_item = gpus.as_ref().map_or_else(|error| Capability::of_error("GPUs", error), gpu_item);
    let local = gpus.ok().and_then(|gpus| gpus.devices.into_iter().next());
    let rocm = match rocm {
        Ok(rocm) => rocm,
        Err(error) => return vec![Capability::of_error("ROCm", &error), gpu_item],
    };
    let mut items = vec![
        Capability::found("ROCm", format!("{} (from {})", rocm.root.display(), rocm.origin)),
        match rocm.version() {
            Some((version, from)) => {
                Capability::found("ROCm version", format!("{version} (from {from})"))
            }
            None => Capability::missing("ROCm version", "no file under the root gives it", None),
        },
    ];
    let own = rocm.compiler().map(|cxx| HipCompiler::new(rocm.clone(), cxx));
    match &own {
        Ok(hip) => {
            let cure = install_command("hipcc");
            items.push(program(exec, "HIP compiler", Some(hip.cxx.clone()), &cure));
            items.push(trial_item(exec, "HIP build", hip, local.as_ref()));
        }
        Err(error) => items.push(Capability::of_error("HIP compiler", error)),
    }
    let of_checkout = checkout_items(exec, &rocm, own.as_ref().ok(), local.as_ref());
    items
        .extend(of_checkout.into_iter().map(|item| Capability { needed_by: Some("rccl"), ..item }));
    items.push(if rocm.sees_package("hiprand") {
        Capability::found("hipRAND", "its CMake package is there")
    } else {
        Capability::missing("hipRAND", "rocFFT's clients need it", Some(&package_cure("hiprand")))
    });
    items.push(gpu_item);
    items
}

/// `tried` is the toolchain that has had its trial already.
fn checkout_items(
    exec: &Executor,
    rocm: &Rocm,
    tried: Option<&HipCompiler>,
    local: Option<&GpuTarget>,
) -> Vec<Capability> {
    let (hip, lacks) = match rccl::survey(exec, rocm) {
        Ok(Some(surveyed)) => surveyed,
        Ok(None) => return Vec::new(),
        Err(error) => return vec![Capability::of_error("RCCL build", &error)],
    };
    let mut items = Vec::new();
    if tried != Some(&hip) {
        let mut item = trial_item(exec, "RCCL build", &hip, local);
        item.detail = format!("with {}: {}", hip.cxx.display(), item.detail);
        if !item.ok && item.cure.is_none() && variable("CXX").is_some() {
            item.cure = Some("RCCL takes its compiler from CXX; unset that".to_owned());
        }
        items.push(item);
    }
    items.extend(lacks.into_iter().map(|Lack { name, problem, cure, .. }| {
        Capability::missing(name, format!("missing for this checkout: {problem}"), Some(&cure))
    }));
    items
}

fn trial_item(
    exec: &Executor,
    name: &'static str,
    hip: &HipCompiler,
    local: Option<&GpuTarget>,
) -> Capability {
    match trial(exec, hip, local) {
        Ok(target) => Capability::found(name, format!("a kernel for {target} compiles and links")),
        Err(error) => Capability::of_error(name, &error),
    }
}

/// Compiles for a local GPU only if the compiler knows it, since a build machine's GPU need not be a
/// target.
fn trial(exec: &Executor, hip: &HipCompiler, local: Option<&GpuTarget>) -> Result<GpuTarget> {
    let target = match local {
        Some(local) if !hip.rejects_target(exec, local)? => local.clone(),
        _ => USUAL_TARGET.parse().map_err(anyhow::Error::msg)?,
    };
    hip.try_out(exec, &target).map(|()| target)
}

fn gpu_item(gpus: &LocalGpus) -> Capability {
    let set = GPU_VARIABLES
        .iter()
        .filter_map(|name| Some(format!("; {name}={} is set", variable(name)?)))
        .collect::<String>();
    let counted = gpus.targets().0.into_iter().map(|target| {
        format!("{} x {target}", gpus.devices.iter().filter(|device| **device == target).count())
    });
    let (counted, absence) = (join(counted, ", "), &gpus.absence);
    if gpus.devices.is_empty() {
        Capability::missing("GPUs", format!("none: {absence}{set}"), None)
    } else if gpus.is_blocked {
        Capability::missing("GPUs", format!("{counted}, but {absence}{set}"), None)
    } else if gpus.visible().is_empty() {
        Capability::missing("GPUs", format!("{counted}, but {}", gpus.describe_visible()), None)
    } else {
        Capability::found("GPUs", format!("{counted} (from {}){set}", gpus.origin))
    }
}
