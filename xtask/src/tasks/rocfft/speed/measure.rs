//! Timing two builds in rounds, so that a disturbance never meets all the runs of one problem.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::comparison::Finding;
use super::problem::Problem;
use super::trial::{Rig, Trial};
use super::verdict::Rule;
use crate::base::fingerprint::fingerprint;
use crate::base::format::{count, duration};
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::report::Event;

const BETWEEN_PROGRESS_LINES: Duration = Duration::from_secs(5);

/// `kept` holds each problem's runs, for a run that resumes.
pub fn measure(
    exec: &Executor,
    rig: &Rig,
    problems: &[Problem],
    rule: Rule,
    kept: &Path,
) -> Result<Vec<Finding>> {
    let file_of = |problem: &Problem| kept.join(fingerprint([problem.to_string()]) + ".json");
    let load = |problem| Trial::load(&file_of(problem)).map(Option::unwrap_or_default);
    let mut trials: Vec<Trial> = problems.iter().map(load).collect::<Result<_>>()?;
    let earlier: usize = trials.iter().map(|trial| trial.runs.len()).sum();
    if earlier > 0 {
        exec.report.note(format!("going on from {} made earlier", count(earlier, "run")));
    }
    let mut needs: Vec<usize> = trials.iter().map(|trial| trial.needs(rule)).collect();
    let mut progress = Progress { started: Instant::now(), shown: None, done: 0 };
    while needs.iter().any(|more| *more > 0) {
        for (at, (problem, trial)) in problems.iter().zip(&mut trials).enumerate() {
            if needs[at] > 0 {
                trial.advance(exec, rig, problem)?;
                trial.store(exec, &file_of(problem))?;
                needs[at] = trial.needs(rule);
                progress.count_run(exec, &needs);
            }
        }
    }
    Ok(problems
        .iter()
        .zip(trials)
        .map(|(problem, trial)| Finding::of(problem, trial, rule))
        .collect())
}

struct Progress {
    started: Instant,
    shown: Option<Instant>,
    done: usize,
}

impl Progress {
    /// The total grows as problems turn out to be suspects.
    fn count_run(&mut self, exec: &Executor, needs: &[usize]) {
        self.done += 1;
        if self.shown.is_some_and(|then| then.elapsed() < BETWEEN_PROGRESS_LINES) {
            return;
        }
        self.shown = Some(Instant::now());
        let (done, left) = (self.done, needs.iter().sum::<usize>());
        let open = count(needs.iter().filter(|more| **more > 0).count(), "problem");
        let time = duration(self.started.elapsed().as_secs_f64() / done as f64 * left as f64);
        let line = format!("[{done}/{}] Timing {open}, about {time} left\n", done + left);
        exec.report.emit(&Event::Output { text: line.as_bytes() });
    }
}
