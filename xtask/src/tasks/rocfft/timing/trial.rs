//! One problem under two builds: its runs so far, and who is to blame when one goes wrong.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::program::{Answer, Conditions, Program};
use super::verdict::{Judgement, Rule, Run};
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::tasks::rocfft::commits::Build;

/// The base, then the new build.
pub struct Rig<'a> {
    builds: [&'a Build; 2],
    alone: [Program; 2],
    together: Option<Program>,
    conditions: Conditions<'a>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Trial {
    pub runs: Vec<Run>,
    /// With the layout that the program chose.
    pub whole_token: Option<String>,
    /// Failures that did not come again.
    pub stumbles: Vec<String>,
    /// Not stored, so that a run which resumes on a mended machine tries again.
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
    /// The base can run it.
    NewlyFails(String),
}

impl<'a> Rig<'a> {
    pub fn new(
        exec: &Executor,
        builds: [&'a Build; 2],
        conditions: Conditions<'a>,
    ) -> Result<Rig<'a>> {
        let [base, new] = builds.map(|build| Program::at(exec, build.bench()));
        // The base's, since it asks the libraries for nothing newer than the base has.
        let dyna = builds[0].dyna_bench();
        let can_interleave = dyna.exists() && builds.iter().all(|build| build.library().exists());
        let together = can_interleave.then(|| Program::at(exec, dyna)).transpose()?;
        Ok(Rig { builds, alone: [base?, new?], together, conditions })
    }

    pub fn interleaves(&self) -> bool {
        self.together.is_some()
    }
}

impl Trial {
    /// The least number of runs that it still needs.
    pub fn needs(&self, rule: Rule) -> usize {
        match rule.judge(&self.runs) {
            Judgement::Needs(more) if self.stop.is_none() => more,
            _ => 0,
        }
    }

    /// Adds a run, or learns why there can be none.
    pub fn advance(&mut self, exec: &Executor, rig: &Rig, problem: &Problem) -> Result<()> {
        // Whatever comes of being first falls on each side equally often.
        let order = if self.runs.len().is_multiple_of(2) { [0, 1] } else { [1, 0] };
        let mut shared_failure = None;
        if let (Some(program), false) = (&rig.together, self.is_apart || problem.is_beyond_dyna()) {
            let libraries: [PathBuf; 2] = order.map(|side| rig.builds[side].library());
            match program.time(exec, problem, &[&libraries[0], &libraries[1]], rig.conditions)? {
                Answer::Timed { times, token } => {
                    self.add(&times[order[0]], &times[order[1]], token);
                    return Ok(());
                }
                Answer::Failed(how) | Answer::Hung(how) => shared_failure = Some(how),
                Answer::TooLarge | Answer::Unknown => {}
            }
            // Only a process of its own shows which library is at fault.
            self.is_apart = true;
        }
        let mut answers =
            [self.alone(exec, rig, problem, order[0])?, self.alone(exec, rig, problem, order[1])?];
        answers.rotate_left(order[0]);
        match answers {
            [Answer::Timed { times: base, token }, Answer::Timed { times: new, .. }] => {
                self.stumbles.extend(
                    shared_failure.map(|how| format!("with both libraries in one process, {how}")),
                );
                self.add(&base[0], &new[0], token);
            }
            answers => {
                self.stop = Some(blame(rig.builds.map(|build| build.name.as_str()), answers))
            }
        }
        Ok(())
    }

    fn add(&mut self, base: &[f64], new: &[f64], token: Option<String>) {
        self.runs.push(Run { base: base.to_vec(), new: new.to_vec() });
        self.whole_token = self.whole_token.take().or(token);
    }

    /// One failure may be the machine's, so each side is forgiven its first.
    fn alone(
        &mut self,
        exec: &Executor,
        rig: &Rig,
        problem: &Problem,
        side: usize,
    ) -> Result<Answer> {
        let time = || rig.alone[side].time(exec, problem, &[], rig.conditions);
        match time()? {
            Answer::Failed(how) if !std::mem::replace(&mut self.has_failed[side], true) => {
                let again = time()?;
                if matches!(again, Answer::Timed { .. }) {
                    self.stumbles.push(format!("in {}, {how}", rig.builds[side].name));
                }
                Ok(again)
            }
            answer => Ok(answer),
        }
    }
}

/// At least one of the answers has no times.
fn blame([base, new]: [&str; 2], answers: [Answer; 2]) -> Stop {
    use Answer::{Failed, Hung, Timed, TooLarge, Unknown};
    match answers {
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
