//! Running cells side by side on this machine.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::cell::{CellResult, Status};
use super::dispatch::{Dispatch, result_or};
use super::gpus::VisibleGpus;
use super::job::{INDEX_VARIABLE, Job};
use crate::base::failure::is_interruption;
use crate::base::format::count;
use crate::base::parallel;
use crate::exec::{Ended, Executor, Watch};

/// Returns a result for each job, in order.
pub fn run(
    exec: &Executor,
    jobs: &[Job],
    dispatch: &Dispatch,
    gpus: &VisibleGpus,
) -> Result<Vec<CellResult>> {
    let workers = workers_for(exec, gpus, dispatch.at_once.unwrap_or(1));
    let program = std::env::current_exe()?;
    let stopped = AtomicBool::new(false);
    let run_job = |worker: usize, job: &Job| {
        if stopped.load(Ordering::SeqCst) || exec.check_interruption().is_err() {
            return job.result(Status::NotRun);
        }
        let mut command = cmd!("{program}");
        command.args(job.arguments()).env(INDEX_VARIABLE, dispatch.index.word());
        // A lone cell keeps all GPUs, as in upstream's script, since some tests use several.
        if workers > 1
            && let VisibleGpus::Listed { variable, devices } = gpus
            && let Some(device) = devices.get(worker)
        {
            command.env(variable, device);
        }
        let log = job.out().log(&job.cell);
        exec.report.note(format!("{}: started; its log is {}", job.cell.name(), log.display()));
        let ended = exec.attempt(command, Watch { divert_to: Some(&log), ..Watch::default() });
        if ended.is_ok() && exec.is_dry_run() {
            return job.result(Status::NotRun);
        }
        let result = result_or(exec, job, fallback(job, ended));
        stopped.fetch_or(dispatch.fail_fast && result.status.is_bad(), Ordering::SeqCst);
        result
    };
    Ok(parallel::map(jobs, workers, run_job))
}

/// Makes the result to report if the job's process left none.
fn fallback(job: &Job, ended: Result<Ended>) -> CellResult {
    let (status, detail) = match ended {
        Ok(ended) if matches!(ended.status.signal(), Some(SIGHUP | SIGINT | SIGTERM)) => {
            (Status::Cancelled, ended.describe())
        }
        Ok(ended) if ended.status.signal().is_some() => (Status::Killed, ended.describe()),
        Ok(ended) if ended.status.code() > Some(128) => (Status::Cancelled, ended.describe()),
        Ok(ended) => (Status::Failed, ended.summary.first_error().join("\n")),
        Err(error) if is_interruption(&error) => (Status::Cancelled, error.to_string()),
        Err(error) => (Status::Failed, format!("{error:#}")),
    };
    job.result(status).because(detail)
}

/// Lowers `wanted` until no two cells can be on one GPU.
fn workers_for(exec: &Executor, gpus: &VisibleGpus, wanted: usize) -> usize {
    match gpus {
        VisibleGpus::Listed { devices, .. } if devices.is_empty() => {
            exec.report.warn("no GPU was found, so the tests that need one will skip themselves");
            wanted
        }
        VisibleGpus::Listed { devices, .. } if devices.len() < wanted => {
            let cells = count(devices.len(), "cell");
            exec.report.note(format!("-j lowered to {cells}: each cell needs a GPU of its own"));
            devices.len()
        }
        VisibleGpus::Unknown(error) => {
            exec.report.warn(format!(
                "the GPUs cannot be listed ({error:#}), so one cell runs at a time; \
                 CUDA_VISIBLE_DEVICES can name them"
            ));
            1
        }
        VisibleGpus::Listed { .. } | VisibleGpus::NotNeeded => wanted,
    }
}
