//! One cell's work, in a process of its own so that it has its own log, GPU and Slurm task.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cell::{Cell, CellResult, Pair, Status, WheelDigest};
use super::gpus::VisibleGpus;
use super::state::OutDir;
use crate::base::failure::is_interruption;
use crate::base::text::join;
use crate::base::variables::variable;
use crate::exec::Executor;
use crate::exec::record::Record;
use crate::host::Jobs;
use crate::python::Environment;
use crate::report::ErrorReport;
use crate::tasks::fbgemm::environment::{
    self, Compiler, Creation, EnvironmentSpec, TorchInstaller,
};
use crate::tasks::fbgemm::testing::{self, GpuFlags, Installed, Provenance, TestRun};
use crate::tasks::fbgemm::{Channel, Expected, FbgemmCheckout, Index, ReleaseSpec, Site};
use crate::testing::gpus::GpuWaiver;

/// This variable carries the index with its credentials, which no file may hold.
pub const INDEX_VARIABLE: &str = "XTASK_INDEX";

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub cell: Cell,
    pub out: PathBuf,
    pub source: PathBuf,
    /// An empty list means all tests.
    pub tests: Vec<PathBuf>,
    pub torch_channel: Channel,
    pub fbgemm_channel: Channel,
    pub versions: Pair,
    /// This is FBGEMM's file, unless FBGEMM comes from the index.
    pub wheel: Option<PathBuf>,
    pub wheel_mark: Option<WheelDigest>,
    #[serde(default)]
    pub require_gpu: bool,
    #[serde(default)]
    pub allow_missing_gpus: bool,
    pub index: String,
    pub installer: TorchInstaller,
    pub allow_mismatch: bool,
    pub seconds_per_file: f64,
    pub inputs: String,
}

impl Record for Job {
    const FORMAT: u64 = 1;
}

impl Job {
    pub fn out(&self) -> OutDir {
        OutDir(self.out.clone())
    }

    /// Returns the arguments with which this program runs the job.
    pub fn arguments(&self) -> Vec<String> {
        let file = self.out().job_file(&self.cell).display().to_string();
        ["matrix", "cell", "--reporter", "terminal", "--color", "never", &file]
            .map(str::to_owned)
            .into()
    }

    pub fn result(&self, status: Status) -> CellResult {
        CellResult {
            inputs: self.inputs.clone(),
            versions: Some(self.versions.clone()),
            wheel: self.wheel_mark.clone(),
            ..CellResult::new(status)
        }
    }

    /// The index has its credentials only if the run that started this job passed them on.
    fn index(&self) -> Result<Index> {
        match variable(INDEX_VARIABLE).map(|word| word.parse::<Index>()) {
            Some(Ok(inherited)) if inherited.to_string() == self.index => Ok(inherited),
            _ => self.index.parse().map_err(anyhow::Error::msg),
        }
    }

    fn work(&self, exec: &Executor, result: &mut CellResult) -> Result<()> {
        let Job { cell, versions, .. } = self;
        let index = self.index()?;
        let checkout = FbgemmCheckout::open(Some(&self.source))?;
        let prefix = self.out().environment(cell);
        let provenance = result.provenance.insert(Provenance::now(exec, &checkout)?);
        let waiver = GpuWaiver { allow_missing_gpus: self.allow_missing_gpus };
        let gpu = GpuFlags { require_gpu: self.require_gpu, waiver };
        // Only now is a Slurm task on the machine that it tests.
        let has_gpu = || Ok(VisibleGpus::detect(exec, cell.variant.backend)?.may_have_one());
        gpu.check(cell.variant.build(), has_gpu)?;

        let torch = Some(ReleaseSpec {
            channel: self.torch_channel,
            version: Some(versions.torch.clone()),
        });
        let request = EnvironmentSpec {
            python: cell.python.clone(),
            compiler: Compiler::None,
            variant: cell.variant.clone(),
            torch,
            installer: self.installer,
        };
        let force = environment::is_ours(&prefix);
        let creation =
            Creation { request, index: &index, install_rocm: false, force, is_matrix_cell: true };
        environment::create(exec, &prefix, &creation)?;
        let (site, _lock) = Site::open(exec, Environment::enter(exec, prefix)?, None)?;
        result.python = Some(site.python.version.clone());

        let expected = Expected {
            build: Some(cell.variant.build()),
            allow_mismatch: self.allow_mismatch,
            is_built_here: false,
        };
        let installed = match &self.wheel {
            Some(wheel) => {
                site.check_wheel(exec, wheel, expected)?;
                site.install(exec, None, vec![wheel.into()], expected)?
            }
            None => {
                let release = ReleaseSpec { channel: self.fbgemm_channel, version: None };
                let wanted = index.fbgemm(&release, &cell.variant).exactly(&versions.fbgemm);
                site.install_published(exec, &wanted, expected)?
            }
        };
        let Some(verified) = installed else { return Ok(()) };
        provenance.installed = Some(Installed::new(&site, &verified));
        gpu.check(verified.build, || Ok(verified.gpu.is_some()))?;
        if verified.lacks_gpu() {
            result.detail = "it ran without a GPU".to_owned();
        }

        let run = TestRun {
            site: &site,
            checkout: &checkout,
            verified: &verified,
            jobs: Jobs(1),
            time_limit: Duration::try_from_secs_f64(self.seconds_per_file)?,
            pytest_arguments: &[],
        };
        result.files = run.run(exec, &testing::select(&checkout, verified.build, &self.tests)?)?;
        testing::conclude(exec, &result.files, provenance, None)
    }
}

pub fn run(file: &Path, exec: &Executor) -> Result<()> {
    let Some(job) = Job::load(file)? else {
        refuse!(
            "{} is no cell's job", file.display();
            "run `cargo xtask matrix fbgemm`, which writes it"
        )
    };
    let out = job.out();
    let _lock = exec.lock(&out.cell_lock_file(&job.cell))?;
    let started = Instant::now();
    let mut result = job.result(Status::Passed);
    let worked = job.work(exec, &mut result);
    match &worked {
        // The parent records an interrupted cell, since only it knows why the cell was stopped.
        Err(error) if is_interruption(error) => return worked,
        Err(error) => {
            result.status = Status::Failed;
            result = result.because(join(ErrorReport::from(error).lines(), "\n"));
        }
        Ok(()) => {}
    }
    result.seconds = started.elapsed().as_secs_f64();
    result.ended += started.elapsed().as_secs();
    let stored = result.store(exec, &out.result_file(&job.cell));
    worked.and(stored)?;
    environment::remove(exec, &out.environment(&job.cell))
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<Job>("stored-0.2/job.json", &[]);
}
