//! The `--out` directory. Only what an earlier `results.json` lists is replaced.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::results::TimingResults;
use super::suite::ProblemSuite;
use super::{dat, page};
use crate::base::{bucket, files, paths};
use crate::exec::record::Record;
use crate::exec::{Executor, Lock, Ours};

const RESULTS: &str = "results.json";
const MARKDOWN: &str = "summary.md";
const PAGE: &str = "index.html";

#[derive(Serialize, Deserialize)]
struct StoredResults {
    /// The run's other files.
    files: Vec<PathBuf>,
    comparisons: serde_json::Value,
    #[serde(flatten)]
    rest: serde_json::Value,
}

impl Record for StoredResults {
    const FORMAT: u64 = 1;
}

pub struct ResultsDir {
    dir: PathBuf,
    _lock: Lock,
}

impl ResultsDir {
    pub fn claim(exec: &Executor, dir: &Path) -> Result<ResultsDir> {
        let dir = paths::resolve(&paths::absolute(dir));
        paths::require_writable_dir(&dir, "the results directory", "choose another with --out")?;
        let Some(lock) = exec.try_lock(&bucket::lock_file_for(&dir.join(RESULTS)))? else {
            refuse!("another run writes its results to {}", dir.display(); "choose another directory with --out");
        };
        let out = ResultsDir { dir, _lock: lock };
        out.require_room()?;
        Ok(out)
    }

    /// The files of an earlier run, with its record last.
    fn earlier(&self) -> Result<Vec<PathBuf>> {
        let Some(stored) = StoredResults::load(&self.dir.join(RESULTS))? else {
            return Ok(Vec::new());
        };
        let stays_inside =
            |file: &PathBuf| file.components().all(|part| matches!(part, Component::Normal(_)));
        let listed = stored.files.into_iter().filter(stays_inside).chain([RESULTS.into()]);
        Ok(listed.map(|file| self.dir.join(file)).collect())
    }

    fn require_room(&self) -> Result<()> {
        let (ours, data) = (self.earlier()?, self.dir.join(dat::DIR));
        let reports = [RESULTS, MARKDOWN, PAGE].map(|name| self.dir.join(name));
        let mut in_the_way: Vec<PathBuf> =
            reports.into_iter().chain(files::matching(&data, "*/*.dat")).collect();
        in_the_way
            .retain(|file| paths::is_present(file) && (file.is_symlink() || !ours.contains(file)));
        in_the_way.extend(files::matching(&data, "*").into_iter().filter(|dir| dir.is_symlink()));
        if data.is_symlink() || data.is_file() {
            in_the_way.push(data);
        }
        match in_the_way.first() {
            None => Ok(()),
            Some(file) => refuse!(
                "{} is not this tool's, and stands where its results go", file.display();
                "give --out a directory of its own"
            ),
        }
    }

    pub fn clear(&self, exec: &Executor) -> Result<()> {
        for file in self.earlier()? {
            exec.discard(&file, Ours::Listed(&self.dir))?;
            exec.discard_empty_dirs(file.parent().unwrap_or(&self.dir), &self.dir.join(dat::DIR));
        }
        Ok(())
    }

    pub fn write(
        &self,
        exec: &Executor,
        results: &TimingResults,
        suite: &ProblemSuite,
    ) -> Result<()> {
        // Hours may have passed since `claim` checked. The samples are kept, so a second try is quick.
        self.require_room().map_err(crate::base::failure::no_longer_a_refusal)?;
        let mut files = dat::files(&results.comparisons, suite);
        files.extend([(MARKDOWN.into(), results.markdown()), (PAGE.into(), page::render(results))]);
        let mut stored = serde_json::to_value(results)?;
        stored["files"] = serde_json::to_value(files.keys().collect::<Vec<_>>())?;
        // The record is written first, so that a killed run leaves no file that it does not list.
        serde_json::from_value::<StoredResults>(stored)?.store(exec, &self.dir.join(RESULTS))?;
        files.iter().try_for_each(|(name, text)| exec.write(&self.dir.join(name), text))?;
        exec.report.fact("report", self.dir.join(PAGE).display());
        Ok(())
    }
}

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<StoredResults>("stored-0.2/results.json", &[]);
    crate::exec::record::assert_opens_whole::<StoredResults>(
        "stored-0.2/results-of-bisect.json",
        &[],
    );
}
