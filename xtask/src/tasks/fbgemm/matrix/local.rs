//! Running cells side by side on this machine.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::cell::{CellResult, Status};
use super::job::{INDEX_VARIABLE, Job};
use super::{Dispatch, settle};
use crate::base::failure::is_interruption;
use crate::base::format::count;
use crate::base::text::list_items;
use crate::base::variables::variable;
use crate::exec::{Executor, Watch};
use crate::rocm::Rocm;
use crate::rocm::gpu::LocalGpus;
use crate::tasks::fbgemm::Backend;

/// A result for each job, in order.
pub fn run(exec: &Executor, jobs: &[Job], dispatch: &Dispatch) -> Result<Vec<CellResult>> {
    let mut workers = dispatch.at_once.unwrap_or(1);
    let gpus = visible_gpus(exec, jobs[0].cell.variant.backend)?;
    match &gpus {
        Some((_, devices)) if devices.is_empty() => {
            exec.report.warn("no GPU was found, so the tests that need one will skip themselves")
        }
        Some((_, devices)) if devices.len() < workers => {
            exec.report.note(format!(
                "-j lowered to {}: each cell needs a GPU of its own",
                count(devices.len(), "cell")
            ));
            workers = devices.len();
        }
        _ => {}
    }
    let program = std::env::current_exe()?;
    let stopped = AtomicBool::new(false);
    let run_job = |worker: usize, job: &Job| {
        if stopped.load(Ordering::SeqCst) || exec.check_interruption().is_err() {
            return job.result(Status::NotRun, "");
        }
        let mut command = cmd!("{program}");
        command.args(job.arguments()).env(INDEX_VARIABLE, dispatch.index.word());
        // A lone cell keeps all GPUs, as in the script: some tests use several.
        command.envs(
            gpus.iter()
                .filter(|_| workers > 1)
                .filter_map(|(name, devices)| Some((name, devices.get(worker)?))),
        );
        let log = job.out().log(&job.cell);
        exec.report.note(format!("{}: started; its log is {}", job.cell.name(), log.display()));
        let fallback =
            match exec.attempt(command, Watch { divert_to: Some(&log), ..Watch::default() }) {
                Ok(_) if exec.is_dry_run() => return job.result(Status::NotRun, ""),
                Ok(ended) if ended.status.signal().is_some() => {
                    job.result(Status::Killed, ended.describe())
                }
                Ok(ended) if ended.status.code() > Some(128) => {
                    job.result(Status::Cancelled, ended.describe())
                }
                Ok(ended) => job.result(Status::Failed, ended.digest.first_error().join("\n")),
                Err(error) if is_interruption(&error) => {
                    job.result(Status::Cancelled, error.to_string())
                }
                Err(error) => job.result(Status::Failed, format!("{error:#}")),
            };
        let result = settle(exec, job, fallback);
        stopped.fetch_or(dispatch.fail_fast && result.status.is_bad(), Ordering::SeqCst);
        result
    };
    Ok(crate::base::parallel::map(jobs, workers, run_job))
}

/// The variable that picks GPUs, and the values that this process may hand out.
fn visible_gpus(exec: &Executor, backend: Backend) -> Result<Option<(&'static str, Vec<String>)>> {
    let name = match backend {
        Backend::Cpu => return Ok(None),
        Backend::Rocm => "HIP_VISIBLE_DEVICES",
        Backend::Cuda | Backend::Genai => "CUDA_VISIBLE_DEVICES",
    };
    // HIP also obeys CUDA's variable.
    if let Some(allowed) = variable(name).or(variable("CUDA_VISIBLE_DEVICES")) {
        return Ok(Some((
            name,
            crate::base::text::unique(
                list_items(&allowed).take_while(|device| *device != "-1").map(str::to_owned),
            ),
        )));
    }
    let present = match backend {
        Backend::Rocm => LocalGpus::detect(exec, Rocm::find(exec)?.as_ref())?.devices.len(),
        _ => exec
            .ask_blindly(cmd!("nvidia-smi --list-gpus"))
            .unwrap_or_default()
            .lines()
            .filter(|line| line.starts_with("GPU "))
            .count(),
    };
    Ok(Some((name, (0..present).map(|device| device.to_string()).collect())))
}
