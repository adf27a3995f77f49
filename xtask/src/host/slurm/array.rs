//! Submitting, watching and cancelling one job array. `sacct` is avoided: it needs a database.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::queries::unfiltered;
use crate::exec::{Executor, Variables};

/// The final states in Slurm 26.11's manual. Any other counts as unfinished, which only causes a delay, since
/// Slurm forgets an ended task after some minutes.
const FINAL: &[&str] = &[
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

pub struct Array {
    pub id: String,
}

/// The state of each task, by its number. Slurm forgets a task some minutes after it ends.
pub struct States(BTreeMap<usize, String>);

impl States {
    fn parse(listing: &str) -> States {
        let tasks = |line: &str| {
            let (tasks, state) = line.trim().rsplit_once(' ')?;
            // Tasks that were cancelled before they started stay folded, as in `1-3,7%2`.
            let range = |range: &str| {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
            };
            let numbers = tasks.split('%').next()?.split(',').filter_map(range).flatten();
            Some(numbers.map(|task| (task, state.to_owned())).collect::<Vec<_>>())
        };
        States(listing.lines().filter_map(tasks).flatten().collect())
    }

    pub fn of(&self, task: usize) -> Option<&str> {
        self.0.get(&task).map(String::as_str)
    }

    pub fn has_ended(&self, task: usize) -> bool {
        self.of(task).is_none_or(|state| FINAL.contains(&state))
    }

    pub fn all_ended(&self) -> bool {
        self.0.keys().all(|task| self.has_ended(*task))
    }
}

impl Array {
    /// Tasks are numbered from 0, and run in the script's directory. A dry run gives `None`.
    pub fn submit(
        exec: &Executor,
        script: &Path,
        tasks: usize,
        at_once: Option<usize>,
        options: &[String],
        variables: &[(&str, &str)],
    ) -> Result<Option<Array>> {
        let limit = at_once.map(|limit| format!("%{limit}")).unwrap_or_default();
        let array = format!("--array=0-{}{limit}", tasks - 1);
        let dir = script.parent().unwrap_or(script);
        // Slurm expands a % in the directory's name too, and fails the task without a word.
        let output = format!("{}/task-%a.log", dir.to_string_lossy().replace('%', "%%"));
        let mut command = cmd!(
            "sbatch --job-name=xtask-matrix --output {output} {options...} --parsable --chdir {dir} {array} {script}"
        );
        // With either variable set, the array could not be followed.
        Variables::default().unset("SBATCH_WAIT").unset("SBATCH_CLUSTERS").apply(&mut command);
        let ended =
            exec.attempt(command.envs(variables.iter().copied()), Default::default())?.checked()?;
        exec.observe("the job's number", || {
            let said = ended.summary.tail();
            let mut ids = said.lines().filter_map(|line| line.trim().split(';').next());
            let id = ids.rfind(|id| id.parse::<u64>().is_ok());
            Ok(Array { id: id.context("sbatch printed no job number")?.to_owned() })
        })
    }

    /// Gives `None` when the controller did not answer, which says nothing about the tasks.
    pub fn states(&self, exec: &Executor) -> Result<Option<States>> {
        let id = &self.id;
        let query =
            cmd!("squeue --noheader --all --array --states=all --jobs {id} --format '%K %T'");
        let answer = exec.probe(unfiltered(query))?;
        let has_answered = answer.status.success() || answer.stderr.contains("Invalid job id");
        Ok(has_answered.then(|| States::parse(&answer.stdout)))
    }

    pub fn cancel(&self, exec: &Executor) -> Result<()> {
        let id = &self.id;
        exec.despite_interruption(|| exec.run(unfiltered(cmd!("scancel {id}"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_state_that_a_later_slurm_adds_is_no_end() {
        for state in ["EXPEDITING", "POWER_UP_NODE", "REQUEUED", "NOT_YET_INVENTED"] {
            assert!(!States::parse(&format!("0 {state}")).all_ended(), "{state}");
        }
    }

    #[test]
    fn an_array_has_ended_when_no_line_is_unfinished() {
        const LINES: &[&str] =
            &["0 COMPLETED\n", "1 RUNNING\n", "2-4,6%2 CANCELLED\n", "N/A FAILED\n", "\n"];
        check(texts(LINES, 5), |listing| {
            let states = States::parse(&listing);
            assert_eq!(states.all_ended(), !listing.contains("RUNNING"));
            assert_eq!(
                [3, 5, 6].map(|task| states.of(task).is_some()),
                [true, false, true].map(|listed| listed && listing.contains("2-4"))
            );
        });
    }
}
