//! A commit's finished build, for those who run it.

use std::path::PathBuf;

use anyhow::Result;

use super::destination::{BENCH, DYNA_BENCH};
use super::occupant::LIBRARY;
use super::record::BuildRecord;
use crate::base::fingerprint::stored_fingerprint;

#[derive(Clone)]
pub struct Build {
    pub name: String,
    pub id: String,
    /// The same for as long as its files are.
    pub contents: String,
    dir: PathBuf,
    record: BuildRecord,
}

impl Build {
    pub(super) fn at(dir: PathBuf, name: &str) -> Result<Build> {
        let Some(record) = BuildRecord::of(&dir)? else {
            fail!("the build in {} has just been removed", dir.display(); "run this again");
        };
        Ok(Build {
            name: name.to_owned(),
            id: record.commit.clone(),
            contents: stored_fingerprint(record.digests.values()),
            dir,
            record,
        })
    }

    pub fn has_code_of(&self, other: &Build) -> bool {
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
