//! JUnit XML, as GitLab, Jenkins and GitHub's actions read it. Retries are written as Maven's are.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};

use crate::report::markup::printable;

/// A longer text keeps this many characters at each end, because CI systems reject very large reports.
const KEPT_AT_EACH_END: usize = 32_000;

#[derive(Clone, Copy)]
pub enum CaseStatus {
    Passed,
    /// The test passed only on a retry.
    Flaky,
    Failed,
    /// The test crashed or never finished.
    Broken,
    Skipped,
}

pub struct Remark {
    pub message: String,
    pub output: String,
}

pub struct Case {
    pub class: String,
    pub name: String,
    pub status: CaseStatus,
    pub seconds: f64,
    /// A skipped test has one remark with the reason. Any other has one for each try that failed.
    pub remarks: Vec<Remark>,
}

pub struct JunitSuite {
    pub name: String,
    pub properties: Vec<(&'static str, String)>,
    pub cases: Vec<Case>,
}

pub fn render(suites: &[JunitSuite]) -> Result<String> {
    let mut report = Report::unnamed();
    for JunitSuite { name, properties, cases } in suites {
        let mut suite = TestSuite::new(text(name));
        suite
            .set_time(time(cases))
            .add_properties(properties.iter().map(|(name, value)| (text(name), text(value))))
            .add_test_cases(cases.iter().map(test_case));
        report.add_test_suite(suite);
    }
    Ok(report.set_time(time(suites.iter().flat_map(|suite| &suite.cases))).to_string()?)
}

fn test_case(case: &Case) -> TestCase {
    // Jenkins' schema requires a type on every failure and retry.
    let (kind, type_name) = match case.status {
        CaseStatus::Broken => (NonSuccessKind::Error, "test error"),
        _ => (NonSuccessKind::Failure, "test failure"),
    };
    let mut remarks = case.remarks.iter();
    let (mut status, first) = match case.status {
        CaseStatus::Passed | CaseStatus::Flaky => (TestCaseStatus::success(), None),
        CaseStatus::Skipped => (TestCaseStatus::skipped(), remarks.next()),
        CaseStatus::Failed | CaseStatus::Broken => {
            (TestCaseStatus::non_success(kind).set_type(type_name).clone(), remarks.next())
        }
    };
    if let Some(Remark { message, output }) = first {
        status.set_message(text(message)).set_description(text(output));
    }
    for Remark { message, output } in remarks {
        let mut retry = TestRerun::new(kind);
        retry.set_type(type_name).set_message(text(message)).set_description(text(output));
        status.add_rerun(retry);
    }
    let mut written = TestCase::new(text(&case.name), status);
    written.set_classname(text(&case.class)).set_time(time([case]));
    written
}

fn time<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Duration {
    Duration::try_from_secs_f64(cases.into_iter().map(|case| case.seconds).sum())
        .unwrap_or_default()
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
        let case = |status| {
            let remarks =
                ["one", "two"].map(|it| Remark { message: it.into(), output: output.clone() });
            Case {
                class: "c".into(),
                name: "n".into(),
                status,
                seconds: 1.0,
                remarks: remarks.into(),
            }
        };
        let suites =
            [CaseStatus::Flaky, CaseStatus::Failed, CaseStatus::Broken, CaseStatus::Skipped].map(
                |status| JunitSuite {
                    name: "s".into(),
                    properties: Vec::new(),
                    cases: vec![case(status)],
                },
            );
        let xml = render(&suites).unwrap();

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
