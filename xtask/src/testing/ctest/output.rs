//! Reading what CTest prints, also when a build's own target starts it.

use std::cell::RefCell;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use crate::exec::{Executor, Watch};
use crate::report::Shown;
use crate::testing::lines::{self, Lines};
use crate::testing::{FileResult, TestOutcome, TestResult};

/// A line such as `2/7 Test #3: name .....***Failed    0.01 sec`.
struct ResultLine {
    done: usize,
    total: usize,
    test: TestResult,
}

impl ResultLine {
    fn parse(line: &str) -> Option<ResultLine> {
        let (counter, rest) = line.trim_start().split_once("Test ")?;
        let (done, total) = counter.trim_end().split_once('/')?;
        let (rest, seconds) = rest.split_once(": ")?.1.strip_suffix(" sec")?.rsplit_once(' ')?;
        let (name, status) = rest.rsplit_once(" ...")?;
        let status = status.trim_start_matches('.').trim().trim_start_matches('*');
        let outcome = match status.split([' ', ':']).next()? {
            "Passed" => TestOutcome::Passed,
            "Skipped" => TestOutcome::Skipped,
            "Timeout" => TestOutcome::TimedOut,
            _ if status.contains("Exception:") => TestOutcome::Crashed,
            _ if status.contains("(Disabled)") => TestOutcome::Skipped,
            _ => TestOutcome::Failed,
        };
        let test = TestResult::new(name, outcome, seconds.parse().ok()?, status, "");
        Some(ResultLine { done: done.parse().ok()?, total: total.parse().ok()?, test })
    }
}

/// Runs a `command` that starts CTest.
pub fn follow(
    exec: &Executor,
    name: &str,
    mut command: Command,
    shown: Shown,
) -> Result<FileResult> {
    let state = RefCell::new((Lines::default(), Vec::<TestResult>::new()));
    let follow = |piece: &[u8]| {
        let (lines, tests) = &mut *state.borrow_mut();
        for line in lines.feed(piece) {
            if let Some(ResultLine { done, total, test }) = ResultLine::parse(&line) {
                exec.report.progress(done, total, &test.name);
                tests.push(test);
            } else if let Some(failure) =
                tests.last_mut().and_then(|test| test.failures.first_mut())
            {
                lines::keep(&mut failure.output, &line);
            }
        }
        false
    };
    let started = Instant::now();
    command.env("CTEST_OUTPUT_ON_FAILURE", "1");
    let ended =
        exec.attempt(command, Watch { follow: Some(&follow), shown, ..Watch::default() })?;
    let mut result =
        FileResult::of_tests(name, started.elapsed().as_secs_f64(), state.into_inner().1);
    if !ended.succeeded() {
        result.hints = ended.summary.hints(&Default::default());
        if !result.outcome.is_failure() {
            let problem =
                format!("{}: {}", ended.describe(), ended.summary.first_error().join(" "));
            result.fail(TestOutcome::Crashed, &problem, &ended.summary.tail());
        }
    }
    result.tests.iter().for_each(|test| exec.report.recall(&test.failure_text(), shown));
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn any_name_comes_back_with_its_outcome() {
        const STATUSES: [(&str, TestOutcome); 8] = [
            ("   Passed  ", TestOutcome::Passed),
            ("***Failed  ", TestOutcome::Failed),
            ("***Not Run ", TestOutcome::Failed),
            ("***Not Run (Disabled) ", TestOutcome::Skipped),
            ("***Skipped ", TestOutcome::Skipped),
            ("***Timeout ", TestOutcome::TimedOut),
            ("***Exception: SegFault", TestOutcome::Crashed),
            ("Subprocess aborted***Exception: ", TestOutcome::Crashed),
        ];
        let names = texts(&["a", ".", "/", "é", " Passed", ": #"], 5);
        check((names, proptest::sample::select(&STATUSES)), |(name, (status, outcome))| {
            let line =
                ResultLine::parse(&format!(" 2/17 Test  #3: t{name} ....{status}  0.25 sec"))
                    .unwrap();
            assert_eq!((line.done, line.total, line.test.seconds), (2, 17, 0.25));
            assert_eq!((line.test.name, line.test.outcome), (format!("t{name}"), outcome));
        });
    }
}
