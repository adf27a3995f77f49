//! `test rccl` and `test rocfft`, on programs with the real GoogleTest.

use crate::deletion::refuses_untouched;
use crate::support::{Run, Sandbox, is_running};

const ALL: &str = "AllReduce.InPlace AllReduce.InPlaceGraph Fixture.One Fixture.multi_gpu Small/Sizes.Each/0 \
    Small/Sizes.Each/1";

fn checkout() -> Sandbox {
    let rccl = Sandbox::new().with_fixture("googletest", ".").with_two_gpus("gfx90a:xnack-");
    let notes = rccl.top.clone();
    rccl.with("NCCL_NOTES", notes)
}

fn test(rccl: &Sandbox, variables: &str, flags: &str) -> Run {
    rccl.bash(&format!("{variables} $XTASK test rccl {flags}"))
}

/// The tests that have run since the last call.
fn ran(rccl: &Sandbox) -> String {
    rccl.sh("touch ../ran; LC_ALL=C sort ../ran | xargs -s 100000; rm ../ran")
}

#[test]
fn the_tree_is_brought_up_to_date_with_its_own_options() {
    let rccl = checkout();
    refuses_untouched(&rccl, "$XTASK test rccl --no-build", "leave out --no-build");
    rccl.xtask("build rccl --debug --build-dir ../out --address-sanitizer --no-compiler-cache -DWORD=kept --gpu-targets gfx90a").succeeds();
    let tree = "--debug --build-dir ../out";
    test(&rccl, "", tree).succeeds().says("InPlace says kept xnack=1").says("6 passed, 0 skipped");
    assert_eq!(ran(&rccl), ALL);
    test(&rccl, "", tree).succeeds().never_says("Configuring done").never_says("Generating");

    assert!(rccl.read("../out/debug/xtask-manifest.json").contains("shuns_cache"));
    rccl.sh("cp -r . ../other");
    test(&rccl, "", &format!("{tree} --no-build --source ../other"))
        .refuses("no build tree of this checkout");

    rccl.replace("tests.cpp", " says ", " now says ");
    test(&rccl, "", &format!("{tree} --no-build")).succeeds().says("InPlace says kept xnack=1");
    test(&rccl, "", tree).succeeds().says("InPlace now says kept");

    rccl.set_gpus(&["gfx906"; 2]);
    for flags in ["", "--no-build"] {
        refuses_untouched(&rccl, &format!("$XTASK test rccl {tree} {flags}"), "2 GPUs of gfx90a");
    }
    rccl.set_gpus(&[]);
    test(&rccl, "", &format!("{tree} --list")).succeeds().prints("Fixture.One\n");
}

#[test]
fn filters_and_shards_choose_exactly() {
    let rccl = checkout();
    assert_eq!(test(&rccl, "", "--list").succeeds().stdout, ALL.replace(' ', "\n") + "\n");
    assert!(rccl.read("build/release/CMakeCache.txt").contains("GPU_TARGETS:STRING=gfx90a\n"));
    for (variables, flags, expected) in [
        ("", "--filter AllReduce.InPlace", "AllReduce.InPlace"),
        (
            "GTEST_FILTER=Fixture.One",
            "--filter inplace",
            "AllReduce.InPlace AllReduce.InPlaceGraph",
        ),
        ("GTEST_FILTER='-All*:*/*' GTEST_BRIEF=1", "", "Fixture.One Fixture.multi_gpu"),
        ("", "--filter Clique -- --gtest_also_run_disabled_tests", "AllReduce.DISABLED_Clique"),
        ("GTEST_TOTAL_SHARDS=5 GTEST_SHARD_INDEX=1", "", "AllReduce.InPlaceGraph"),
        ("", "--filter Sizes.Each -- word --flag", "Small/Sizes.Each/0 Small/Sizes.Each/1"),
        ("GTEST_COLOR=yes", "--test-jobs 4", ALL),
    ] {
        test(&rccl, variables, flags).succeeds();
        assert_eq!(ran(&rccl), expected, "{flags}");
    }
    (1..=4).for_each(|shard| drop(test(&rccl, "", &format!("--shard {shard}/4")).succeeds()));
    assert_eq!(ran(&rccl), ALL);

    for (variables, expected) in [
        ("", "AllReduce.InPlace AllReduce.InPlaceGraph"),
        ("GTEST_FILTER=Fixture.One", "Fixture.One"),
    ] {
        rccl.bash(&format!("{variables} $XTASK build rccl -r")).succeeds();
        assert_eq!(ran(&rccl), expected);
    }
    // So many names do not fit into an argument.
    test(&rccl, "NCCL_SIZES=12000", "--filter Sizes --shard 1/2")
        .succeeds()
        .says("--gtest_flagfile")
        .says("6000 passed");
    test(&rccl, "", "-- --gtest_filter=A").refuses("use --filter");
    test(&rccl, "", "-- --gtest_output=xml").refuses("use --junit");
}

#[test]
fn a_crash_or_a_hang_costs_only_its_own_test() {
    let rccl = checkout();
    let mishaps = "NCCL_InPlace=orphan NCCL_InPlaceGraph=exit NCCL_One=hang NCCL_multi_gpu=skip NCCL_Each0=fail";
    test(&rccl, mishaps, "--timeout 5 --junit ../junit.xml")
        .exits(1)
        .prints("CRASHED AllReduce.InPlace: rccl-UnitTests was killed by SIGABRT")
        .prints("CRASHED AllReduce.InPlaceGraph: rccl-UnitTests exited with status 0 before its summary")
        .prints("TIMED OUT Fixture.One: ")
        .says("tests.cpp:19: Expected equality of these values: 1 2")
        .says("4 failed, 1 passed, 1 skipped");
    assert_eq!(ran(&rccl), ALL);
    assert!(!is_running(&rccl.read("../orphan")));
    let junit = rccl.read("../junit.xml");
    assert!(
        junit.contains(r#"<testsuites tests="6" skipped="1" failures="1" errors="3""#),
        "{junit}"
    );

    test(&rccl, "NCCL_One=fail", "--last-failed --filter -Each").exits(1);
    assert_eq!(ran(&rccl), "AllReduce.InPlace AllReduce.InPlaceGraph Fixture.One");
    rccl.write("new.h", "");
    test(&rccl, "", "--last-failed").succeeds().says("starting from an empty");
    assert_eq!(ran(&rccl), "Fixture.One Small/Sizes.Each/0");
    let slow = "NCCL_InPlace=slow NCCL_One=slow NCCL_Each0=slow";
    test(&rccl, slow, "--last-failed --timeout 8").succeeds().says("so all of them run");
    assert_eq!(ran(&rccl), ALL);

    test(&rccl, "NCCL_SetUp=crash", "")
        .exits(1)
        .prints("CRASHED Fixture.multi_gpu: ")
        .says("2 failed, 4 passed");
    test(&rccl, "NCCL_TearDown=crash", "").exits(1).says("6 passed, and rccl-UnitTests was killed");
    test(&rccl, "", "--last-failed --filter -multi").succeeds();
    test(&rccl, "", "--last-failed --filter -multi").succeeds().says("so all of them run");
    test(&rccl, "NCCL_SetUp=fail NCCL_InPlace=fail", "")
        .exits(1)
        .says("3 failed, 3 passed")
        .prints("FAILED Fixture.One: its suite's set-up or tear-down failed: ");
    test(&rccl, "NCCL_MAIN=slow", "--timeout 2 --filter Each/0").succeeds();

    // An earlier report must not pass for that of a run which never came to its tests.
    rccl.append("tests.cpp", "mistake");
    assert_ne!(test(&rccl, "", "--junit ../junit.xml").code, 0);
    assert_eq!(rccl.read("../junit.xml"), "");
}

#[test]
fn nothing_passes_unless_a_test_did_and_none_failed() {
    let rccl = checkout();
    for (variables, flags, cause) in [
        ("", "--filter NoSuch", "no test ran"),
        ("", "--filter NoSuch --list", "no test was found"),
        ("", "--shard 7/7", "no test ran"),
        ("NCCL_One=skip", "--filter One", "no test ran"),
        ("NCCL_MAIN=zero NCCL_One=fail", "", "FAILED Fixture.One"),
        ("NCCL_MAIN=zero NCCL_TearDown=fail", "", "set-up or tear-down"),
        ("NCCL_MAIN=nothing", "", "6 tests never started"),
        ("GTEST_REPEAT=0", "", "unset GTEST_REPEAT"),
    ] {
        test(&rccl, variables, flags).exits(1).says(cause);
    }
}

#[test]
fn a_terminal_shows_only_the_output_of_tests_that_fail() {
    let rccl = checkout().with("TERM", "xterm").with("CI", "").with("NCCL_One", "fail");
    let at_terminal = |flags| {
        rccl.bash(&format!("NCCL_Each1=slow script -qec '$XTASK test rccl {flags}' /dev/null"))
            .exits(1)
    };
    at_terminal("")
        .prints("One says plain")
        .prints("s left  Small/Sizes.Each/1")
        .never_says("InPlace says");
    assert!(rccl.read("build/xtask-release.log").contains("InPlace says"));
    at_terminal("--verbose").prints("InPlace says").never_says("--- FAILED");
}

#[test]
fn rocfft_keeps_its_options_and_draws_the_same_tests_each_time() {
    let rocfft = checkout();
    rocfft.replace("CMakeLists.txt", "project(rccl", "project(rocfft");
    rocfft.write("clients/tests/gtest_main.cpp", "app.add_option(\"--seed\", random_seed);");
    rocfft
        .xtask("build rocfft --prefix ../out --relocatable -DWORD=kept --gpu-targets gfx90a --test")
        .succeeds();
    assert_eq!(ran(&rocfft), ALL.replace(" Fixture.multi_gpu", ""));
    let run =
        rocfft.xtask("test rocfft --filter multi_gpu").succeeds().never_says("Configuring done");
    run.says("multi_gpu says kept").says("argument --seed\nargument 1\n").never_says("==> install");
    rocfft.xtask("test rocfft --no-build -- --seed 7").succeeds().never_says("argument 1\n");
    rocfft.bash("NCCL_One=crash $XTASK test rocfft").exits(1).says("1 failed, 4 passed");
}
