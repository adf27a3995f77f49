//! What both of rocFFT's commands know of it.

use std::path::Path;

use anyhow::Result;

use crate::base::variables::variable;
use crate::cmake::{CmakeCode, CmakeOptions};
use crate::library::{Fit, Lack, Library, MustBuild, TargetCheck};
use crate::reuse::launcher::{ArgumentRole, KernelGenerator};
use crate::reuse::scripts::Hook;
use crate::rocm::Rocm;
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

/// What the benchmarks, the samples and the tests need, if `options` turn any of them on.
pub fn lacks_of_clients(source: &Path, options: &CmakeOptions, rocm: &Rocm) -> Result<Vec<Lack>> {
    let code = CmakeCode::read(source, &["clients/*/CMakeLists.txt"])?;
    let is_on = |name: &&str| options.is_on(name);
    let has_clients =
        BENCH.iter().chain(&["BUILD_CLIENTS_SAMPLES", "BUILD_CLIENTS_TESTS"]).any(is_on);
    let is_left_out = options.value("USE_HIPRAND").is_some() && !is_on(&"USE_HIPRAND");
    let is_needed = code.has_call("find_package", &["hiprand", "REQUIRED"]) && !is_left_out;
    let places = ["hiprand_DIR", "hiprand_ROOT"];
    let may_be_elsewhere = places.into_iter().any(|name| variable(name).is_some())
        || places.iter().chain(&["CMAKE_PREFIX_PATH"]).any(|name| options.value(name).is_some())
        || options.users().files().next().is_some();
    let is_lacking = has_clients && is_needed && !rocm.sees_package("hiprand");
    Ok(Vec::from_iter(is_lacking.then(|| Lack::of_package("hiprand", !may_be_elsewhere))))
}

pub fn target_check(targets: &GpuTargets, fit: Fit) -> TargetCheck {
    TargetCheck {
        asked: targets.clone(),
        fit,
        must_build: MustBuild::All,
        may_build_elsewhere: false,
        projects_reason: "its CMake files change the list; give --gpu-targets one that they keep"
            .to_owned(),
    }
}
