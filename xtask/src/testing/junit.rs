//! JUnit XML, as GitLab, Jenkins and GitHub's actions read it. Retries are written as Maven's are.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};

use super::results::{FailedTry, FileResult, TestOutcome, TestResult};
use crate::base::text::join;
use crate::report::markup::printable;

/// A longer text keeps this many characters at each end, because CI systems reject very large reports.
const KEPT_AT_EACH_END: usize = 32_000;

pub struct JunitSuite<'a> {
    pub name: String,
    pub properties: Vec<(&'static str, String)>,
    pub files: &'a [FileResult],
}

pub fn render(suites: &[JunitSuite]) -> Result<String> {
    let mut report = Report::unnamed();
    for JunitSuite { name, properties, files } in suites {
        let cases: Vec<TestCase> = files.iter().flat_map(|file| cases_of(name, file)).collect();
        let mut suite = TestSuite::new(text(name));
        suite
            .set_time(cases.iter().filter_map(|case| case.time).sum())
            .add_properties(properties.iter().map(|(name, value)| (text(name), text(value))))
            .add_test_cases(cases);
        report.add_test_suite(suite);
    }
    let time = report.test_suites.iter().filter_map(|suite| suite.time).sum();
    Ok(report.set_time(time).to_string()?)
}

/// Makes a case for each test, and one more for a file whose tests do not explain its outcome.
fn cases_of(suite: &str, file: &FileResult) -> Vec<TestCase> {
    let explains = |test: &TestResult| {
        test.outcome == file.outcome
            || (test.outcome.is_failure()
                && !file.is_cut_short
                && file.outcome == TestOutcome::Failed)
    };
    let seconds = if file.tests.is_empty() { file.seconds } else { 0.0 };
    let failures = vec![FailedTry { message: file.summary.clone(), output: file.output.clone() }];
    let whole =
        TestResult { failures, ..TestResult::new("", file.outcome, seconds, &file.summary, "") };
    let whole = if file.tests.iter().any(explains) { None } else { Some(&whole) };
    file.tests.iter().chain(whole).map(|test| test_case(suite, file, test)).collect()
}

fn test_case(suite: &str, file: &FileResult, test: &TestResult) -> TestCase {
    let (class, name) = if test.name.is_empty() {
        (suite.to_owned(), file.name.as_str())
    } else {
        // A test's parameters, in brackets, may hold anything.
        let plain = test.name.split('[').next().unwrap_or_default();
        let (classes, name) = test.name.split_at(plain.rfind("::").map_or(0, |at| at + 2));
        let module = file.name.trim_end_matches(".py").split('/');
        let parts = [suite].into_iter().chain(module).chain(classes.split("::"));
        (join(parts.filter(|part| !part.is_empty()), "."), name)
    };
    let mut case = TestCase::new(text(name), status_of(test));
    case.set_classname(text(&class))
        .set_time(Duration::try_from_secs_f64(test.seconds).unwrap_or_default());
    case
}

fn status_of(test: &TestResult) -> TestCaseStatus {
    // Jenkins' schema requires a type on every failure and retry.
    let (kind, type_name) = match test.outcome {
        TestOutcome::Crashed | TestOutcome::TimedOut => (NonSuccessKind::Error, "test error"),
        _ => (NonSuccessKind::Failure, "test failure"),
    };
    let (mut status, mut tries) = (TestCaseStatus::success(), test.failures.iter());
    if test.outcome == TestOutcome::Passed {
        return status;
    } else if test.outcome == TestOutcome::Skipped {
        let output = test.failures.first().map_or("", |it| &it.output);
        return TestCaseStatus::skipped()
            .set_message(text(&test.reason))
            .set_description(text(output))
            .clone();
    } else if test.outcome.is_failure() {
        status = TestCaseStatus::non_success(kind).set_type(type_name).clone();
        if let Some(FailedTry { message, output }) = tries.next() {
            status.set_message(text(message)).set_description(text(output));
        }
    }
    for FailedTry { message, output } in tries {
        let mut retry = TestRerun::new(kind);
        retry.set_type(type_name).set_message(text(message)).set_description(text(output));
        status.add_rerun(retry);
    }
    status
}

fn text(raw: &str) -> String {
    // quick-junit drops tabs and carriage returns, which would join the words on either side.
    let text = printable(raw).replace('\t', "    ").replace("\r\n", "\n").replace('\r', "\n");
    let cut = text.chars().count().saturating_sub(2 * KEPT_AT_EACH_END);
    if cut == 0 {
        return text;
    }
    let end: String = text.chars().skip(KEPT_AT_EACH_END + cut).collect();
    format!("{text:.KEPT_AT_EACH_END$}\n[{cut} characters left out]\n{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_has_totals_every_try_has_a_type_and_long_output_is_cut() {
        let output = format!("first\t\x1b[1m\0https://me:s3cret@h/ {} last", "é".repeat(1 << 17));
        let test = |outcome| TestResult {
            failures: ["one", "two"]
                .map(|it| FailedTry { message: it.into(), output: output.clone() })
                .into(),
            ..TestResult::new("n", outcome, 1.0, "", "")
        };
        let outcomes =
            [TestOutcome::Flaky, TestOutcome::Failed, TestOutcome::Crashed, TestOutcome::Skipped];
        let files = &[FileResult::of_tests("f", 9.0, outcomes.map(test).into())];
        let xml =
            render(&[JunitSuite { name: "s".into(), properties: Vec::new(), files }]).unwrap();

        assert!(xml.contains(
            r#"<testsuites tests="4" skipped="1" failures="1" errors="1" time="4.000">"#
        ));
        for start in [
            r#"<flakyFailure message="one" type="test failure""#,
            r#"<flakyFailure message="two" type="test failure""#,
            r#"<failure message="one" type="test failure""#,
            r#"<rerunFailure message="two" type="test failure""#,
            r#"<error message="one" type="test error""#,
            r#"<rerunError message="two" type="test error""#,
        ] {
            assert!(xml.contains(&format!("{start}>first    https://****@h/ é")), "{start}");
        }
        assert_eq!(xml.matches("é\n[67102 characters left out]\né").count(), 7);
        assert_eq!(xml.matches("é last</").count(), 7);
        assert!(xml.chars().count() < 7 * 65_000);
    }
}
