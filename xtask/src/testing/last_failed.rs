//! The tests that failed in an environment or in a build tree, for `--last-failed`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::results::FileResult;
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

impl LastFailed {
    pub fn read_from(record: &Path) -> Result<LastFailed> {
        Ok(LastFailed::load(record)?.unwrap_or_default())
    }

    /// Gives `None` if nothing in the file failed, and no name if all of it is to run.
    pub fn tests_of(&self, file: &Path) -> Option<&BTreeSet<String>> {
        self.files.get(&file.display().to_string())
    }

    /// The failures of tests that were left out still stand. If the record cannot be stored, the run fails at its end.
    pub fn update<'a>(
        mut self,
        exec: &Executor,
        record: &Path,
        ran: impl IntoIterator<Item = (&'a Path, &'a FileResult)>,
    ) {
        let before = self.files.clone();
        for (file, result) in ran {
            let key = file.display().to_string();
            let earlier = self.files.remove(&key).filter(|_| result.is_filtered);
            let is_whole_in_doubt = result.is_cut_short && result.chosen.is_empty();
            if is_whole_in_doubt || earlier.as_ref().is_some_and(BTreeSet::is_empty) {
                self.files.insert(key, BTreeSet::new());
                continue;
            }
            let mut failed = earlier.unwrap_or_default();
            result.tests.iter().for_each(|test| _ = failed.remove(&test.name));
            let now = result.tests.iter().filter(|test| test.outcome.is_failure());
            failed.extend(now.map(|test| test.name.clone()));
            if result.is_cut_short {
                failed.extend(result.chosen.iter().cloned());
            }
            if !failed.is_empty() {
                self.files.insert(key, failed);
            }
        }
        if self.files != before
            && let Err(error) = self.store(exec, record)
        {
            exec.report.lose(&error);
        }
    }
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<LastFailed>("stored-0.2/xtask-last-failed.json", &[]);
}
