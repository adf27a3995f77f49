//! A run's results, and their words for the terminal and for Markdown.

use anyhow::Result;
use serde::Serialize;

use super::comparison::{Comparison, ProblemResult, Side};
use super::verdict::SpeedVerdict;
use crate::base::format::{count, table};
use crate::base::text::join;
use crate::exec::Executor;
use crate::report::markup::{escape_markdown, markdown_table};

/// GitHub drops a job summary of more than a megabyte.
const ROWS_IN_MARKDOWN: usize = 100;
const VERDICTS: [SpeedVerdict; 6] = [
    SpeedVerdict::Slower,
    SpeedVerdict::Faster,
    SpeedVerdict::Same,
    SpeedVerdict::Undecided,
    SpeedVerdict::Skipped,
    SpeedVerdict::Failed,
];

#[derive(Serialize)]
pub struct TimingResults {
    pub host: String,
    pub gpu: String,
    pub date: String,
    pub comparisons: Vec<Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Culprit>,
    /// What the comparisons leave out, such as a commit that did not build.
    pub remarks: Vec<String>,
}

/// What a bisection came to.
#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Culprit {
    Found {
        commit: String,
        subject: String,
    },
    /// The first slow commit is in `fast..slow`.
    Range {
        fast: Side,
        slow: Side,
        reason: String,
    },
    None {
        reason: String,
    },
}

impl Culprit {
    pub fn sentence(&self) -> String {
        match self {
            Culprit::Found { commit, subject } => format!("first slow commit: {commit} {subject}"),
            Culprit::Range { fast, slow, reason } => {
                format!("the first slow commit is in {}..{}: {reason}", fast.commit, slow.commit)
            }
            Culprit::None { reason } => format!("there is nothing to bisect: {reason}"),
        }
    }
}

impl TimingResults {
    pub fn show(&self, exec: &Executor) -> Result<()> {
        let sections = self.comparisons.iter().map(|comparison| {
            let rows: Vec<_> = comparison.notable().into_iter().map(row).collect();
            let lines = table(&rows).lines().map(|line| format!("  {line}\n")).collect::<String>();
            format!("{}\n{lines}  {}\n", title(comparison), tally(comparison))
        });
        let closing = self.bisection.iter().map(|culprit| culprit.sentence() + "\n");
        exec.report.result(&join(sections.chain(closing), "\n"), &serde_json::to_value(self)?);
        exec.report.markdown(&self.markdown());
        Ok(())
    }

    pub fn headlines(&self) -> impl Iterator<Item = String> {
        self.bisection.iter().map(Culprit::sentence).chain(self.remarks.iter().cloned())
    }

    pub fn circumstances(&self) -> String {
        let TimingResults { gpu, host, date, .. } = self;
        format!("Timed on {gpu} of {host}, {date}. A positive change is more time.")
    }

    pub fn markdown(&self) -> String {
        let mut parts: Vec<String> =
            self.headlines().map(|line| format!("**{}**\n", escape_markdown(&line))).collect();
        for comparison in &self.comparisons {
            parts.push(format!("### {}\n", escape_markdown(&title(comparison))));
            parts.push(escape_markdown(&tally(comparison)) + "\n");
            let notable = comparison.notable();
            if !notable.is_empty() {
                let mut rows =
                    vec![["Verdict", "Change", "Problem", "Details"].map(str::to_owned).to_vec()];
                rows.extend(notable.iter().copied().take(ROWS_IN_MARKDOWN).map(row));
                parts.push(markdown_table(&rows));
            }
            if notable.len() > ROWS_IN_MARKDOWN {
                parts.push(format!("And {} more.\n", notable.len() - ROWS_IN_MARKDOWN));
            }
        }
        parts.push(escape_markdown(&self.circumstances()) + "\n");
        parts.join("\n")
    }
}

pub fn title(comparison: &Comparison) -> String {
    format!("{} against {}", comparison.new.name, comparison.base.name)
}

pub fn tally(comparison: &Comparison) -> String {
    if comparison.identical {
        return "the libraries have identical code, so nothing was timed".to_owned();
    }
    let counts = VERDICTS.map(|verdict| (comparison.with(verdict).count(), verdict.word()));
    let counts = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, word)| format!("{number} {word}"));
    let mut text =
        format!("{}: {}", count(comparison.problems.len(), "problem"), join(counts, ", "));
    let retried =
        comparison.problems.iter().filter(|result| !result.transient_failures.is_empty()).count();
    if retried > 0 {
        text += &format!("; {retried} had a run that failed and then passed");
    }
    if let Some(mean) = comparison.geometric_mean_percent {
        text += &format!("; geometric mean {}", signed(mean));
    }
    text
}

pub fn signed(percent: f64) -> String {
    // Adding zero turns a negative zero into a plain one.
    format!("{:+.1}%", (percent * 10.0).round() / 10.0 + 0.0)
}

/// The change with its 95% interval.
pub fn change(result: &ProblemResult) -> String {
    let Some(change) = result.change else { return String::new() };
    let [low, high] = change.interval_percent.map(signed);
    format!("{} ({low} to {high})", signed(change.percent))
}

pub fn details(result: &ProblemResult) -> String {
    match result.change {
        Some(change) => format!("{:.4} to {:.4} ms", change.base_ms, change.new_ms),
        None => result.reason.clone().unwrap_or_default(),
    }
}

fn row(result: &ProblemResult) -> Vec<String> {
    vec![result.verdict.word().to_owned(), change(result), result.token.clone(), details(result)]
}
