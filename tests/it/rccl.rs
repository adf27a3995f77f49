use crate::support::{PROJECT, Sandbox, is_running, wait_until};

const LIBRARY: &str = "build/release/librccl.so";
const CACHE: &str = "build/release/CMakeCache.txt";

/// A checkout that compiles nothing, for tests of everything around the compiler.
pub fn checkout_that_runs(script: &str) -> Sandbox {
    let rccl = Sandbox::new();
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(rccl NONE)\nadd_custom_target(work ALL \
        ${CMAKE_SOURCE_DIR}/work.sh VERBATIM)\noption(ENABLE_ROCSHMEM \"\")\n";
    rccl.write("CMakeLists.txt", lists)
        .script("work.sh", &format!("cd \"$(dirname \"$0\")\"\n{script}"));
    rccl
}

#[test]
fn a_second_clean_build_compiles_nothing_and_another_gpu_gets_its_own_code() {
    let rccl = Sandbox::rccl();
    assert_eq!(rccl.xtask("build rccl").succeeds().compiles(), 1);
    rccl.write("build/release/stale", "").xtask("build rccl").succeeds().says("100% hits");
    assert!(!rccl.has("build/release/stale"));
    rccl.xtask("build rccl --amdgpu_targets gfx906").succeeds();
    assert_eq!(rccl.device_code(LIBRARY), ["gfx906"]);
}

#[test]
fn after_sigkill_the_next_run_waits_for_the_compiler_that_is_left() {
    let rccl =
        checkout_that_runs("[ -e go ] || { touch started; until [ -e go ]; do sleep 0.05; done; }");
    let killed = rccl.start("build rccl --ninja");
    rccl.wait_for("started", &killed);
    // Ninja gives each command a process group of its own.
    killed.signal_group(libc::SIGKILL);
    killed.wait();
    let next = rccl.start("build rccl --ninja");
    next.wait_until_it_says("what a killed one left running");
    rccl.write("go", "");
    next.wait().succeeds();
}

#[test]
fn flags_that_hipcc_hides_from_the_cache_still_take_effect() {
    let rccl = Sandbox::rccl();
    rccl.xtask("build rccl --ninja").succeeds();
    rccl.bash("HIPCC_COMPILE_FLAGS_APPEND=-DENABLE_TRACE $XTASK build rccl --ninja --incremental")
        .succeeds();
    assert!(rccl.read(LIBRARY).contains("log level: trace"));
}

#[test]
fn incremental_forgets_a_dropped_flag_and_no_clean_remembers_it() {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.xtask("build rccl").succeeds();
    let clean = rccl.read(CACHE);
    rccl.write("build/release/kept", "").xtask("build rccl --incremental --log-trace").succeeds();
    rccl.xtask("build rccl --no_clean").succeeds();
    assert!(rccl.read(LIBRARY).contains("log level: trace"));
    rccl.xtask("build rccl --incremental").succeeds();
    assert!(rccl.read(LIBRARY).contains("log level: normal") && rccl.has("build/release/kept"));
    assert_eq!(rccl.read(CACHE), clean);
    rccl.xtask("build rccl --incremental")
        .succeeds()
        .never_says("Configuring done")
        .never_says("Building");
}

#[test]
fn incremental_notices_a_new_default_a_hand_edited_cache_and_another_generator() {
    let rccl = checkout_that_runs("true");
    rccl.append("CMakeLists.txt", "option(FEATURE \"\" OFF)\n")
        .xtask("build rccl --incremental")
        .succeeds();
    rccl.replace("CMakeLists.txt", "OFF", "ON").xtask("build rccl --incremental").succeeds();
    assert!(rccl.read(CACHE).contains("FEATURE:BOOL=ON"));
    rccl.bash("cmake -DFEATURE=OFF build/release && $XTASK build rccl --incremental").succeeds();
    assert!(rccl.read(CACHE).contains("FEATURE:BOOL=ON"));
    rccl.xtask("build rccl --incremental --ninja").succeeds();
    assert!(rccl.has("build/release/build.ninja") && !rccl.has("build/release/Makefile"));
}

#[test]
fn the_compiler_cache_can_be_turned_off_even_in_a_kept_tree() {
    let rccl = checkout_that_runs("true");
    rccl.xtask("build rccl").succeeds().says("xtask-steps/compile");
    assert!(rccl.read(CACHE).contains("xtask-steps/compile"));
    rccl.xtask("build rccl --no_clean --no-compiler-cache").succeeds();
    assert!(!rccl.read(CACHE).contains("xtask-steps/compile"));
}

#[test]
fn a_failing_test_binary_fails_the_run_and_the_others_still_run() {
    let rccl = Sandbox::rccl().with_two_gpus("gfx90a");
    let run = rccl.bash(
        "FAILING_TEST=rccl-UnitTests $XTASK build rccl --debug --ninja --run_tests_all \
        --address-sanitizer --time-trace",
    );
    run.exits(1)
        .says("ran rccl-UnitTestsFixturesDebug [] HSA_XNACK=1")
        .says("rccl-UnitTests exited with status 1")
        .says("traced");
    // install.sh fails here, since it runs Make in the kept Ninja tree.
    let run = rccl.xtask("build rccl --debug -r").succeeds();
    run.says("ran rccl-UnitTests [--gtest_filter=AllReduce.*] HSA_XNACK=1").never_says("rm -rf");
}

#[test]
fn tests_that_were_never_built_are_no_pass() {
    checkout_that_runs("true")
        .with_two_gpus("gfx90a")
        .xtask("build rccl -r")
        .exits(1)
        .says("was not built");
}

#[test]
fn an_old_checkout_gets_hipcc_and_its_own_name_for_the_targets() {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.sh("rm toolchain-linux.cmake; sed -i 's/\\bGPU_TARGETS/AMDGPU_TARGETS/; \
        s/BUILD_LOCAL_GPU_TARGET_ONLY//' CMakeLists.txt");
    rccl.set_gpus(&["gfx906:xnack-", "gfx906:xnack-"])
        .xtask("build rccl -l")
        .succeeds()
        .says("bin/hipcc");
    assert_eq!(rccl.device_code(LIBRARY), ["gfx906:xnack-"]);
}

#[test]
fn rocshmem_comes_from_a_worktree_of_the_monorepo_at_the_pinned_commit() {
    let monorepo = checkout_that_runs("true");
    monorepo
        .sh("mkdir -p projects/rccl projects/rocshmem && mv CMakeLists.txt work.sh projects/rccl");
    monorepo.xtask("build rccl --rocshmem").refuses("ROCSHMEM_INSTALL_DIR");
    monorepo
        .write("projects/rocshmem/version", "pinned")
        .sh("git init -q && git add . && git commit -qm pinned");
    monorepo.xtask("build rccl --rocshmem").refuses("git fetch origin 0e2998b");
    let pin = |name| {
        format!(
            "echo rocshmem_mono_hash=\\\"$(git rev-parse {name})\\\" > projects/rccl/install.sh"
        )
    };
    monorepo
        .write("projects/rocshmem/version", "newer")
        .sh(&format!("git commit -qam newer; {}", pin("HEAD~")));

    monorepo.xtask("build rccl --rocshmem").succeeds().says(".rocshmem-worktree/projects/rocshmem");
    assert_eq!(monorepo.read(".rocshmem-worktree/projects/rocshmem/version"), "pinned");
    assert!(!monorepo.has(".rocshmem-worktree/projects/rccl"));
    monorepo.xtask("build rccl --rocshmem").succeeds().never_says("worktree add");
    monorepo.bash(&format!("{}; $XTASK build rccl --rocshmem", pin("HEAD"))).succeeds();
    assert_eq!(monorepo.read(".rocshmem-worktree/projects/rocshmem/version"), "newer");
}

#[test]
fn a_missing_tool_is_refused_unless_another_will_do() {
    Sandbox::rccl()
        .without(&["cmake", "cmake3"])
        .xtask("build rccl")
        .refuses("cmake is not on the PATH");
    let rccl = Sandbox::rccl().without(&["ninja"]);
    rccl.xtask("build rccl --time-trace").refuses("ninja is not on the PATH");
    rccl.xtask("build rccl --ninja --dry-run")
        .succeeds()
        .says("Make builds instead")
        .prints("make -j");
}

#[test]
fn an_unknown_gpu_and_an_unread_option_only_warn() {
    let run = checkout_that_runs("true")
        .xtask("build rccl --amdgpu_targets gfx1499 --cmake-options '-DNO_SUCH=\"a b\"'")
        .succeeds();
    run.says("warning: gfx1499")
        .says("never read the option NO_SUCH")
        .never_says("option ENABLE_WARP_SPEED");
}

#[test]
fn cmake_reports_nothing_that_only_the_tool_has_caused() {
    let rccl = Sandbox::rccl();
    rccl.append("CMakeLists.txt", "set(TWICE 1)\nset(TWICE 2 CACHE STRING \"\")");
    let run = rccl.xtask("build rccl --configure-only").succeeds();
    run.never_says("CMake Warning").never_says("trace mode").never_says("initial cache");
    rccl.xtask("build rccl --configure-only -DCMAKE_POLICY_WARNING_CMP0126=ON -DNO_SUCH=1")
        .says("Policy CMP0126 is not set")
        .says("not used by the project:\n\n    NO_SUCH\n\n");
}

#[test]
fn the_default_job_count_fits_memory_and_an_explicit_one_wins() {
    let rccl = Sandbox::rccl().with("XTASK_GIB_PER_JOB", "1000000");
    let run = rccl.xtask("build rccl --dry-run").succeeds().prints("make -j 1)");
    if rccl.sh("getconf _NPROCESSORS_ONLN") != "1" {
        run.says("of memory is available");
        rccl.bash("XTASK_GIB_PER_JOB=0.01 taskset -c 0 $XTASK build rccl --dry-run")
            .says("to 1: CPU affinity");
    }
    rccl.xtask("build rccl --dry-run -j 7").succeeds().prints("make -j 7)").never_says("lowered");
}

#[test]
fn a_signal_leaves_no_compiler_running() {
    // The second of these ignores polite signals and has left the process group.
    let stubborn =
        "setsid sh -c 'trap \"\" INT TERM; echo $$ > p; mv p pid; exec sleep 600' & wait";
    for (signal, script) in
        [(libc::SIGINT, "echo $$ > p; mv p pid; exec sleep 600"), (libc::SIGTERM, stubborn)]
    {
        let rccl = checkout_that_runs(script);
        let build = rccl.start("build rccl --ninja");
        rccl.wait_for("pid", &build);
        build.signal(signal);
        build.wait().exits(-signal).says("interrupted by SIG");
        assert!(!is_running(&rccl.read("pid")));
    }
}

#[test]
fn even_sigkill_stops_the_build_tool() {
    let rccl = checkout_that_runs("echo $$ > p; mv p pid; exec sleep 600");
    let build = rccl.start("build rccl --ninja");
    rccl.wait_for("pid", &build);
    build.signal(libc::SIGKILL);
    wait_until("the compiler to end", || !is_running(&rccl.read("pid")));
}

#[test]
fn a_second_run_waits_and_never_wipes_under_the_first() {
    let rccl = checkout_that_runs(
        "touch build/release/mine started; until [ -e go ]; do sleep 0.05; done; rm build/release/mine",
    );
    let first = rccl.start("build rccl");
    rccl.wait_for("started", &first);
    let second = rccl.start("build rccl");
    second.wait_until_it_says("waiting for another run");
    rccl.write("go", "");
    first.wait().succeeds();
    second.wait().succeeds();
}

#[test]
fn a_linked_build_directory_loses_the_link_and_not_its_target() {
    let rccl = checkout_that_runs("true");
    rccl.write("precious/file", "").sh("mkdir build && ln -s ../precious build/release");
    rccl.xtask("build rccl").succeeds();
    assert!(rccl.has("precious/file") && !rccl.has("precious/CMakeCache.txt"));
}

#[test]
fn a_long_silent_step_shows_life_in_redirected_output() {
    let rccl = checkout_that_runs("until [ -e go ]; do sleep 0.5; done");
    let build = rccl.start("build rccl");
    build.wait_until_it_says("note: step \"compile\" is still running, after ");
    rccl.write("go", "");
    build.wait().succeeds();
}

#[test]
fn the_shim_takes_the_scripts_arguments() {
    let run = Sandbox::rccl().bash(&format!("'{PROJECT}/scripts/install.sh' -tj3 --dry-run"));
    run.succeeds().prints("-DBUILD_TESTS=ON").prints("make -j 3");
}

mod quick {
    use super::*;

    #[test]
    fn builds_installs_and_packages_device_code_in_a_path_with_spaces() {
        let rccl = Sandbox::named("my work").with_fixture("rccl", "the source").with_amd_layout();
        rccl.xtask("build rccl --source 'the source' --amdgpu_targets 'GFX90A:xnack-, gfx1030' --prefix 'my prefix' \
        -tp").succeeds().says("package:  ").says("/the source/build/release/rccl-1.0-Linux.tar.gz\n");
        assert_eq!(rccl.device_code("my prefix/lib/librccl.so"), ["gfx1030", "gfx90a:xnack-"]);
        assert!(rccl.has("the source/build/release/rccl-1.0-Linux.tar.gz"));
    }

    #[test]
    fn every_refusal_names_its_cause_and_changes_nothing() {
        let rccl = Sandbox::rccl().with_amd_layout();
        rccl.write(LIBRARY, "an hour's work")
            .write("file", "")
            .write("other/CMakeLists.txt", "project(rccl-tests)");
        let before = rccl.snapshot();
        for (arguments, cause) in [
            ("--enable-mpi-tests", "--debug"),
            ("-j0", "from 1 up"),
            ("-j many", "many"),
            ("-j -2", "from 1 up"),
            ("--amdgpu_targets gfx90a,vega", "vega"),
            ("debug", "debug"),
            ("--dis", "--dis"),
            ("--cmake-options \"-DA='x\"", "quote"),
            ("--cmake-options '-C nowhere.cmake'", "nowhere.cmake"),
            ("--cmake-options -GXcode", "Xcode"),
            ("-l", "--amdgpu_targets"),
            ("-f", "--amdgpu_targets"),
            ("--prefix file/sub", "--prefix"),
            ("--prefix ''", "--prefix"),
            ("--source other", "not RCCL"),
            ("--incremental --no_clean", "one of the two"),
        ] {
            rccl.xtask(&format!("build rccl {arguments}")).refuses(cause);
        }
        rccl.bash("ROCM_PATH=/no/rocm $XTASK build rccl").refuses("ROCM_PATH=/no/rocm");
        rccl.bash("CXX=no-such-compiler $XTASK build rccl").refuses("no-such-compiler");
        assert_eq!(rccl.snapshot(), before);
    }
}
