//! `xtask-build.json`: what made a destination's build, and which files are that build.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::settings::RecordedInputs;
use crate::base::files;
use crate::base::fingerprint::stored_file_fingerprint;
use crate::exec::record::Record;

pub const RECORD: &str = "xtask-build.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BuildRecord {
    pub commit: String,
    pub name: String,
    pub repository: String,
    pub compiler_version: String,
    #[serde(flatten)]
    pub inputs: RecordedInputs,
    /// The build's files, each with its size and time. All other files are the user's.
    pub files: BTreeMap<PathBuf, String>,
    /// The digest of each file, which still matches after the directory has been copied.
    #[serde(default)]
    pub digests: BTreeMap<PathBuf, String>,
    /// A digest that is equal for two builds whose libraries have the same code.
    pub code: Option<String>,
}

impl Record for BuildRecord {
    const FORMAT: u64 = 1;
}

impl BuildRecord {
    pub fn of(dir: &Path) -> Result<Option<BuildRecord>> {
        let stays_inside =
            |file: &PathBuf| file.components().all(|part| matches!(part, Component::Normal(_)));
        let record = BuildRecord::load(&dir.join(RECORD))?;
        match record {
            Some(record) if record.files.keys().all(stays_inside) => record.migrated(dir).map(Some),
            _ => Ok(None),
        }
    }

    /// The first release stored no digests. Each file that still has its recorded size gets its present one.
    fn migrated(mut self, dir: &Path) -> Result<BuildRecord> {
        if self.digests.is_empty() {
            for (name, stamp) in &self.files {
                let file = dir.join(name);
                if stamp_of(&file).split('@').next() == stamp.split('@').next() {
                    self.digests.insert(name.clone(), digest_of(&file)?);
                }
            }
        }
        Ok(self)
    }

    /// Records these files of `dir` as the build.
    pub fn list(&mut self, dir: &Path, names: &[PathBuf]) -> Result<()> {
        self.files = names.iter().map(|name| (name.clone(), stamp_of(&dir.join(name)))).collect();
        let digest = |name: &PathBuf| Ok((name.clone(), digest_of(&dir.join(name))?));
        self.digests = names.iter().map(digest).collect::<Result<_>>()?;
        Ok(())
    }

    pub fn is_intact_in(&self, dir: &Path) -> bool {
        self.files.iter().all(|(name, stamp)| stamp_of(&dir.join(name)) == *stamp)
    }

    /// Whether a listed file still has the contents that it was listed with.
    pub fn is_unchanged(&self, dir: &Path, name: &Path) -> Result<bool> {
        let file = dir.join(name);
        Ok(stamp_of(&file) == self.files[name]
            || self.digests.get(name) == Some(&digest_of(&file)?))
    }
}

fn stamp_of(file: &Path) -> String {
    std::fs::read_link(file)
        .map_or_else(|_| files::stamp(file), |target| format!("-> {}", target.display()))
}

pub fn digest_of(file: &Path) -> Result<String> {
    if file.is_symlink() || !file.is_file() {
        return Ok(stamp_of(file));
    }
    stored_file_fingerprint(file).with_context(|| format!("cannot read {}", file.display()))
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    // `outside` only served to skip a build, which the caches now do.
    crate::exec::record::assert_opens_whole::<BuildRecord>(
        "stored-0.2/xtask-build.json",
        &["outside"],
    );
}
