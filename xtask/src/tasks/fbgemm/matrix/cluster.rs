//! Running cells as the tasks of one Slurm job array.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cell::{CellResult, Status};
use super::job::{INDEX_VARIABLE, Job};
use super::{Dispatch, settle};
use crate::base::text::{join, quote};
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::host::slurm::{Array, States};

/// How long a shared file system may take to show what a node wrote.
const FILE_SYSTEM_LAG: Duration = Duration::from_secs(60);
const SILENT_CONTROLLER: Duration = Duration::from_secs(30 * 60);

/// Exists while an array may be running, so that a later run does not start its cells again.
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

/// Waits for the array of a run that was killed; its passes count.
pub fn wait_for_earlier(exec: &Executor, dir: &Path) -> Result<()> {
    let Some(Submitted { job }) =
        Submitted::load(&submitted_file(dir))?.filter(|_| !exec.is_dry_run())
    else {
        return Ok(());
    };
    if crate::host::slurm::require().is_ok() {
        exec.step(&format!("wait for the earlier Slurm job {job}"), || {
            follow(exec, &Array { id: job.clone() }, |states| Ok(states.all_ended()))
        })?;
    }
    exec.discard(&submitted_file(dir))
}

/// A result for each job, in order. `dir` is this run's own.
pub fn run(
    exec: &Executor,
    jobs: &[Job],
    dispatch: &Dispatch,
    dir: &Path,
    options: &[String],
) -> Result<Vec<CellResult>> {
    let script = write_script(exec, jobs, dir)?;
    let asks_for_gpus = options
        .iter()
        .any(|option| ["--gres", "--gpus", "-G"].iter().any(|flag| option.starts_with(flag)));
    let asks_for_gpus = asks_for_gpus
        || ["GRES", "GPUS", "GPUS_PER_NODE", "GPUS_PER_TASK"]
            .iter()
            .any(|name| std::env::var_os(format!("SBATCH_{name}")).is_some());
    let one_gpu = (jobs[0].cell.variant.version.is_some() && !asks_for_gpus)
        .then(|| "--gres=gpu:1".to_owned());
    let options: Vec<String> = one_gpu.into_iter().chain(options.iter().cloned()).collect();
    let mut results: Vec<Option<CellResult>> = vec![None; jobs.len()];

    if let Some(array) = Array::submit(
        exec,
        &script,
        jobs.len(),
        dispatch.at_once,
        &options,
        &[(INDEX_VARIABLE, dispatch.index.word())],
    )? {
        exec.report.fact("Slurm job", &array.id);
        if let Err(error) = (Submitted { job: array.id.clone() }).store(exec, &submitted_file(dir))
        {
            return array.cancel(exec).and(Err(error));
        }
        let mut is_cancelled = false;
        let followed = follow(exec, &array, |states| {
            for (task, (job, result)) in jobs
                .iter()
                .zip(&mut results)
                .enumerate()
                .filter(|(task, (_, result))| result.is_none() && states.has_ended(*task))
            {
                *result = Some(ended_as(exec, job, states.of(task))?);
            }
            let has_failed = results.iter().flatten().any(|result| result.status.is_bad());
            if dispatch.fail_fast
                && has_failed
                && !states.all_ended()
                && !std::mem::replace(&mut is_cancelled, true)
            {
                array.cancel(exec)?;
            }
            Ok(states.all_ended())
        });
        match followed {
            Ok(()) => exec.discard(&submitted_file(dir))?,
            Err(error) if exec.check_interruption().is_ok() => return Err(error),
            Err(_) => {}
        }
    }
    let or_cancelled = |(job, result): (&Job, Option<CellResult>)| match result {
        None if exec.is_dry_run() => job.result(Status::NotRun, ""),
        None => settle(exec, job, job.result(Status::Cancelled, "the run was interrupted")),
        Some(result) => result,
    };
    Ok(jobs.iter().zip(results).map(or_cancelled).collect())
}

fn write_script(exec: &Executor, jobs: &[Job], dir: &Path) -> Result<PathBuf> {
    // A copy, so that the nodes can reach it and a rebuild cannot change it under a queued task.
    let program = dir.join("xtask");
    exec.copy(&std::env::current_exe()?, &program)?;
    let case = |(task, job): (usize, &Job)| {
        let arguments = join(job.arguments().iter().map(quote), " ");
        format!(
            "{task}) exec {} {arguments} >{} 2>&1 ;;\n",
            quote(&program),
            quote(job.out().log(&job.cell))
        )
    };
    let script = dir.join("array.sh");
    exec.write(
        &script,
        format!(
            "#!/bin/sh\ncase $SLURM_ARRAY_TASK_ID in\n{}esac\nexit 1\n",
            jobs.iter().enumerate().map(case).collect::<String>()
        ),
    )?;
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
                fail!("squeue has stopped answering about job {}", array.id; "run the same command again to go on following it")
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
    let ours = job.result(status, detail);
    // Slurm signals every process of a task, so a test may die first and look like a failure.
    if status != Status::Killed
        && job.out().result(&job.cell)?.is_some_and(|own| own.status != Status::Passed)
    {
        exec.discard(&job.out().result_file(&job.cell))?;
    }
    Ok(settle(exec, job, ours))
}
