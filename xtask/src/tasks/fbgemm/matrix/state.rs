//! The `--out` directory. Every file in it is replaced whole, and each cell has its own.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cell::{Cell, CellResult, Status};
use crate::exec::record::Record;
use crate::tasks::fbgemm::environment::TorchInstaller;
use crate::tasks::fbgemm::{Backend, Release};

/// The whole matrix, whichever shard wrote it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Matrix {
    pub variant: Backend,
    pub torch: Release,
    pub fbgemm: Release,
    /// Without credentials.
    pub index: String,
    pub installer: TorchInstaller,
    pub cells: Vec<Cell>,
}

impl Record for Matrix {
    const FORMAT: u64 = 1;
}

impl Matrix {
    pub fn title(&self) -> String {
        format!("FBGEMM {} on torch {}, {}", self.fbgemm, self.torch, self.variant)
    }
}

#[derive(Clone)]
pub struct OutDir(pub PathBuf);

impl OutDir {
    pub fn matrix_file(&self) -> PathBuf {
        self.0.join("matrix.json")
    }

    pub fn cell_dir(&self, cell: &Cell) -> PathBuf {
        self.0.join("cells").join(cell.name())
    }

    pub fn result_file(&self, cell: &Cell) -> PathBuf {
        self.cell_dir(cell).join("result.json")
    }

    pub fn job_file(&self, cell: &Cell) -> PathBuf {
        self.cell_dir(cell).join("job.json")
    }

    pub fn log(&self, cell: &Cell) -> PathBuf {
        self.cell_dir(cell).join("log.txt")
    }

    /// Apart from the cells, so that those can be uploaded without gigabytes of packages.
    pub fn environment(&self, cell: &Cell) -> PathBuf {
        self.0.join("envs").join(cell.name())
    }

    pub fn result(&self, cell: &Cell) -> Result<Option<CellResult>> {
        CellResult::load(&self.result_file(cell))
    }

    /// What to show for a cell that left no result.
    pub fn missing_result(&self, cell: &Cell) -> CellResult {
        match self.log(cell).exists() {
            true => CellResult::new(Status::Killed, "it started, and left no result"),
            false => CellResult::new(Status::NotRun, ""),
        }
    }
}
