//! Which GPUs a build is for, and how the checkout is told.

use anyhow::Result;

use super::checkout::RcclCheckout;
use super::flags::Flags;
use super::switches::SANITIZER;
use crate::base::text::join;
use crate::cmake::CmakeOptions;
use crate::exec::Executor;
use crate::library::{
    BuildContext, Fit, MustBuild, Origin, TargetCheck, Unnamed, WantedTargets, for_sanitizer,
};
use crate::rocm::gpu::{GpuTarget, GpuTargets};

const LOCAL_SWITCH: &str = "BUILD_LOCAL_GPU_TARGET_ONLY";
const FLAG: &str = "--amdgpu_targets";

/// Defines the targets, and returns what the build rules must then name.
pub fn define(
    exec: &Executor,
    flags: &Flags,
    checkout: &RcclCheckout,
    context: &BuildContext,
    options: &mut CmakeOptions,
) -> Result<TargetCheck> {
    let is_cache_kept = context.kept_cache().is_some();
    let variable = checkout.targets_variable();
    let has_local_switch = checkout.has_toolchain_file() || checkout.code.mentions(LOCAL_SWITCH);
    options.on_if(LOCAL_SWITCH, flags.is_local_only() && has_local_switch);

    let adds_xnack = flags.switches.turn_on(SANITIZER) && checkout.adds_xnack_for_sanitizer();
    let mut named = context.named_gpus(exec)?;
    if adds_xnack && let Some(named) = &mut named {
        // Some checkouts would add `xnack+` a second time, and then drop the target as malformed.
        named.0 = for_sanitizer(named)?.0.iter().map(GpuTarget::without_xnack).collect();
    }
    let unnamed =
        if flags.is_local_only() { Unnamed::LocalGpus(FLAG) } else { Unnamed::ProjectsList };
    let WantedTargets { list: mut asked, origin } =
        WantedTargets::choose(exec, named.as_ref(), options.users(), context.rocm(), unnamed)?;
    let are_local = origin == Origin::LocalGpus;
    if let Some(named) = named {
        options.asked(variable, join(named.0, ";"), FLAG);
    } else if are_local && !has_local_switch {
        options.list(variable, &asked.0);
    }
    if is_cache_kept && !asked.is_empty() {
        // The checkout and HIP derive these entries from the list, and a kept cache would hold the old values.
        for derived in
            ["GPU_TARGETS", "GPU_BUILD_TARGETS"].into_iter().filter(|name| *name != variable)
        {
            options.raw(format!("-U{derived}"));
        }
    }

    let plain_names = join(asked.0.iter().map(GpuTarget::processor), ",");
    let projects_reason = if checkout.forces_its_targets() {
        "its CMakeLists.txt forces a list of its own; edit DEFAULT_GPUS there".to_owned()
    } else if let Origin::Definition(other) = origin
        && other != variable
    {
        format!("it takes its list from {variable} and not from {other}; name the GPUs with {FLAG}")
    } else if is_cache_kept {
        "the kept CMake cache may remember an earlier list; build clean, or with --incremental"
            .to_owned()
    } else if are_local && has_local_switch {
        format!(
            "it looks for the local GPUs by itself, with rocm_agent_enumerator; name them with {FLAG} {plain_names}"
        )
    } else if adds_xnack {
        format!(
            "it adds :xnack+ to each target for the sanitizer; name them with {FLAG} {plain_names}"
        )
    } else {
        format!("its CMake files change {variable}; see what CMake printed about the targets")
    };
    if adds_xnack {
        asked = GpuTargets(asked.0.iter().map(GpuTarget::with_xnack).collect());
    }
    let fit = match (adds_xnack, are_local) {
        (_, true) => Fit::LocalGpu,
        (true, _) => Fit::Exact,
        _ => Fit::EveryMode,
    };
    let must_build = MustBuild::all_unless(flags.allow_dropped_gpus);
    Ok(TargetCheck {
        asked,
        fit,
        must_build,
        may_build_elsewhere: true,
        may_have_no_kernels: false,
        projects_reason,
    })
}
