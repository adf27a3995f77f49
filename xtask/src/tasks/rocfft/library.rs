//! What both of rocFFT's commands know of it.

use std::path::Path;

use anyhow::Result;

use crate::cmake::{CmakeCode, CmakeOptions};
use crate::library::{Fit, Library, Strictness, TargetCheck};
use crate::reuse::launcher::ActionKind;
use crate::reuse::scripts::Hook;
use crate::rocm::gpu::{GpuTargets, TARGET_VARIABLES};

pub const ROCFFT: Library =
    Library { name: "rocFFT", project: "rocfft", in_monorepo: "projects/rocfft" };

/// In the build directory.
pub const CLIENTS_DIR: &str = "clients/staging";

/// The switch, and its name before ROCm 6.0.
pub const BENCH: [&str; 2] = ["BUILD_CLIENTS_BENCH", "BUILD_CLIENTS_RIDER"];

/// Each under both of its names, since a commit reads only one. The user's word under either wins.
pub fn define(options: &mut CmakeOptions, targets: &GpuTargets, bench: Option<&str>) {
    let user = options.users().clone();
    let users_value = |names: [&str; 2]| names.iter().find_map(|name| user.value(name));
    // Build records hold the options in this order; with another, every commit would be built again.
    for (targets_name, bench_name) in TARGET_VARIABLES.into_iter().zip(BENCH) {
        match users_value(TARGET_VARIABLES) {
            Some(words) if targets.is_empty() => options.text(targets_name, words),
            _ => options.list(targets_name, &targets.0),
        };
        if let Some(bench) = users_value(BENCH).or(bench) {
            options.text(bench_name, bench);
        }
    }
}

/// A checkout since ROCm 5.4 compiles its kernels ahead of time, in a custom command.
pub fn hooks(source: &Path) -> Result<Vec<Hook>> {
    let code = CmakeCode::read(source, &["library/src/CMakeLists.txt"])?;
    let hook = Hook::CustomCommands { project: ROCFFT.project, kind: ActionKind::RocfftCommand };
    Ok(Vec::from_iter(code.has("rocfft_aot_helper").then_some(hook)))
}

pub fn target_check(targets: &GpuTargets, fit: Fit) -> TargetCheck {
    TargetCheck {
        asked: targets.clone(),
        fit,
        strictness: Strictness::FailsOnAny,
        projects_reason: "its CMake files change the list; give --gpu-targets one that they keep"
            .to_owned(),
    }
}
