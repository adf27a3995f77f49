//! What became of a test, and of a file of tests: a pytest module, a GoogleTest program or a list for CTest.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text::join;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    /// The test passed on a retry. For a file, every test that failed did.
    Flaky,
    /// For a file, this means that it has no test, or skipped them all.
    Skipped,
    Failed,
    Crashed,
    TimedOut,
}

impl TestOutcome {
    pub fn word(self) -> &'static str {
        match self {
            TestOutcome::Passed => "passed",
            TestOutcome::Flaky => "flaky",
            TestOutcome::Skipped => "skipped",
            TestOutcome::Failed => "FAILED",
            TestOutcome::Crashed => "CRASHED",
            TestOutcome::TimedOut => "TIMED OUT",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, TestOutcome::Failed | TestOutcome::Crashed | TestOutcome::TimedOut)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FailedTry {
    pub message: String,
    pub output: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TestResult {
    /// The name is relative to the file, as in `Class::test` or `Suite.Test`, and is empty for the file itself.
    pub name: String,
    pub outcome: TestOutcome,
    pub seconds: f64,
    /// This says why the test was skipped.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailedTry>,
}

impl TestResult {
    /// `message` and `output` say why a test did not pass.
    pub fn new(
        name: &str,
        outcome: TestOutcome,
        seconds: f64,
        message: &str,
        output: &str,
    ) -> Self {
        let (message, output) = (message.to_owned(), output.to_owned());
        let (reason, failures) = match outcome {
            TestOutcome::Passed => Default::default(),
            TestOutcome::Skipped => (message, Vec::new()),
            _ => (String::new(), vec![FailedTry { message, output }]),
        };
        TestResult { name: name.to_owned(), outcome, seconds, reason, failures }
    }

    /// What the test printed when it failed, under a heading. It is empty for any other test.
    pub fn failure_text(&self) -> String {
        let shown = |failure: &FailedTry| {
            format!("--- {} {}\n{}", self.outcome.word(), self.name, failure.output)
        };
        self.failures.iter().map(shown).collect()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileResult {
    pub name: String,
    pub outcome: TestOutcome,
    pub seconds: f64,
    /// The summary counts the tests, or says how the process died.
    pub summary: String,
    /// This is the end of the first run's output, kept for a file that failed or was flaky.
    pub output: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestResult>,
    #[serde(skip)]
    pub counts: Counts,
    /// Some of its tests never ran, or it failed with no test to blame.
    #[serde(skip)]
    pub is_cut_short: bool,
    /// A filter left some of its tests out.
    #[serde(skip)]
    pub is_filtered: bool,
    /// The tests that were to run, if they were known beforehand.
    #[serde(skip)]
    pub chosen: Vec<String>,
    /// The cures that its output calls for.
    #[serde(skip)]
    pub hints: Vec<String>,
}

impl FileResult {
    /// A file whose outcome is that of its tests.
    pub fn of_tests(name: &str, seconds: f64, tests: Vec<TestResult>) -> FileResult {
        let counts = Counts::of_tests(&tests);
        let outcome = match counts {
            Counts { failed: 1.., .. } => TestOutcome::Failed,
            Counts { passed: 1.., .. } => TestOutcome::Passed,
            _ => TestOutcome::Skipped,
        };
        FileResult {
            name: name.to_owned(),
            outcome,
            seconds,
            summary: counts.to_string(),
            output: String::new(),
            tests,
            counts,
            is_cut_short: false,
            is_filtered: false,
            chosen: Vec::new(),
            hints: Vec::new(),
        }
    }

    /// Records a failure for which no test is to blame.
    pub fn fail(&mut self, outcome: TestOutcome, problem: &str, output: &str) {
        self.summary = format!("{}, and {problem}", self.counts);
        (self.outcome, self.output, self.is_cut_short) = (outcome, output.to_owned(), true);
    }

    /// Names the test in the form that `test fbgemm` takes.
    pub fn name_of(&self, test: &TestResult) -> String {
        match test.name.as_str() {
            "" => self.name.clone(),
            name => format!("{}::{name}", self.name),
        }
    }
}

pub fn flaky_tests(files: &[FileResult]) -> Vec<String> {
    let mut names = Vec::new();
    for file in files {
        let flaky = file.tests.iter().filter(|test| test.outcome == TestOutcome::Flaky);
        names.extend(flaky.map(|test| file.name_of(test)));
    }
    names
}

#[derive(Clone, Default, Serialize)]
pub struct Counts {
    failed: usize,
    passed: usize,
    flaky: usize,
    skipped: usize,
}

impl Counts {
    pub fn of_tests(tests: &[TestResult]) -> Counts {
        let mut counts = Counts::default();
        tests.iter().for_each(|test| counts.add(test.outcome, 1));
        counts
    }

    pub fn of_files(files: &[FileResult]) -> Counts {
        let sum = |of: fn(&Counts) -> usize| files.iter().map(|file| of(&file.counts)).sum();
        Counts {
            failed: sum(|counts| counts.failed),
            passed: sum(|counts| counts.passed),
            flaky: sum(|counts| counts.flaky),
            skipped: sum(|counts| counts.skipped),
        }
    }

    pub fn add(&mut self, outcome: TestOutcome, number: usize) {
        *match outcome {
            TestOutcome::Passed => &mut self.passed,
            TestOutcome::Flaky => &mut self.flaky,
            TestOutcome::Skipped => &mut self.skipped,
            TestOutcome::Failed | TestOutcome::Crashed | TestOutcome::TimedOut => &mut self.failed,
        } += number;
    }

    /// Also prints `0 skipped`, since every report states that number.
    pub fn with_skipped(&self) -> String {
        let has_any = self.failed + self.passed + self.flaky > 0;
        format!("{self}{}", if has_any && self.skipped == 0 { ", 0 skipped" } else { "" })
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { failed, passed, flaky, skipped } = *self;
        let all = [(failed, "failed"), (passed, "passed"), (flaky, "flaky"), (skipped, "skipped")];
        let some = all.iter().filter(|(number, _)| *number > 0);
        let text = join(some.map(|(number, word)| format!("{number} {word}")), ", ");
        f.write_str(if text.is_empty() { "no tests" } else { &text })
    }
}
