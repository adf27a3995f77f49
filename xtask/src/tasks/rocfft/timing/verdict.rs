//! When the runs of a problem are enough, and what they say.
//!
//! A run counts as one value, the logarithm of new time over old, since its samples are not independent.

use serde::{Deserialize, Serialize};

use super::statistics::{Estimate, median};

/// One run takes this many samples of each library.
pub const SAMPLES: usize = 10;
/// Every problem gets this many runs. They can show that it is unchanged, but never count as evidence of a change.
const SCREENING: usize = 4;
/// A problem that screening does not settle is tested when it has this many further runs.
const LOOKS: [usize; 4] = [6, 12, 24, 48];
/// The chance that a whole comparison of equals finds a change.
const FALSE_ALARMS: f64 = 0.05;

/// The times of one run, in milliseconds.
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
pub enum SpeedVerdict {
    Slower,
    Failed,
    Undecided,
    Faster,
    Skipped,
    Same,
}

impl SpeedVerdict {
    pub fn word(self) -> &'static str {
        match self {
            SpeedVerdict::Slower => "slower",
            SpeedVerdict::Failed => "failed",
            SpeedVerdict::Undecided => "undecided",
            SpeedVerdict::Faster => "faster",
            SpeedVerdict::Skipped => "skipped",
            SpeedVerdict::Same => "same",
        }
    }
}

#[derive(Clone, Copy)]
pub struct StoppingRule {
    /// The largest change that does not matter, in percent.
    pub threshold: f64,
    /// How many verdicts share the one chance of a false alarm.
    pub verdicts: usize,
}

pub enum Decision {
    /// At least this many more runs are needed.
    Needs(usize),
    Reached(SpeedVerdict, Estimate),
}

impl StoppingRule {
    pub fn decide(&self, runs: &[Run]) -> Decision {
        let mut stage = 0..SCREENING;
        let mut looks = LOOKS.iter();
        loop {
            let Some(taken) = runs.get(stage.clone()) else {
                return Decision::Needs(stage.end - runs.len());
            };
            let estimate = Estimate::of(&taken.iter().map(Run::change).collect::<Vec<_>>());
            let is_changed = stage.start == SCREENING && self.is_significant(&estimate);
            let verdict = if self.is_equivalent(&estimate) {
                SpeedVerdict::Same
            } else if is_changed {
                if estimate.value > 0.0 { SpeedVerdict::Slower } else { SpeedVerdict::Faster }
            } else if let Some(further) = looks.next() {
                stage = SCREENING..SCREENING + further;
                continue;
            } else {
                SpeedVerdict::Undecided
            };
            return Decision::Reached(verdict, estimate);
        }
    }

    /// Whether a slowdown is ruled out. It may be so even where it stays open whether the time is the same or less.
    pub fn clears(&self, verdict: SpeedVerdict, estimate: &Estimate) -> bool {
        let is_no_slower =
            estimate.value <= self.limit() && estimate.interval()[1] < 2.0 * self.limit();
        matches!(verdict, SpeedVerdict::Same | SpeedVerdict::Faster) || is_no_slower
    }

    fn limit(&self) -> f64 {
        (self.threshold / 100.0).ln_1p()
    }

    /// Whether the change is within the threshold, and its 95% interval within twice that.
    fn is_equivalent(&self, estimate: &Estimate) -> bool {
        estimate.value.abs() <= self.limit()
            && estimate.p_value((2.0 * self.limit()).copysign(estimate.value)) < 0.05
    }

    /// Whether the change exceeds the threshold and is significant, with Bonferroni's correction for every problem and
    /// look.
    fn is_significant(&self, estimate: &Estimate) -> bool {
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
    fn outcome(problems: usize, change: impl Fn(usize) -> f64) -> (SpeedVerdict, usize) {
        let mut runs = Vec::new();
        loop {
            match (StoppingRule { threshold: 3.0, verdicts: problems }).decide(&runs) {
                Decision::Reached(verdict, _) => return (verdict, runs.len()),
                _ => runs.push(Run { base: vec![100.0], new: vec![100.0 + change(runs.len())] }),
            }
        }
    }

    fn swing(run: usize, size: f64) -> f64 {
        if run.is_multiple_of(2) { size } else { -size }
    }

    #[test]
    fn a_change_must_be_both_certain_and_large() {
        assert_eq!(outcome(1, |_| 2.5), (SpeedVerdict::Same, 4));
        assert_eq!(outcome(1, |_| 3.5), (SpeedVerdict::Slower, 10));
        assert_eq!(outcome(1, |_| -3.5), (SpeedVerdict::Faster, 10));
        assert_eq!(outcome(1, |run| 9.0 + swing(run, 30.0)), (SpeedVerdict::Undecided, 52));
    }

    #[test]
    fn an_undecided_problem_is_cleared_only_if_it_cannot_be_slower() {
        let rule = StoppingRule { threshold: 3.0, verdicts: 1000 };
        let is_cleared = |middle: f64| {
            let run = |at| Run { base: vec![100.0], new: vec![100.0 + middle + swing(at, 12.0)] };
            match rule.decide(&Vec::from_iter((0..52).map(run))) {
                Decision::Reached(verdict @ SpeedVerdict::Undecided, estimate) => {
                    rule.clears(verdict, &estimate)
                }
                _ => panic!("{middle} is decided"),
            }
        };
        assert_eq!([-5.0, 5.0].map(is_cleared), [true, false]);
    }

    #[test]
    fn the_screening_runs_are_no_evidence_of_a_change() {
        assert_eq!(outcome(1, |run| if run < 4 { 50.0 } else { 0.0 }), (SpeedVerdict::Same, 10));
    }

    #[test]
    fn more_problems_need_more_proof() {
        let change = |run| 8.0 + swing(run, 1.0);
        assert_eq!([1, 1000].map(|problems| outcome(problems, change).1), [10, 16]);
    }
}
