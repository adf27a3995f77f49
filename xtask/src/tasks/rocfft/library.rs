//! What both of rocFFT's commands know of it.

use crate::cmake::{CmakeOptions, Library, Strictness, TargetCheck};
use crate::rocm::gpu::{GpuTargets, TARGET_VARIABLES};

pub const ROCFFT: Library =
    Library { name: "rocFFT", project: "rocfft", in_monorepo: "projects/rocfft" };

/// In the build directory.
pub const CLIENTS_DIR: &str = "clients/staging";

/// The switch, and its name before ROCm 6.0.
pub const BENCH: [&str; 2] = ["BUILD_CLIENTS_BENCH", "BUILD_CLIENTS_RIDER"];

/// Each under both of its names, since a commit reads only one. The user's word on the benchmarks wins.
pub fn define(options: &mut CmakeOptions, targets: &GpuTargets, bench: Option<&str>) {
    let bench =
        BENCH.iter().find_map(|name| options.users().value(name)).or(bench).map(str::to_owned);
    for (targets_name, bench_name) in TARGET_VARIABLES.into_iter().zip(BENCH) {
        options.list(targets_name, &targets.0);
        if let Some(bench) = &bench {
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
