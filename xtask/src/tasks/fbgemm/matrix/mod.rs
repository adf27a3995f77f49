//! `matrix fbgemm`: the release matrix, resumable, on this machine or through Slurm.

mod cell;
mod cluster;
mod defaults;
mod dispatch;
mod gate;
mod gpus;
mod grid;
mod job;
mod local;
mod merge;
mod migration;
mod options;
mod page;
mod plan;
mod results;
mod state;
mod torches;
mod versions;
mod wheel_files;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use self::cell::{Cell, CellResult, Status};
use self::dispatch::Dispatch;
use self::gpus::VisibleGpus;
use self::job::Job;
use self::options::Options;
use self::plan::{MatrixPlan, Work};
use self::results::MatrixReport;
use self::state::Matrix;
use crate::base::failure::no_longer_a_refusal;
use crate::base::format::count;
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};
use crate::tasks::fbgemm::environment;
use crate::testing::Shard;

const DEFAULT_OUT: &str = "fbgemm-matrix";

/// Run a library's release matrix
#[derive(clap::Subcommand)]
pub enum Command {
    Fbgemm(Box<Options>),
    Merge(merge::Options),
    /// What `matrix fbgemm` starts for each cell
    #[command(hide = true)]
    Cell {
        job: PathBuf,
    },
}

pub fn run(command: &Command, exec: &Executor) -> Result<()> {
    match command {
        Command::Fbgemm(options) => run_matrix(options, exec),
        Command::Merge(options) => merge::run(options, exec),
        Command::Cell { job } => job::run(job, exec),
    }
}

fn run_matrix(options: &Options, exec: &Executor) -> Result<()> {
    let matrix = options.matrix()?;
    versions::check_request(&matrix, options)?;
    if options.list {
        list(exec, &matrix, options.shard);
        return Ok(());
    }
    let plan = MatrixPlan::resolve(exec, options, &matrix)?; // Every other refusal happens here.
    let out = &plan.out;

    // Shards may share the directory; any other two runs take turns.
    let _whole = match options.shard.of {
        1 => exec.lock(&out.lock_file())?,
        _ => exec.lock_shared(&out.lock_file())?,
    };
    let run_dir = out.run_dir(options.shard);
    let _shard = exec.lock(&run_dir.join(".lock"))?;
    exec.log_to(&run_dir.join("log.txt"));
    cluster::wait_for_earlier(exec, &run_dir)?;
    // A result that this release cannot read is refused while nothing has been changed.
    for (_, cell) in matrix.cells_of(options.shard) {
        out.result(cell)?;
    }
    run_cells(exec, &plan, &matrix).map_err(no_longer_a_refusal)
}

fn run_cells(exec: &Executor, plan: &MatrixPlan, matrix: &Matrix) -> Result<()> {
    let out = &plan.out;
    matrix.store(exec, &out.matrix_file())?;

    let mut cells = Vec::new();
    let mut jobs = Vec::new();
    for (cell, work) in plan.work(exec)? {
        match prepare(exec, plan, cell, work)? {
            Work::Skip(result) => cells.push((cell.clone(), *result)),
            Work::Run(job) => jobs.push(*job),
        }
    }
    let results = run_jobs(exec, plan, &jobs)?;
    if exec.is_dry_run() {
        return Ok(());
    }
    cells.extend(jobs.into_iter().map(|job| job.cell).zip(results));
    cells.sort_by_key(|(cell, _)| matrix.cells.iter().position(|listed| listed == cell));
    MatrixReport { matrix, out, cells }.conclude(exec, plan.options.gate, plan.junit.as_deref())
}

/// Prints a shard's cells as a GitHub Actions matrix.
fn list(exec: &Executor, matrix: &Matrix, shard: Shard) {
    let entry = |(index, cell): (usize, &Cell)| {
        let version = cell.variant.version.as_ref().map_or("none".to_owned(), ToString::to_string);
        json!({
            "name": cell.name(),
            "python": cell.python,
            "variant": cell.variant.backend,
            "variant_version": version,
            "shard": format!("{}/{}", index + 1, matrix.cells.len()),
        })
    };
    let entries: Vec<_> = matrix.cells_of(shard).map(entry).collect();
    exec.report.document(format!("{}\n", json!({"include": entries})));
}

/// Keeps a pass whose inputs are the same, and clears away any other earlier result.
fn prepare(exec: &Executor, plan: &MatrixPlan, cell: &Cell, work: Work) -> Result<Work> {
    let out = &plan.out;
    // A cell of a run that was killed may still be ending.
    let _lock = exec.lock(&out.cell_lock_file(cell))?;
    if let Some(earlier) = out.result(cell)?
        && let Work::Run(job) = &work
        && earlier.status == Status::Passed
        && earlier.inputs == job.inputs
        && plan
            .options
            .gate
            .keeps(&earlier, plan.gpus.as_ref().is_none_or(VisibleGpus::may_have_one))
    {
        exec.report.note(format!("{}: passed before, with the same inputs", cell.name()));
        if environment::is_ours(&out.environment(cell)) {
            environment::remove(exec, &out.environment(cell))?;
        }
        return Ok(Work::Skip(Box::new(earlier)));
    }
    exec.discard(&out.result_file(cell), Ours::Listed(&out.0))?;
    exec.discard(&out.log(cell), Ours::Listed(&out.0))?;
    match &work {
        Work::Run(job) => job.store(exec, &out.job_file(cell))?,
        Work::Skip(result) => result.store(exec, &out.result_file(cell))?,
    }
    Ok(work)
}

/// Returns a result for each job, in order. Failed cells fail the step, and are still reported.
fn run_jobs(exec: &Executor, plan: &MatrixPlan, jobs: &[Job]) -> Result<Vec<CellResult>> {
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let options = plan.options;
    let dispatch = Dispatch {
        index: options.index(),
        at_once: options.jobs.map(|jobs| jobs.0),
        fail_fast: options.fail_fast,
    };
    let run = || match &plan.gpus {
        Some(gpus) => local::run(exec, jobs, &dispatch, gpus),
        None => cluster::run(exec, jobs, &dispatch, &plan.out.run_dir(options.shard), &plan.sbatch),
    };
    let is_good = |results: &Vec<CellResult>| !results.iter().any(|result| result.status.is_bad());
    exec.step_passing_if(&format!("run {}", count(jobs.len(), "cell")), run, is_good)
}
