//! Which GPUs a build is for, and how the checkout is told.

use anyhow::Result;

use super::checkout::Checkout;
use super::flags::ScriptFlags;
use super::switches::SANITIZER;
use crate::base::text::{join, list_items, unique};
use crate::cmake::{CmakeOptions, TargetCheck};
use crate::exec::Executor;
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuTarget, GpuTargets, LocalGpus, TARGET_VARIABLES};

const LOCAL_SWITCH: &str = "BUILD_LOCAL_GPU_TARGET_ONLY";

/// Defines the targets in `options`, which already has the user's. Returns what the build rules must then name.
pub fn define(
    exec: &Executor,
    flags: &ScriptFlags,
    checkout: &Checkout,
    rocm: &Rocm,
    options: &mut CmakeOptions,
    is_cache_kept: bool,
) -> Result<TargetCheck> {
    let variable = checkout.targets_variable();
    let has_local_switch = checkout.has_toolchain_file() || checkout.mentions(LOCAL_SWITCH);
    options.on_if(LOCAL_SWITCH, flags.is_local_only() && has_local_switch);

    let adds_xnack = flags.switches.turn_on(SANITIZER) && checkout.adds_xnack_for_sanitizer();
    let mut named = flags.amdgpu_targets.clone().unwrap_or_default();
    named.warn_of_unknown(exec);
    if adds_xnack {
        if let Some(target) = named.0.iter().find(|target| target.forbids_xnack()) {
            refuse!("--address-sanitizer needs xnack, which {target} turns off"; "write {}", target.without_xnack());
        }
        if !named.is_empty() && named.0.iter().all(GpuTarget::can_have_no_features) {
            refuse!("--address-sanitizer needs xnack, which {named} lacks"; "name a GPU that has it, such as gfx90a or gfx942");
        }
        // Some checkouts would add it a second time, and then drop the target as malformed.
        named = GpuTargets(unique(named.0.iter().map(GpuTarget::without_xnack)));
    }
    options.list(variable, &named.0);
    let from_user =
        TARGET_VARIABLES.into_iter().find_map(|name| Some((name, options.users().value(name)?)));
    let are_local = flags.is_local_only() && named.is_empty() && from_user.is_none();
    let bypassed = from_user.map(|(name, _)| name).filter(|name| *name != variable);
    let mut asked = match from_user {
        Some((name, list)) => users_targets(name, list)?,
        None if are_local => LocalGpus::require_targets(exec, Some(rocm), "--amdgpu_targets")?,
        None => named,
    };
    if are_local && !has_local_switch {
        options.list(variable, &asked.0);
    }

    if is_cache_kept && !asked.is_empty() {
        // The checkout and HIP derive these from the list, and would keep them from the last one.
        for derived in
            ["GPU_TARGETS", "GPU_BUILD_TARGETS"].into_iter().filter(|name| *name != variable)
        {
            options.raw(format!("-U{derived}"));
        }
    }

    let plain_names = join(asked.0.iter().map(GpuTarget::processor), ",");
    let projects_reason = if checkout.forces_its_targets() {
        "its CMakeLists.txt forces a list of its own; edit DEFAULT_GPUS there".to_owned()
    } else if let Some(other) = bypassed {
        format!(
            "it takes its list from {variable} and not from {other}; name the GPUs with --amdgpu_targets"
        )
    } else if is_cache_kept {
        "the kept CMake cache may remember an earlier list; build clean, or with --incremental"
            .to_owned()
    } else if are_local && has_local_switch {
        format!(
            "it looks for the local GPUs by itself, with rocm_agent_enumerator; name them with --amdgpu_targets {plain_names}"
        )
    } else if adds_xnack {
        format!(
            "it adds :xnack+ to each target for the sanitizer; name them with --amdgpu_targets {plain_names}"
        )
    } else {
        format!("its CMake files change {variable}; see what CMake printed about the targets")
    };
    if adds_xnack {
        asked = GpuTargets(asked.0.iter().map(GpuTarget::with_xnack).collect());
    }
    Ok(TargetCheck { asked, are_local, needs_all: false, projects_reason })
}

/// A list with words of CMake's own, such as `native`, is the checkout's to judge.
fn users_targets(name: &str, list: &str) -> Result<GpuTargets> {
    if list_items(list).any(|item| item.parse::<GpuTarget>().is_err()) {
        return Ok(GpuTargets::default());
    }
    list.parse().map_err(|problem| refusal!("{name}: {problem}"; "correct it in --cmake-options"))
}
