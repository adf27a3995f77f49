//! The torch that a cell can have beside an FBGEMM.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::cell::Cell;
use super::options::Options;
use super::state::Matrix;
use crate::exec::Executor;
use crate::python::conda::Conda;
use crate::tasks::fbgemm::environment::{TorchInstaller, conda_torch};
use crate::tasks::fbgemm::fit::{series, torch_in_step_with};
use crate::tasks::fbgemm::{Channel, ReleaseSpec};

pub struct Torches<'a> {
    exec: &'a Executor,
    matrix: &'a Matrix,
    options: &'a Options,
    /// Answers are kept by cell and release, since each costs conda a solve.
    known: Mutex<BTreeMap<(String, String), Option<String>>>,
}

impl<'a> Torches<'a> {
    pub fn new(exec: &'a Executor, matrix: &'a Matrix, options: &'a Options) -> Self {
        Torches { exec, matrix, options, known: Mutex::default() }
    }

    pub fn newest(&self, cell: &Cell) -> Result<Option<String>> {
        self.newest_of(cell, &self.matrix.torch)
    }

    /// Returns the newest torch if it fits. If not, and no version was named, tries the series that fits.
    pub fn fitting(&self, cell: &Cell, fbgemm: &str) -> Result<Option<String>> {
        let Some(newest) = self.newest(cell)? else { return Ok(None) };
        let asked = &self.matrix.torch;
        match torch_in_step_with(fbgemm) {
            // A nightly's version is its date, which says nothing of torch.
            None => Ok(Some(newest)),
            Some(needed) if self.options.allow_mismatch || needed == series(&newest) => {
                Ok(Some(newest))
            }
            Some(_) if asked.version.is_some() || asked.channel == Channel::Nightly => Ok(None),
            version => self.newest_of(cell, &ReleaseSpec { version, ..asked.clone() }),
        }
    }

    fn newest_of(&self, cell: &Cell, release: &ReleaseSpec) -> Result<Option<String>> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (cell.name(), release.to_string());
        if let Some(answer) = known().get(&key) {
            return Ok(answer.clone());
        }
        let Cell { python, variant } = cell;
        let answer = match self.matrix.installer {
            TorchInstaller::Pip => {
                let torch = self.options.index().torch(release, variant)?;
                torch.available(self.exec, python)?.into_iter().next()
            }
            TorchInstaller::Conda => {
                let specs = [python.conda_specs(), conda_torch(release, variant)?].concat();
                Conda::require()?.solve(self.exec, &specs, "pytorch")?
            }
        };
        known().insert(key, answer.clone());
        Ok(answer)
    }
}
