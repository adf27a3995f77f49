//! Whole outputs of each command's `--help`, `--dry-run` and main refusals.

use crate::support::Sandbox;
use crate::support::snapshot::{matches_snapshot, transcript, with_fixed_tools};
use crate::{hip_tpl, rocfft, surface};

#[test]
fn help() {
    let pages = surface::commands(&Sandbox::new(), "").into_iter();
    matches_snapshot(
        "help",
        &pages
            .map(|(command, help)| format!("$ xtask {command} --help\n{help}\n"))
            .collect::<String>(),
    );
}

#[test]
fn build_rccl() {
    let rccl = with_fixed_tools(Sandbox::rccl());
    rccl.write("build/release/old", "");
    let lines = [
        "build rccl --dry-run -j3",
        "build rccl --dry-run -j3 --debug-fast --ninja -l -tr --prefix out -p --time-trace",
        "build rccl --dry-run -j3 --incremental --gpu-targets gfx942,gfx1499 --no-compiler-cache --cmake-options \
         '-DA=1 -DB=\"x y\"'",
        "build rccl --dry-run -j3 --no_clean --static --verbose",
        "build rccl --enable-mpi-tests",
        "build rccl --incremental --no_clean",
        "build rccl --amdgpu_targets gfx90a,gfx90a:xnack+",
        "build rccl --source src",
        "build rccl --cmake-options '-C none.cmake' -j3",
        "build rccl --prefix CMakeLists.txt/sub -j3",
        "build rccl --enable-colltrace",
    ];
    matches_snapshot("build-rccl", &transcript(&rccl, &lines));
}

#[test]
fn build_rocfft() {
    let lines = [
        "build rocfft --dry-run -j3",
        "build rocfft --dry-run -j3 --debug --clients --test --package --relocatable --prefix out --gpu-targets gfx90a",
        "build rocfft --dry-run -j3 --static --tuner --address-sanitizer --ninja --verbose --build-dir elsewhere \
         --gen-pattern 'POW2, 2d' --gen-precision Single --manual-small '56 336' --manual-large 100 --solmap-folder .",
        "build rocfft --source library",
    ];
    let rocfft = with_fixed_tools(Sandbox::new().with_fixture("rocfft", "."));
    let options = "mark_as_advanced(ROCFFT_BUILD_OFFLINE_TUNER GENERATOR_PATTERN
        GENERATOR_PRECISION GENERATOR_MANUAL_SMALL_SIZE GENERATOR_MANUAL_LARGE_SIZE)";
    matches_snapshot("build-rocfft", &transcript(rocfft.append("CMakeLists.txt", options), &lines));
}

#[test]
fn perf_build_rocfft() {
    let rocfft = Sandbox::new().with_fixture("rocfft", "repo");
    rocfft.sh("git init -q -b develop repo");
    rocfft::commit(&rocfft, "one");
    let lines = [
        "perf-build rocfft one --repo repo --dry-run -j3",
        "perf-build rocfft one --repo repo --dry-run -j3 --dest out --gpu-targets gfx942 --no-compiler-cache \
         --cmake-options -DBUILD_CLIENTS_RIDER=OFF",
        "perf-build rocfft none --repo repo -j3",
        "perf-build rocfft one --repo nowhere -j3",
        "perf-build rocfft one develop --repo repo --dest out -j3",
        "perf-build rocfft one --repo repo --gpu-targets ''",
        "perf-build rocfft one --repo repo --cmake-options -DCMAKE_INSTALL_PREFIX=/x",
        "cache prune --dry-run",
    ];
    matches_snapshot("perf-build-rocfft", &transcript(&with_fixed_tools(rocfft), &lines));
}

#[test]
fn ci_hip_tpl() {
    let lines = [
        "--dry-run",
        "--dry-run --incremental --amdgpu-arch GFX942,native -j0",
        "--workdir suite",
        "--amdgpu-arch vega",
        "--cachefile none.cmake",
    ];
    let lines = lines.map(|line| format!("{} {line}", hip_tpl::ARGUMENTS));
    let said =
        transcript(&with_fixed_tools(hip_tpl::machine()), &lines.each_ref().map(String::as_str));
    // The first step describes the machine.
    let lines = said
        .split_inclusive('\n')
        .filter(|line| !(line.starts_with("note: ") && line.matches(": ").count() > 1));
    matches_snapshot("ci-hip-tpl", &lines.collect::<String>());
}

#[test]
fn check_headers() {
    let project = Sandbox::new();
    project.write("a.cc", "#include <rccl.h>\n#ifdef __HIP_PLATFORM_HCC__\n#endif\n");
    project.write("CMakeLists.txt", "include_directories(${ROCM_PATH}/hip/include)\n");
    let lines = [
        "check headers",
        "check headers --fix --dry-run",
        "check headers --diff --min-rocm 5.0",
        "check headers --min-rocm six",
        "check headers none.cc",
    ];
    matches_snapshot("check-headers", &transcript(&project, &lines));
}
