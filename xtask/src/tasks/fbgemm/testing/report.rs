//! A test run's table, JUnit XML and verdict.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::provenance::Provenance;
use super::results::{Counts, FailedTry, FileResult, TestOutcome, TestResult, flaky_tests};
use crate::base::format::{count, duration, table};
use crate::base::text::join;
use crate::exec::Executor;
use crate::testing::junit::{self, Case, CaseStatus, JunitSuite, Remark};

const NAMES_SHOWN: usize = 10;

pub fn some_of(names: &[String]) -> String {
    join(names.iter().take(NAMES_SHOWN), ", ")
}

pub fn verdict(results: &[FileResult]) -> Result<()> {
    let failed = results.iter().filter(|result| result.outcome.is_failure());
    let failed: Vec<String> = failed.map(|result| result.name.clone()).collect();
    if !failed.is_empty() {
        let files = count(results.len(), "test file");
        fail!("{} of {files} failed: {}", failed.len(), some_of(&failed));
    }
    if results.iter().all(|result| result.outcome == TestOutcome::Skipped) {
        fail!(
            "no test ran: none was selected, or all skipped themselves";
            "check the selection, and that the checkout and the machine fit the installed build"
        );
    }
    Ok(())
}

/// Shows and writes everything, and then gives the verdict.
pub fn conclude(
    exec: &Executor,
    results: &[FileResult],
    provenance: &Provenance,
    junit_file: Option<&Path>,
) -> Result<()> {
    let row = |result: &FileResult| {
        let (word, time) = (result.outcome.word().to_owned(), duration(result.seconds));
        vec![word, result.name.clone(), time, result.summary.clone()]
    };
    let counts = Counts::of_files(results);
    let mut text = table(&results.iter().map(row).collect::<Vec<_>>());
    for file in results {
        for test in file.tests.iter().filter(|test| test.outcome.is_failure()) {
            let message = test.failures.first().map_or("", |failure| &failure.message);
            text += &format!("{} {}: {message}\n", test.outcome.word(), file.name_of(test));
        }
    }
    exec.report
        .result(&text, &json!({"files": results, "tests": counts, "provenance": provenance}));

    let lack = if provenance.lacks_gpu() { ", with no GPU" } else { "" };
    exec.report.fact("tests", format!("{}{lack}", counts.with_skipped()));
    // The step that verifies the install has already shown the versions of FBGEMM and torch.
    for (label, value) in provenance.facts() {
        if !["FBGEMM", "torch"].contains(&label) {
            exec.report.fact(label, value);
        }
    }
    for name in flaky_tests(results) {
        exec.report.warn(format!("{name} is flaky: it passed only on a retry"));
    }
    if let Some(file) = junit_file {
        let suite = junit_suite("fbgemm", results, provenance.facts());
        exec.write_users_file(file, junit::render(&[suite])?)?;
    }
    verdict(results)
}

/// Makes a case for each test, and one more for a file whose tests do not explain its outcome.
pub fn junit_suite(
    name: &str,
    files: &[FileResult],
    facts: Vec<(&'static str, String)>,
) -> JunitSuite {
    let mut cases = Vec::new();
    for file in files {
        cases.extend(file.tests.iter().map(|test| case(name, file, test)));
        let is_explained = file.tests.iter().any(|test| test.outcome == file.outcome);
        if !is_explained {
            let FileResult { outcome, summary, output, .. } = file.clone();
            let seconds = if file.tests.is_empty() { file.seconds } else { 0.0 };
            let failures = vec![FailedTry { message: summary.clone(), output }];
            let whole =
                TestResult { name: String::new(), outcome, seconds, reason: summary, failures };
            cases.push(case(name, file, &whole));
        }
    }
    JunitSuite { name: name.to_owned(), properties: facts, cases }
}

fn case(suite: &str, file: &FileResult, test: &TestResult) -> Case {
    let remark = |message: &String, output: &str| Remark {
        message: message.clone(),
        output: output.to_owned(),
    };
    let failures = test.failures.iter().map(|failure| remark(&failure.message, &failure.output));
    let (status, remarks) = match test.outcome {
        TestOutcome::Passed => (CaseStatus::Passed, Vec::new()),
        TestOutcome::Skipped => (CaseStatus::Skipped, vec![remark(&test.reason, "")]),
        TestOutcome::Flaky => (CaseStatus::Flaky, failures.collect()),
        TestOutcome::Failed => (CaseStatus::Failed, failures.collect()),
        TestOutcome::Crashed | TestOutcome::TimedOut => (CaseStatus::Broken, failures.collect()),
    };
    let (class, name) = if test.name.is_empty() {
        (suite.to_owned(), file.name.clone())
    } else {
        // A test's parameters, in brackets, may hold anything.
        let plain = test.name.split('[').next().unwrap_or_default();
        let (classes, name) = test.name.split_at(plain.rfind("::").map_or(0, |at| at + 2));
        let module = file.name.trim_end_matches(".py").split('/');
        let parts = [suite].into_iter().chain(module).chain(classes.split("::"));
        (join(parts.filter(|part| !part.is_empty()), "."), name.to_owned())
    };
    Case { class, name, status, seconds: test.seconds, remarks }
}
