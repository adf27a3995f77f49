//! What may be deleted or overwritten, what a child inherits, and whom a lock waits for.

use crate::hip_tpl::{ARGUMENTS, machine};
use crate::rccl::checkout_that_runs;
use crate::support::{Run, Sandbox, is_running, tool};

/// A shell function that makes a repository with one commit.
const REPOSITORY: &str = "repository() { mkdir -p $1; echo one > $1/file; \
    git -C $1 init -qb main; git -C $1 add .; git -C $1 commit -qm one; }";

fn sh(sandbox: &Sandbox, line: &str) -> String {
    sandbox.sh(&format!("{REPOSITORY}\n{line}"))
}

/// After this git calls `make.bat` modified whenever its time changes.
pub fn commit_unnormalised_crlf(sandbox: &Sandbox, repository: &str) {
    sandbox.sh(&format!(
        r"cd {repository}; printf 'a\r\nb\r\n' > make.bat; touch -d 2000-01-01 make.bat; git add make.bat
        echo '*.bat text eol=crlf' > .gitattributes; git add .gitattributes; git commit -qm crlf
        touch -d 2001-01-01 make.bat; git --no-optional-locks status --porcelain | grep -q make.bat"
    ));
}

fn hip_tpl(machine: &Sandbox, more: &str) -> Run {
    machine.xtask(&format!("{ARGUMENTS} {more}"))
}

#[track_caller]
pub fn refuses_untouched(sandbox: &Sandbox, line: &str, cause: &str) {
    let files = || sandbox.sh("find . -not -type d -printf '%p %s %T@\\n' | sort");
    let before = files();
    sandbox.bash(line).refuses(cause);
    assert_eq!(files(), before, "{line}");
}

#[test]
fn a_repository_with_work_in_a_build_tree_is_refused_by_name() {
    let rccl = checkout_that_runs("true");
    rccl.xtask("build rccl").succeeds();
    sh(&rccl, "repository upstream");
    let clone = "git clone -q ../../upstream mine; cd mine";
    let commit = "git commit -qm mine --allow-empty";
    for (work, cause) in [
        ("repository deep/mine".to_owned(), "deep/mine/.git"),
        ("repository .".to_owned(), "release/.git"),
        (
            "git init -q --bare mine; git -C ../../upstream push -q $PWD/mine main".to_owned(),
            "release/mine",
        ),
        ("git -C ../../upstream worktree add -q --detach $PWD/mine".to_owned(), "mine/.git"),
        (format!("{clone}; echo two > file"), "changes to file"),
        (format!("{clone}; echo two > notes"), "the untracked notes"),
        (format!("{clone}; {commit}; git tag done"), "of its own"),
        (
            format!("{clone}; git checkout -q --detach; {commit}; git checkout -q main"),
            "of its own",
        ),
        (format!("{clone}; {commit}; rm -r .git/logs"), "of its own"),
        (format!("{clone}; echo two > file; git stash -q"), "of its own"),
        (format!("{clone}; echo damage > .git/index"), "cannot tell"),
    ] {
        sh(&rccl, &format!("cd build/release; {work}"));
        refuses_untouched(&rccl, "$XTASK build rccl", cause);
        rccl.sh("cd build/release; rm -rf mine deep .git");
    }
}

#[test]
fn what_the_build_cloned_never_stops_the_next_clean_build() {
    let rccl = checkout_that_runs(
        "cd build/release; from=file://$PWD/../../upstream; set -e
        git clone -q $from plain; cp /bin/true plain/program; touch plain/stamp
        git clone -q --depth 1 --branch v1 $from tagged
        git clone -q --mirror $from mirror
        git init -q fetched; git -C fetched fetch -q $from main; git -C fetched checkout -q FETCH_HEAD
        git clone -q $from nested; git -C nested -c protocol.file.allow=always submodule -q update --init
        git clone -q $from crlf; touch -d 2001-01-01 crlf/make.bat
        mkdir copied; cp nested/sub/.git copied
        mkdir -p killed/.git",
    );
    sh(
        &rccl,
        "repository sub; repository upstream; cd upstream
        git -c protocol.file.allow=always submodule -q add $PWD/../sub; git commit -qm sub; git tag v1",
    );
    commit_unnormalised_crlf(&rccl, "upstream");
    rccl.append(
        "CMakeLists.txt",
        r#"include(FetchContent)
        include(ExternalProject)
        set(from GIT_REPOSITORY ${CMAKE_SOURCE_DIR}/sub GIT_TAG main)
        FetchContent_Declare(edited ${from} PATCH_COMMAND sed -i s/one/patched/ file)
        FetchContent_MakeAvailable(edited)
        ExternalProject_Add(committed ${from} PATCH_COMMAND git commit -qm patch --allow-empty
            CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")
        "#,
    );
    for _ in 0..2 {
        rccl.xtask("build rccl").succeeds();
        assert_eq!(rccl.read("build/release/_deps/edited-src/file"), "patched\n");
    }
    rccl.sh("mkdir ../moved; cp -a . ../moved");
    rccl.xtask("build rccl --source ../moved").succeeds();
    // The name of a download proves nothing in another place.
    sh(&rccl, "repository build/release/committed");
    refuses_untouched(&rccl, "$XTASK build rccl", "release/committed/.git");
}

#[test]
fn a_linked_build_gives_a_right_only_to_build_trees() {
    let rccl = checkout_that_runs("true");
    rccl.write("disk/release/notes", "mine").sh("ln -s disk build");
    refuses_untouched(&rccl, "$XTASK build rccl", "disk/release/notes");
    rccl.sh("rm disk/release/notes");
    rccl.xtask("build rccl").succeeds();
    rccl.write("disk/release/old.o", "").xtask("build rccl").succeeds();
    assert!(!rccl.has("disk/release/old.o"));
    refuses_untouched(
        &rccl,
        "cd build/release/CMakeFiles; $XTASK build rccl --source ../../..",
        "current directory",
    );
}

#[test]
fn a_file_system_mounted_in_the_build_tree_is_not_emptied() {
    let rccl = checkout_that_runs("true").with_small_disk("build/release/data", "1m");
    let line =
        "on_small_disk 'touch build/release/data/mine; $XTASK build rccl || ls build/release/data'";
    assert_eq!(rccl.bash(line).says("is mounted at").stdout, "mine\n");
}

#[test]
fn our_own_files_are_not_written_through_links_and_the_users_are() {
    let rccl = checkout_that_runs("true");
    rccl.xtask("build rccl").succeeds();
    for link in ["ln -sf", "ln -f"] {
        rccl.write("thesis", "mine").sh(&format!(
            "for name in xtask-release.log release/xtask-manifest.json release/xtask-dirty; do
                {link} $PWD/thesis build/$name
            done
            ln -sf $PWD/nothing build/.xtask-release.lock"
        ));
        rccl.xtask("build rccl --no_clean").succeeds();
        assert_eq!((rccl.read("thesis").as_str(), rccl.has("nothing")), ("mine", false));
        assert!(rccl.read("build/xtask-release.log").contains("configure"));
    }
    rccl.write("real.c", "#include <rccl.h>\n").sh("ln -s real.c link.c");
    rccl.xtask("check headers --fix link.c");
    assert!(rccl.path("link.c").is_symlink() && rccl.read("real.c").contains("rccl/rccl.h"));
}

#[test]
fn damage_in_our_cache_costs_no_run() {
    let machine = machine();
    machine.write("../cache/rocm-xtask/locks", "").write("../state/rocm-xtask/logs", "");
    hip_tpl(&machine, "").succeeds().never_says("no log is kept");
}

#[test]
fn hip_tpl_empties_only_what_is_its_own() {
    let machine = machine();
    machine.write("notes/thesis.tex", "mine").write("in-source/CMakeLists.txt", "");
    sh(
        &machine,
        "touch in-source/CMakeCache.txt; repository stray/project; touch stray/CMakeCache.txt",
    );
    machine.sh("mkdir -p used/llvm.build/CMakeFiles; git init -q --bare used/backup");
    for (arguments, cause) in [
        ("--test-suite-build-dir ../notes", "notes/thesis.tex"),
        ("--test-suite-build-dir ../in-source", "no build tree"),
        ("--test-suite-build-dir ../stray", "project/.git"),
        ("--workdir notes --clean", "notes/thesis.tex"),
        ("--workdir stray --clean", "project/.git"),
        ("--workdir used --clean", "used/backup"),
    ] {
        refuses_untouched(&machine, &format!("$XTASK {ARGUMENTS} {arguments}"), cause);
    }
    hip_tpl(&machine, "--workdir used").succeeds();
    assert!(machine.has("used/backup/HEAD"));
}

#[test]
fn only_a_bot_resets_over_another_branch_or_an_untracked_file() {
    let machine = machine();
    let line = format!("$XTASK {ARGUMENTS}");
    machine.sh("cd origin; git branch release; mkdir docs; echo theirs | tee new > docs/new
        git add .; git commit -qm newer; git -C ../suite fetch -q");
    for (work, undo, cause) in [
        ("git checkout -q release", "git checkout -q main", "the branch release"),
        ("echo mine > new", "rm new", "untracked files, such as new"),
        ("echo mine > docs", "rm docs", "untracked files, such as docs"),
        ("mkdir new; echo mine > new/notes", "rm -r new", "new/notes"),
        (
            "git commit -qm mine --allow-empty; git push -q origin HEAD:mine",
            "git reset -q HEAD~",
            "local commits",
        ),
        ("touch .git/xtask-updating; echo mine > new", "rm new", "such as new"),
    ] {
        machine.sh(&format!("cd suite; {work}"));
        refuses_untouched(&machine, &line, cause);
        machine.bash(&format!("BUILDBOT_BUILDERNAME=bot {line} --dry-run")).succeeds();
        machine.sh(&format!("cd suite; {undo}"));
    }
    // What a reset leaves that is killed half-way, beside a file that is in nobody's way.
    machine.sh(
        "cd suite; echo theirs > new; rm CMakeLists.txt; touch .git/index.lock; echo mine > notes",
    );
    machine.sh("cd suite/.git; touch logs/HEAD.lock objects/maintenance.lock objects/info/commit-graph.lock");
    hip_tpl(&machine, "").succeeds();
    assert_eq!(machine.sh("find suite/.git -name '*.lock'"), "");
    assert_eq!(machine.read("suite/notes") + &machine.read("suite/docs/new"), "mine\ntheirs\n");
}

#[test]
fn unnormalised_line_ends_are_no_local_change_in_the_test_suite() {
    let machine = machine();
    commit_unnormalised_crlf(&machine, "origin");
    machine.sh("git -C suite pull -q; touch -d 2001-01-01 suite/make.bat");
    hip_tpl(&machine, "--dry-run").succeeds();
    hip_tpl(machine.append("suite/make.bat", "mine"), "").refuses("such as make.bat");
}

#[test]
fn the_rocshmem_worktree_is_replaced_only_without_the_users_work() {
    const BUILD: &str = "$XTASK build rccl --rocshmem";
    let monorepo = checkout_that_runs("true");
    monorepo.sh("mkdir -p projects/rccl projects/rocshmem; mv CMakeLists.txt work.sh projects/rccl; git init -q
        for tag in old new; do
            echo $tag > projects/rocshmem/version; git add .; git commit -qm $tag; git tag $tag
        done");
    let pin = |tag: &str| {
        monorepo.sh(&format!(
            r#"echo rocshmem_mono_hash=\"$(git rev-parse {tag})\" > projects/rccl/install.sh"#
        ));
    };
    pin("old");
    monorepo.write(".rocshmem-worktree/notes", "mine");
    refuses_untouched(&monorepo, BUILD, "is no worktree");
    monorepo.sh(&format!("rm .rocshmem-worktree/notes; {BUILD}"));

    pin("new");
    for (work, undo, cause) in [
        ("echo mine > version", "git checkout -q version", "changes to projects/rocshmem/version"),
        ("echo mine > notes", "rm notes", "the untracked projects/rocshmem/notes"),
        (
            "git checkout -q --detach; git commit -qm mine --allow-empty",
            "git branch mine",
            "of its own",
        ),
    ] {
        monorepo.sh(&format!("cd .rocshmem-worktree/projects/rocshmem; {work}"));
        refuses_untouched(&monorepo, BUILD, cause);
        monorepo.sh(&format!("cd .rocshmem-worktree/projects/rocshmem; {undo}"));
    }
    let version = ".rocshmem-worktree/projects/rocshmem/version";
    assert_eq!(monorepo.sh(&format!("{BUILD}; cat {version}")), "new");

    // What a kill leaves before the checkout and during it, and a monorepo that has moved.
    for state in [
        "rm -r .rocshmem-worktree/projects .git/worktrees/*/index",
        "for index in .git/worktrees/*/index; do mv $index $index.lock; done",
        "rm .git/worktrees/*/index",
        "mv ../work ../moved; mkdir ../work; cd ../moved",
    ] {
        assert_eq!(monorepo.sh(&format!("{state}; {BUILD}; cat {version}")), "new");
    }
}

#[test]
fn no_child_inherits_a_hooks_git_variables() {
    let machine = machine();
    machine.append(
        "origin/External/HIP/CMakeLists.txt",
        "add_custom_target(clone test -e clone || git clone -q ${CMAKE_SOURCE_DIR} clone)\n\
         add_dependencies(build-kokkos clone)\n",
    );
    machine.sh("git -C origin commit -qam clone");
    let before = machine.read("llvm.src/.git/index");
    let hook = "GIT_INDEX_FILE=$PWD/llvm.src/.git/index GIT_QUARANTINE_PATH=$PWD/incoming";
    machine.bash(&format!("{hook} $XTASK {ARGUMENTS}")).succeeds();
    assert!(machine.has("suite/TS-build/External/HIP/clone/CMakeLists.txt"));
    assert_eq!(machine.read("llvm.src/.git/index"), before);
}

#[test]
fn after_a_kill_the_next_run_waits_for_a_compiler_and_not_for_a_daemon() {
    tool("setsid");
    let rccl = checkout_that_runs(
        "[ -e started ] && exit
        setsid sh -c 'echo $$ > p; mv p daemon; while [ -e daemon ] && [ -e $0 ]; do sleep 0.05; done' \
            $PWD > /dev/null 2>&1 &
        until [ -e daemon ]; do sleep 0.05; done
        touch started; until [ -e go ]; do sleep 0.05; done",
    );
    let killed = rccl.start("build rccl --ninja");
    rccl.wait_for("started", &killed);
    killed.signal_group(libc::SIGKILL);
    killed.wait();
    let next = rccl.start("build rccl --ninja");
    next.wait_until_it_says("what a killed one left running");
    rccl.write("go", "");
    next.wait_until_it_says("==> summary");
    next.wait().succeeds();
    assert!(is_running(&rccl.read("daemon")));
}

#[test]
fn an_environment_that_holds_a_checkout_or_the_current_directory_stays() {
    let sandbox = Sandbox::python();
    sh(&sandbox, "uv venv -q env; repository env/src/project");
    refuses_untouched(&sandbox, "$XTASK env remove ./env", "src/project/.git");
    sandbox.sh("rm -r env/src");
    refuses_untouched(&sandbox, "cd env/bin; $XTASK env remove ../../env", "current directory");
    sandbox.xtask("env remove ./env").succeeds();
    assert!(!sandbox.has("env"));
}

#[test]
fn a_wheel_that_fails_gives_back_another_packages_file() {
    let sandbox = Sandbox::python();
    sandbox.torch_wheel("old", "2.13.0", "");
    sandbox.wheel("old", "other", "1", &[("shared/module.py", "theirs")]);
    let files = [("fbgemm_gpu/__init__.py", "raise SystemExit(1)"), ("shared/module.py", "new")];
    let broken = sandbox.wheel("new", "fbgemm_gpu_cpu", "1.8.0", &files);
    sandbox.sh("uv venv -q env; uv pip install -q --python env old/*");
    sandbox.xtask(&format!("install fbgemm wheel {broken} --env ./env")).exits(1);
    assert_eq!(sandbox.sh("cat env/lib/*/site-packages/shared/module.py"), "theirs");
}
