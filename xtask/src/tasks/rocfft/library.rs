//! What both of rocFFT's commands know of it.

use crate::cmake::{CmakeOptions, Library, Strictness, TargetCheck};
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

pub fn target_check(targets: &GpuTargets) -> TargetCheck {
    TargetCheck {
        asked: targets.clone(),
        are_local: false,
        strictness: Strictness::FailsOnAny,
        projects_reason: "its CMake files change the list; give --gpu-targets one that they keep"
            .to_owned(),
    }
}
