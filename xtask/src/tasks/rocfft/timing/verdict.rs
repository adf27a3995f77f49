//! When the runs of a problem are enough, and what they say.
//!
//! A run counts as one value, the logarithm of new time over old, since its samples share their luck.

use serde::{Deserialize, Serialize};

use super::statistics::{Estimate, median};

/// Of each library in one run.
pub const SAMPLES: usize = 10;
/// The runs that every problem gets. They can clear it, and are never held against it.
const SCREENING: usize = 4;
/// A suspect is judged when it has this many further runs.
const LOOKS: [usize; 4] = [6, 12, 24, 48];
/// The chance that a whole comparison of equals finds a change.
const FALSE_ALARMS: f64 = 0.05;

/// Times in milliseconds, taken together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub base: Vec<f64>,
    pub new: Vec<f64>,
}

impl Run {
    fn change(&self) -> f64 {
        (median(&self.new) / median(&self.base)).ln()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Slower,
    Failed,
    Undecided,
    Faster,
    Skipped,
    Same,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Verdict::Slower => "slower",
            Verdict::Failed => "failed",
            Verdict::Undecided => "undecided",
            Verdict::Faster => "faster",
            Verdict::Skipped => "skipped",
            Verdict::Same => "same",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Rule {
    /// The largest change that does not matter, in percent.
    pub threshold: f64,
    /// How many verdicts share the one chance of a false alarm.
    pub verdicts: usize,
}

pub enum Judgement {
    /// At least this many more runs.
    Needs(usize),
    Reached(Verdict, Estimate),
}

impl Rule {
    pub fn judge(&self, runs: &[Run]) -> Judgement {
        let mut stage = 0..SCREENING;
        let mut looks = LOOKS.iter();
        loop {
            let Some(taken) = runs.get(stage.clone()) else {
                return Judgement::Needs(stage.end - runs.len());
            };
            let estimate = Estimate::of(&taken.iter().map(Run::change).collect::<Vec<_>>());
            let is_changed = stage.start == SCREENING && self.convicts(&estimate);
            let verdict = if self.clears(&estimate) {
                Verdict::Same
            } else if is_changed {
                if estimate.value > 0.0 { Verdict::Slower } else { Verdict::Faster }
            } else if let Some(further) = looks.next() {
                stage = SCREENING..SCREENING + further;
                continue;
            } else {
                Verdict::Undecided
            };
            return Judgement::Reached(verdict, estimate);
        }
    }

    fn limit(&self) -> f64 {
        (self.threshold / 100.0).ln_1p()
    }

    /// The change is within the threshold, and its 95% interval within twice that.
    fn clears(&self, estimate: &Estimate) -> bool {
        estimate.value.abs() <= self.limit()
            && estimate.p_value((2.0 * self.limit()).copysign(estimate.value)) < 0.05
    }

    /// With Bonferroni's correction for every problem and every look.
    fn convicts(&self, estimate: &Estimate) -> bool {
        estimate.value.abs() > self.limit()
            && estimate.p_value(0.0) < FALSE_ALARMS / (self.verdicts * LOOKS.len()) as f64
    }
}

/// A logarithm of new time over old, as a change in percent.
pub fn percent(change: f64) -> f64 {
    100.0 * change.exp_m1()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict, and the runs that it took, where `change` gives each run's in percent.
    fn outcome(problems: usize, change: impl Fn(usize) -> f64) -> (Verdict, usize) {
        let mut runs = Vec::new();
        loop {
            match (Rule { threshold: 3.0, verdicts: problems }).judge(&runs) {
                Judgement::Reached(verdict, _) => return (verdict, runs.len()),
                _ => runs.push(Run { base: vec![100.0], new: vec![100.0 + change(runs.len())] }),
            }
        }
    }

    fn swing(run: usize, size: f64) -> f64 {
        if run.is_multiple_of(2) { size } else { -size }
    }

    #[test]
    fn a_change_must_be_both_certain_and_large() {
        assert_eq!(outcome(1, |_| 2.5), (Verdict::Same, 4));
        assert_eq!(outcome(1, |_| 3.5), (Verdict::Slower, 10));
        assert_eq!(outcome(1, |_| -3.5), (Verdict::Faster, 10));
        assert_eq!(outcome(1, |run| 9.0 + swing(run, 30.0)), (Verdict::Undecided, 52));
    }

    #[test]
    fn a_suspect_is_judged_on_fresh_runs_alone() {
        assert_eq!(outcome(1, |run| if run < 4 { 50.0 } else { 0.0 }), (Verdict::Same, 10));
    }

    #[test]
    fn more_problems_need_more_proof() {
        let change = |run| 8.0 + swing(run, 1.0);
        assert_eq!([1, 1000].map(|problems| outcome(problems, change).1), [10, 16]);
    }
}
