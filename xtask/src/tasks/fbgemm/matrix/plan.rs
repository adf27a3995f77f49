//! What a run of `matrix fbgemm` is to do, worked out before anything changes.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::cell::{Cell, CellResult, Pair, Status, WheelDigest};
use super::gpus::VisibleGpus;
use super::job::Job;
use super::options::Options;
use super::state::{Matrix, OutDir};
use super::versions::{self, Choice};
use crate::base::fingerprint::{stored_file_fingerprint, stored_fingerprint};
use crate::base::format::count;
use crate::base::paths;
use crate::exec::Executor;
use crate::host::slurm;
use crate::python::conda::{self, Conda};
use crate::tasks::fbgemm::FbgemmCheckout;
use crate::tasks::fbgemm::testing::{self, Provenance, TestFile};

pub enum Work {
    Run(Box<Job>),
    /// The cell is unavailable, or has passed before.
    Skip(Box<CellResult>),
}

pub struct MatrixPlan<'a> {
    pub options: &'a Options,
    pub out: OutDir,
    pub junit: Option<PathBuf>,
    pub sbatch: Vec<String>,
    /// It is `None` with Slurm, whose tasks ask for their own GPUs.
    pub gpus: Option<VisibleGpus>,
    checkout: FbgemmCheckout,
    matrix: &'a Matrix,
    tests: Vec<TestFile>,
    /// These are this shard's cells, of which there is at least one.
    cells: Vec<&'a Cell>,
    /// There is one choice for each of `cells`.
    wheels: Vec<Choice>,
}

impl<'a> MatrixPlan<'a> {
    pub fn resolve(exec: &Executor, options: &'a Options, matrix: &'a Matrix) -> Result<Self> {
        let shard = options.shard;
        let cells: Vec<&Cell> = matrix.cells_of(shard).map(|(_, cell)| cell).collect();
        if cells.is_empty() {
            refuse!(
                "shard {shard} of {} is empty", count(matrix.cells.len(), "cell");
                "use no more shards than cells"
            );
        }
        let checkout = FbgemmCheckout::open(options.source.as_deref())?;
        let build = cells[0].variant.build();
        let tests = testing::select(&checkout, build, &options.tests)?;
        let out = OutDir::open(&options.out)?;
        let junit = exec.claim_report(options.junit.as_deref())?;
        let sbatch = slurm::options(&options.sbatch)?;
        Conda::require()?;
        conda::check_prefix(&out.0)?;
        let gpus = if options.slurm {
            slurm::require()?;
            None
        } else {
            Some(VisibleGpus::detect(exec, matrix.variant)?)
        };
        options
            .gate
            .gpu
            .check(build, || Ok(gpus.as_ref().is_none_or(VisibleGpus::may_have_one)))?;
        let wheels =
            exec.step("check wheels", || versions::choose(exec, matrix, options, &cells))?;
        Ok(MatrixPlan { options, out, junit, sbatch, gpus, matrix, checkout, tests, cells, wheels })
    }

    fn selectors(&self) -> Vec<PathBuf> {
        self.tests.iter().flat_map(|file| file.selectors("".as_ref())).collect()
    }

    /// Reads the tests as they are now, so it must be called after any wait for another run.
    pub fn work(&self, exec: &Executor) -> Result<Vec<(&'a Cell, Work)>> {
        let provenance = Provenance::now(exec, &self.checkout)?;
        let build = self.cells[0].variant.build();
        let files = self.tests.iter().map(|file| file.path.clone()).collect();
        let tests = self.checkout.fingerprint_tests(exec, build, &self.selectors(), files)?;
        let mut work = Vec::new();
        for (&cell, choice) in self.cells.iter().zip(self.wheels.clone()) {
            let next = match choice {
                Choice::Available { versions, wheel } => {
                    Work::Run(Box::new(self.job(cell, versions, wheel, &tests)?))
                }
                Choice::Unavailable { reason } => {
                    let mut result = CellResult::new(Status::Unavailable).because(reason);
                    result.provenance = Some(provenance.clone());
                    Work::Skip(Box::new(result))
                }
            };
            work.push((cell, next));
        }
        Ok(work)
    }

    fn job(&self, cell: &Cell, versions: Pair, wheel: Option<PathBuf>, tests: &str) -> Result<Job> {
        let MatrixPlan { matrix, options, .. } = self;
        let mut inputs = vec![
            tests.to_owned(),
            versions.torch.clone(),
            versions.fbgemm.clone(),
            matrix.index.clone(),
            matrix.installer.to_string(),
            format!("{} {}", matrix.torch.channel, matrix.fbgemm.channel),
        ];
        let mark = |wheel: &PathBuf| -> Result<WheelDigest> {
            let digest = stored_file_fingerprint(wheel)
                .with_context(|| format!("cannot read {}", wheel.display()))?;
            Ok(WheelDigest { name: paths::name_of(wheel), digest })
        };
        let wheel_mark = wheel.as_ref().map(mark).transpose()?;
        inputs.extend(wheel_mark.iter().map(|mark| mark.digest.clone()));
        Ok(Job {
            inputs: stored_fingerprint(inputs),
            cell: cell.clone(),
            out: self.out.0.clone(),
            source: self.checkout.root.clone(),
            tests: if options.tests.is_empty() { Vec::new() } else { self.selectors() },
            torch_channel: matrix.torch.channel,
            fbgemm_channel: matrix.fbgemm.channel,
            versions,
            wheel,
            wheel_mark,
            require_gpu: options.gate.gpu.insister().is_some(),
            allow_missing_gpus: options.gate.gpu.is_waived(),
            index: matrix.index.clone(),
            installer: matrix.installer,
            allow_mismatch: options.allow_mismatch,
            seconds_per_file: options.timeout.as_secs_f64(),
        })
    }
}
