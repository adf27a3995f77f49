//! Each kind of change reaches the library, and what has not changed is not built again.

use crate::support::Sandbox;
use crate::support::words::{Edit, IN_CHECKOUT, OUTSIDE, Words, WordsProject};

const BUILD: &str = "$XTASK build rccl --source repo";
const LIBRARY: &str = "repo/build/release/librccl.so";

fn built(project: &WordsProject, line: &str) -> Words {
    project.run(line);
    project.words_in(LIBRARY)
}

/// Each edit changes a word, so one that leaves them all as they were has been missed.
fn every_edit_shows(project: &WordsProject, line: &str, edits: &[Edit]) {
    let without_commit = || {
        let mut words = built(project, line);
        words.retain(|word| !word.starts_with("commit-"));
        words
    };
    let mut last = without_commit();
    for edit in edits {
        project.edit(*edit);
        let words = without_commit();
        assert_ne!(words, last, "{edit:?}");
        last = words;
    }
}

#[test]
fn an_incremental_build_sees_every_kind_of_edit() {
    let project = WordsProject::new("rccl");
    every_edit_shows(
        &project,
        &format!("{BUILD} --incremental --ninja"),
        &[IN_CHECKOUT, OUTSIDE].concat(),
    );
    assert_eq!(project.words_in(LIBRARY), project.built_from_nothing(""));
}

#[test]
fn a_cached_clean_build_sees_every_kind_of_edit() {
    let project = WordsProject::new("rccl");
    every_edit_shows(&project, BUILD, &[IN_CHECKOUT, OUTSIDE].concat());
    assert_eq!(project.words_in(LIBRARY), project.built_from_nothing(""));
}

#[test]
fn a_ccache_behind_the_users_own_launcher_returns_nothing_old() {
    let project = WordsProject::new("rccl");
    project.sandbox.script("../bin/launch", "exec ccache \"$@\"").write(
        "../ccache/ccache.conf",
        "depend_mode = true\nsloppiness = include_file_mtime,include_file_ctime\n",
    );
    every_edit_shows(
        &project,
        &format!("CMAKE_CXX_COMPILER_LAUNCHER=launch {BUILD}"),
        &[IN_CHECKOUT[4]],
    );
}

#[test]
fn the_version_names_the_commit_that_was_built() {
    let project = WordsProject::new("rccl");
    let line = format!("{BUILD} --incremental --ninja");
    let is_named = || {
        let described = project.sandbox.sh("git -C repo describe --always --dirty");
        built(&project, &line).contains(&format!("commit-{described}"))
    };
    assert!(is_named());
    project.edit(IN_CHECKOUT[0]);
    assert!(is_named());
    project.commit();
    assert!(is_named());
}

#[test]
fn another_compiler_behind_the_same_launcher_is_seen() {
    for mode in ["", "--incremental"] {
        let project = WordsProject::new("rccl");
        let line = format!("CMAKE_CXX_COMPILER_LAUNCHER=launch {BUILD} {mode}");
        project.sandbox.script("../bin/launch", "exec behind \"$@\"");
        for word in ["launcher-one", "launcher-two"] {
            project
                .sandbox
                .script("../bin/behind", &format!("exec ccache \"$@\" -DLAUNCHER=word-{word}"));
            assert!(built(&project, &line).contains(word), "{mode}");
        }
    }
}

#[test]
fn another_c_compiler_behind_the_same_name_is_seen() {
    for mode in ["", "--incremental"] {
        let project = WordsProject::new("rccl");
        project
            .sandbox
            .append(
                "repo/CMakeLists.txt",
                "enable_language(C)\ntarget_sources(rccl PRIVATE word.c)\n",
            )
            .write("repo/word.c", "const char* word = WORD;");
        for word in ["c-one", "c-two"] {
            project.sandbox.script(
                &format!("../{word}/mycc"),
                &format!("exec gcc '-DWORD=\"word-{word}\"' \"$@\""),
            );
            let line = format!("CC=mycc PATH=$(realpath ../{word}):$PATH {BUILD} {mode}");
            assert!(built(&project, &line).contains(word), "{mode}");
        }
    }
}

#[test]
fn a_tree_that_no_clean_has_touched_is_not_trusted() {
    let project = WordsProject::new("rccl");
    built(&project, BUILD);
    project.edit(Edit::Word("device", "src/second/device.ipp"));
    project.edit(Edit::Word("built", "cmake/make"));
    let words = built(&project, &format!("{BUILD} --no_clean"));
    assert!(words.contains("device-1") && words.contains("built-0"));
    project.run(&format!("{BUILD} --incremental")).says("without checking it");
    assert!(project.words_in(LIBRARY).contains("built-1"));
}

#[test]
fn a_built_commit_is_built_again_after_an_edit_outside_it() {
    let project = WordsProject::new("rocfft");
    let line = "$XTASK perf-build rocfft HEAD --repo repo --dest built --cmake-options -DBUILD_CLIENTS_BENCH=OFF";
    project.run(line);
    for (edit, word) in OUTSIDE.iter().zip(["setting-1", "outside-1"]) {
        project.run(line).prints("up to date");
        project.edit(*edit);
        project.run(line);
        assert!(project.words_in("built/lib/librocfft.so").contains(word));
    }
}

#[test]
fn a_failed_configure_costs_no_object() {
    let project = WordsProject::new("rccl");
    let line = format!("{BUILD} --incremental --ninja");
    project.run(&line);
    project
        .sandbox
        .sh("cp repo/CMakeLists.txt ../good; echo 'no_such_command()' >> repo/CMakeLists.txt");
    project.sandbox.bash(&line).exits(1);
    project.sandbox.sh("cp ../good repo/CMakeLists.txt");
    assert_eq!(project.run(&line).says("CMake did not finish").compiles(), 0);
}

#[test]
fn an_edit_to_a_python_module_is_seen_behind_its_bytecode() {
    let project = WordsProject::new("rccl");
    let script =
        r##"cd cmake; python3 -c 'import module; print(f"#define GENERATED \"{module.WORD}\"")'"##;
    project
        .sandbox
        .write("repo/cmake/module.py", "WORD = 'word-module-0'")
        .write("repo/cmake/generate", script)
        .sh("python3 -m compileall -q repo/cmake");
    let line = format!("{BUILD} --incremental --ninja");
    built(&project, &line);
    project.sandbox.write("repo/cmake/module.py", "WORD = 'word-module-10'");
    assert!(built(&project, &line).contains("module-10"));
    project.run(&line).never_says("empty build");
}

#[test]
fn a_generated_file_that_was_edited_or_deleted_is_made_again() {
    let project = WordsProject::new("rccl");
    let line = format!("{BUILD} --incremental --ninja");
    let words = built(&project, &line);
    for mishap in ["sed -i s/table-0/table-9/", "rm"] {
        project.sandbox.sh(&format!("{mishap} repo/build/release/made/generated.h"));
        assert_eq!(built(&project, &line), words, "{mishap}");
    }
}

#[test]
fn make_compiles_again_when_only_the_start_of_the_command_changes() {
    let project = WordsProject::new("rccl");
    project
        .sandbox
        .script("../bin/launch", "word=$1; shift; exec \"$@\" -DLAUNCHER=word-$word")
        .append(
            "repo/CMakeLists.txt",
            "set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE \"launch one\")\n",
        );
    let line = format!("{BUILD} --incremental --no-compiler-cache");
    assert!(built(&project, &line).contains("one"));
    project.sandbox.replace("repo/CMakeLists.txt", "launch one", "launch two");
    assert!(built(&project, &line).contains("two"));
}

#[test]
fn the_version_tells_of_an_edit_elsewhere_in_a_monorepo() {
    let project = WordsProject::new("rccl");
    project.sandbox.write("other", "one").append(
        "repo/CMakeLists.txt",
        "execute_process(COMMAND git -C ${CMAKE_SOURCE_DIR} describe --always --dirty\n\
         OUTPUT_VARIABLE asked OUTPUT_STRIP_TRAILING_WHITESPACE)\n\
         add_compile_definitions(LAUNCHER=word-asked-${asked})\n",
    );
    project.sandbox.sh("mv repo/.git .; git add -A; git commit -q -m move");
    let line = format!("{BUILD} --incremental --ninja");
    built(&project, &line);
    project.sandbox.write("other", "another");
    let described = project.sandbox.sh("git describe --always --dirty");
    assert!(built(&project, &line).contains(&format!("asked-{described}")));
}

/// `code` downloads with `${from}`, which clones a repository and patches it.
fn with_download(code: &str) -> WordsProject {
    let project = WordsProject::new("rccl");
    project
        .sandbox
        .sh("git init -q -b master dep; cd dep; echo one > file; git add .; git commit -qm one");
    let from = "GIT_REPOSITORY $ENV{OUTSIDE}/../dep PATCH_COMMAND sed -i s/one/patched/ file";
    project.sandbox.append("repo/CMakeLists.txt", &format!("set(from {from})\n{code}\n"));
    project
}

#[test]
fn a_patched_download_outlasts_a_failed_configure_and_is_fetched_again_after_an_edit() {
    let project = with_download(
        "include(FetchContent)\nFetchContent_Declare(dep ${from})\nFetchContent_MakeAvailable(dep)",
    );
    let line = format!("{BUILD} --incremental --ninja");
    project.sandbox.append("repo/cmake/generate", "[ -z \"$BREAK\" ] || exit 1\n");
    project.sandbox.replace(
        "repo/CMakeLists.txt",
        "generated.h)",
        "generated.h COMMAND_ERROR_IS_FATAL ANY)",
    );
    project.run(&line);
    project.sandbox.write("repo/build/release/_deps/dep-src/mark", "");
    project.sandbox.bash(&format!("BREAK=1 {line}")).exits(1);
    project.run(&line);
    assert!(project.sandbox.has("repo/build/release/_deps/dep-src/mark"));
    project.edit(Edit::Word("default", "CMakeLists.txt"));
    assert!(built(&project, &line).contains("default-1"));
    assert!(!project.sandbox.has("repo/build/release/_deps/dep-src/mark"));
    project.edit(Edit::Word("default", "CMakeLists.txt"));
    project.sandbox.bash(&format!("BREAK=1 {line}")).exits(1);
    assert!(built(&project, BUILD).contains("default-2"));
}

#[test]
fn a_clone_that_the_build_made_does_not_stop_the_next() {
    let project = with_download(
        "include(ExternalProject)\n\
         ExternalProject_Add(dep ${from} CONFIGURE_COMMAND \"\" BUILD_COMMAND \"\" INSTALL_COMMAND \"\")",
    );
    let edits = [Edit::Word("header", "src/second/header.h"), Edit::Word("read", "cmake/read.txt")];
    every_edit_shows(&project, &format!("{BUILD} --incremental --ninja"), &edits);
}

#[test]
#[ignore = "Debian 12 has no CMake package for HIP as a language; scripts/test-current.sh runs it"]
fn hip_as_a_language_survives_a_second_build() {
    let rccl = Sandbox::rccl();
    rccl.append(
        "CMakeLists.txt",
        "set(CMAKE_HIP_ARCHITECTURES gfx90a)\nenable_language(HIP)\nadd_library(more more.hip)\n",
    )
    .write("more.hip", "__attribute__((device, used)) int more;");
    for mode in ["", "", "--incremental"] {
        if mode == "--incremental" {
            rccl.append("CMakeLists.txt", "\n");
        }
        rccl.xtask(&format!("build rccl {mode}")).succeeds();
        assert_eq!(rccl.device_code("build/release/libmore.so"), ["gfx90a"]);
    }
}
