//! The tests that failed in an environment, for `--last-failed`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::results::FileResult;
use super::selection::TestFile;
use crate::exec::Executor;
use crate::exec::record::Record;

#[derive(Default, Serialize, Deserialize)]
pub struct LastFailed {
    /// The key is a file's path. A file with no test listed has to run whole.
    files: BTreeMap<String, BTreeSet<String>>,
}

impl Record for LastFailed {
    const FORMAT: u64 = 1;
}

fn key(file: &TestFile) -> String {
    file.path.display().to_string()
}

impl LastFailed {
    fn file(prefix: &Path) -> PathBuf {
        prefix.join("xtask-last-failed.json")
    }

    pub fn of(prefix: &Path) -> Result<LastFailed> {
        Ok(LastFailed::load(&LastFailed::file(prefix))?.unwrap_or_default())
    }

    pub fn among(&self, files: &[TestFile]) -> Vec<TestFile> {
        let failed = |file: &TestFile| {
            let only = self.files.get(&key(file))?.iter().cloned().collect();
            Some(TestFile { only, ..file.clone() })
        };
        files.iter().filter_map(failed).collect()
    }

    /// The failures of tests that were left out still stand.
    pub fn update(
        mut self,
        exec: &Executor,
        prefix: &Path,
        ran: &[(&TestFile, &FileResult)],
    ) -> Result<()> {
        let before = self.files.clone();
        for (file, result) in ran {
            let earlier = self.files.remove(&key(file));
            let earlier = if result.is_filtered || !file.named.is_empty() { earlier } else { None };
            if result.is_cut_short || earlier.as_ref().is_some_and(BTreeSet::is_empty) {
                self.files.insert(key(file), BTreeSet::new());
                continue;
            }
            let mut failed = earlier.unwrap_or_default();
            failed.retain(|name| !result.tests.iter().any(|test| test.name == *name));
            let now = result.tests.iter().filter(|test| test.outcome.is_failure());
            failed.extend(now.map(|test| test.name.clone()));
            if !failed.is_empty() {
                self.files.insert(key(file), failed);
            }
        }
        if self.files == before { Ok(()) } else { self.store(exec, &LastFailed::file(prefix)) }
    }
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<LastFailed>("stored-0.2/xtask-last-failed.json", &[]);
}
