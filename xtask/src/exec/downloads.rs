//! Telling the user's work in a clone of FetchContent's or ExternalProject's from what its patch step has done.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Executor;
use super::record::Record;
use super::repositories::{GitRepository, LocalWork};
use crate::base::fingerprint::stored_file_fingerprint;

/// What the builds have changed in a download. It is stored in the git directory, and so goes wherever that does.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct BuildsChanges {
    changes: BTreeSet<String>,
}

impl Record for BuildsChanges {
    const FORMAT: u64 = 1;
}

/// A later edit to the same file gives another text.
fn state_of(work: &LocalWork) -> String {
    let plain_file = work.file.as_deref().filter(|file| file.is_file());
    let digest = plain_file.and_then(|file| stored_file_fingerprint(file).ok());
    format!("{} {}", work.description, digest.unwrap_or_default())
}

pub(super) struct Download<'a>(pub &'a GitRepository);

impl Download<'_> {
    fn record_file(&self) -> PathBuf {
        self.0.git_dir.join("xtask-download.json")
    }

    fn recorded(&self) -> Result<BuildsChanges> {
        Ok(BuildsChanges::load(&self.record_file())?.unwrap_or_default())
    }

    /// The changes that no build is known to have made. CMake renews its stamps, so they cannot tell.
    pub fn users_work(&self, exec: &Executor) -> Result<Vec<LocalWork>> {
        let (recorded, mut changes) = (self.recorded()?, self.changes(exec)?);
        changes.retain(|work| !recorded.changes.contains(&state_of(work)));
        Ok(changes)
    }

    /// Adds to the record the changes for which `is_the_builds`.
    pub fn record(
        &self,
        exec: &Executor,
        is_the_builds: impl Fn(&LocalWork) -> bool,
    ) -> Result<()> {
        let (recorded, changes) = (self.recorded()?, self.changes(exec)?);
        let states = changes.iter().map(|work| (is_the_builds(work), state_of(work)));
        let builds = states.filter(|(is_new, state)| *is_new || recorded.changes.contains(state));
        let record = BuildsChanges { changes: builds.map(|(_, state)| state).collect() };
        if record == recorded { Ok(()) } else { record.store(exec, &self.record_file()) }
    }

    fn changes(&self, exec: &Executor) -> Result<Vec<LocalWork>> {
        let mut changes = exec.all_work_in(self.0)?;
        // A repository inside this one is judged by itself.
        changes.retain(|work| !work.file.as_deref().is_some_and(Path::is_dir));
        let list =
            self.0.git(["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]);
        // git fails for a clone that was killed as it started, which has no branch.
        let refs = exec.try_read(list)?.unwrap_or_default();
        let remote =
            refs.lines().filter_map(|name| name.strip_prefix("refs/remotes/")?.split_once('/'));
        let remote: BTreeSet<&str> = remote.map(|(_, branch)| branch).collect();
        let own = refs.lines().filter_map(|name| name.strip_prefix("refs/heads/"));
        for branch in own.filter(|branch| !remote.contains(branch)) {
            changes.push(LocalWork::in_history(format!("the branch {branch}")));
        }
        Ok(changes)
    }
}
