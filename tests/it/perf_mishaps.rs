//! Mishaps around `perf-build`. They cost no file of the user's, and block no later run.

use crate::deletion::{commit_unnormalised_crlf, refuses_untouched};
use crate::rocfft::{commit, history};
use crate::support::{Run, Sandbox};

const BUILD: &str = "$XTASK perf-build rocfft --repo repo --dest dest --gpu-targets gfx90a";
/// In a shell, the directory of the one cached repository.
const CACHED: &str = "$(echo $XDG_CACHE_HOME/rocm-xtask/rocfft/*/)";

/// Compiles nothing: the library and the bench are copies of the file `word`, which says `one` and then `two`.
fn two_commits() -> Sandbox {
    let rocfft = Sandbox::new();
    let lists = "cmake_minimum_required(VERSION 3.16)
        project(rocfft NONE)
        add_custom_target(bench ALL mkdir -p clients/staging COMMAND sh ${CMAKE_SOURCE_DIR}/work.sh
            COMMAND true --offload-arch=${GPU_TARGETS}
            COMMAND cp ${CMAKE_SOURCE_DIR}/word clients/staging/rocfft-bench)
        install(FILES word DESTINATION lib RENAME librocfft.so)
        install(FILES word DESTINATION share)\n";
    rocfft.write("repo/CMakeLists.txt", lists).write("repo/work.sh", "");
    rocfft.sh("git init -qb develop repo");
    commit(rocfft.write("repo/word", "one"), "one");
    commit(rocfft.write("repo/word", "two"), "two");
    rocfft
}

fn build(rocfft: &Sandbox, more: &str) -> Run {
    rocfft.bash(&format!("{BUILD} {more}"))
}

/// What the bench says afterwards.
#[track_caller]
fn built(rocfft: &Sandbox, more: &str) -> String {
    build(rocfft, more).succeeds();
    rocfft.read("dest/rocfft-bench")
}

#[test]
fn files_with_similar_names_outlive_builds_and_failures() {
    let rocfft = two_commits();
    commit(rocfft.write("repo/work.sh", "exit 1"), "broken");
    let mine = ["lib/librocfft.so.baseline", "library/librocfft-notes.txt", "run-rocfft-bench"];
    mine.iter().for_each(|name| _ = rocfft.write(&format!("dest/{name}"), "mine"));
    assert_eq!([built(&rocfft, "one"), built(&rocfft, "two")], ["one", "two"]);
    build(&rocfft, "broken").exits(1);
    assert_eq!(
        rocfft.sh("find dest -not -type d -printf '%P\\n' | LC_ALL=C sort"),
        mine.join("\n")
    );
}

#[test]
fn a_users_file_or_link_in_the_way_is_named_and_stays() {
    let rocfft = two_commits();
    rocfft.write("elsewhere/word", "mine");
    for (mishap, cause) in [
        ("echo mine > dest/rocfft-bench", "will not overwrite"),
        ("ln -s ../elsewhere/word dest/rocfft-bench", "will not overwrite"),
        ("mkdir dest/lib; echo mine > dest/lib/librocfft.so", "dest/lib/librocfft.so"),
        ("ln -s ../elsewhere dest/lib", "through the link"),
        ("ln -s ../elsewhere/word dest/xtask-build.json", "no record"),
    ] {
        rocfft.sh(&format!("rm -rf dest; mkdir dest; {mishap}"));
        refuses_untouched(&rocfft, &format!("{BUILD} one"), cause);
    }
    // What else a commit installs is known only once it is built.
    for (mishap, cause) in [
        ("cp -r elsewhere dest/share", "will not overwrite"),
        ("ln -s ../elsewhere dest/share", "through the link"),
    ] {
        rocfft.sh(&format!("rm -rf dest; mkdir dest; {mishap}"));
        build(&rocfft, "one").exits(1).says(cause);
        assert_eq!(rocfft.sh("ls -A dest; cat dest/share/word"), "share\nmine");
    }
}

#[test]
fn a_copied_build_is_replaced_and_an_edited_one_is_not() {
    let rocfft = two_commits();
    built(&rocfft, "one");
    rocfft.sh("mv dest first; cp -r first real; ln -s real dest");
    assert_eq!(built(&rocfft, "two"), "two");
    assert!(rocfft.path("dest").is_symlink());
    rocfft.write("dest/rocfft-bench", "own");
    refuses_untouched(&rocfft, &format!("{BUILD} one"), "changed after its build");
    rocfft.sh("rm dest/rocfft-bench; mv real/share shared; ln -s ../shared real/share");
    refuses_untouched(&rocfft, &format!("{BUILD} one"), "through the link");
}

#[test]
fn what_build_py_and_the_first_release_left_is_taken_over() {
    let rocfft = two_commits();
    rocfft.sh(
        "mkdir -p dest/lib; cd dest; echo old | tee rocfft-bench lib/librocfft.so.{0.1,baseline}
        ln -s librocfft.so.0.1 lib/librocfft.so.0; ln -s librocfft.so.0 lib/librocfft.so",
    );
    assert_eq!(built(&rocfft, "one"), "one");
    assert_eq!(rocfft.sh("ls dest/lib"), "librocfft.so\nlibrocfft.so.baseline");

    let mut record: serde_json::Map<_, _> =
        serde_json::from_str(&rocfft.read("dest/xtask-build.json")).unwrap();
    record.remove("digests").unwrap();
    record.remove("code").unwrap();
    rocfft.write("dest/xtask-build.json", serde_json::to_string(&record).unwrap());
    rocfft.write("dest/share/word", "longer");
    refuses_untouched(&rocfft, &format!("{BUILD} two"), "changed after its build");
    rocfft.write("dest/share/word", "one").sh(&format!("rm {CACHED}gitconfig"));
    build(&rocfft, "two").succeeds().never_says("damaged");
    assert_eq!(rocfft.read("dest/share/word"), "two");
}

#[test]
fn a_failure_spares_the_same_build_whatever_the_order_of_its_recorded_options() {
    let rocfft = two_commits();
    let work = format!("test ! -e {}/offline", rocfft.work.display());
    commit(rocfft.write("repo/work.sh", work), "three");
    built(&rocfft, "three");
    let mut record: serde_json::Value =
        serde_json::from_str(&rocfft.read("dest/xtask-build.json")).unwrap();
    record["options"].as_array_mut().unwrap().reverse();
    rocfft.write("dest/xtask-build.json", record.to_string()).write("offline", "");
    build(&rocfft, "three").exits(1);
    assert_eq!(rocfft.read("dest/rocfft-bench"), "two");
}

#[test]
fn a_mistake_in_the_command_costs_no_earlier_build() {
    let rocfft = two_commits();
    built(&rocfft, "one");
    rocfft.sh("git init -q other; mkdir other/folder; git -C other commit -qm other --allow-empty");
    for (variable, more, cause) in [
        ("", "HEAD --repo other/folder", "is only a folder"),
        ("", "two --cmake-options=-DCMAKE_C_COMPILER=no-such-cc", "the C compiler no-such-cc"),
        ("", "two --cmake-options=--toolchain=/no/file.cmake", "/no/file.cmake"),
        ("XDG_CACHE_HOME=$PWD/repo/word/cache", "two", "set XDG_CACHE_HOME"),
    ] {
        refuses_untouched(&rocfft, &format!("{variable} {BUILD} {more}"), cause);
    }
    // These need the commit's files.
    build(&rocfft, "HEAD --repo other").exits(1).says("check that --repo is rocFFT");
    build(&rocfft, "two --cmake-options=--toolchain=typo.cmake").exits(1).says("names typo.cmake");
    build(&rocfft, "one").succeeds().prints("up to date");
}

/// `from` is the argument of `--repo`.
fn damage_costs_only_time(from: &str) {
    let rocfft = two_commits();
    let home = rocfft.path("home");
    let rocfft = rocfft.with("XDG_CACHE_HOME", home.join(".cache")).with("HOME", home);
    rocfft.sh("git init -q home; cd home; echo old > word; git add word; git commit -qm dotfiles
        echo mine > word; mkdir notes; echo mine > notes/word");
    let state = || rocfft.sh("find home -name .cache -prune -o -type f -printf '%p %T@\\n' | sort");
    let before = state();
    built(&rocfft, &format!("one --repo {from}"));
    let damages = [
        "rm -rf source/.git",
        ": > source/.git/HEAD",
        "echo damage > source/.git/index",
        "echo '[' > source/.git/config; echo '[' > gitconfig",
        "rm -rf source/.git/objects/*",
        "find source/.git/objects -type f -exec chmod u+w {} + -exec truncate -s 9 {} +",
        "find source/.git/refs -type f -exec truncate -s 0 {} +",
        "touch source/.git/{index,HEAD,packed-refs}.lock",
        "rm -rf source/.git; ln -s ~/.git source/.git",
        "rm -rf source; ln -s ~ source",
        "rm -rf build installed; ln -s ~/notes build; ln -s ~/notes installed",
        "find build -type f -exec truncate -s 9 {} +",
        "rm -rf build; touch build",
        "cd ../..; rm -rf rocfft; ln -s ~ rocfft; $XTASK cache prune",
    ];
    for (damage, word) in damages.into_iter().zip(["two", "one"].into_iter().cycle()) {
        rocfft.sh(&format!("cd {CACHED}; {damage}"));
        let run = build(&rocfft, &format!("{word} --repo {from}"));
        assert_eq!(run.code, 0, "{damage}\n{}", run.output());
        assert_eq!(rocfft.read("dest/rocfft-bench"), word, "{damage}");
        assert_eq!(state(), before, "{damage}");
    }
}

#[test]
fn damage_to_the_cache_of_a_checkout_spares_a_home_that_is_a_repository() {
    damage_costs_only_time("repo");
}

#[test]
fn damage_to_the_cache_of_a_url_spares_a_home_that_is_a_repository() {
    damage_costs_only_time("file://$PWD/repo");
}

#[test]
fn a_kill_in_a_submodules_clone_or_in_the_build_costs_only_time() {
    let rocfft = two_commits();
    let settings = rocfft.path("gitconfig");
    let rocfft = rocfft.with("GIT_CONFIG_GLOBAL", settings);
    let top = rocfft.work.display();
    let pause = format!(
        "[ -e {top}/go ] || {{ touch {top}/started; until [ -e {top}/go ]; do sleep 0.05; done; }}"
    );
    rocfft.sh("git clone -q repo sub; cd repo
        git -c protocol.file.allow=always submodule -q add file://$PWD/../sub; ln -sf sub/word word");
    rocfft.replace("repo/CMakeLists.txt", "FILES word", "FILES sub/word");
    commit(&rocfft, "with-sub");
    commit(rocfft.write("repo/work.sh", &pause), "slow");
    rocfft.script("slow", &format!("case $PWD in */sub/.git) {pause};; esac; exec \"$@\""));
    rocfft.write("gitconfig", format!("[uploadpack]\npackObjectsHook = {top}/slow\n"));
    for name in ["with-sub", "slow"] {
        rocfft.sh("rm -f go started");
        let killed = rocfft.start(&format!("{} {name}", BUILD.trim_start_matches("$XTASK")));
        rocfft.wait_for("started", &killed);
        killed.signal_group(libc::SIGKILL);
        killed.wait();
        assert_eq!(built(rocfft.write("go", ""), name), "two");
    }
}

#[test]
fn partial_and_shallow_clones_build_and_are_only_read() {
    let rocfft = two_commits();
    rocfft.sh("git -C repo config uploadpack.allowFilter true");
    for (clone, options, word) in [
        ("blobless", "--filter=blob:none", "one"),
        ("treeless", "--filter=tree:0 --no-checkout", "one"),
        ("shallow", "--depth 1", "two"),
        ("both", "--depth 1 --filter=blob:none", "two"),
    ] {
        rocfft.sh(&format!("rm -rf dest; git clone -q {options} file://$PWD/repo {clone}"));
        let state = || rocfft.sh(&format!("find {clone} -type f -printf '%p %s\\n' | sort"));
        let before = state();
        assert_eq!(built(&rocfft, &format!("{word} --repo {clone}")), word);
        assert_eq!(state(), before, "{clone}");
    }
}

#[test]
fn unnormalised_line_ends_are_no_edit_in_the_checkout_or_in_the_cache() {
    let rocfft = two_commits();
    commit_unnormalised_crlf(&rocfft, "repo");
    build(&rocfft, "HEAD").succeeds().never_says("warning: tracked files");
    rocfft.sh(&format!("touch -d 2001-01-01 {CACHED}source/make.bat"));
    assert_eq!(built(&rocfft, "one"), "one");
    build(rocfft.append("repo/make.bat", "mine"), "HEAD").refuses("dirty");
}

#[test]
fn a_bare_repository_and_a_worktree_build() {
    let rocfft = two_commits();
    rocfft.sh("git clone -q --bare repo bare; git -C repo worktree add -q --detach ../linked one");
    assert_eq!(built(&rocfft, "HEAD --repo bare"), "two");
    assert_eq!(built(&rocfft, "HEAD --repo linked"), "one");
}

#[test]
fn rebuild_takes_no_cached_object() {
    let rocfft = history();
    build(&rocfft, "one").succeeds();
    assert_eq!(build(&rocfft, "one --rebuild").succeeds().compiles(), 3);
    assert_eq!(build(&rocfft, "one").succeeds().prints("up to date").compiles(), 0);
}
