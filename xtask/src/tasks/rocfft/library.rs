//! What `build rocfft` and `perf-build rocfft` both know of it.

use std::path::Path;

use anyhow::Result;

use crate::cmake::{CmakeCode, CmakeOptions};
use crate::library::{Fit, Library, MustBuild, TargetCheck};
use crate::reuse::launcher::{ArgumentRole, KernelGenerator};
use crate::reuse::scripts::Hook;
use crate::rocm::gpu::{GpuTargets, TARGET_VARIABLES};

pub const ROCFFT: Library =
    Library { name: "rocFFT", project: "rocfft", in_monorepo: "projects/rocfft" };

/// In the build directory.
pub const CLIENTS_DIR: &str = "clients/staging";

/// The switch, and its name before ROCm 6.0.
pub const BENCH: [&str; 2] = ["BUILD_CLIENTS_BENCH", "BUILD_CLIENTS_RIDER"];

/// Defines the GPUs and the benchmark under both of their names, since a commit reads only one. A value that
/// the user gave under either name wins.
pub fn define(options: &mut CmakeOptions, targets: &GpuTargets, bench: Option<&str>) {
    let user = options.users().clone();
    let users_value = |names: [&str; 2]| names.iter().find_map(|name| user.value(name));
    for name in TARGET_VARIABLES {
        match users_value(TARGET_VARIABLES) {
            Some(words) if targets.is_empty() => options.text(name, words),
            _ => options.list(name, &targets.0),
        };
    }
    if let Some(bench) = users_value(BENCH).or(bench) {
        for name in BENCH {
            options.text(name, bench);
        }
    }
}

/// A checkout since ROCm 5.4 compiles its kernels ahead of time, in a custom command.
pub fn hooks(source: &Path) -> Result<Vec<Hook>> {
    let generator = KernelGenerator {
        library: ROCFFT.name.into(),
        program: "rocfft_aot_helper".into(),
        own_cache: "rocfft_temp_cache.db".into(),
        variable_prefix: "ROCFFT_".into(),
        arguments: vec![ArgumentRole::UsersCache, ArgumentRole::Output, ArgumentRole::Program],
    };
    if !CmakeCode::read(source, &["library/src/CMakeLists.txt"])?.has(&generator.program) {
        return Ok(Vec::new());
    }
    Ok(vec![Hook::KernelGenerator { project: ROCFFT.project, generator }])
}

pub fn target_check(targets: &GpuTargets, fit: Fit) -> TargetCheck {
    TargetCheck {
        asked: targets.clone(),
        fit,
        must_build: MustBuild::All,
        may_build_elsewhere: false,
        may_have_no_kernels: false,
        projects_reason: "its CMake files change the list; give --gpu-targets one that they keep"
            .to_owned(),
    }
}
