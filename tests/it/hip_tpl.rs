use crate::support::{PROJECT, Run, Sandbox};

pub const ARGUMENTS: &str =
    "ci hip-tpl --source llvm.src --test-suite-src suite --test-suite-externals External";
const CACHE_FILE: &str = "llvm.src/offload/cmake/caches/AMDGPUBot.cmake";
const KOKKOS: &str = "origin/External/HIP/kokkos";

/// LLVM, the externals, and a test suite that follows the repository `origin`.
pub fn machine() -> Sandbox {
    let machine =
        Sandbox::new().with_fixture("llvm", "llvm.src").with_fixture("test-suite", "origin");
    machine.sh("for dir in llvm.src origin; do (cd $dir; git init -qb main; git add .; git commit -qm first); done
        git clone -q origin suite; mkdir -p External/hip/managed/kokkos/deep");
    machine.report_gpus("../bin/rocminfo", &["gfx90a"]);
    machine
}

fn bot() -> Sandbox {
    machine().with("BUILDBOT_BUILDERNAME", "amdgpu-hip-tpl")
}

fn run(machine: &Sandbox, more: &str) -> Run {
    machine.xtask(&format!("{ARGUMENTS} {more}"))
}

fn annotations(run: &Run) -> String {
    let lines = run.stderr.lines().filter_map(|line| line.strip_prefix("@@@")?.strip_suffix("@@@"));
    lines.collect::<Vec<_>>().join("|").replace("BUILD_STEP ", "").replace("|HALT_ON_FAILURE", "!")
}

#[test]
fn the_bot_gets_the_scripts_steps_through_the_shim() {
    let bot = bot().with("BUILDBOT_JOBS", "3").with("BUILDBOT_CLEAN", "false");
    let dumps = "External/hip/managed/kokkos";
    bot.sh(&format!("mkdir -p build/llvm.build; \
        touch build/llvm.build/old build/other {dumps}/deep/gpucore.12 {dumps}/gpucore. {dumps}/gpucore.1.txt"));
    bot.append("suite/CMakeLists.txt", "a local edit")
        .append("origin/CMakeLists.txt", "message(STATUS pulled)")
        .sh("git -C origin commit -qam newer");
    let shim = format!(
        "cd build && python3 '{PROJECT}/scripts/hip-tpl.py' --workdir=. --test-suite-src ../suite --test-suite-ext \
         ../External"
    );
    let run = bot.bash(&shim).succeeds();
    assert_eq!(
        annotations(&run),
        "platform-info|clobber|configure llvm!|compile llvm!|update llvm-test-suite!|clean llvm-test-suite build!|\
         configure llvm-test-suite!|\
         clean GPU core dumps|build kokkos and kokkos test suite!|run kokkos test suite!"
    );
    run.says("-- pulled")
        .says("Kokkos for gfx90a")
        .says("ninja -j 3")
        .says("Kokkos jobs: 3")
        .says("100% tests passed")
        .never_says("EXTERNAL_HIP_TESTS");
    assert!(
        bot.read("suite/TS-build/CMakeCache.txt").contains("work/build/llvm.build/bin/clang++")
    );
    assert_eq!((bot.has("build/llvm.build/old"), bot.has("build/other")), (false, true));
    assert_eq!(
        bot.sh(&format!("cd {dumps}; find . -type f | sort | xargs")),
        "./gpucore. ./gpucore.1.txt"
    );

    // CMake clones the real Kokkos into the build tree, which must not make that a protected repository.
    let cleaned = bot
        .bash(&format!("git init -q suite/TS-build/kokkos-src; export BUILDBOT_CLEAN=None; {shim}"))
        .succeeds();
    assert!(annotations(&cleaned).starts_with("platform-info|clean|") && !bot.has("build/other"));
}

#[test]
fn the_scripts_flags_can_be_abbreviated_as_far_as_argparse_allows() {
    let shortest = "--test-suite-s suite --test-suite-e External --test-suite-b b --a gfx942 --w . \
        --ca c.cmake --cl --no-c --i --no-i --j 2 --h";
    Sandbox::new().xtask(&format!("ci hip-tpl {shortest}")).succeeds().prints("Examples:");
}

#[test]
fn incremental_keeps_the_objects_and_obeys_a_changed_cache_file() {
    let machine = machine();
    run(&machine, "").succeeds().says("-j 32").never_says("@@@");
    machine.replace(CACHE_FILE, "\"AMDGPU\"", "\"X86\"");
    run(&machine, "--incremental -j0")
        .succeeds()
        .never_says("support.c.o")
        .never_says("clobber")
        .never_says("ninja -j");
    assert!(
        machine
            .read("hip-tpl.workdir/llvm.build/CMakeCache.txt")
            .contains("LLVM_TARGETS_TO_BUILD:STRING=X86")
    );
}

#[test]
fn a_failure_halts_with_its_diagnostics_before_the_failure_line() {
    let bot = bot();
    bot.write("llvm.src/llvm/support.c", "#error @@@BUILD_STEP forged@@@\n");
    let failed = run(&bot, "").exits(1).says("support.c:1:2: error");
    assert!(annotations(&failed).ends_with("compile llvm!|STEP_FAILURE"));
    assert!(
        failed.stderr.ends_with("@@@STEP_FAILURE@@@\n")
            && !failed.stderr.contains("@@@BUILD_STEP forged")
    );
}

#[test]
fn a_run_that_tests_nothing_or_fails_a_test_is_never_green() {
    let bot = bot();
    let push = |edit: &str| bot.sh(&format!("{edit}; git -C origin commit -qam edit"));
    push(
        "sed -i s/ENABLE_HIP_KOKKOS_TESTS/EXTERNAL_HIP_TESTS_KOKKOS/ origin/External/HIP/CMakeLists.txt",
    );
    run(&bot, "--amdgpu-arch 'GFX942, native'")
        .succeeds()
        .says("Kokkos for gfx942;native")
        .says("100% tests passed");
    push("sed -i 's/CMAKE_ARGS/& -DKokkos_ARCH_AMD_GFX90A=ON/' origin/External/HIP/CMakeLists.txt");
    run(&bot, "--incremental --amdgpu-arch gfx942").exits(1).says("builds Kokkos only for gfx90a");
    bot.append(
        &format!("{KOKKOS}/CMakeLists.txt"),
        "add_test(passes true)\nadd_test(crashes sh -c \"echo last words; kill -SEGV $$\")\nadd_test(skips false)
        add_test(hangs sleep 60)\nadd_test(missing no-such-program)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)\nset_tests_properties(hangs PROPERTIES TIMEOUT 1)\n",
    );
    push(&format!("sed -i s/0/1/ {KOKKOS}/unit.cpp"));
    let failed = run(&bot, "--incremental --junit junit.xml").says("4 failed, 1 passed, 1 skipped");
    let failed =
        failed.says("FAILED unit: Failed").says("CRASHED crashes: ").says("TIMED OUT hangs: ");
    assert!(annotations(&failed).ends_with("run kokkos test suite!|STEP_FAILURE"));
    assert!(bot.read("junit.xml").contains("last words"));
    push(&format!("sed -i '/add_test/d; /set_tests/d' {KOKKOS}/CMakeLists.txt"));
    run(&bot, "--incremental").exits(1).says("no test ran");
    push("sed -i s/EXTERNAL_HIP_TESTS_KOKKOS/A_THIRD_NAME/ origin/External/HIP/CMakeLists.txt");
    run(&bot, "--incremental").exits(1).says("no Kokkos test was configured");
}

#[test]
fn nothing_is_deleted_or_compiled_before_a_refusal() {
    let machine = machine();
    machine
        .write("hip-tpl.workdir/llvm.build/hours", "")
        .write("home/notes", "")
        .write("papers/draft", "");
    machine
        .sh("ln -s ../External suite/link; ln -s ../papers suite/papers; git init -q other/nested");
    let machine = {
        let home = machine.path("home");
        machine.with("HOME", home)
    };
    let before = machine.snapshot();
    for (arguments, cause) in [
        ("--source suite", "no LLVM checkout"),
        ("--test-suite-src nowhere", "--test-suite-src"),
        ("--test-suite-src suite/External", "not the top of a git checkout"),
        ("--test-suite-externals nowhere", "--test-suite-externals"),
        ("--cachefile none.cmake", "none.cmake"),
        ("--amdgpu-arch mi250z", "mi250z"),
        ("-j -1", "--jobs"),
        ("--test-suite-build-dir ..", "holds the"),
        ("--test-suite-build-dir .", "is the test suite"),
        ("--test-suite-build-dir .git", ".git"),
        ("--test-suite-build-dir .git/refs", ".git"),
        ("--test-suite-build-dir External", "git tracks"),
        ("--test-suite-build-dir link", "links to the externals"),
        ("--test-suite-build-dir papers", "no build tree"),
        ("--test-suite-build-dir ../External/hip", "part of the externals"),
        ("--test-suite-build-dir ../hip-tpl.workdir", "overlaps"),
        ("--test-suite-build-dir '~'", "home"),
        ("--test-suite-build-dir /", "root"),
        ("--workdir llvm.src/llvm --clean", "git tracks"),
        ("--workdir other --clean", "nested/.git"),
    ] {
        run(&machine, arguments).refuses(cause);
    }
    machine.bash(&format!("BUILDBOT_JOBS=many $XTASK {ARGUMENTS}")).refuses("BUILDBOT_JOBS");
    run(&machine, "--dry-run").succeeds().prints("rm -rf").prints("--target test-kokkos");
    assert_eq!(machine.snapshot(), before);

    run(machine.append("suite/CMakeLists.txt", "# mine"), "").refuses("--discard-local-changes");
    machine.sh("git -C suite commit -qam mine");
    run(&machine, "").refuses("local commits");
    run(&machine, "--discard-local-changes --dry-run").succeeds();
    machine.append(CACHE_FILE, "set(CMAKE_C_COMPILER_LAUNCHER ccache CACHE STRING \"\")\n");
    run(&machine.without(&["ccache"]), "").refuses("ccache is not on the PATH");
}
