//! A commit's finished build, as the timing commands use it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::record::BuildRecord;
use crate::base::fingerprint::stored_fingerprint;

/// `rocfft-perf` takes a destination for built when this file exists, so it is removed first and added last.
pub const LIBRARY: &str = "lib/librocfft.so";
pub const BENCH: &str = "rocfft-bench";
pub const DYNA_BENCH: &str = "dyna-rocfft-bench";

#[derive(Clone)]
pub struct CommitBuild {
    pub name: String,
    pub id: String,
    /// A digest of the build's files.
    pub contents: String,
    dir: PathBuf,
    record: BuildRecord,
}

impl CommitBuild {
    pub(super) fn at(dir: &Path, name: &str) -> Result<CommitBuild> {
        let Some(record) = BuildRecord::of(dir)? else {
            fail!("the build in {} has just been removed", dir.display(); "run this again");
        };
        let (id, contents) = (record.commit.clone(), stored_fingerprint(record.digests.values()));
        Ok(CommitBuild { name: name.to_owned(), id, contents, dir: dir.to_owned(), record })
    }

    pub fn has_code_of(&self, other: &CommitBuild) -> bool {
        self.record.code.is_some() && self.record.code == other.record.code
    }

    pub fn require_unchanged(&self) -> Result<()> {
        if !self.record.is_intact_in(&self.dir) {
            fail!("another run has replaced the build in {}", self.dir.display(); "run this again");
        }
        Ok(())
    }

    pub fn library(&self) -> PathBuf {
        self.dir.join(LIBRARY)
    }

    pub fn bench(&self) -> PathBuf {
        self.dir.join(BENCH)
    }

    pub fn dyna_bench(&self) -> PathBuf {
        self.dir.join(DYNA_BENCH)
    }
}
