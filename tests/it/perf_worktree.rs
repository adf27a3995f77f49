//! `perf-build` of the files as they are, and telling builds with the same code.

use crate::rocfft::{commit, history};
use crate::support::{Run, Sandbox};

const PLAN: &str = "repo/library/plan.cpp";

fn build(rocfft: &Sandbox, names: &str) -> Run {
    rocfft.bash(&format!("cd repo; $XTASK perf-build rocfft --repo . {names}"))
}

#[test]
fn the_working_tree_is_built_with_staged_unstaged_and_new_files_and_is_only_read() {
    let rocfft = history();
    rocfft
        .write("repo/library/new.h", "#define NEW \"new\"")
        .write("repo/staged.h", "#define STAGED \"staged\"");
    rocfft.sh("git -C repo add staged.h");
    let edited = format!("#include \"new.h\"\n#include \"../staged.h\"\n{}", rocfft.read(PLAN));
    rocfft.write(PLAN, edited.replace("plan one", "plan \" NEW \" \" STAGED \""));
    let repository = || rocfft.sh("find repo/.git -type f -exec md5sum {} + | sort");
    let before = repository();

    build(&rocfft, "HEAD").refuses(".worktree");
    build(&rocfft, ".worktree --dry-run").succeeds();
    let run = build(&rocfft, "HEAD .worktree --reporter json").succeeds().never_says("identical");
    assert!(rocfft.sh("repo/build-.worktree/rocfft-bench").contains("plan new staged"));
    assert!(rocfft.sh("repo/build-HEAD/rocfft-bench").contains("plan one"));
    assert_eq!(repository(), before);
    let id = run.events("result")[0]["data"]["builds"][1]["commit"].as_str().unwrap().to_owned();
    assert!(
        id.starts_with("worktree-")
            && rocfft.read("repo/build-.worktree/xtask-build.json").contains(&id)
    );

    // The two destinations lie in the checkout, and are no edits.
    build(&rocfft, ".WorkTree").succeeds().prints("up to date");
    rocfft.replace("repo/library/new.h", "\"new\"", "\"now\"");
    build(&rocfft, ".worktree").succeeds();
    assert!(rocfft.sh("repo/build-.worktree/rocfft-bench").contains("plan now staged"));
}

#[test]
fn the_working_tree_of_a_shallow_partial_or_linked_checkout_builds() {
    let rocfft = history();
    commit(rocfft.replace(PLAN, "plan one", "plan two"), "two");
    rocfft.sh("git -C repo config uploadpack.allowFilter true; git -C repo worktree add -q --detach ../linked
        git clone -q --depth 1 file://$PWD/repo shallow; git clone -q --filter=blob:none file://$PWD/repo partial");
    for name in ["shallow", "partial", "linked"] {
        rocfft.replace(&format!("{name}/library/plan.cpp"), "plan two", &format!("plan {name}"));
        rocfft.xtask(&format!("perf-build rocfft .worktree --repo {name}")).succeeds();
        assert!(rocfft.sh("build-.worktree/rocfft-bench").contains(&format!("plan {name}")));
    }
}

#[test]
fn edits_that_git_was_told_to_overlook_are_built() {
    let rocfft = history();
    commit(rocfft.write("repo/far/away.txt", ""), "two");
    for (word, line) in [
        ("assumed", "update-index --assume-unchanged library/plan.cpp"),
        ("skipped", "update-index --skip-worktree library/plan.cpp"),
        ("sparse", "sparse-checkout set --no-cone '/*' '!/far' '!/notes'"),
    ] {
        rocfft.sh(&format!("git -C repo {line}; sed -i 's/\"plan [a-z]*/\"plan {word}/' {PLAN}"));
        build(rocfft.write("repo/notes/stray", ""), ".worktree").succeeds();
        assert!(rocfft.sh("repo/build-.worktree/rocfft-bench").contains(&format!("plan {word}")));
    }
}

#[test]
fn libraries_behind_links_are_told_apart() {
    let rocfft = history();
    let links =
        "mkdir rocfft && mv lib rocfft && mkdir lib && ln -s ../rocfft/lib/librocfft.so lib";
    rocfft.write("repo/move.sh", format!("cd \"$DESTDIR$1\" && {links}")).append(
        "repo/library/CMakeLists.txt",
        "install(CODE \"execute_process(COMMAND sh ${CMAKE_SOURCE_DIR}/move.sh \\${CMAKE_INSTALL_PREFIX})\")\n",
    );
    commit(&rocfft, "base");
    commit(rocfft.replace(PLAN, "plan one", "plan two"), "text");
    build(&rocfft, "base text").succeeds().never_says("identical");
    assert!(rocfft.path("repo/build-text/lib/librocfft.so").is_symlink());
}

#[test]
fn a_working_tree_that_cannot_be_taken_whole_is_refused() {
    let rocfft = history();
    rocfft.sh("git clone -q --bare repo bare; git -C repo -c protocol.file.allow=always submodule -q add $PWD/bare sub");
    commit(&rocfft, "two");
    rocfft.xtask("perf-build rocfft .worktree --repo bare").refuses("needs a checkout");
    rocfft
        .bash("$XTASK perf-build rocfft .worktree --repo file://$PWD/repo")
        .refuses("needs a checkout");
    build(rocfft.append("repo/sub/CMakeLists.txt", "\n"), ".worktree").refuses("the submodule sub");
}

#[test]
fn libraries_that_differ_only_in_their_version_are_called_identical() {
    let rocfft = history();
    rocfft.append(
        "repo/library/CMakeLists.txt",
        "string(SUBSTRING ${COMMIT} 0 7 short)\ntarget_compile_definitions(rocfft PRIVATE \"VERSION=\\\"1.0.31.${short}\\\"\")\n",
    );
    rocfft.append(
        PLAN,
        "extern \"C\" void rocfft_get_version_string(char* to) { __builtin_memcpy(to, VERSION, sizeof VERSION); }\n\
         const char* version = VERSION;\n",
    );
    commit(&rocfft, "base");
    commit(rocfft.append(PLAN, "// A comment.\n"), "comment");
    commit(rocfft.replace(PLAN, "plan one", "plan two"), "text");
    for _ in ["built", "up to date"] {
        let run = build(&rocfft, "base comment text --reporter json").succeeds();
        let builds = run.events("result")[0]["data"]["builds"].clone();
        assert_eq!(
            [0, 1, 2].map(|at| builds[at]["same_code_as"].as_str()),
            [None, Some("base"), None]
        );
        run.prints("the code of comment is identical to that of base");
    }
}
