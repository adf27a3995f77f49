//! A user's partial clone, which cannot be fetched from because it lacks files of its own commits.
//!
//! The cached clone reads its objects in place, and fetches the missing ones from its promisor remotes.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::{files, paths};
use crate::exec::{Executor, Ours};
use crate::host::git;

pub struct PartialClone {
    git_dir: PathBuf,
    /// The URLs of the remotes that have the missing objects.
    promisors: Vec<String>,
}

impl PartialClone {
    /// Returns `None` if the repository is no partial clone.
    pub fn of(exec: &Executor, repository: &Path) -> Result<Option<PartialClone>> {
        let pattern = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        let settings = git::ask(exec, repository, ["config", "--get-regexp", pattern])?;
        let mut promisors = Vec::new();
        for line in settings.unwrap_or_default().lines() {
            let remote = line
                .strip_prefix("extensions.partialclone ")
                .or_else(|| line.strip_prefix("remote.")?.strip_suffix(".promisor true"));
            let Some(remote) = remote else { continue };
            promisors.extend(git::ask(exec, repository, ["ls-remote", "--get-url", remote])?);
        }
        if promisors.is_empty() {
            return Ok(None);
        }
        let git_dir = exec.read(git::git(repository, ["rev-parse", "--git-common-dir"]))?;
        Ok(Some(PartialClone {
            git_dir: paths::absolute_from(repository, git_dir.as_ref()),
            promisors,
        }))
    }

    /// The remotes go on the command line and not into a file, since a URL may hold a password.
    pub fn git_options(&self) -> Vec<String> {
        let settings = self.promisors.iter().enumerate().flat_map(|(number, url)| {
            [format!("url={url}"), "promisor=true".to_owned()]
                .map(|setting| format!("remote.promisor{number}.{setting}"))
        });
        settings.flat_map(|setting| ["-c".to_owned(), setting]).collect()
    }

    pub fn share_objects_with(&self, exec: &Executor, borrower: &Path) -> Result<()> {
        let objects = format!("{}\n", self.git_dir.join("objects").display());
        exec.write(&borrower.join("objects/info/alternates"), objects)?;
        match files::read(self.git_dir.join("shallow"))? {
            Some(oldest_commits) => exec.write(&borrower.join("shallow"), oldest_commits),
            None => exec.discard(&borrower.join("shallow"), Ours::Cached),
        }
    }
}
