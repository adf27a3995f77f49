//! JUnit XML, as GitLab, Jenkins and GitHub's actions read it. Retries are written as Maven's are.

use crate::report::markup::escape;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// Passed only on a retry.
    Flaky,
    Failed,
    /// Crashed or never finished.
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
    pub verdict: Verdict,
    pub seconds: f64,
    /// Why it was skipped, or one for each try that failed.
    pub remarks: Vec<Remark>,
}

pub struct Suite {
    pub name: String,
    pub properties: Vec<(&'static str, String)>,
    pub cases: Vec<Case>,
}

pub fn render(suites: &[Suite]) -> String {
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n".to_owned();
    for Suite { name, properties, cases } in suites {
        let count = |verdict| cases.iter().filter(|case| case.verdict == verdict).count();
        xml += &format!(
            "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{:.3}\">\n",
            escape(name),
            cases.len(),
            count(Verdict::Failed),
            count(Verdict::Broken),
            count(Verdict::Skipped),
            cases.iter().map(|case| case.seconds).sum::<f64>().abs(),
        );
        xml += "    <properties>\n";
        for (name, value) in properties {
            xml += &format!("      <property name=\"{name}\" value=\"{}\"/>\n", escape(value));
        }
        xml += "    </properties>\n";
        xml.extend(cases.iter().map(render_case));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn render_case(case: &Case) -> String {
    let mut inner = String::new();
    for (number, Remark { message, output }) in case.remarks.iter().enumerate() {
        let element = match case.verdict {
            Verdict::Passed => break,
            Verdict::Flaky => "flakyFailure",
            Verdict::Failed if number > 0 => "rerunFailure",
            Verdict::Failed => "failure",
            Verdict::Broken => "error",
            Verdict::Skipped => "skipped",
        };
        inner +=
            &format!("<{element} message=\"{}\">{}</{element}>", escape(message), escape(output));
    }
    format!(
        "    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3}\">{inner}</testcase>\n",
        escape(&case.class),
        escape(&case.name),
        case.seconds,
    )
}
