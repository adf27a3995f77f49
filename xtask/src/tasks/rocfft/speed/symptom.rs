//! What a bisection looks for: the problems that are slower, or with none, those that newly fail.

use super::comparison::{Comparison, Finding};
use super::problem::Problem;
use super::verdict::Verdict;

pub struct Symptom {
    verdict: Verdict,
    pub problems: Vec<Problem>,
    pub threshold: f64,
}

pub enum Speed {
    Fast,
    Slow,
}

/// Why a commit cannot be judged, as words that follow its name.
pub type Obstacle = &'static str;

impl Symptom {
    pub fn of(ends: &Comparison) -> Option<Symptom> {
        let verdict = ends.regressions().map(|finding| finding.verdict).min()?;
        let shown = || ends.regressions().filter(|finding| finding.verdict == verdict);
        // A step just above the threshold would often be measured just below it.
        let halves = shown().filter_map(|finding| Some(finding.change?.percent / 2.0));
        let problems = shown().map(|finding| finding.problem.clone()).collect();
        Some(Symptom {
            verdict,
            problems,
            threshold: halves.fold(ends.threshold_percent, f64::min),
        })
    }

    pub fn shown_in<'a>(&self, comparison: &'a Comparison) -> Vec<&'a Finding> {
        comparison.regressions().filter(|finding| finding.verdict == self.verdict).collect()
    }

    /// A slow commit leaves only the problems that it shows, which are the ones that changed first.
    pub fn judge(&mut self, comparison: &Comparison) -> Result<Speed, Obstacle> {
        let shown = self.shown_in(comparison);
        if !shown.is_empty() {
            self.problems = shown.into_iter().map(|finding| finding.problem.clone()).collect();
            return Ok(Speed::Slow);
        }
        let is_clear = |finding: &&Finding| match self.verdict {
            Verdict::Slower => matches!(finding.verdict, Verdict::Same | Verdict::Faster),
            _ => finding.change.is_some(),
        };
        if comparison.identical
            || 2 * comparison.problems.iter().filter(is_clear).count() > self.problems.len()
        {
            Ok(Speed::Fast)
        } else if comparison.with(Verdict::Undecided).next().is_some() {
            Err("has times that vary too much")
        } else {
            Err("cannot run the problems")
        }
    }
}
