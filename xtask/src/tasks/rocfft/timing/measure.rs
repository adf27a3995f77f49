//! Timing two builds in rounds, so that a disturbance never meets all the runs of one problem.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::comparison::ProblemResult;
use super::problem::Problem;
use super::trial::{BenchPair, Trial};
use super::verdict::StoppingRule;
use crate::base::fingerprint::stored_fingerprint;
use crate::base::format::{count, duration};
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::report::{Event, Shown};

const BETWEEN_PROGRESS_LINES: Duration = Duration::from_secs(5);

pub struct TimingJob {
    pub problem: Problem,
    pub rule: StoppingRule,
}

impl TimingJob {
    /// Returns the file that holds the problem's runs so far.
    pub fn file_in(&self, kept: &Path) -> PathBuf {
        kept.join(stored_fingerprint([self.problem.to_string()]) + ".json")
    }
}

/// Each run is stored in the directory `kept`, so that an interrupted command can resume.
pub fn measure(
    exec: &Executor,
    benches: &BenchPair,
    jobs: &[TimingJob],
    kept: &Path,
) -> Result<Vec<ProblemResult>> {
    let load = |job: &TimingJob| Trial::load(&job.file_in(kept)).map(Option::unwrap_or_default);
    let mut trials: Vec<Trial> = jobs.iter().map(load).collect::<Result<_>>()?;
    let earlier: usize = trials.iter().map(|trial| trial.runs.len()).sum();
    if earlier > 0 {
        exec.report.note(format!("going on from {} made earlier", count(earlier, "run")));
    }
    let mut needs: Vec<usize> =
        jobs.iter().zip(&trials).map(|(job, trial)| trial.needs(job.rule)).collect();
    let mut progress = RoundProgress { started: Instant::now(), shown: None, done: 0 };
    while needs.iter().any(|more| *more > 0) {
        for (at, (job, trial)) in jobs.iter().zip(&mut trials).enumerate() {
            if needs[at] > 0 {
                trial.advance(exec, benches, &job.problem)?;
                trial.store(exec, &job.file_in(kept))?;
                needs[at] = trial.needs(job.rule);
                progress.count_run(exec, &needs);
            }
        }
    }
    let finished = jobs.iter().zip(trials);
    Ok(finished.map(|(job, trial)| ProblemResult::of(&job.problem, trial, job.rule)).collect())
}

struct RoundProgress {
    started: Instant,
    shown: Option<Instant>,
    done: usize,
}

impl RoundProgress {
    /// The total grows whenever a problem turns out to need more runs.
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
        exec.report.emit(&Event::Output { text: line.as_bytes(), shown: Shown::All });
    }
}
