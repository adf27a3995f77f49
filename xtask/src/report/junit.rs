//! JUnit XML, as GitLab, Jenkins and GitHub's actions read it.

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

pub struct Case {
    pub name: String,
    pub verdict: Verdict,
    pub seconds: f64,
    pub message: String,
    pub output: String,
}

pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

pub fn render(suites: &[Suite]) -> String {
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n".to_owned();
    for Suite { name, cases } in suites {
        let suite = escape(name);
        let count = |verdict| cases.iter().filter(|case| case.verdict == verdict).count();
        xml += &format!(
            "  <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{:.3}\">\n",
            cases.len(),
            count(Verdict::Failed),
            count(Verdict::Broken),
            count(Verdict::Skipped),
            cases.iter().map(|case| case.seconds).sum::<f64>().abs(),
        );
        for case in cases {
            let element = match case.verdict {
                Verdict::Passed => None,
                Verdict::Flaky => Some("flakyFailure"),
                Verdict::Failed => Some("failure"),
                Verdict::Broken => Some("error"),
                Verdict::Skipped => Some("skipped"),
            };
            let inner = element.map(|element| {
                format!(
                    "<{element} message=\"{}\">{}</{element}>",
                    escape(&case.message),
                    escape(&case.output)
                )
            });
            xml += &format!(
                "    <testcase classname=\"{suite}\" name=\"{}\" time=\"{:.3}\">{}</testcase>\n",
                escape(&case.name),
                case.seconds,
                inner.unwrap_or_default()
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
