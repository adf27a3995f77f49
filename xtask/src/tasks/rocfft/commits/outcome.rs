//! What became of each commit: the table at the end, and the exit code.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::finished::CommitBuild;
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
    pub dir: &'a Path,
    pub status: CommitStatus,
    /// There is none after a failure, or in a dry run.
    pub build: Option<CommitBuild>,
}

pub fn conclude(exec: &Executor, all: &[CommitResult]) -> Result<()> {
    if !exec.is_dry_run() {
        show(exec, all);
    }
    let failed = all.iter().filter(|result| result.status == CommitStatus::Failed);
    let failed: Vec<&String> = failed.map(|result| &result.commit.name).collect();
    if !failed.is_empty() {
        let commits = count(all.len(), "commit");
        fail!("{} of {commits} did not build: {}", failed.len(), join(&failed, ", "));
    }
    Ok(())
}

fn show(exec: &Executor, all: &[CommitResult]) {
    let (mut rows, mut data) = (Vec::new(), Vec::new());
    for (at, CommitResult { commit, dir, status, build }) in all.iter().enumerate() {
        let mut earlier = all[..at].iter().filter_map(|result| result.build.as_ref());
        let twin = earlier.find(|other| build.as_ref().is_some_and(|it| it.has_code_of(other)));
        let twin = twin.map(|twin| &twin.name);
        let (name, id) = (&commit.name, commit.id());
        if let Some(twin) = twin {
            exec.report.note(format!("the code of {name} is identical to that of {twin}"));
        }
        let (word, dir) = (status.word(), dir.display().to_string());
        data.push(json!({"name": name, "commit": id, "outcome": word, "destination": dir, "same_code_as": twin}));
        rows.push(vec![name.clone(), id.chars().take(12).collect(), word.to_owned(), dir]);
    }
    exec.report.result(&table(&rows), &json!({"builds": data}));
}
