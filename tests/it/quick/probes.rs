//! What cannot be read is not taken to be absent.

use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;
use crate::{hip_tpl, rocfft};

/// Makes git refuse one of its commands, as it refuses all of them in another user's checkout.
fn break_git(sandbox: &Sandbox, command: &str) {
    let git = crate::support::tool("git");
    let refuse = "echo 'fatal: detected dubious ownership' >&2; exit 128";
    sandbox.script(
        "../bin/git",
        &format!("case \"$*\" in *' {command}'*) {refuse};; esac; exec {} \"$@\"", git.display()),
    );
}

#[test]
fn sources_that_git_cannot_list_are_not_deleted() {
    let machine = hip_tpl::machine();
    break_git(&machine, "ls-files");
    let run = machine.xtask(&format!("{} --test-suite-build-dir External", hip_tpl::ARGUMENTS));
    run.refuses("dubious ownership");
    assert!(machine.has("suite/External/HIP/CMakeLists.txt"));
}

#[test]
fn a_checkout_whose_edits_git_cannot_tell_is_not_taken_for_clean() {
    let rocfft = rocfft::history();
    break_git(&rocfft, "status");
    rocfft.xtask("perf-build rocfft HEAD --repo repo --dry-run").refuses("dubious ownership");
}

#[test]
fn an_unreadable_file_is_no_missing_one() {
    for file in ["install.sh", "../rocm/.info/version", "build/release/CMakeCache.txt"] {
        let rccl = checkout_that_runs("true").with_amd_layout();
        rccl.sh(&format!("rm -f {file}; mkdir -p {file}"));
        rccl.xtask("build rccl --no_clean").refuses("cannot read");
    }
}
