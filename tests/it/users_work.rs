//! What a user has put into a build tree outlives the builds that empty it.

use crate::deletion::refuses_untouched;
use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

const CLONE: &str = "build/release/_deps/dep-src";

/// Its download has a patch step, and the build adds a file there.
fn with_download() -> Sandbox {
    let rccl = checkout_that_runs(&format!("echo built > {CLONE}/generated; sh during"));
    rccl.sh("git init -qb main ../dep; cd ../dep; echo one | tee patched > plain
        git add .; git commit -qm one");
    rccl.write("during", "").append(
        "CMakeLists.txt",
        "include(FetchContent)
        FetchContent_Declare(dep GIT_REPOSITORY ${CMAKE_SOURCE_DIR}/../dep GIT_TAG main
            UPDATE_DISCONNECTED ON PATCH_COMMAND sed -i s/one/two/ patched)
        FetchContent_MakeAvailable(dep)\n",
    );
    rccl
}

#[test]
fn work_in_a_download_is_refused_and_its_patches_are_not() {
    let rccl = with_download();
    let commit = "git commit -qm mine --allow-empty";
    for (work, cause) in [
        (format!("git checkout -qb mine; {commit}"), "of its own"),
        (format!("git checkout -q --detach; {commit}"), "of its own"),
        ("git branch idea".to_owned(), "the branch idea"),
        ("echo mine > plain; git stash -q -- plain".to_owned(), "of its own"),
        ("echo mine > plain".to_owned(), "changes to plain"),
        ("echo mine >> patched".to_owned(), "changes to patched"),
        ("echo mine > old.c; touch -d 2000-01-01 old.c".to_owned(), "the untracked old.c"),
    ] {
        for _ in 0..2 {
            rccl.xtask("build rccl").succeeds();
        }
        rccl.sh(&format!("cd {CLONE}; {work}"));
        refuses_untouched(&rccl, "$XTASK build rccl", cause);
        // A build that keeps the tree does not make the work its own.
        rccl.xtask("build rccl --no_clean").succeeds();
        rccl.xtask("build rccl").refuses(cause).says("FETCHCONTENT_SOURCE_DIR");
        assert_ne!(rccl.xtask("build rccl --incremental").says(cause).code, 0);
        rccl.sh("rm -rf build");
    }
}

#[test]
fn work_in_a_download_while_it_compiles_or_before_the_tool_knew_it_is_the_users() {
    let rccl = with_download();
    rccl.write("during", format!("echo mine > {CLONE}/plain")).xtask("build rccl").succeeds();
    rccl.write("during", "").xtask("build rccl").refuses("changes to plain");

    let configure = "cmake -S . -B build/release";
    rccl.sh(&format!("rm -rf build; {configure}; git -C {CLONE} commit -qam mine; {configure}"));
    refuses_untouched(&rccl, "$XTASK build rccl", "of its own");
}

#[test]
fn an_emptied_tree_keeps_the_users_entries_at_any_depth() {
    const STAYING: [&str; 5] =
        ["install/a.so", "work/notes", "made/runs/1.csv", "made/run.log", "lib/mine.h"];
    for generator in ["", "--ninja"] {
        let rccl =
            checkout_that_runs("mkdir -p build/release/made; touch build/release/made/$(cat name)");
        let build = |name: &str| {
            rccl.write("name", name)
                .xtask(&format!("build rccl --incremental {generator}"))
                .succeeds()
        };
        let has = |name: &str| rccl.has(&format!("build/release/{name}"));
        build("first");
        for name in STAYING.iter().chain(&["made/shadow.h", "made/more/a.inc"]) {
            rccl.write(&format!("build/release/{name}"), "mine");
        }
        build("second").says("set-aside/1, since they may be yours: made/more, made/shadow.h\n");
        build("third").says("starting from an empty").never_says("set-aside");
        assert!(STAYING.into_iter().all(has) && has("set-aside/1/made/shadow.h"));
        assert!(has("made/third") && !has("made/first") && !has("made/second"));

        // After a kill, a new directory may be the build's as well as the user's.
        rccl.write("build/release/xtask-dirty", "work").write("build/release/later/notes", "mine");
        build("fourth").says("later");
        assert!(has("work/notes") && has("set-aside/2/later/notes") && !has("later"));
    }
}

#[test]
fn a_directory_in_a_tree_of_another_tool_is_set_aside() {
    for first in ["true", "$XTASK build rccl --no_clean"] {
        let rccl = checkout_that_runs("true");
        rccl.write("build/release/results/1.csv", "mine");
        rccl.sh("cd build/release/results; mkdir CMakeFiles; touch CMakeCache.txt");
        rccl.sh(&format!("cmake -S . -B build/release; {first}"));
        rccl.xtask("build rccl --incremental").succeeds().says("may be yours: results\n");
        assert_eq!(rccl.read("build/release/set-aside/1/results/1.csv"), "mine");
    }
}

#[test]
fn a_tree_that_root_has_built_in_is_refused_whole_and_the_cure_works() {
    let rccl =
        checkout_that_runs("mkdir -p build/release/by-$(id -u); touch build/release/by-$(id -u)/a")
            .with_other_users();
    rccl.sh("as_root chown -R 65534 .");
    let build = "as_nobody xtask build rccl";
    for (as_root, next) in [("--no_clean", ""), ("--no_clean", "--incremental"), ("", "")] {
        rccl.sh(&format!("{build}; as_root xtask build rccl {as_root}"));
        let files = || rccl.sh("as_root find build/release | sort");
        let before = files();
        let run = rccl.bash(&format!("{build} {next}")).says("as after a build under sudo");
        assert!(run.code != 0 && files() == before, "{}", run.output());
        let cure = run.commands_offered()[0].replace("sudo", "as_root");
        rccl.sh(&format!("{cure}; {build} {next}"));
    }
    rccl.sh("as_root chown -R $(id -u) ..");
}
