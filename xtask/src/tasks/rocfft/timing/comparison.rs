//! What was found for two builds. Serialised as they are, these are the format of `results.json`.

use serde::Serialize;

use super::problem::Problem;
use super::statistics::{mean, median};
use super::trial::{Stop, Trial};
use super::verdict::{Judgement, Rule, Run, Verdict, percent};
use crate::tasks::rocfft::commits::Build;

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
    pub problems: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    #[serde(skip)]
    pub problem: Problem,
    pub token: String,
    /// With the layout that the program chose, as `rocfft-perf` would name it.
    pub whole_token: String,
    pub verdict: Verdict,
    /// It is slower, or fails where the base does not.
    pub is_regression: bool,
    pub change: Option<Change>,
    /// Why it failed or was skipped.
    pub reason: Option<String>,
    pub stumbles: Vec<String>,
    pub runs: Vec<Run>,
}

/// Of the time taken, so that more is slower.
#[derive(Clone, Copy, Serialize)]
pub struct Change {
    pub percent: f64,
    pub interval_percent: [f64; 2],
    pub p_value: f64,
    pub base_ms: f64,
    pub new_ms: f64,
}

impl Finding {
    /// `trial` needs no more runs.
    pub fn of(problem: &Problem, trial: Trial, rule: Rule) -> Finding {
        let token = problem.to_string();
        let mut finding = Finding {
            problem: problem.clone(),
            whole_token: trial.whole_token.unwrap_or_else(|| token.clone()),
            token,
            verdict: Verdict::Failed,
            is_regression: matches!(trial.stop, Some(Stop::NewlyFails(_))),
            change: None,
            reason: None,
            stumbles: trial.stumbles,
            runs: trial.runs,
        };
        match (trial.stop, rule.judge(&finding.runs)) {
            (Some(Stop::Fails(how) | Stop::NewlyFails(how)), _) => finding.reason = Some(how),
            (Some(Stop::Skipped(why)), _) => {
                (finding.verdict, finding.reason) = (Verdict::Skipped, Some(why))
            }
            (None, Judgement::Needs(_)) => finding.verdict = Verdict::Undecided,
            (None, Judgement::Reached(verdict, estimate)) => {
                let [base_ms, new_ms] = finding.samples().map(|times| median(&times));
                (finding.verdict, finding.is_regression) = (verdict, verdict == Verdict::Slower);
                finding.change = Some(Change {
                    percent: percent(estimate.value),
                    interval_percent: estimate.interval().map(percent),
                    p_value: estimate.p_value(0.0),
                    base_ms,
                    new_ms,
                });
            }
        }
        finding
    }

    /// Of the base, and of the new build.
    pub fn samples(&self) -> [Vec<f64>; 2] {
        let all = |side: fn(&Run) -> &Vec<f64>| self.runs.iter().flat_map(side).copied().collect();
        [all(|run| &run.base), all(|run| &run.new)]
    }

    /// Both builds ran it at first, so it is the machine that has failed, and the problem may be slower.
    pub fn is_unfinished(&self) -> bool {
        !self.runs.is_empty() && self.change.is_none() && !self.is_regression
    }

    /// 0 for one that has none.
    pub fn percent(&self) -> f64 {
        self.change.map_or(0.0, |change| change.percent)
    }
}

impl Comparison {
    pub fn new(
        [base, new]: [&Build; 2],
        threshold_percent: f64,
        problems: Vec<Finding>,
    ) -> Comparison {
        let changes = problems.iter().filter_map(|finding| finding.change);
        let logarithms: Vec<f64> = changes.map(|change| (change.percent / 100.0).ln_1p()).collect();
        let side = |build: &Build| Side { name: build.name.clone(), commit: build.id.clone() };
        Comparison {
            base: side(base),
            new: side(new),
            threshold_percent,
            identical: base.has_code_of(new),
            geometric_mean_percent: (!logarithms.is_empty()).then(|| percent(mean(&logarithms))),
            problems,
        }
    }

    pub fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Finding> {
        self.problems.iter().filter(move |finding| finding.verdict == verdict)
    }

    pub fn regressions(&self) -> impl Iterator<Item = &Finding> {
        self.problems.iter().filter(|finding| finding.is_regression)
    }

    /// Why the lack of a regression says nothing, if it does not.
    pub fn why_inconclusive(&self) -> Option<String> {
        let reason = |finding: &Finding| finding.reason.clone().unwrap_or_default();
        if self.identical {
            None
        } else if let Some(finding) = self.problems.iter().find(|finding| finding.is_unfinished()) {
            Some(format!(
                "the timing of {} broke off at {}, and the same command resumes it: {}",
                self.new.name,
                finding.token,
                reason(finding)
            ))
        } else if self.geometric_mean_percent.is_none() {
            let first = self.problems.first().map(reason).unwrap_or_default();
            Some(format!("nothing was measured of {}: {first}", self.new.name))
        } else if self
            .problems
            .iter()
            .all(|it| it.change.is_none() || it.verdict == Verdict::Undecided)
        {
            Some(format!("no problem of {} reached a verdict", self.new.name))
        } else {
            None
        }
    }

    /// All but the unchanged and the skipped, the worst first.
    pub fn notable(&self) -> Vec<&Finding> {
        let is_notable = |finding: &&Finding| {
            finding.is_unfinished() || !matches!(finding.verdict, Verdict::Same | Verdict::Skipped)
        };
        let mut notable: Vec<&Finding> = self.problems.iter().filter(is_notable).collect();
        notable.sort_by(|a, b| {
            let rank = |finding: &Finding| (!finding.is_regression, finding.verdict);
            rank(a).cmp(&rank(b)).then(b.percent().abs().total_cmp(&a.percent().abs()))
        });
        notable
    }
}
