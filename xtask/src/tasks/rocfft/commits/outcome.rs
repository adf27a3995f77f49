//! What became of each commit: the table at the end, and the exit code.

use anyhow::Result;
use serde_json::json;

use super::destination::Destination;
use super::finished::CommitBuild;
use super::record::BuildRecord;
use crate::base::format::{count, table};
use crate::base::text::join;
use crate::exec::Executor;
use crate::host::git::Commit;

#[derive(Clone, Copy, PartialEq)]
pub enum CommitStatus {
    UpToDate,
    Built,
    Failed,
}

impl CommitStatus {
    fn word(self) -> &'static str {
        match self {
            CommitStatus::UpToDate => "up to date",
            CommitStatus::Built => "built",
            CommitStatus::Failed => "failed",
        }
    }
}

pub struct CommitResult<'a> {
    pub commit: &'a Commit,
    pub destination: &'a Destination,
    pub outcome: CommitStatus,
}

impl CommitResult<'_> {
    /// Returns `None` if the build failed, and in a dry run.
    pub fn build(&self, exec: &Executor) -> Result<Option<CommitBuild>> {
        if self.outcome == CommitStatus::Failed || exec.is_dry_run() {
            return Ok(None);
        }
        CommitBuild::at(self.destination.dir.clone(), &self.commit.name).map(Some)
    }

    fn code(&self) -> Result<Option<String>> {
        if self.outcome == CommitStatus::Failed {
            return Ok(None);
        }
        Ok(BuildRecord::of(&self.destination.dir)?.and_then(|record| record.code))
    }
}

pub fn conclude(exec: &Executor, all: &[CommitResult]) -> Result<()> {
    if !exec.is_dry_run() {
        show(exec, all)?;
    }
    let failed = all.iter().filter(|result| result.outcome == CommitStatus::Failed);
    let failed: Vec<&String> = failed.map(|result| &result.commit.name).collect();
    if !failed.is_empty() {
        fail!(
            "{} of {} did not build: {}",
            failed.len(),
            count(all.len(), "commit"),
            join(&failed, ", ")
        );
    }
    Ok(())
}

fn show(exec: &Executor, all: &[CommitResult]) -> Result<()> {
    let codes = all.iter().map(CommitResult::code).collect::<Result<Vec<_>>>()?;
    let (mut rows, mut data) = (Vec::new(), Vec::new());
    for (at, CommitResult { commit, destination, outcome }) in all.iter().enumerate() {
        let twin = codes[..at].iter().position(|code| code.is_some() && *code == codes[at]);
        let twin = twin.map(|first| &all[first].commit.name);
        let (name, id) = (&commit.name, commit.id());
        if let Some(twin) = twin {
            exec.report.note(format!("the code of {name} is identical to that of {twin}"));
        }
        let (word, dir) = (outcome.word(), destination.dir.display().to_string());
        data.push(json!({"name": name, "commit": id, "outcome": word, "destination": dir, "same_code_as": twin}));
        rows.push(vec![name.clone(), id.chars().take(12).collect(), word.to_owned(), dir]);
    }
    exec.report.result(&table(&rows), &json!({"builds": data}));
    Ok(())
}
