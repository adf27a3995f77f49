//! What `--incremental` and `-r` keep of a tree, and what they say when they keep nothing.

use crate::support::Sandbox;
use crate::support::words::{Edit, IN_CHECKOUT, WordsProject};

const BUILD: &str = "$XTASK build rccl --source repo --incremental";
const LIBRARY: &str = "repo/build/release/librccl.so";
const EMPTIED: &str = "note: starting from an empty build directory: ";

#[test]
fn an_edit_to_a_unit_compiles_only_that_and_prose_or_a_log_nothing() {
    for flags in ["--no-compiler-cache", "--ninja"] {
        let project = WordsProject::new("rccl");
        project.edit(IN_CHECKOUT[1]);
        let compiles = |units: usize| {
            let said = project.run(&format!("{BUILD} {flags}")).never_says(EMPTIED).output();
            assert_eq!(said.matches("Building CXX").count(), units, "{said}");
        };
        compiles(4);
        project.sandbox.write("repo/README.md", "new").write("repo/build.log", "new");
        compiles(0);
        project.edit(IN_CHECKOUT[0]);
        compiles(1);
    }
}

#[test]
fn a_note_names_what_cost_the_tree_and_variables_for_running_cost_none() {
    let project = WordsProject::new("rccl");
    project.sandbox.append("repo/CMakeLists.txt", "message(STATUS $ENV{NCCL_READ_BY_CMAKE})\n");
    project.run(BUILD);
    let for_running =
        "NCCL_DEBUG=INFO GTEST_FILTER=A SLURM_JOB_ID=7 HIP_VISIBLE_DEVICES=1 HSA_XNACK=1";
    project.run(&format!("{for_running} {BUILD}")).never_says(EMPTIED).never_says("Building");
    let (outside, rocm) = (project.sandbox.path("outside"), project.sandbox.top.join("rocm"));
    for (change, cause) in [
        ("echo >> repo/src/second/header.h;", "src/second/header.h changed\n".to_owned()),
        ("touch repo/results.csv;", "results.csv is new\n".to_owned()),
        (
            "touch outside/include/built.h;",
            format!("the directory {}/include changed\n", outside.display()),
        ),
        (
            "mkdir -p ../rocm/share/cmake/new;",
            format!("the directory {}/share changed", rocm.display()),
        ),
        ("NCCL_READ_BY_CMAKE=1", "the variable NCCL_READ_BY_CMAKE is new\n".to_owned()),
        (
            "MINE=secret-word",
            "the variable MINE is new, the variable NCCL_READ_BY_CMAKE is gone\n".to_owned(),
        ),
        ("MINE=secret-word RCCL_ROOT=/a", "the variable RCCL_ROOT is new\n".to_owned()),
    ] {
        let run = project.run(&format!("{change} {BUILD}")).says(&format!("{EMPTIED}{cause}"));
        assert_eq!(run.compiles(), 0, "{change}");
    }
    assert_eq!(project.sandbox.sh("grep -rl secret-word repo || true"), "");
}

#[test]
fn a_unit_that_is_also_included_or_read_by_cmake_costs_the_tree() {
    for (file, text) in [
        ("repo/src/kernel.cpp", "#ifdef __gfx90a__\n#include \"small.cpp\"\n#endif\n"),
        ("repo/CMakeLists.txt", "file(READ src/small.cpp text)\n"),
    ] {
        let project = WordsProject::new("rccl");
        project.sandbox.write("repo/src/small.cpp", "// word-small-0\n").append(file, text);
        project.run(BUILD);
        project.edit(Edit::Word("small", "src/small.cpp"));
        project.run(BUILD).says(&format!("{EMPTIED}src/small.cpp changed"));
    }
}

#[test]
fn what_cmake_reads_or_runs_costs_the_tree_wherever_it_is_and_whatever_its_name() {
    for (command, file) in [
        ("file(READ NOTES.md text)", "repo/NOTES.md"),
        ("file(READ ${CMAKE_SOURCE_DIR}/../far/word text)", "far/word"),
        (
            "execute_process(COMMAND cat ${CMAKE_SOURCE_DIR}/../far/word OUTPUT_VARIABLE text)",
            "far/word",
        ),
    ] {
        let project = WordsProject::new("rccl");
        let code = format!("{command}\nadd_compile_definitions(FAR=\"${{text}}\")\n");
        project.sandbox.append("repo/CMakeLists.txt", &code);
        project.sandbox.append("repo/src/unit.cpp", "const char* far = FAR;\n");
        for word in ["far-one", "far-two"] {
            project.sandbox.write(file, format!("word-{word}"));
            project.run(BUILD);
            assert!(project.words_in(LIBRARY).contains(word), "{command}");
        }
    }
}

#[test]
fn a_tree_without_a_manifest_is_emptied_of_all_but_the_users_files() {
    let project = WordsProject::new("rccl");
    project.run(BUILD);
    project.sandbox.sh("cd repo/build/release; rm xtask-*.json; touch results.csv made/old.h");
    project.run(BUILD).says(&format!("{EMPTIED}it has no manifest"));
    let has = |file| project.sandbox.has(&format!("repo/build/release/{file}"));
    assert!(has("results.csv") && !has("made/old.h"));
}

#[test]
fn the_users_files_and_directories_stay_although_the_rules_hold_their_names() {
    const NOTES: [&str; 4] = ["log", "out", "output", "results/first.csv"];
    let project = WordsProject::new("rccl");
    let line = format!("{BUILD} --ninja");
    project.run(&line);
    for note in NOTES {
        project.sandbox.write(&format!("repo/build/release/{note}"), "mine");
    }
    for edit in [Edit::Word("header", "src/second/header.h"), Edit::Word("read", "cmake/read.txt")]
    {
        project.edit(edit);
        project.run(&line).says(EMPTIED);
        for note in NOTES {
            assert!(project.sandbox.has(&format!("repo/build/release/{note}")), "{note}");
        }
    }
}

#[test]
fn running_the_tests_keeps_the_trees_options_and_brings_it_up_to_date() {
    let rccl = Sandbox::rccl().with_two_gpus("gfx906");
    let word = |word: &str| {
        _ = rccl.write("src/device.h", format!("__device__ char word[] = \"{word}\";"))
    };
    let holds = |word: &str| {
        let library = rccl.read("build/release/librccl.so");
        assert!(library.contains(word) && library.contains("log level: trace"), "{word}");
        assert_eq!(rccl.device_code("build/release/librccl.so"), ["gfx906"]);
        assert!(rccl.read("build/release/CMakeCache.txt").contains("https://me:secret-word@host/"));
        assert!(rccl.has("build/release/build.ninja"));
    };
    rccl.append(
        "src/all_reduce.cpp",
        "#ifdef __HIP_DEVICE_COMPILE__\n#include \"device.h\"\n#endif\n",
    );
    word("word-one");
    let options = "--ninja --log-trace --amdgpu_targets gfx906 --cmake-options -DMIRROR=https://me:secret-word@host/";
    rccl.xtask(&format!("build rccl -t {options}")).succeeds();
    word("word-two");
    rccl.xtask("build rccl -r").succeeds().says("src/device.h changed").says("ran rccl-UnitTests");
    holds("word-two");

    rccl.write("src/device.h", "mistake").xtask("build rccl -r").exits(1);
    word("word-three");
    rccl.xtask("build rccl -r").succeeds();
    holds("word-three");

    // A tree that install.sh or an earlier release has made has only its CMake cache.
    rccl.sh("rm build/release/xtask-manifest.json");
    word("word-four");
    rccl.xtask("build rccl -r").succeeds();
    holds("word-four");
}

#[test]
fn running_the_tests_keeps_a_setting_for_which_the_tool_has_a_default() {
    let rccl = Sandbox::rccl().with_two_gpus("gfx906");
    let options = "--cmake-options '-DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_EXE_LINKER_FLAGS=-s'";
    rccl.bash(&format!("ONLY_FUNCS=AllReduce $XTASK build rccl -t {options}")).succeeds();
    rccl.write("src/new.h", "").xtask("build rccl -r").succeeds().says(EMPTIED);
    let cache = rccl.read("build/release/CMakeCache.txt");
    for (name, value) in [
        ("ONLY_FUNCS", "AllReduce"),
        ("CMAKE_BUILD_TYPE", "RelWithDebInfo"),
        ("CMAKE_EXE_LINKER_FLAGS", "-s"),
    ] {
        let entry = cache.lines().find_map(|line| line.strip_prefix(&format!("{name}:")));
        assert_eq!(entry.unwrap().split_once('=').unwrap().1, value);
    }
}

#[test]
fn running_the_tests_of_an_unchanged_tree_builds_nothing() {
    let rccl = Sandbox::rccl().with_two_gpus("gfx906");
    rccl.xtask("build rccl -t --log-trace --amdgpu_targets gfx906").succeeds();
    for _ in 0..2 {
        rccl.bash("GTEST_FILTER=A $XTASK build rccl -r")
            .succeeds()
            .never_says(EMPTIED)
            .never_says("Building");
    }
}
