//! One problem under two builds: its runs so far, and which build is at fault when a run fails.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::program::BenchOutcome::{self, Failed, Hung, Timed, TooLarge, Unknown};
use super::program::{BenchProgram, Conditions};
use super::verdict::{Decision, Run, StoppingRule};
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::tasks::rocfft::commits::CommitBuild;

/// The benchmark programs of two builds. In each pair the base comes first.
pub struct BenchPair<'a> {
    builds: [&'a CommitBuild; 2],
    alone: [BenchProgram; 2],
    together: Option<BenchProgram>,
    conditions: Conditions<'a>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Trial {
    pub runs: Vec<Run>,
    /// The token with the layout that the program chose.
    pub whole_token: Option<String>,
    /// The failures that did not come again on a retry.
    #[serde(rename = "stumbles")]
    pub transient_failures: Vec<String>,
    /// This is not stored, so that a run which resumes on a repaired machine tries again.
    #[serde(skip)]
    pub stop: Option<Stop>,
    #[serde(skip)]
    is_apart: bool,
    #[serde(skip)]
    has_failed: [bool; 2],
}

impl Record for Trial {
    const FORMAT: u64 = 1;
}

/// Why a problem cannot be timed.
#[derive(Clone)]
pub enum Stop {
    Skipped(String),
    Fails(String),
    /// The problem fails only in the new build.
    NewlyFails(String),
}

impl<'a> BenchPair<'a> {
    pub fn new(
        exec: &Executor,
        builds: [&'a CommitBuild; 2],
        conditions: Conditions<'a>,
    ) -> Result<BenchPair<'a>> {
        let [base, new] = builds.map(|build| BenchProgram::at(exec, build.bench()));
        // The base's program is used, since it needs no function that the base's library lacks.
        let dyna = builds[0].dyna_bench();
        let can_interleave = dyna.exists() && builds.iter().all(|build| build.library().exists());
        let together = if can_interleave { Some(BenchProgram::at(exec, dyna)?) } else { None };
        Ok(BenchPair { builds, alone: [base?, new?], together, conditions })
    }

    pub fn interleaves(&self) -> bool {
        self.together.is_some()
    }
}

impl Trial {
    /// The least number of runs that it still needs.
    pub fn needs(&self, rule: StoppingRule) -> usize {
        match rule.decide(&self.runs) {
            Decision::Needs(more) if self.stop.is_none() => more,
            _ => 0,
        }
    }

    /// Adds a run, or learns why there can be none.
    pub fn advance(&mut self, exec: &Executor, pair: &BenchPair, problem: &Problem) -> Result<()> {
        // The two sides take turns at running first, which cancels any effect of the order.
        let order = if self.runs.len().is_multiple_of(2) { [0, 1] } else { [1, 0] };
        let mut shared_failure = None;
        if let Some(program) = &pair.together
            && !self.is_apart
            && !problem.is_unsupported_by_dyna()
        {
            let libraries = order.map(|side| pair.builds[side].library());
            match program.time(exec, problem, &libraries, pair.conditions)? {
                Timed { times, token } => {
                    self.add(&times[order[0]], &times[order[1]], token);
                    return Ok(());
                }
                Failed(how) | Hung(how) => shared_failure = Some(how),
                TooLarge | Unknown => {}
            }
            // Only a process of its own shows which library is at fault.
            self.is_apart = true;
        }
        let mut outcomes = [
            self.alone(exec, pair, problem, order[0])?,
            self.alone(exec, pair, problem, order[1])?,
        ];
        outcomes.rotate_left(order[0]);
        match outcomes {
            [Timed { times: base, token }, Timed { times: new, .. }] => {
                self.transient_failures.extend(
                    shared_failure.map(|how| format!("with both libraries in one process, {how}")),
                );
                self.add(&base[0], &new[0], token);
            }
            outcomes => {
                self.stop = Some(blame(pair.builds.map(|build| build.name.as_str()), outcomes))
            }
        }
        Ok(())
    }

    fn add(&mut self, base: &[f64], new: &[f64], token: Option<String>) {
        self.runs.push(Run { base: base.to_vec(), new: new.to_vec() });
        self.whole_token = self.whole_token.take().or(token);
    }

    /// Times one build by itself. Its first failure is retried, since the machine may be at fault.
    fn alone(
        &mut self,
        exec: &Executor,
        pair: &BenchPair,
        problem: &Problem,
        side: usize,
    ) -> Result<BenchOutcome> {
        let time = || pair.alone[side].time(exec, problem, &[], pair.conditions);
        match time()? {
            Failed(how) if !std::mem::replace(&mut self.has_failed[side], true) => {
                let again = time()?;
                if matches!(again, Timed { .. }) {
                    self.transient_failures.push(format!("in {}, {how}", pair.builds[side].name));
                }
                Ok(again)
            }
            outcome => Ok(outcome),
        }
    }
}

/// At least one of the outcomes has no times.
fn blame([base, new]: [&str; 2], outcomes: [BenchOutcome; 2]) -> Stop {
    match outcomes {
        [Timed { .. }, Failed(how) | Hung(how)] => {
            Stop::NewlyFails(format!("only in {new}: {how}"))
        }
        [Timed { .. }, TooLarge] => {
            Stop::NewlyFails(format!("only in {new}: it does not fit in the GPU's memory"))
        }
        [Failed(_) | Hung(_), Failed(how) | Hung(how)] => Stop::Fails(format!("in both: {how}")),
        [Failed(how) | Hung(how), _] => Stop::Fails(format!("only in {base}: {how}")),
        [_, Failed(how) | Hung(how)] => {
            Stop::Fails(format!("in {new}, and {base} skips it: {how}"))
        }
        [TooLarge, _] => Stop::Skipped("it does not fit in the GPU's memory".to_owned()),
        [Unknown, _] => Stop::Skipped(format!("the program of {base} is too old for it")),
        [Timed { .. }, _] => Stop::Skipped(format!("the program of {new} is too old for it")),
    }
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<Trial>("stored-0.2/samples.json", &[]);
}
