//! One Python with one variant, and how it ended.

use serde::{Deserialize, Serialize};

use crate::base::format::{date, duration};
use crate::base::version::Version;
use crate::exec::record::Record;
use crate::python::PythonVersion;
use crate::tasks::fbgemm::Variant;
use crate::tasks::fbgemm::testing::Provenance;
use crate::testing::{FileResult, flaky_tests};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub python: PythonVersion,
    pub variant: Variant,
}

impl Cell {
    /// Names its Python and its variant, as a message would.
    pub fn versions(&self) -> [String; 2] {
        [format!("Python {}", self.python), self.variant.to_string()]
    }

    /// The cell's directory has this name too.
    pub fn name(&self) -> String {
        format!("py{}-{}", self.python, self.variant.to_string().replace('/', ""))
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

/// A cell installs exactly these versions.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pair {
    pub torch: String,
    pub fbgemm: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CellResult {
    pub status: Status,
    /// A pass is stale once this fingerprint has changed.
    pub inputs: String,
    pub versions: Option<Pair>,
    /// Python's full version is known once the environment exists.
    pub python: Option<Version>,
    pub seconds: f64,
    /// This is Unix time. The later of two results for a cell wins a merge.
    pub ended: u64,
    pub detail: String,
    pub files: Vec<FileResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wheel: Option<WheelDigest>,
    /// A file is called flaky, but the result does not show that each of its tests passed in the end.
    #[serde(skip)]
    pub may_hide_a_failure: bool,
}

/// A local wheel needs a digest, since it keeps its name when it is built again.
#[derive(Clone, Serialize, Deserialize)]
pub struct WheelDigest {
    pub name: String,
    pub digest: String,
}

impl Record for CellResult {
    const FORMAT: u64 = 1;
}

impl CellResult {
    pub fn lacks_gpu(&self) -> bool {
        self.provenance.as_ref().is_some_and(Provenance::lacks_gpu)
    }

    /// Lists what makes a pass less convincing.
    pub fn doubts(&self) -> Vec<&'static str> {
        let mut doubts = Vec::new();
        if self.status == Status::Passed {
            doubts.extend(self.lacks_gpu().then_some("no GPU"));
            doubts.extend((!flaky_tests(&self.files).is_empty()).then_some("flaky"));
        }
        doubts
    }

    /// Returns the status with its doubts, as in `passed, no GPU`.
    pub fn word(&self) -> String {
        [vec![self.status.word()], self.doubts()].concat().join(", ")
    }

    /// Lists as much as is known of what was tested, where and when.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        if self.provenance.as_ref().is_none_or(|provenance| provenance.installed.is_none()) {
            if let Some(Pair { torch, fbgemm }) = self.versions.clone() {
                facts.extend([("FBGEMM", fbgemm), ("torch", torch)]);
            }
            facts.extend(self.python.as_ref().map(|python| ("Python", python.to_string())));
        }
        if let Some(WheelDigest { name, digest }) = &self.wheel {
            facts.push(("wheel", format!("{name} ({digest:.8})")));
        }
        match &self.provenance {
            Some(provenance) => facts.extend(provenance.facts()),
            None if self.status == Status::NotRun => {}
            None => facts.push(("date", date(self.ended))),
        }
        facts
    }

    /// Returns the duration with a space before it, or nothing for a cell that did not run to its end.
    pub fn time(&self) -> String {
        if self.seconds > 0.0 { format!(" {}", duration(self.seconds)) } else { String::new() }
    }

    pub fn new(status: Status) -> CellResult {
        CellResult {
            may_hide_a_failure: false,
            status,
            inputs: String::new(),
            versions: None,
            wheel: None,
            python: None,
            seconds: 0.0,
            ended: std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            detail: String::new(),
            files: Vec::new(),
            provenance: None,
        }
    }

    pub fn because(self, detail: impl AsRef<str>) -> CellResult {
        CellResult { detail: crate::report::redact_text(detail.as_ref()), ..self }
    }
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<CellResult>("stored-0.2/result.json", &[]);
}
