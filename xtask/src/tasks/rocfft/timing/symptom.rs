//! What a bisection looks for: the problems that are slower, or with none, those that newly fail.

use super::comparison::{Comparison, Finding};
use super::measure::Question;
use super::problem::Problem;
use super::verdict::{Rule, Verdict};

pub struct Symptom {
    verdict: Verdict,
    /// Each with its own threshold.
    pub problems: Vec<(Problem, f64)>,
}

pub enum Speed {
    Fast,
    Slow,
    /// With the reason, as words that follow the commit's name.
    Unknown(&'static str),
}

impl Symptom {
    pub fn of(ends: &Comparison) -> Option<Symptom> {
        ends.regressions().next()?;
        let is_slower = ends.with(Verdict::Slower).next().is_some();
        let verdict = if is_slower { Verdict::Slower } else { Verdict::Failed };
        let with_threshold = |finding: &Finding| {
            // A step just above the threshold would often be measured just below it.
            let half = finding.change.map_or(f64::INFINITY, |change| change.percent / 2.0);
            (finding.problem.clone(), ends.threshold_percent.min(half))
        };
        let shown = ends.regressions().filter(|finding| finding.verdict == verdict);
        Some(Symptom { verdict, problems: shown.map(with_threshold).collect() })
    }

    /// One wrong turn spoils the search, so all its `steps` share the chance of a false alarm.
    pub fn questions(&self, steps: usize) -> Vec<Question> {
        let verdicts = self.problems.len() * steps;
        let question = |(problem, threshold): (Problem, f64)| Question {
            problem,
            rule: Rule { threshold, verdicts },
        };
        self.problems.iter().cloned().map(question).collect()
    }

    pub fn shown_in<'a>(&self, comparison: &'a Comparison) -> Vec<&'a Finding> {
        comparison.regressions().filter(|finding| finding.verdict == self.verdict).collect()
    }

    /// A slow commit leaves only the problems that it shows, which are the ones that changed first.
    /// A commit is fast only if every problem is, since any one of them may be the first to change.
    pub fn judge(&mut self, comparison: &Comparison) -> Speed {
        let shown = self.shown_in(comparison);
        if !shown.is_empty() {
            self.problems
                .retain(|(problem, _)| shown.iter().any(|finding| finding.problem == *problem));
            return Speed::Slow;
        }
        let in_doubt = |(finding, (_, threshold)): (&Finding, &(Problem, f64))| {
            self.verdict == Verdict::Slower && finding.percent() > *threshold
        };
        if comparison.problems.iter().any(|finding| finding.change.is_none()) {
            Speed::Unknown("cannot run all the problems")
        } else if comparison.problems.iter().zip(&self.problems).any(in_doubt) {
            Speed::Unknown("has times that vary too much")
        } else {
            Speed::Fast
        }
    }
}
