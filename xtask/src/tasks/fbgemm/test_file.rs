//! One test file in a pytest process of its own, with upstream's retries.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::exec::{Ended, Executor, Watch};
use crate::report::junit::{Case, Verdict};

const RETRIES: usize = 3;
const OUTPUT_KEPT: usize = 40;
/// pytest draws a line of these when it leaves tests out: after `-x`, `pytest.exit` or an interruption.
const STOPPED_EARLY: &[&str] =
    &["! stopping after ", "! _pytest.outcomes.Exit", "! KeyboardInterrupt !"];
const PYTEST_ARGUMENTS: &[&str] = &[
    "-v",
    "-rsxfE",
    "-s",
    "-W",
    "ignore::pytest.PytestCollectionWarning",
    "-W",
    "ignore::DeprecationWarning",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileOutcome {
    Passed,
    Flaky,
    /// It has no test, or skipped them all.
    Skipped,
    Failed,
    Crashed,
    TimedOut,
}

impl FileOutcome {
    pub fn word(self) -> &'static str {
        match self {
            FileOutcome::Passed => "passed",
            FileOutcome::Flaky => "flaky",
            FileOutcome::Skipped => "skipped",
            FileOutcome::Failed => "FAILED",
            FileOutcome::Crashed => "CRASHED",
            FileOutcome::TimedOut => "TIMED OUT",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, FileOutcome::Failed | FileOutcome::Crashed | FileOutcome::TimedOut)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileResult {
    pub name: String,
    pub outcome: FileOutcome,
    pub seconds: f64,
    /// pytest's counts, or how it died.
    pub summary: String,
    /// The end of the first run, for a file that did not simply pass.
    pub output: String,
}

impl FileResult {
    pub fn as_junit(&self) -> Case {
        let verdict = match self.outcome {
            FileOutcome::Passed => Verdict::Passed,
            FileOutcome::Flaky => Verdict::Flaky,
            FileOutcome::Skipped => Verdict::Skipped,
            FileOutcome::Failed => Verdict::Failed,
            FileOutcome::Crashed | FileOutcome::TimedOut => Verdict::Broken,
        };
        Case {
            name: self.name.clone(),
            verdict,
            seconds: self.seconds,
            message: self.summary.clone(),
            output: self.output.clone(),
        }
    }
}

/// `python` gives the interpreter, ready in the test directory. `cache` is this file's own, so that
/// files side by side do not retry each other's failures.
pub fn run(
    exec: &Executor,
    name: &str,
    file: &Path,
    python: impl Fn() -> Command,
    cache: &Path,
    watch: Watch,
) -> Result<FileResult> {
    let started = Instant::now();
    let pytest = |selection: &[&str]| {
        let mut command = python();
        command
            .args(["-m", "pytest"])
            .args(PYTEST_ARGUMENTS)
            .arg("-o")
            .arg(format!("cache_dir={}", cache.display()))
            .args(selection)
            .arg(file);
        let time_limit =
            watch.time_limit.map(|limit: Duration| limit.saturating_sub(started.elapsed()));
        exec.attempt(command, Watch { time_limit, marks: STOPPED_EARLY, ..watch })
    };
    let first = pytest(&["--cache-clear"])?;
    let (mut outcome, summary) = judge(&first);
    // Only status 1 means that every test ran. After a crash, a retry would pass over those that did not.
    let mut may_retry =
        outcome == FileOutcome::Failed && first.status.code() == Some(1) && !stopped_early(&first);
    for _ in 0..RETRIES {
        if !may_retry {
            break;
        }
        let retry = pytest(&["--lf", "--last-failed-no-failures", "none"])?;
        let again = judge(&retry).0;
        may_retry = again == FileOutcome::Failed && !stopped_early(&retry);
        if again == FileOutcome::Passed {
            outcome = FileOutcome::Flaky;
        }
    }
    let tail = if outcome.is_failure() || outcome == FileOutcome::Flaky {
        first.digest.tail()
    } else {
        String::new()
    };
    let lines: Vec<&str> = tail.lines().collect();
    let output = lines[lines.len().saturating_sub(OUTPUT_KEPT)..].join("\n");
    Ok(FileResult {
        name: name.to_owned(),
        outcome,
        seconds: started.elapsed().as_secs_f64(),
        summary,
        output,
    })
}

fn stopped_early(ended: &Ended) -> bool {
    STOPPED_EARLY.iter().any(|mark| ended.digest.marks.last(mark).is_some())
}

fn judge(ended: &Ended) -> (FileOutcome, String) {
    let tail = ended.digest.tail();
    let counts = tail
        .lines()
        .rev()
        .filter(|line| line.starts_with('='))
        .find_map(|line| Some(line.trim_matches(['=', ' ']).rsplit_once(" in ")?.0));
    // A test that calls exit(0) leaves status 0 and no counts.
    let outcome = match (ended.status.code(), counts) {
        _ if ended.timed_out => return (FileOutcome::TimedOut, ended.describe()),
        (None, _) | (_, None) => {
            return (
                FileOutcome::Crashed,
                format!("{}, and pytest did not finish", ended.describe()),
            );
        }
        (Some(0), Some(counts)) if stopped_early(ended) => {
            return (FileOutcome::Crashed, format!("pytest was stopped after {counts}"));
        }
        (Some(0), Some(counts)) if counts.contains(" passed") => FileOutcome::Passed,
        (Some(0 | 5), _) => FileOutcome::Skipped,
        _ => FileOutcome::Failed,
    };
    (outcome, counts.unwrap_or_default().to_owned())
}
