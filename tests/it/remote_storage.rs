//! A team shares every action through ccache's remote storage, and a bad one costs only a warning.

use std::net::TcpListener;

use crate::steps::{KERNEL_EDIT, LIBRARY, RDC, build, reused, second_worktree};
use crate::support::Redis;
use crate::support::words::WordsProject;

const GIVEN_UP: &str = "the remote storage is given up for this run";

/// A colleague has another checkout, and nothing in their own store.
fn a_colleague_gets_everything(project: &WordsProject, settings: &str) {
    project
        .sandbox
        .write("../ccache/ccache.conf", settings)
        .write("colleague/ccache/ccache.conf", settings);
    build(project, RDC).never_says("secret-word").never_says(GIVEN_UP);
    let run = project.run(&format!(
        "CCACHE_DIR=$PWD/colleague/ccache XDG_CACHE_HOME=$PWD/colleague/cache \
         $XTASK build rccl --reporter json {RDC} {}",
        second_worktree(project)
    ));
    assert_eq!(reused(&run), "5/5 2/2 2/2 1/1");
    assert_eq!(project.words_in("far/a way/build/release/librccl.so"), project.words_in(LIBRARY));
}

#[test]
fn a_team_shares_every_step_through_redis() {
    let project = WordsProject::with_steps();
    let redis = Redis::start(&project.sandbox, "secret-word");
    let settings = format!("remote_storage = redis://secret-word@127.0.0.1:{}\n", redis.port);
    a_colleague_gets_everything(&project, &settings);
    assert_eq!(project.sandbox.sh("grep -rl secret-word repo far || true"), "");

    project.sandbox.replace("../ccache/ccache.conf", "secret-word", "wrong-word");
    project.edit(KERNEL_EDIT);
    assert_eq!(
        reused(&build(&project, RDC).prints(GIVEN_UP).never_says("wrong-word")),
        "4/5 2/2 1/2 0/1"
    );
}

#[test]
fn a_team_shares_every_step_through_a_directory_whatever_ccaches_other_settings_are() {
    let project = WordsProject::with_steps();
    let settings = format!(
        "remote_storage = file:{}\ncompiler = false\nprefix_command = false\ndepend_mode = true\nhard_link = true\n\
         ignore_options = *\nstats = false\nsloppiness = file_stat_matches,file_stat_matches_ctime\n",
        project.sandbox.top.join("shared").display()
    );
    a_colleague_gets_everything(&project, &settings);
}

#[test]
fn a_storage_that_hangs_or_is_unknown_is_given_up_with_one_warning() {
    let project = WordsProject::with_steps();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hanging =
        format!("redis://127.0.0.1:{}|operation-timeout=500", silent.local_addr().unwrap().port());
    for storage in [hanging.as_str(), "no-such-kind://secret-word@127.0.0.1"] {
        let line = format!(
            "CCACHE_REMOTE_STORAGE='{storage}' $XTASK build rccl --source repo --reporter json -j1"
        );
        let run = project.run(&format!("rm -rf $XDG_CACHE_HOME; {line}")).never_says("secret-word");
        let warnings = run.events("warning");
        assert!(warnings.len() == 1 && warnings[0].to_string().contains(GIVEN_UP), "{warnings:?}");
    }
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}
