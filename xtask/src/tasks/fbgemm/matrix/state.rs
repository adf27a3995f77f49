//! The `--out` directory. Every file in it is replaced whole, and each cell has its own.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cell::{Cell, CellResult, Status};
use super::migration::migrate;
use crate::base::{files, paths};
use crate::exec::record::Record;
use crate::tasks::fbgemm::environment::TorchInstaller;
use crate::tasks::fbgemm::{Backend, ReleaseSpec};
use crate::testing::Shard;

const REPORTS: [&str; 4] = ["index.html", "summary.md", "junit.xml", "matrix.json"];
/// Besides its reports, a run replaces or deletes what matches these patterns.
const WORK: [&str; 3] = ["cells/py[0-9]*/*", "envs/py[0-9]*", "runs/[0-9]*-of-[0-9]*/*"];

/// Every shard stores the whole matrix.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Matrix {
    pub variant: Backend,
    pub torch: ReleaseSpec,
    pub fbgemm: ReleaseSpec,
    /// Wheel files replace `fbgemm`. Their path is not stored, since it differs between the shards'
    /// machines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_wheel_files: bool,
    /// The index is stored without its credentials.
    pub index: String,
    pub installer: TorchInstaller,
    pub cells: Vec<Cell>,
    /// The versions that the user listed, each of which must be tested in some cell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<String>,
}

impl Record for Matrix {
    const FORMAT: u64 = 1;
}

impl Matrix {
    /// Yields the shard's cells with their indices in the whole matrix.
    pub fn cells_of(&self, shard: Shard) -> impl Iterator<Item = (usize, &Cell)> {
        shard.of_all(&self.cells)
    }

    pub fn title(&self) -> String {
        let fbgemm =
            if self.has_wheel_files { "from files".to_owned() } else { self.fbgemm.to_string() };
        format!("FBGEMM {fbgemm} on torch {}, {}", self.torch, self.variant)
    }
}

#[derive(Clone)]
pub struct OutDir(pub PathBuf);

impl OutDir {
    /// Refuses a directory in which the reports would replace somebody else's files.
    pub fn open(dir: &Path) -> Result<OutDir> {
        let out = OutDir(paths::resolve(&paths::absolute(dir)));
        paths::require_writable_dir(&out.0, "the results directory", "choose another with --out")?;
        let reports = REPORTS.map(|name| out.0.join(name));
        let mut replaced = reports.to_vec();
        replaced.retain(|file| paths::is_present(file));
        replaced.extend(WORK.iter().flat_map(|pattern| files::matching(&out.0, pattern)));
        // Ownership is checked after the listing, since another shard may be starting here just now.
        let foreign = if out.is_ours()? {
            reports.iter().find(|file| file.is_symlink())
        } else {
            replaced.first()
        };
        if let Some(file) = foreign {
            refuse!(
                "{} is not this tool's, and would be overwritten", file.display();
                "give --out a directory of its own"
            );
        }
        Ok(out)
    }

    /// A run may have been killed before it wrote `matrix.json`, and that file may be damaged.
    fn is_ours(&self) -> Result<bool> {
        if Matrix::load(&self.matrix_file())?.is_some()
            || !files::matching(&self.0, "runs/[0-9]*-of-[0-9]*/.lock").is_empty()
        {
            return Ok(true);
        }
        for file in files::matching(&self.0, "cells/py[0-9]*/result.json") {
            if CellResult::load(&file)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn lock_file(&self) -> PathBuf {
        self.0.join(".lock")
    }

    /// Holds a shard's log and Slurm's files.
    pub fn run_dir(&self, shard: Shard) -> PathBuf {
        self.0.join(format!("runs/{}-of-{}", shard.number, shard.of))
    }

    pub fn matrix_file(&self) -> PathBuf {
        self.0.join("matrix.json")
    }

    fn cell_dir(&self, cell: &Cell) -> PathBuf {
        self.0.join("cells").join(cell.name())
    }

    pub fn cell_lock_file(&self, cell: &Cell) -> PathBuf {
        self.cell_dir(cell).join(".lock")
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

    /// Environments lie outside `cells/`, so that it can be uploaded without gigabytes of packages.
    pub fn environment(&self, cell: &Cell) -> PathBuf {
        self.0.join("envs").join(cell.name())
    }

    pub fn result(&self, cell: &Cell) -> Result<Option<CellResult>> {
        Ok(CellResult::load(&self.result_file(cell))?.map(|stored| migrate(stored, cell)))
    }

    /// Makes the result to show for a cell that left none.
    pub fn missing_result(&self, cell: &Cell) -> CellResult {
        if self.log(cell).exists() {
            CellResult::new(Status::Killed).because("it started, and left no result")
        } else {
            CellResult::new(Status::NotRun)
        }
    }
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<Matrix>("stored-0.2/matrix.json", &[]);
}
