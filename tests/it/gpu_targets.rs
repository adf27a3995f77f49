//! The GPUs that were asked for are the ones that are built, or the run says why not.

use crate::support::Sandbox;

const LIBRARY: &str = "build/release/librccl.so";
const INPUT: &str = "set(GPU_TARGETS \"gfx90a\" CACHE STRING \"GPUs to build for\")";

/// A checkout that comes to its `GPU_TARGETS` by this code.
fn choosing(code: &str) -> Sandbox {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.replace("CMakeLists.txt", INPUT, code);
    rccl
}

/// As in late 2024.
fn with_the_old_input() -> Sandbox {
    choosing(
        "set(AMDGPU_TARGETS gfx906 CACHE STRING \"\")\nset(chosen ${AMDGPU_TARGETS})\n\
         if(BUILD_ADDRESS_SANITIZER)\n set(chosen \"${chosen}:xnack+\")\nendif()\n\
         set(GPU_TARGETS ${chosen} CACHE STRING \"\")",
    )
}

#[test]
fn targets_go_to_the_variable_from_which_the_checkout_makes_the_sanitizers() {
    let rccl = with_the_old_input();
    rccl.xtask("build rccl --address-sanitizer --amdgpu_targets gfx90a")
        .succeeds()
        .never_says("warning: the checkout");
    assert_eq!(rccl.device_code(LIBRARY), ["gfx90a:xnack+"]);
    rccl.xtask("build rccl --address-sanitizer --amdgpu_targets gfx908:xnack+").succeeds();
    assert_eq!(rccl.device_code(LIBRARY), ["gfx908:xnack+"]);
    rccl.xtask("build rccl --address-sanitizer --amdgpu_targets gfx90a:xnack-")
        .refuses("needs xnack");
    rccl.xtask("build rccl --address-sanitizer --amdgpu_targets gfx1030")
        .refuses("which gfx1030 lacks");
    rccl.xtask("build rccl --address-sanitizer --cmake-options -DGPU_TARGETS=gfx90a")
        .exits(1)
        .says("dropped the GPU target gfx90a:xnack+")
        .says("it takes its list from AMDGPU_TARGETS");
}

#[test]
fn a_kept_cache_takes_the_new_gpu() {
    let rccl = with_the_old_input();
    rccl.xtask("build rccl").succeeds();
    rccl.xtask("build rccl --no_clean --amdgpu_targets gfx90a").succeeds();
    assert_eq!(rccl.device_code(LIBRARY), ["gfx90a"]);
}

#[test]
fn a_list_that_the_checkout_forces_is_named() {
    let rccl = choosing(
        "set(AMDGPU_TARGETS gfx906 gfx90a:xnack- CACHE STRING \"\" FORCE)\nset(GPU_TARGETS ${AMDGPU_TARGETS})",
    );
    for generator in ["", "--ninja"] {
        rccl.xtask(&format!(
            "build rccl {generator} --amdgpu_targets gfx90a:xnack+ --allow-dropped-gpus"
        ))
        .succeeds()
        .says("dropped the GPU target gfx90a:xnack+, so")
        .says(
            "builds for gfx906, gfx90a:xnack-, which was not asked for: its CMakeLists.txt forces",
        );
    }
}

#[test]
fn the_local_gpu_is_compared_too_and_any_target_that_runs_on_it_will_do() {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.set_gpus(&["gfx90a:sramecc+:xnack-"])
        .xtask("build rccl -l")
        .succeeds()
        .never_says("warning: the checkout");
    rccl.set_gpus(&["gfx1030"])
        .xtask("build rccl -l")
        .exits(1)
        .says("name them with --amdgpu_targets gfx1030");
    rccl.xtask("build rccl -l --amdgpu_targets gfx1030").succeeds();
    assert_eq!(rccl.device_code(LIBRARY), ["gfx1030"]);
}

#[test]
fn a_build_fails_when_every_target_is_dropped_and_the_compiler_would_take_its_own() {
    let rccl = Sandbox::rccl().with_amd_layout();
    let run = rccl
        .xtask("build rccl --amdgpu_targets gfx1499 --cmake-options -DUNSUPPORTED_GPUS=gfx1499");
    run.exits(1).says("help: this compiler rejects gfx1499").never_says("==> compile");
    rccl.append("CMakeLists.txt", "set(hip_DIR $ENV{ROCM_PATH} CACHE PATH \"\")");
    let run =
        rccl.xtask("build rccl --amdgpu_targets gfx90a --cmake-options -DUNSUPPORTED_GPUS=gfx90a");
    run.exits(1).says("help: its CMake files change GPU_TARGETS").never_says("==> compile");
}

#[test]
fn a_list_is_refused_exactly_when_clang_rejects_it() {
    let rccl = Sandbox::rccl().with_amd_layout();
    let targets = [
        "gfx90a",
        "gfx90a:xnack+",
        "gfx90a:xnack-",
        "gfx90a:sramecc+",
        "gfx90a:xnack-:sramecc+",
        "gfx1030",
        "gfx1030:xnack-",
    ];
    for (first, second) in targets.iter().flat_map(|first| targets.map(|second| (first, second))) {
        let clang = rccl.bash(&format!(
            "../rocm/bin/amdclang++ -### -x hip --offload-arch={first} --offload-arch={second} -c /dev/null"
        ));
        let expected = if clang.stderr.contains("error: invalid") { 2 } else { 0 };
        for way in [
            format!("--amdgpu_targets {first},{second}"),
            format!("--cmake-options '-DGPU_TARGETS={first};{second}'"),
        ] {
            let run = rccl.xtask(&format!("build rccl --dry-run --no-compiler-cache {way}"));
            assert_eq!(run.code, expected, "{way}: {}{}", run.output(), clang.stderr);
        }
    }
}

#[test]
fn targets_are_compared_by_what_runs_where() {
    let rocfft = Sandbox::new().with_fixture("rocfft", ".").with_amd_layout();
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(rocfft NONE)\ninstall(CODE \"\")
        option(BUILD_ADDRESS_SANITIZER \"\")
        list(TRANSFORM BUILT PREPEND --offload-arch=)\nadd_custom_target(rocfft ALL true ${BUILT})";
    rocfft.write("CMakeLists.txt", lists);
    for (flags, built, is_served) in [
        ("--gpu-targets gfx90a:sramecc+:xnack-", "gfx90a;amdgcnspirv", true),
        ("--gpu-targets gfx90a", "gfx90a:xnack+;gfx90a:xnack-", true),
        ("--gpu-targets gfx942,gfx1151", "gfx9-4-generic;gfx11-generic", true),
        ("--gpu-targets gfx90a", "gfx90a:xnack-", false),
        ("--gpu-targets gfx90a", "gfx9-generic;amdgcnspirv", false),
        ("--gpu-targets gfx90a --address-sanitizer", "gfx90a", false),
    ] {
        let run = rocfft.xtask(&format!("build rocfft {flags} --cmake-options '-DBUILT={built}'"));
        match is_served {
            true => run.succeeds().never_says("warning: the checkout"),
            false => run.exits(1).says("dropped the GPU target gfx90a"),
        };
    }
    let run = rocfft.xtask("build rocfft --dry-run --address-sanitizer --gpu-targets gfx942,gfx1250,gfx1170,gfx11-generic");
    run.succeeds().prints("-DGPU_TARGETS=gfx942:xnack+;gfx1250;gfx1170;gfx11-generic");
}
