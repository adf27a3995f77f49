//! Timing two builds in rounds, so that a disturbance never meets all the runs of one problem.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::comparison::Finding;
use super::problem::Problem;
use super::trial::{Rig, Trial};
use super::verdict::Rule;
use crate::base::fingerprint::stored_fingerprint;
use crate::base::format::{count, duration};
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::report::Event;

const BETWEEN_PROGRESS_LINES: Duration = Duration::from_secs(5);

pub struct Question {
    pub problem: Problem,
    pub rule: Rule,
}

impl Question {
    pub fn about_each(problems: &[Problem], rule: Rule) -> Vec<Question> {
        problems.iter().map(|problem| Question { problem: problem.clone(), rule }).collect()
    }

    /// Holds its runs so far.
    pub fn file_in(&self, kept: &Path) -> PathBuf {
        kept.join(stored_fingerprint([self.problem.to_string()]) + ".json")
    }
}

/// `kept` is for a run that resumes.
pub fn measure(
    exec: &Executor,
    rig: &Rig,
    questions: &[Question],
    kept: &Path,
) -> Result<Vec<Finding>> {
    let load =
        |question: &Question| Trial::load(&question.file_in(kept)).map(Option::unwrap_or_default);
    let mut trials: Vec<Trial> = questions.iter().map(load).collect::<Result<_>>()?;
    let earlier: usize = trials.iter().map(|trial| trial.runs.len()).sum();
    if earlier > 0 {
        exec.report.note(format!("going on from {} made earlier", count(earlier, "run")));
    }
    let mut needs: Vec<usize> =
        questions.iter().zip(&trials).map(|(question, trial)| trial.needs(question.rule)).collect();
    let mut progress = Progress { started: Instant::now(), shown: None, done: 0 };
    while needs.iter().any(|more| *more > 0) {
        for (at, (question, trial)) in questions.iter().zip(&mut trials).enumerate() {
            if needs[at] > 0 {
                trial.advance(exec, rig, &question.problem)?;
                trial.store(exec, &question.file_in(kept))?;
                needs[at] = trial.needs(question.rule);
                progress.count_run(exec, &needs);
            }
        }
    }
    Ok(questions
        .iter()
        .zip(trials)
        .map(|(question, trial)| Finding::of(&question.problem, trial, question.rule))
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
