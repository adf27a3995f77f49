//! One Python with one variant, and how it ended.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::version::Version;
use crate::exec::record::Record;
use crate::tasks::fbgemm::{Backend, FileResult, Variant};

pub const PYTHONS: &str = "3.10 3.11 3.12 3.13 3.14";

pub fn default_versions(backend: Backend) -> &'static str {
    match backend {
        Backend::Cpu => "none",
        Backend::Cuda => "12.6.3 12.8.1 12.9.1 13.0.2 13.2.0",
        Backend::Genai => "12.6.3 12.8.1 13.0.2 13.2.0",
        Backend::Rocm => "7.0 7.1",
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub python: Version,
    pub variant: Variant,
}

impl Cell {
    /// Also the name of its directory.
    pub fn name(&self) -> String {
        format!("py{}-{}", self.python, self.variant.to_string().replace('/', ""))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub number: usize,
    pub of: usize,
}

impl Shard {
    /// Dealt like cards, so that shards differ by at most one cell.
    pub fn takes(self, index: usize) -> bool {
        index % self.of == self.number - 1
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, of)| Some((number.trim().parse().ok()?, of.trim().parse().ok()?)));
        let shard = numbers
            .map(|(number, of)| Shard { number, of })
            .filter(|shard| (1..=shard.of).contains(&shard.number));
        shard.ok_or_else(|| "write I/N with I from 1 to N, as in 1/4".to_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// The index has no wheel for it.
    Unavailable,
    Cancelled,
    TimedOut,
    Killed,
    NotRun,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Status::Passed => "passed",
            Status::Failed => "FAILED",
            Status::Unavailable => "unavailable",
            Status::Cancelled => "cancelled",
            Status::TimedOut => "timed out",
            Status::Killed => "killed",
            Status::NotRun => "not run",
        }
    }

    pub fn is_bad(self) -> bool {
        !matches!(self, Status::Passed | Status::Unavailable)
    }
}

/// The exact versions that a cell installs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pair {
    pub torch: String,
    pub fbgemm: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CellResult {
    pub status: Status,
    /// A fingerprint of all that would make a pass stale.
    pub inputs: String,
    pub versions: Option<Pair>,
    /// In full, once the environment exists.
    pub python: Option<Version>,
    pub seconds: f64,
    /// Seconds since 1970. The later of two results for a cell wins a merge.
    pub ended: u64,
    pub detail: String,
    pub files: Vec<FileResult>,
}

impl Record for CellResult {
    const FORMAT: u64 = 1;
}

impl CellResult {
    /// To put after the status; empty for a cell that did not run to its end.
    pub fn time(&self) -> String {
        if self.seconds > 0.0 {
            format!(" {}", crate::base::format::duration(self.seconds))
        } else {
            String::new()
        }
    }

    pub fn new(status: Status) -> CellResult {
        CellResult {
            status,
            inputs: String::new(),
            versions: None,
            python: None,
            seconds: 0.0,
            ended: std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            detail: String::new(),
            files: Vec::new(),
        }
    }

    pub fn because(self, detail: impl AsRef<str>) -> CellResult {
        CellResult { detail: crate::report::redact_text(detail.as_ref()), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_split_any_matrix_exactly() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let (of, index) = (rng.usize(1..40), rng.usize(..1000));
            let shards =
                (0..=of + 1).filter_map(|number| format!(" {number} / {of}").parse::<Shard>().ok());
            assert_eq!(shards.filter(|shard| shard.takes(index)).count(), 1);
        }
    }
}
