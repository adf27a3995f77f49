//! `matrix fbgemm`: the release matrix, resumable, on this machine or through Slurm.

mod cell;
mod cluster;
mod job;
mod local;
mod merge;
mod options;
mod results;
mod state;
mod versions;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use self::cell::{Cell, CellResult, Pair, Status};
use self::job::Job;
use self::options::Options;
use self::results::Results;
use self::state::{Matrix, OutDir};
use crate::base::fingerprint::fingerprint;
use crate::base::format::count;
use crate::base::{parallel, paths};
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::python::conda::Conda;
use crate::tasks::fbgemm::{Checkout, Index, environment};

const DEFAULT_OUT: &str = "fbgemm-matrix";
const QUERIES_AT_ONCE: usize = 4;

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

/// How jobs are to be started, here or on a cluster.
struct Dispatch<'a> {
    index: &'a Index,
    at_once: Option<usize>,
    fail_fast: bool,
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
    let (index, shard) = (&options.sources.wheels.index, options.shard);
    versions::check_request(&matrix, index, options.allow_mismatch)?;
    let numbered: Vec<(usize, &Cell)> =
        matrix.cells.iter().enumerate().filter(|(number, _)| shard.takes(*number)).collect();
    if options.list {
        list(exec, &numbered, matrix.cells.len());
        return Ok(());
    }
    let cells: Vec<&Cell> = numbered.into_iter().map(|(_, cell)| cell).collect();
    if cells.is_empty() {
        refuse!("shard {}/{} of {} is empty", shard.number, shard.of, count(matrix.cells.len(), "cell"); "use no more shards than cells");
    }
    let checkout = Checkout::open(options.source.as_deref())?;
    let build = cells[0].variant.build();
    let files = checkout.select_tests(build, &options.tests)?;
    let out = open_out_dir(&options.out)?;
    let junit = options.junit.as_deref().map(paths::require_writable_file).transpose()?;
    let sbatch = options.sbatch_options()?;
    Conda::require()?;
    crate::python::conda::check_prefix(&out.0)?;
    if options.slurm {
        crate::host::slurm::require()?;
    }
    let pairs = exec.step("check wheels", || {
        let pairs = parallel::map(&cells, QUERIES_AT_ONCE, |_, cell| {
            versions::resolve(exec, &matrix, index, cell, options.allow_mismatch)
        });
        pairs.into_iter().collect::<Result<Vec<_>>>()
    })?;

    // Shards may share the directory; any other two runs take turns.
    let own_dir = out.0.join(format!("runs/{}-of-{}", shard.number, shard.of));
    let _whole = if shard.of == 1 {
        exec.lock(&out.0.join(".lock"))
    } else {
        exec.lock_shared(&out.0.join(".lock"))
    }?;
    let _shard = exec.lock(&own_dir.join(".lock"))?;
    exec.log_to(&own_dir.join("log.txt"));
    cluster::wait_for_earlier(exec, &own_dir)?;
    matrix.store(exec, &out.matrix_file())?;

    let tests = checkout.fingerprint_tests(exec, build, &files)?;
    let job_for = |cell: &Cell, versions: Pair| Job {
        inputs: fingerprint([
            &tests,
            &versions.torch,
            &versions.fbgemm,
            &matrix.index,
            &matrix.installer.to_string(),
            &format!("{} {}", matrix.torch.channel, matrix.fbgemm.channel),
        ]),
        cell: cell.clone(),
        out: out.0.clone(),
        source: checkout.root.clone(),
        tests: files
            .iter()
            .filter(|_| !options.tests.is_empty())
            .map(|file| file.path.clone())
            .collect(),
        torch_channel: matrix.torch.channel,
        fbgemm_channel: matrix.fbgemm.channel,
        versions,
        index: matrix.index.clone(),
        installer: matrix.installer,
        allow_mismatch: options.allow_mismatch,
        seconds_per_file: options.timeout.as_secs_f64(),
    };
    let mut known = Vec::new();
    let mut jobs = Vec::new();
    for (cell, pair) in cells.iter().zip(pairs) {
        known.push(prepare(exec, &out, cell, pair.map(|pair| job_for(cell, pair)), &mut jobs)?);
    }

    let dispatch =
        Dispatch { index, at_once: options.jobs.map(|jobs| jobs.0), fail_fast: options.fail_fast };
    let mut fresh = run_jobs(exec, &jobs, || match options.slurm {
        true => cluster::run(exec, &jobs, &dispatch, &own_dir, &sbatch),
        false => local::run(exec, &jobs, &dispatch),
    })?
    .into_iter();
    if exec.is_dry_run() {
        return Ok(());
    }
    let cells = cells
        .into_iter()
        .cloned()
        .zip(known.into_iter().filter_map(|known| known.or_else(|| fresh.next())))
        .collect();
    Results { matrix: &matrix, out: &out, cells }.conclude(exec, junit.as_deref())
}

fn open_out_dir(dir: &Path) -> Result<OutDir> {
    let out = OutDir(paths::resolve(&paths::absolute(dir)));
    paths::require_writable_dir(&out.0, "the results directory", "choose another with --out")?;
    let would_be_lost = ["index.html", "summary.md", "junit.xml", "matrix.json"]
        .iter()
        .map(|name| out.0.join(name))
        .find(|file| file.exists());
    match (Matrix::load(&out.matrix_file())?, would_be_lost) {
        (None, Some(file)) if !out.0.join("cells").is_dir() => {
            refuse!("{} is not this tool's, and would be overwritten", file.display(); "give --out a directory of its own")
        }
        _ => Ok(out),
    }
}

fn list(exec: &Executor, cells: &[(usize, &Cell)], total: usize) {
    let entry = |(number, cell): &(usize, &Cell)| {
        let version = cell.variant.version.as_ref().map_or("none".to_owned(), ToString::to_string);
        json!({"name": cell.name(), "python": cell.python, "variant": cell.variant.backend, "variant_version": version, "shard": format!("{}/{total}", number + 1)})
    };
    exec.report
        .document(format!("{}\n", json!({"include": cells.iter().map(entry).collect::<Vec<_>>()})));
}

/// Returns the cell's result if that is already known; otherwise adds its job to `jobs`.
fn prepare(
    exec: &Executor,
    out: &OutDir,
    cell: &Cell,
    job: Result<Job, String>,
    jobs: &mut Vec<Job>,
) -> Result<Option<CellResult>> {
    // A cell of a run that was killed may still be ending.
    let _lock = exec.lock(&out.cell_dir(cell).join(".lock"))?;
    let still_stands = |result: &CellResult| {
        result.status == Status::Passed && job.as_ref().is_ok_and(|job| job.inputs == result.inputs)
    };
    if let Some(pass) = out.result(cell)?.filter(still_stands) {
        exec.report.note(format!("{}: passed before, with the same inputs", cell.name()));
        environment::remove(exec, &out.environment(cell))?;
        return Ok(Some(pass));
    }
    exec.discard(&out.result_file(cell))?;
    exec.discard(&out.log(cell))?;
    match job {
        Ok(job) => {
            job.store(exec, &out.job_file(cell))?;
            jobs.push(job);
            Ok(None)
        }
        Err(absence) => {
            let result = CellResult::new(Status::Unavailable, absence);
            result.store(exec, &out.result_file(cell)).map(|()| Some(result))
        }
    }
}

/// The step fails with its cells, and their results are still reported.
fn run_jobs(
    exec: &Executor,
    jobs: &[Job],
    run: impl FnOnce() -> Result<Vec<CellResult>>,
) -> Result<Vec<CellResult>> {
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let is_good = |results: &Vec<CellResult>| !results.iter().any(|result| result.status.is_bad());
    exec.judged_step(&format!("run {}", count(jobs.len(), "cell")), run, is_good)
}

/// The result that an ended job left, or else `fallback`, which is stored in its place.
fn settle(exec: &Executor, job: &Job, fallback: CellResult) -> CellResult {
    let out = job.out();
    let result =
        out.result(&job.cell).ok().flatten().filter(|own| own.inputs == job.inputs).unwrap_or_else(
            || {
                fallback
                    .store(exec, &out.result_file(&job.cell))
                    .unwrap_or_else(|error| exec.report.warn(format!("{error:#}")));
                fallback
            },
        );
    exec.report.note(format!("{}: {}{}", job.cell.name(), result.status.word(), result.time()));
    result
}
