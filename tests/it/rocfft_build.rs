//! `build rocfft`, and that it gets from the build layer what `build rccl` has.

use crate::support::Sandbox;

const LIBRARY: &str = "build/release/rocfft-install/lib/librocfft.so";

fn checkout() -> Sandbox {
    Sandbox::new().with_fixture("rocfft", ".").with_amd_layout()
}

#[test]
fn builds_installs_and_packages_the_working_tree_inside_the_monorepo() {
    let monorepo =
        Sandbox::named("my work").with_fixture("rocfft", "projects/rocfft").with_amd_layout();
    monorepo.replace("projects/rocfft/library/plan.cpp", "plan one", "plan uncommitted");
    let run = monorepo.xtask(
        "build rocfft --debug --clients --gpu-targets 'GFX90A, \
        gfx1030' --prefix 'my prefix' --package",
    );
    run.succeeds().says("package:  ").says("/projects/rocfft/build/debug/rocfft-");
    assert_eq!(monorepo.device_code("my prefix/lib/librocfft.so"), ["gfx1030", "gfx90a"]);
    assert!(
        monorepo
            .sh("projects/rocfft/build/debug/clients/staging/rocfft-bench")
            .contains("plan uncommitted")
    );
}

#[test]
fn a_clean_rebuild_comes_from_the_cache_and_incremental_forgets_a_dropped_option() {
    let rocfft = checkout();
    let build =
        |more: &str| rocfft.xtask(&format!("build rocfft --gpu-targets gfx90a {more}")).succeeds();
    assert_eq!((build("").compiles(), rocfft.device_code(LIBRARY)), (2, vec!["gfx90a".to_owned()]));
    build("").says("100% hits");
    build("--incremental --cmake-options -DFAST_MATH=ON");
    build("--incremental");
    assert!(rocfft.read("build/release/CMakeCache.txt").contains("FAST_MATH:BOOL=OFF"));
    build("--incremental").never_says("Configuring done").never_says("Building");
    rocfft
        .bash("ROCFFT_LAYER=1 $XTASK build rocfft --gpu-targets gfx90a --incremental")
        .succeeds()
        .never_says("Configuring done");
}

#[test]
fn a_run_that_empties_the_tree_by_the_way_installs_the_library_again() {
    let rocfft = checkout();
    rocfft.set_gpus(&["gfx90a"]);
    rocfft.xtask("build rocfft --gpu-targets gfx908").succeeds();
    rocfft.xtask("test rocfft --gpu-targets gfx90a").succeeds();
    assert_eq!(rocfft.device_code(LIBRARY), ["gfx90a"]);
}

#[test]
fn failing_tests_and_no_tests_fail_the_run() {
    let rocfft = checkout();
    rocfft.set_gpus(&["gfx90a"]);
    let test = "$XTASK build rocfft --gpu-targets gfx90a --incremental --test";
    rocfft.bash(test).succeeds().says("ran [--gtest_filter=-*multi_gpu*]");
    rocfft
        .bash(&format!("FAILING_TEST=1 {test}"))
        .exits(1)
        .says("rocfft-test exited with status 1");
    rocfft.bash(&format!("{test} --test-filter No.Test")).exits(1).says("no test ran");
    rocfft
        .bash(&format!("{test} --cmake-options -DBUILD_CLIENTS_TESTS=off"))
        .refuses("turns off the tests");
    rocfft.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(rocfft CXX)\ninstall(CODE \"\")\noption(BUILD_CLIENTS_TESTS \"\")",
    );
    rocfft.xtask("build rocfft --test").exits(1).says("was not built");
}

#[test]
fn its_own_tree_elsewhere_is_replaced_and_the_summary_names_a_staged_install() {
    let rocfft = checkout();
    let build = "$XTASK build rocfft --gpu-targets gfx90a --build-dir ../elsewhere --prefix /fft";
    let run = rocfft.bash(&format!("DESTDIR=$PWD/stage {build}")).succeeds();
    run.says("/stage/fft\n");
    assert_eq!(rocfft.device_code("stage/fft/lib/librocfft.so"), ["gfx90a"]);
    rocfft.bash(&format!("DESTDIR=$PWD/stage {build} --dry-run")).succeeds().prints("rm -rf");
}

#[test]
fn targets_reach_both_names_and_get_xnack_for_the_sanitizer() {
    let rocfft = checkout();
    let plan = |more: &str| rocfft.xtask(&format!("build rocfft --dry-run {more}")).succeeds();
    plan("--address-sanitizer --gpu-targets gfx942,gfx1100")
        .prints("-DAMDGPU_TARGETS=gfx942:xnack+;gfx1100");
    plan("--cmake-options -DGPU_TARGETS=native")
        .prints("-DAMDGPU_TARGETS=native")
        .says("nothing checks what is built");
}

mod quick {
    use super::*;

    #[test]
    fn a_dropped_target_fails_before_compiling_and_an_unread_flag_says_so() {
        let rocfft = checkout();
        rocfft.replace(
            "CMakeLists.txt",
            "list(TRANSFORM",
            "list(REMOVE_ITEM GPU_TARGETS gfx906)\nlist(TRANSFORM",
        );
        let run =
            rocfft.xtask("build rocfft --gpu-targets gfx90a,gfx906 --gen-group-num 4").exits(1);
        run.says("dropped the GPU target gfx906")
            .says("--gen-group-num has no effect")
            .never_says("==> compile");
    }

    #[test]
    fn every_refusal_names_its_cause_and_changes_nothing() {
        let rocfft = checkout();
        rocfft
            .write(LIBRARY, "an hour's work")
            .write("notes/release/plan.txt", "mine")
            .write(
                "other/release/CMakeCache.txt",
                "CMAKE_HOME_DIRECTORY:INTERNAL=/another/project\n",
            )
            .write("build/release/maps/mine.cmake", "")
            .write("lt/CMakeLists.txt", "project(rocfftlt CXX)")
            .write("file", "");
        let before = rocfft.snapshot();
        for (arguments, cause) in [
            ("--source library", "is not rocFFT"),
            ("--source lt", "is not rocFFT"),
            ("--build-dir notes", "holds files, and is no build tree"),
            ("--build-dir other", "no build tree of this checkout"),
            ("--build-dir file", "choose another --build-dir"),
            ("--solmap-folder build/release/maps", "will not delete"),
            ("--incremental --cmake-options '-C maps/mine.cmake'", "outside the build directory"),
            ("--address-sanitizer --gpu-targets gfx90a:xnack-", "needs xnack"),
            ("--prefix file/sub", "--prefix"),
            ("--gpu-targets gfx90a,gfx90a:xnack+", "clang rejects"),
            ("--cmake-options '-C nowhere.cmake'", "nowhere.cmake"),
            ("--test-filter x", "--test"),
            ("--gen-pattern pow4", "pow4"),
            ("--manual-small 64,many", "many"),
            ("--solmap-folder nowhere", "nowhere"),
        ] {
            rocfft.xtask(&format!("build rocfft {arguments}")).refuses(cause);
        }
        rocfft
        .bash("$XTASK build rocfft --cmake-options -DCMAKE_TOOLCHAIN_FILE=$PWD/build/release/maps/mine.cmake")
        .refuses("outside the build directory");
        rocfft.bash("CXX=no-such-compiler $XTASK build rocfft").refuses("no-such-compiler");
        assert_eq!(rocfft.snapshot(), before);
    }
}
