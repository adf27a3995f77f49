//! Running a library's GoogleTest programs.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::base::failure::{Failure, FailureKind};
use crate::base::paths;
use crate::base::text::unique;
use crate::base::variables::variable;
use crate::exec::{Ended, Executor, Watch};

/// This starts both the line that opens a run and its summary.
const BANNER: &str = "[==========]";
const PASSED: &str = "[  PASSED  ]";
const FAILED: &str = "[  FAILED  ]";
/// This appears in the last line of a summary with failures.
const FAILURE_COUNT: &str = " FAILED TEST";
const MARKS: &[&str] = &[BANNER, PASSED, FAILED, FAILURE_COUNT];
/// With these variables GoogleTest may exit with 0 and print nothing about a run.
const SILENCING_VARIABLES: &[&str] = &["GTEST_REPEAT", "GTEST_FLAGFILE", "GTEST_LIST_TESTS"];
/// With these variables GoogleTest may select no test.
const SELECTING_VARIABLES: &[&str] =
    &["GTEST_FILTER", "GTEST_TOTAL_SHARDS", "TESTBRIDGE_TEST_ONLY"];

pub fn require_built(exec: &Executor, program: &Path, cure: &str) -> Result<()> {
    if !exec.is_dry_run() && !paths::is_executable(program) {
        fail!("{} was not built", program.display(); "{cure}");
    }
    Ok(())
}

/// Runs every program, even after one fails. A program that runs no test fails too, with `cure_for_none`.
pub fn run(exec: &Executor, programs: Vec<Command>, cure_for_none: &str) -> Result<()> {
    let mut failure = Failure::new(FailureKind::Failed, "the unit tests did not pass");
    for mut program in programs {
        let ended = exec.attempt(&mut program, Watch { marks: MARKS, ..Watch::default() })?;
        if !ended.succeeded() {
            let lines = match ended.summary.marks.first(FAILED) {
                Some(first_failure) => vec![first_failure.to_owned()],
                None => ended.summary.first_error(),
            };
            failure.details.push(ended.describe());
            failure.details.extend(lines.iter().map(|line| format!("  {line}")));
            failure.help.extend(ended.summary.hints(&Default::default()));
        } else if !exec.is_dry_run()
            && let Some(false_pass) =
                false_pass(exec, program.get_program().as_ref(), &ended, cure_for_none)
        {
            failure.details.push(false_pass.message);
            failure.help.extend(false_pass.help);
        }
    }
    if failure.details.is_empty() {
        return Ok(());
    }
    Err(Failure { help: unique(failure.help), ..failure }.into())
}

/// Returns the reason why a program that exited with status 0 has not passed, if there is one.
fn false_pass(
    exec: &Executor,
    program: &Path,
    ended: &Ended,
    cure_for_none: &str,
) -> Option<Failure> {
    let (name, marks) = (paths::name_of(program), &ended.summary.marks);
    let because = |reason: &str| Failure::new(FailureKind::Failed, format!("{name} {reason}"));
    let unset = |names: &[&str]| {
        let set = names.iter().filter(|name| variable(name).is_some());
        set.map(|name| format!("unset {name}")).collect::<Vec<_>>()
    };
    let counts_none = |line: &str| line.contains("] 0 tests");
    match marks.last(BANNER) {
        Some(line) if line.contains("] Running ") => Some(
            because("exited before its summary").help("look for a call of exit() in its last test"),
        ),
        Some(line) if counts_none(line) => {
            let none = because("has no test that matches its filter and is not disabled");
            Some(Failure { help: unset(SELECTING_VARIABLES), ..none }.help(cure_for_none))
        }
        Some(_) if marks.last(FAILURE_COUNT).is_some() => Some(
            because("exited with status 0, but a test failed")
                .help("make its main return what RUN_ALL_TESTS() does"),
        ),
        _ if marks.last(PASSED).is_some_and(counts_none) => {
            Some(because("passed no test").help("its output says why they were skipped"))
        }
        Some(_) => None,
        None if marks.last(PASSED).is_some() => None,
        None if holds_googletest(program) || !unset(SILENCING_VARIABLES).is_empty() => {
            Some(Failure {
                help: unset(SILENCING_VARIABLES),
                ..because("exited without running its tests")
            })
        }
        None => {
            exec.report
                .warn(format!("{name} is no GoogleTest program, so only its status was checked"));
            None
        }
    }
}

/// Whether the program links GoogleTest, statically or not. An unreadable program is assumed to.
fn holds_googletest(program: &Path) -> bool {
    let Ok(bytes) = std::fs::read(program) else { return true };
    ["InitGoogleTest", "list_tests"]
        .iter()
        .any(|sign| memchr::memmem::find(&bytes, sign.as_bytes()).is_some())
}
