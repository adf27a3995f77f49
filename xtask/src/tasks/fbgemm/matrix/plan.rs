//! What a run of `matrix fbgemm` is to do, worked out before anything changes.

use std::path::PathBuf;

use anyhow::Result;

use super::cell::{Cell, Pair};
use super::job::Job;
use super::options::Options;
use super::state::{Matrix, OutDir};
use super::versions::{self, Unavailable};
use crate::base::fingerprint::fingerprint;
use crate::base::format::count;
use crate::base::{parallel, paths};
use crate::exec::Executor;
use crate::host::slurm;
use crate::python::conda::{self, Conda};
use crate::tasks::fbgemm::checkout::{Checkout, TestFile};

const QUERIES_AT_ONCE: usize = 4;

/// A cell's job, or why it has none.
pub type Work = Result<Job, Unavailable>;

pub struct Plan<'a> {
    pub options: &'a Options,
    pub out: OutDir,
    pub junit: Option<PathBuf>,
    pub sbatch: Vec<String>,
    matrix: &'a Matrix,
    checkout: Checkout,
    tests: Vec<TestFile>,
    /// This shard's cells, of which there is at least one.
    cells: Vec<&'a Cell>,
    /// One for each of `cells`.
    wheels: Vec<Result<Pair, Unavailable>>,
}

impl<'a> Plan<'a> {
    pub fn resolve(exec: &Executor, options: &'a Options, matrix: &'a Matrix) -> Result<Self> {
        let shard = options.shard;
        let cells: Vec<&Cell> = matrix.cells_of(shard).map(|(_, cell)| cell).collect();
        if cells.is_empty() {
            refuse!(
                "shard {}/{} of {} is empty", shard.number, shard.of, count(matrix.cells.len(), "cell");
                "use no more shards than cells"
            );
        }
        let checkout = Checkout::open(options.source.as_deref())?;
        let tests = checkout.select_tests(cells[0].variant.build(), &options.tests)?;
        let out = OutDir::open(&options.out)?;
        let junit = options.junit.as_deref().map(paths::require_writable_file).transpose()?;
        let sbatch = options.sbatch_options()?;
        Conda::require()?;
        conda::check_prefix(&out.0)?;
        if options.slurm {
            slurm::require()?;
        }
        let wheels = exec.step("check wheels", || {
            let choose = |_worker, cell: &&Cell| versions::choose(exec, matrix, options, cell);
            parallel::map(&cells, QUERIES_AT_ONCE, choose).into_iter().collect()
        })?;
        Ok(Plan { options, out, junit, sbatch, matrix, checkout, tests, cells, wheels })
    }

    /// Reads the tests as they are now, so it belongs after any wait for another run.
    pub fn work(&self, exec: &Executor) -> Result<Vec<(&'a Cell, Work)>> {
        let build = self.cells[0].variant.build();
        let tests = self.checkout.fingerprint_tests(exec, build, &self.tests)?;
        let mut work = Vec::new();
        for (&cell, wheels) in self.cells.iter().zip(&self.wheels) {
            work.push((cell, wheels.clone().map(|versions| self.job(cell, versions, &tests))));
        }
        Ok(work)
    }

    fn job(&self, cell: &Cell, versions: Pair, tests_fingerprint: &str) -> Job {
        let Plan { matrix, options, .. } = self;
        let named_tests = if options.tests.is_empty() { &[] } else { self.tests.as_slice() };
        Job {
            inputs: fingerprint([
                tests_fingerprint,
                &versions.torch,
                &versions.fbgemm,
                &matrix.index,
                &matrix.installer.to_string(),
                &format!("{} {}", matrix.torch.channel, matrix.fbgemm.channel),
            ]),
            cell: cell.clone(),
            out: self.out.0.clone(),
            source: self.checkout.root.clone(),
            tests: named_tests.iter().map(|file| file.path.clone()).collect(),
            torch_channel: matrix.torch.channel,
            fbgemm_channel: matrix.fbgemm.channel,
            versions,
            index: matrix.index.clone(),
            installer: matrix.installer,
            allow_mismatch: options.allow_mismatch,
            seconds_per_file: options.timeout.as_secs_f64(),
        }
    }
}
