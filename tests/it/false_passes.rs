//! Exit 0 means that the user got what they asked for.

use crate::deletion::refuses_untouched;
use crate::hip_tpl::{ARGUMENTS, machine};
use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

#[test]
fn rccls_tests_need_as_many_gpus_as_they_start_with() {
    let rccl = Sandbox::rccl().with_amd_layout();
    let line = |start: &str| format!("{start} $XTASK build rccl -t -r --dry-run");
    refuses_untouched(&rccl, "$XTASK build rccl -t -r", "need 2 GPUs, and none can be used");
    rccl.set_gpus(&["gfx90a"]);
    rccl.bash(&line("")).refuses("need 2 GPUs, and HIP sees 1 GPU").says("UT_MIN_GPUS=1");
    rccl.bash(&line("UT_MIN_GPUS=1")).succeeds().never_says("warning");

    rccl.write("test/common/EnvVars.cpp", "minGpus = GetEnvVar(\"UT_MIN_GPUS\"    , 1);\r\n");
    rccl.sh(&(line("") + "; rm test/common/EnvVars.cpp"));

    rccl.set_gpus(&["gfx90a", "gfx90a", "gfx1036"]);
    rccl.bash(&line("")).succeeds();
    for (variables, cause) in [
        ("HIP_VISIBLE_DEVICES=1", "1 GPU with HIP_VISIBLE_DEVICES=\"1\""),
        ("HIP_VISIBLE_DEVICES=0,0", "HIP sees 1 GPU"),
        ("CUDA_VISIBLE_DEVICES=", "HIP sees 0 GPUs"),
        ("UT_MIN_GPUS=4", "need 4 GPUs"),
        ("UT_MIN_GPUS=3 UT_POW2_GPUS=1", "need 4 GPUs"),
        ("UT_MAX_GPUS=1", "nothing to do"),
        ("UT_MIN_GPUS=two", "is no number"),
    ] {
        rccl.bash(&line(variables)).refuses(cause);
    }
    rccl.bash(&(line("") + " --amdgpu_targets gfx90a:xnack+")).succeeds();
    rccl.bash(&(line("") + " --amdgpu_targets gfx1036")).refuses("2 GPUs of gfx1036");

    rccl.set_gpus(&[])
        .xtask("build rccl -t -r --allow-missing-gpus")
        .succeeds()
        .says("warning: the tests need");
}

#[test]
fn rocffts_tests_and_the_bots_need_a_gpu() {
    let rocfft = Sandbox::new().with_fixture("rocfft", ".").with_amd_layout();
    refuses_untouched(&rocfft, "$XTASK build rocfft --test", "the tests need 1 GPU");
    rocfft.xtask("build rocfft --test --dry-run --allow-missing-gpus").succeeds();

    let bot = machine();
    let line = format!("HIP_VISIBLE_DEVICES= $XTASK {ARGUMENTS}");
    refuses_untouched(&bot, &line, "the tests need 1 GPU");
    bot.bash(&format!("{line} --a gfx90a --allow-missing-gpus --dry-run")).succeeds();
}

#[test]
fn a_named_gpu_that_is_dropped_fails_the_build() {
    let rccl = Sandbox::rccl().with_amd_layout();
    let line =
        "build rccl --amdgpu_targets gfx90a,gfx908 --cmake-options -DUNSUPPORTED_GPUS=gfx908";
    rccl.xtask(line).exits(1).says("dropped the GPU target gfx908").never_says("==> compile");
    rccl.xtask(&format!("{line} --allow-dropped-gpus")).succeeds().says("warning: the checkout");
    assert_eq!(rccl.device_code("build/release/librccl.so"), ["gfx90a"]);
    rccl.xtask("build rccl --amdgpu_targets gfx908 --cmake-options -DGPU_TARGETS=gfx90a")
        .refuses("leaves out gfx908");
}

#[test]
fn a_checkout_that_finds_no_local_gpu_by_itself_fails_the_build() {
    let rccl = checkout_that_runs("true").with_two_gpus("gfx90a");
    let lists = "option(BUILD_LOCAL_GPU_TARGET_ONLY \"\")\nset(GPU_TARGETS \"\" CACHE STRING \"\")";
    let run = rccl.append("CMakeLists.txt", lists).xtask("build rccl -l");
    run.exits(1).says("name them with --amdgpu_targets gfx90a");
}

#[test]
fn the_gpus_in_findhips_own_scripts_are_compared_too() {
    let rocfft = Sandbox::new().with_fixture("rocfft", ".");
    let module = rocfft.sh("dirname $(find /usr/lib /usr/share -name FindHIP.cmake -print -quit)");
    let lists = format!(
        "cmake_minimum_required(VERSION 3.16)\nproject(rocfft CXX)\ninstall(CODE \"\")
        set(CMAKE_MODULE_PATH {module})\nset(HIP_ROOT_DIR /usr)\nfind_package(HIP MODULE REQUIRED)
        set_source_files_properties(a.cpp PROPERTIES HIP_SOURCE_PROPERTY_FORMAT 1)
        hip_add_library(rocfft a.cpp STATIC HIPCC_OPTIONS --offload-arch=gfx90a)"
    );
    rocfft.write("CMakeLists.txt", lists).write("a.cpp", "");
    for generator in ["", "--ninja"] {
        let run = rocfft.xtask(&format!("build rocfft {generator} --gpu-targets gfx90a,gfx908"));
        run.exits(1).says("dropped the GPU target gfx908, so");
    }
}

#[test]
fn a_flag_that_has_no_effect_fails_unless_it_only_leaves_something_out() {
    let rccl = checkout_that_runs("true");
    refuses_untouched(&rccl, "$XTASK build rccl --npkit-enable", "--npkit-enable has no effect");
    rccl.xtask("build rccl --disable-colltrace -q").succeeds().says("warning: --disable-colltrace");
    // The script has this flag, so only CMake can tell that nothing reads its option.
    for tree in ["", "--no_clean", "--no_clean", "--incremental", "--incremental"] {
        let run = rccl.xtask(&format!("build rccl --address-sanitizer {tree}"));
        run.exits(1)
            .says("never read the option BUILD_ADDRESS_SANITIZER")
            .never_says("==> compile");
    }
    rccl.xtask("build rccl --address-sanitizer --npkit-enable --allow-unused-flags").succeeds();
    rccl.append("CMakeLists.txt", "option(BUILD_ADDRESS_SANITIZER \"\" OFF)");
    for _ in 0..2 {
        rccl.xtask("build rccl --address-sanitizer --no_clean").succeeds().never_says("warning");
    }
    let misspelt = "build rccl --cmake-options -DBUILD_ADDRESS_SANITISER=ON";
    rccl.xtask(misspelt).exits(1).says("did you mean BUILD_ADDRESS_SANITIZER?");
    rccl.xtask(&format!("{misspelt} --allow-unused-flags")).succeeds();

    let rocfft = Sandbox::new();
    rocfft.write("CMakeLists.txt", "project(rocfft NONE)");
    refuses_untouched(&rocfft, "$XTASK build rocfft --tuner", "--tuner has no effect");
    for option in ["SOLUTION_MAP_DATABASE_FOLDER", "ROCFFT_SOLUTION_MAP_DIR"] {
        rocfft.append("CMakeLists.txt", &format!("\nset({option} maps CACHE PATH \"\")"));
        let run = rocfft.xtask("build rocfft --dry-run --solmap-folder /usr");
        run.succeeds().prints(&format!("-D{option}=/usr"));
    }
}

#[test]
fn a_timeline_is_built_with_ninja_or_refused() {
    let rccl = checkout_that_runs("true");
    rccl.xtask("build rccl --timings=out").succeeds();
    assert_ne!(rccl.sh("ls out/*.html"), "");
    rccl.without(&["ninja"]).xtask("build rccl --timings=out").refuses("ninja");
}
