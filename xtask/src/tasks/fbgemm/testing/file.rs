//! One test file in a pytest process of its own, with upstream's retries.

use std::time::Instant;

use anyhow::Result;

use super::pytest::{Notice, Pytest, Session};
use super::selection::TestFile;
use crate::exec::{Executor, Watch};
use crate::testing::{Counts, FileResult, TestOutcome, TestResult};

const RETRIES: usize = 3;
const OUTPUT_KEPT: usize = 40;

pub fn run(exec: &Executor, pytest: &Pytest, file: &TestFile, watch: Watch) -> Result<FileResult> {
    let started = Instant::now();
    let attempt = |only: &[String]| {
        let time_limit = watch.time_limit.map(|limit| limit.saturating_sub(started.elapsed()));
        pytest.run(exec, file, only, Watch { time_limit, ..watch })
    };
    let first = attempt(&file.only)?;
    let mut outcome = outcome_of(&first);
    let mut tests = [first.uncollected.as_slice(), &first.finished].concat();
    let is_to_blame = |test: &TestResult| test.outcome.is_failure();
    let is_cut_short = !first.is_complete()
        || first.uncollected.iter().any(is_to_blame)
        || first.notices.contains(&Notice::FailedTeardown)
        || (outcome.is_failure() && !tests.iter().any(is_to_blame));
    // After a crash or -x, a retry would pass over the tests that never ran.
    if outcome == TestOutcome::Failed && !is_cut_short && retry(&mut tests, attempt)? {
        outcome = TestOutcome::Flaky;
    }

    let summary = summary(&first, outcome, &tests);
    let output = match outcome {
        TestOutcome::Passed | TestOutcome::Skipped => String::new(),
        _ => last_lines(&first),
    };
    if matches!(outcome, TestOutcome::Crashed | TestOutcome::TimedOut) {
        let unfinished = first.unfinished.iter();
        tests.extend(unfinished.map(|name| TestResult::new(name, outcome, 0.0, &summary, &output)));
    }
    let (name, seconds) = (file.name.clone(), started.elapsed().as_secs_f64());
    let is_filtered = first.notices.contains(&Notice::Filter) || !file.named.is_empty();
    let counts = Counts::of_tests(&tests);
    Ok(FileResult {
        name,
        outcome,
        seconds,
        summary,
        output,
        tests,
        counts,
        is_cut_short,
        is_filtered,
        chosen: Vec::new(),
        hints: Vec::new(),
    })
}

/// Runs the failed tests again. Returns whether each has now passed, in a process that ended well.
fn retry(tests: &mut [TestResult], attempt: impl Fn(&[String]) -> Result<Session>) -> Result<bool> {
    let failed = |tests: &[TestResult]| -> Vec<String> {
        let failed = tests.iter().filter(|test| test.outcome == TestOutcome::Failed);
        failed.map(|test| test.name.clone()).collect()
    };
    for _ in 0..RETRIES {
        let session = attempt(&failed(tests))?;
        if !session.is_complete() {
            break;
        }
        for test in tests.iter_mut().filter(|test| test.outcome == TestOutcome::Failed) {
            let again: Vec<_> =
                session.finished.iter().filter(|again| again.name == test.name).collect();
            test.failures.extend(again.iter().flat_map(|again| again.failures.clone()));
            if !again.is_empty() && again.iter().all(|again| again.outcome == TestOutcome::Passed) {
                test.outcome = TestOutcome::Flaky;
            }
        }
        if failed(tests).is_empty() {
            return Ok(session.process.succeeded());
        }
    }
    Ok(false)
}

fn outcome_of(session: &Session) -> TestOutcome {
    let has = |outcome| {
        session.uncollected.iter().chain(&session.finished).any(|test| test.outcome == outcome)
    };
    match session.process.status.code() {
        _ if session.process.timed_out => TestOutcome::TimedOut,
        None => TestOutcome::Crashed,
        // pytest refused its arguments, or could not load a conftest.py.
        Some(4) => TestOutcome::Failed,
        // A test that calls os._exit(0) or pytest.exit leaves status 0 too.
        _ if session.planned.is_none() => TestOutcome::Crashed,
        Some(0 | 5) if !session.is_complete() => TestOutcome::Crashed,
        _ if has(TestOutcome::Failed) => TestOutcome::Failed,
        Some(0) if has(TestOutcome::Passed) => TestOutcome::Passed,
        Some(0 | 5) => TestOutcome::Skipped,
        Some(_) => TestOutcome::Failed,
    }
}

fn summary(first: &Session, outcome: TestOutcome, tests: &[TestResult]) -> String {
    let (counts, process) = (Counts::of_tests(tests), &first.process);
    match outcome {
        TestOutcome::TimedOut => process.describe(),
        TestOutcome::Crashed if first.planned.is_some() && process.succeeded() => {
            format!("pytest was stopped after {counts}")
        }
        TestOutcome::Crashed => format!("{}, and pytest did not finish", process.describe()),
        TestOutcome::Failed if !tests.iter().any(|test| test.outcome.is_failure()) => {
            let tail = process.summary.tail();
            let said = tail.lines().find(|line| line.to_lowercase().contains("error: "));
            format!("{counts}, and {}", said.map_or_else(|| process.describe(), str::to_owned))
        }
        _ => counts.to_string(),
    }
}

fn last_lines(session: &Session) -> String {
    let tail = session.process.summary.tail();
    let lines: Vec<&str> = tail.lines().collect();
    lines[lines.len().saturating_sub(OUTPUT_KEPT)..].join("\n")
}
