//! What was found for two builds. Serialised as they are, these are the format of `results.json`.

use serde::Serialize;

use super::problem::Problem;
use super::statistics::{mean, median};
use super::trial::{Stop, Trial};
use super::verdict::{Decision, Run, SpeedVerdict, StoppingRule, percent};
use crate::base::format::count;
use crate::base::text::join;
use crate::tasks::rocfft::commits::CommitBuild;

#[derive(Clone, Serialize)]
pub struct Side {
    pub name: String,
    pub commit: String,
}

#[derive(Serialize)]
pub struct Comparison {
    pub base: Side,
    pub new: Side,
    pub threshold_percent: f64,
    /// The libraries have the same code, so nothing was timed.
    pub identical: bool,
    pub geometric_mean_percent: Option<f64>,
    pub problems: Vec<ProblemResult>,
}

#[derive(Serialize)]
pub struct ProblemResult {
    #[serde(skip)]
    pub problem: Problem,
    pub token: String,
    /// The token with the layout that the program chose, as `rocfft-perf` would name it.
    pub whole_token: String,
    pub verdict: SpeedVerdict,
    /// Whether the new build is slower, or fails where the base does not.
    pub is_regression: bool,
    /// Whether the new build was shown not to be slower.
    pub is_cleared: bool,
    pub change: Option<TimeChange>,
    /// Why it failed or was skipped.
    pub reason: Option<String>,
    /// The failures that did not come again on a retry.
    #[serde(rename = "stumbles")]
    pub transient_failures: Vec<String>,
    pub runs: Vec<Run>,
}

/// A change in the time taken, so a positive one is a slowdown.
#[derive(Clone, Copy, Serialize)]
pub struct TimeChange {
    pub percent: f64,
    pub interval_percent: [f64; 2],
    pub p_value: f64,
    pub base_ms: f64,
    pub new_ms: f64,
}

impl Side {
    pub fn of(build: &CommitBuild) -> Side {
        Side { name: build.name.clone(), commit: build.id.clone() }
    }
}

impl ProblemResult {
    /// Summarises a trial that needs no more runs.
    pub fn of(problem: &Problem, trial: Trial, rule: StoppingRule) -> ProblemResult {
        let token = problem.to_string();
        let mut result = ProblemResult {
            problem: problem.clone(),
            whole_token: trial.whole_token.unwrap_or_else(|| token.clone()),
            token,
            verdict: SpeedVerdict::Failed,
            is_regression: matches!(trial.stop, Some(Stop::NewlyFails(_))),
            is_cleared: false,
            change: None,
            reason: None,
            transient_failures: trial.transient_failures,
            runs: trial.runs,
        };
        match (trial.stop, rule.decide(&result.runs)) {
            (Some(Stop::Fails(how) | Stop::NewlyFails(how)), _) => result.reason = Some(how),
            (Some(Stop::Skipped(why)), _) => {
                (result.verdict, result.reason) = (SpeedVerdict::Skipped, Some(why))
            }
            (None, Decision::Needs(_)) => result.verdict = SpeedVerdict::Undecided,
            (None, Decision::Reached(verdict, estimate)) => {
                let [base_ms, new_ms] = result.samples().map(|times| median(&times));
                (result.verdict, result.is_regression) = (verdict, verdict == SpeedVerdict::Slower);
                result.is_cleared = rule.clears(verdict, &estimate);
                result.change = Some(TimeChange {
                    percent: percent(estimate.value),
                    interval_percent: estimate.interval().map(percent),
                    p_value: estimate.p_value(0.0),
                    base_ms,
                    new_ms,
                });
            }
        }
        result
    }

    /// Returns all times of the base, and all times of the new build.
    pub fn samples(&self) -> [Vec<f64>; 2] {
        let all = |side: fn(&Run) -> &Vec<f64>| self.runs.iter().flat_map(side).copied().collect();
        [all(|run| &run.base), all(|run| &run.new)]
    }

    /// Whether timing broke off after both builds had run the problem. The machine is then at fault, and a slowdown may
    /// be hidden.
    pub fn is_unfinished(&self) -> bool {
        !self.runs.is_empty() && self.change.is_none() && !self.is_regression
    }

    /// Returns 0 for a problem that was not timed.
    pub fn percent(&self) -> f64 {
        self.change.map_or(0.0, |change| change.percent)
    }
}

impl Comparison {
    pub fn new(
        [base, new]: [&CommitBuild; 2],
        threshold_percent: f64,
        problems: Vec<ProblemResult>,
    ) -> Comparison {
        let changes = problems.iter().filter_map(|result| result.change);
        let logarithms: Vec<f64> = changes.map(|change| (change.percent / 100.0).ln_1p()).collect();
        Comparison {
            base: Side::of(base),
            new: Side::of(new),
            threshold_percent,
            identical: base.has_code_of(new),
            geometric_mean_percent: (!logarithms.is_empty()).then(|| percent(mean(&logarithms))),
            problems,
        }
    }

    pub fn with(&self, verdict: SpeedVerdict) -> impl Iterator<Item = &ProblemResult> {
        self.problems.iter().filter(move |result| result.verdict == verdict)
    }

    pub fn regressions(&self) -> impl Iterator<Item = &ProblemResult> {
        self.problems.iter().filter(|result| result.is_regression)
    }

    /// Returns the reason why finding no regression proves nothing, if there is one.
    pub fn why_inconclusive(&self) -> Option<String> {
        let reason = |result: &ProblemResult| result.reason.clone().unwrap_or_default();
        let name = &self.new.name;
        let mut timed = self.problems.iter().filter(|result| result.change.is_some());
        if self.identical {
            None
        } else if let Some(result) = self.problems.iter().find(|result| result.is_unfinished()) {
            let (token, why) = (&result.token, reason(result));
            Some(format!(
                "the timing of {name} broke off at {token}, and the same command resumes it: {why}"
            ))
        } else if self.geometric_mean_percent.is_none() {
            let first = self.problems.first().map(reason).unwrap_or_default();
            Some(format!("nothing was measured of {name}: {first}"))
        } else if timed.all(|result| !result.is_cleared && !result.is_regression) {
            Some(format!("no problem of {name} reached a verdict"))
        } else {
            None
        }
    }

    /// Describes the problems that are neither cleared nor regressions, if there are any.
    pub fn doubt(&self) -> Option<String> {
        let open = || self.problems.iter().filter(|it| !it.is_cleared && !it.is_regression);
        let kinds = [SpeedVerdict::Undecided, SpeedVerdict::Failed, SpeedVerdict::Skipped];
        let counts = kinds.into_iter().filter_map(|kind| {
            let number = open().filter(|result| result.verdict == kind).count();
            (number > 0).then(|| format!("{number} {}", kind.word()))
        });
        let (name, problems) = (&self.new.name, count(open().count(), "problem"));
        let first = &open().next()?.token;
        Some(format!(
            "{name} is not cleared on {problems} ({}), such as {first}",
            join(counts, ", ")
        ))
    }

    /// Lists the problems that are neither unchanged nor skipped, the worst first.
    pub fn notable(&self) -> Vec<&ProblemResult> {
        let is_notable = |result: &&ProblemResult| {
            result.is_unfinished()
                || !matches!(result.verdict, SpeedVerdict::Same | SpeedVerdict::Skipped)
        };
        let mut notable: Vec<&ProblemResult> = self.problems.iter().filter(is_notable).collect();
        notable.sort_by(|a, b| {
            let rank = |result: &ProblemResult| (!result.is_regression, result.verdict);
            rank(a).cmp(&rank(b)).then(b.percent().abs().total_cmp(&a.percent().abs()))
        });
        notable
    }
}
