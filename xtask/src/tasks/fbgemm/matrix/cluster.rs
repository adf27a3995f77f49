//! Running cells as the tasks of one Slurm job array.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cell::{CellResult, Status};
use super::dispatch::{Dispatch, result_or};
use super::job::{INDEX_VARIABLE, Job};
use crate::base::text::{join, quote};
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};
use crate::host::slurm::{self, Array, States};

/// A shared file system may take this long to show what a node wrote.
const FILE_SYSTEM_LAG: Duration = Duration::from_secs(60);
const SILENT_CONTROLLER: Duration = Duration::from_secs(30 * 60);

/// The record exists while an array may be running, so that a later run does not start its cells again.
#[derive(Serialize, Deserialize)]
struct Submitted {
    job: String,
}

impl Record for Submitted {
    const FORMAT: u64 = 1;
}

fn submitted_file(dir: &Path) -> PathBuf {
    dir.join("submitted.json")
}

/// Waits for the array of a run that was killed, whose passes still count.
pub fn wait_for_earlier(exec: &Executor, dir: &Path) -> Result<()> {
    let Some(Submitted { job }) = Submitted::load(&submitted_file(dir))? else { return Ok(()) };
    if exec.is_dry_run() {
        return Ok(());
    }
    match slurm::require() {
        Ok(()) => exec.step(&format!("wait for the earlier Slurm job {job}"), || {
            follow(exec, &Array { id: job.clone() }, |states| Ok(states.all_ended()))
        })?,
        Err(error) => exec.report.warn(format!(
            "the earlier Slurm job {job} may still be running, and cannot be followed: {error}"
        )),
    }
    exec.discard(&submitted_file(dir), Ours::Listed(dir))
}

/// Returns a result for each job, in order. `dir` belongs to this run alone.
pub fn run(
    exec: &Executor,
    jobs: &[Job],
    dispatch: &Dispatch,
    dir: &Path,
    options: &[String],
) -> Result<Vec<CellResult>> {
    let script = write_script(exec, jobs, dir)?;
    let mut options = options.to_vec();
    if jobs[0].cell.variant.version.is_some() && !asks_for_gpus(&options) {
        options.insert(0, "--gres=gpu:1".to_owned());
    }
    let variables = [(INDEX_VARIABLE, dispatch.index.word())];
    let Some(array) =
        Array::submit(exec, &script, jobs.len(), dispatch.at_once, &options, &variables)?
    else {
        return Ok(jobs.iter().map(|job| job.result(Status::NotRun)).collect());
    };
    exec.report.fact("Slurm job", &array.id);
    if let Err(error) = (Submitted { job: array.id.clone() }).store(exec, &submitted_file(dir)) {
        return array.cancel(exec).and(Err(error));
    }

    let mut results = vec![None; jobs.len()];
    match gather(exec, &array, jobs, dispatch, &mut results) {
        Ok(()) => exec.discard(&submitted_file(dir), Ours::Listed(dir))?,
        // The cells are reported first, and then the interruption ends the run.
        Err(_) if exec.check_interruption().is_err() => {}
        Err(error) => return Err(error),
    }
    let cancelled = |job: &Job| {
        result_or(exec, job, job.result(Status::Cancelled).because("the run was interrupted"))
    };
    let results = jobs.iter().zip(results);
    Ok(results.map(|(job, result)| result.unwrap_or_else(|| cancelled(job))).collect())
}

fn asks_for_gpus(options: &[String]) -> bool {
    let is_given = |flag: &&str| options.iter().any(|option| option.starts_with(flag));
    let is_set = |name: &&str| std::env::var_os(format!("SBATCH_{name}")).is_some();
    ["--gres", "--gpus", "-G"].iter().any(is_given)
        || ["GRES", "GPUS", "GPUS_PER_NODE", "GPUS_PER_TASK"].iter().any(is_set)
}

/// Fills in each job's result as its task ends.
fn gather(
    exec: &Executor,
    array: &Array,
    jobs: &[Job],
    dispatch: &Dispatch,
    results: &mut [Option<CellResult>],
) -> Result<()> {
    let mut is_cancelled = false;
    follow(exec, array, |states| {
        for (task, job) in jobs.iter().enumerate() {
            if results[task].is_none() && states.has_ended(task) {
                results[task] = Some(ended_as(exec, job, states.of(task))?);
            }
        }
        let has_failed = results.iter().flatten().any(|result| result.status.is_bad());
        if dispatch.fail_fast && has_failed && !states.all_ended() && !is_cancelled {
            is_cancelled = true;
            array.cancel(exec)?;
        }
        Ok(states.all_ended())
    })
}

fn write_script(exec: &Executor, jobs: &[Job], dir: &Path) -> Result<PathBuf> {
    // The program is copied so that the nodes can reach it, and a rebuild cannot change it under a task.
    let program = dir.join("xtask");
    exec.copy(&std::env::current_exe()?, &program)?;
    let mut text = "#!/bin/sh\ncase $SLURM_ARRAY_TASK_ID in\n".to_owned();
    for (task, job) in jobs.iter().enumerate() {
        let arguments = join(job.arguments().iter().map(quote), " ");
        let log = quote(job.out().log(&job.cell));
        text += &format!("{task}) exec {} {arguments} >{log} 2>&1 ;;\n", quote(&program));
    }
    let script = dir.join("array.sh");
    exec.write(&script, text + "esac\nexit 1\n")?;
    Ok(script)
}

/// Polls until `is_done`, ever less often, since the controller is shared. Ctrl-C cancels the array.
fn follow(
    exec: &Executor,
    array: &Array,
    mut is_done: impl FnMut(&States) -> Result<bool>,
) -> Result<()> {
    let started = Instant::now();
    let mut answered = started;
    let mut poll = || loop {
        match array.states(exec)? {
            Some(states) if is_done(&states)? => return Ok(()),
            Some(_) => answered = Instant::now(),
            None if answered.elapsed() > SILENT_CONTROLLER => {
                fail!(
                    "squeue has stopped answering about job {}", array.id;
                    "run the same command again to go on following it"
                )
            }
            None => exec.report.warn("squeue did not answer; trying again"),
        }
        exec.sleep(
            (started.elapsed() / 30).clamp(Duration::from_secs(1), Duration::from_secs(30)),
        )?;
    };
    let followed = poll();
    if exec.check_interruption().is_err() {
        array.cancel(exec).unwrap_or_else(|error| exec.report.error(&error));
    }
    followed
}

fn ended_as(exec: &Executor, job: &Job, state: Option<&str>) -> Result<CellResult> {
    let waiting_since = Instant::now();
    while state == Some("COMPLETED")
        && job.out().result(&job.cell)?.is_none()
        && waiting_since.elapsed() < FILE_SYSTEM_LAG
    {
        exec.sleep(Duration::from_secs(1))?;
    }
    let status = match state {
        Some("CANCELLED" | "PREEMPTED") => Status::Cancelled,
        Some("TIMEOUT" | "DEADLINE") => Status::TimedOut,
        None if !job.out().log(&job.cell).exists() => Status::Cancelled,
        _ => Status::Killed,
    };
    let mut detail = state.map_or("Slurm no longer lists its task".to_owned(), |state| {
        format!("Slurm ended its task as {state}")
    });
    if status == Status::Killed && !job.out().log(&job.cell).exists() {
        detail += "; it wrote no log, so check that the nodes share --out";
    }
    let ours = job.result(status).because(detail);
    // Slurm signals every process of a task, so a test may die first and look like a failure.
    if status != Status::Killed
        && job.out().result(&job.cell)?.is_some_and(|left| left.status != Status::Passed)
    {
        exec.discard(&job.out().result_file(&job.cell), Ours::Listed(&job.out().0))?;
    }
    Ok(result_or(exec, job, ours))
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<Submitted>("stored-0.2/submitted.json", &[]);
}
