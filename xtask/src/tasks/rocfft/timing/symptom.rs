//! What a bisection looks for: the problems that are slower, or with none, those that newly fail.

use super::comparison::{Comparison, ProblemResult};
use super::measure::TimingJob;
use super::problem::Problem;
use super::verdict::{SpeedVerdict, StoppingRule};

pub struct Symptom {
    verdict: SpeedVerdict,
    /// Each problem has its own threshold.
    pub problems: Vec<(Problem, f64)>,
}

pub enum Speed {
    Fast,
    Slow,
    /// This holds the reason, as words that follow the commit's name.
    Unknown(&'static str),
}

impl Symptom {
    pub fn of(ends: &Comparison) -> Option<Symptom> {
        ends.regressions().next()?;
        let is_slower = ends.with(SpeedVerdict::Slower).next().is_some();
        let verdict = if is_slower { SpeedVerdict::Slower } else { SpeedVerdict::Failed };
        let with_threshold = |result: &ProblemResult| {
            // A step just above the threshold would often be measured just below it.
            let half = result.change.map_or(f64::INFINITY, |change| change.percent / 2.0);
            (result.problem.clone(), ends.threshold_percent.min(half))
        };
        let shown = ends.regressions().filter(|result| result.verdict == verdict);
        Some(Symptom { verdict, problems: shown.map(with_threshold).collect() })
    }

    /// One wrong turn spoils the search, so all its `steps` share the chance of a false alarm.
    pub fn jobs(&self, steps: usize) -> Vec<TimingJob> {
        let verdicts = self.problems.len() * steps;
        let job = |(problem, threshold): (Problem, f64)| TimingJob {
            problem,
            rule: StoppingRule { threshold, verdicts },
        };
        self.problems.iter().cloned().map(job).collect()
    }

    pub fn shown_in<'a>(&self, comparison: &'a Comparison) -> Vec<&'a ProblemResult> {
        comparison.regressions().filter(|result| result.verdict == self.verdict).collect()
    }

    /// A slow commit leaves only the problems that it shows, which are the ones that changed first.
    /// A commit is fast only if every problem is, since any one of them may be the first to change.
    pub fn classify(&mut self, comparison: &Comparison) -> Speed {
        let shown = self.shown_in(comparison);
        if !shown.is_empty() {
            self.problems
                .retain(|(problem, _)| shown.iter().any(|result| result.problem == *problem));
            return Speed::Slow;
        }
        let in_doubt = |(result, (_, threshold)): (&ProblemResult, &(Problem, f64))| {
            self.verdict == SpeedVerdict::Slower && result.percent() > *threshold
        };
        if comparison.problems.iter().any(|result| result.change.is_none()) {
            Speed::Unknown("cannot run all the problems")
        } else if comparison.problems.iter().zip(&self.problems).any(in_doubt) {
            Speed::Unknown("has times that vary too much")
        } else {
            Speed::Fast
        }
    }
}
