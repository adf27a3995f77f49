//! A test run's table, its line in the summary, and its verdict.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::junit::{self, JunitSuite};
use super::results::{Counts, FileResult, TestOutcome, TestResult, flaky_tests};
use crate::base::failure::{Failure, FailureKind};
use crate::base::format::{count, duration, table};
use crate::base::text::{join, unique};
use crate::exec::Executor;

const NAMES_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Framework {
    GoogleTest,
    CTest,
    Pytest,
}

impl Framework {
    fn word_for_file(self) -> &'static str {
        match self {
            Framework::GoogleTest => "test program",
            Framework::CTest => "CTest run",
            Framework::Pytest => "test file",
        }
    }

    fn cure_for_no_test(self) -> &'static str {
        match self {
            Framework::GoogleTest => {
                "check the filter, which may come from GTEST_FILTER, and the shard; --list shows what they select"
            }
            Framework::CTest => {
                "check that the project is built with its tests, and any filter, label or shard"
            }
            Framework::Pytest => {
                "check the selection, and that the checkout and the machine fit the installed build"
            }
        }
    }

    /// A line for each test that failed, which names it as the command line does.
    fn failed_tests(self, file: &FileResult) -> impl Iterator<Item = String> {
        let line = move |test: &TestResult| {
            let name =
                if self == Framework::Pytest { file.name_of(test) } else { test.name.clone() };
            let message = test.failures.first().map_or("", |failure| &failure.message);
            format!("{} {name}: {message}", test.outcome.word())
        };
        file.tests.iter().filter(|test| test.outcome.is_failure()).map(line)
    }
}

pub fn some_of(names: &[String]) -> String {
    join(names.iter().take(NAMES_SHOWN), ", ")
}

/// A run passes if a test did, and nothing failed.
pub fn verdict(framework: Framework, files: &[FileResult]) -> Result<()> {
    let failed: Vec<_> = files.iter().filter(|file| file.outcome.is_failure()).collect();
    if !failed.is_empty() {
        let names: Vec<String> = failed.iter().map(|file| file.name.clone()).collect();
        let all = count(files.len(), framework.word_for_file());
        let message = format!("{} of {all} failed: {}", failed.len(), some_of(&names));
        let cut_short = failed.iter().filter(|file| file.is_cut_short);
        let tests = failed.iter().flat_map(|file| framework.failed_tests(file));
        let details = cut_short.map(|file| format!("{}: {}", file.name, file.summary)).chain(tests);
        let help = unique(failed.iter().flat_map(|file| file.hints.clone()));
        let details = details.take(NAMES_SHOWN).collect();
        return Err(Failure { kind: FailureKind::Failed, message, details, help }.into());
    }
    if files.iter().all(|file| file.outcome == TestOutcome::Skipped) {
        fail!("no test ran: none was selected, or all skipped themselves"; "{}", framework.cure_for_no_test());
    }
    Ok(())
}

pub struct TestReport<'a> {
    pub framework: Framework,
    pub suite: JunitSuite<'a>,
    pub junit_file: Option<&'a Path>,
    /// The tests need a GPU, and ran without one.
    pub lacks_gpu: bool,
    /// What was tested, for the JSON reporter.
    pub provenance: Value,
}

impl<'a> TestReport<'a> {
    pub fn new(
        framework: Framework,
        name: &str,
        files: &'a [FileResult],
        junit_file: Option<&'a Path>,
    ) -> Self {
        let suite = JunitSuite { name: name.to_owned(), properties: Vec::new(), files };
        TestReport { framework, suite, junit_file, lacks_gpu: false, provenance: Value::Null }
    }

    /// Shows and writes everything, and then gives the verdict.
    pub fn conclude(self, exec: &Executor) -> Result<()> {
        let files = self.suite.files;
        let row = |file: &FileResult| {
            let (word, time) = (file.outcome.word().to_owned(), duration(file.seconds));
            vec![word, file.name.clone(), time, file.summary.clone()]
        };
        let mut text = table(&files.iter().map(row).collect::<Vec<_>>());
        let failed = files.iter().flat_map(|file| self.framework.failed_tests(file));
        text.extend(failed.map(|line| line + "\n"));
        let counts = Counts::of_files(files);
        exec.report.result(
            &text,
            &json!({"files": files, "tests": counts, "provenance": self.provenance}),
        );

        let lack = if self.lacks_gpu { ", with no GPU" } else { "" };
        exec.report.fact("tests", format!("{}{lack}", counts.with_skipped()));
        for name in flaky_tests(files) {
            exec.report.warn(format!("{name} is flaky: it passed only on a retry"));
        }
        if let Some(file) = self.junit_file {
            exec.write_users_file(file, junit::render(std::slice::from_ref(&self.suite))?)?;
        }
        verdict(self.framework, files)
    }
}
