//! Reading what commits hold, without checking them out.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::repository::{Commit, Repository};
use crate::base::text::without_colour;
use crate::exec::Executor;
use crate::host::git;
use crate::tasks::rocfft::library::ROCFFT;

impl Repository {
    /// rocFFT's directory in the user's checkout, if there is one.
    pub fn working_tree(&self, exec: &Executor) -> Result<Option<PathBuf>> {
        let Some(local) = self.local_checkout() else { return Ok(None) };
        let Some(top) = git::top_level(exec, local)? else { return Ok(None) };
        let in_monorepo = top.join(ROCFFT.in_monorepo);
        Ok(Some(if in_monorepo.exists() { in_monorepo } else { top }))
    }

    pub(super) fn has(&self, exec: &Executor, hash: &str, path: &str) -> Result<bool> {
        Ok(exec
            .ask(self.reader(["rev-parse", "--quiet", "--verify", &format!("{hash}:{path}")]))?
            .is_some())
    }

    /// Writes rocFFT's directory `dir` to the zip file `to`, if the commit has `file` there.
    pub fn archive(
        &self,
        exec: &Executor,
        commit: &Commit,
        dir: &str,
        file: &str,
        to: &Path,
    ) -> Result<bool> {
        let hash = self.committed(commit);
        for dir in [format!("{}/{dir}", ROCFFT.in_monorepo), dir.to_owned()] {
            if commit.is_known() && self.has(exec, hash, &format!("{dir}/{file}"))? {
                exec.read(
                    self.reader(["archive", "--format=zip", &format!("{hash}:{dir}"), "--output"])
                        .arg(to),
                )?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn subject(&self, exec: &Executor, commit: &Commit) -> Result<String> {
        if commit.is_working_tree() {
            return Ok("(your uncommitted edits)".to_owned());
        }
        let subject = exec.read(self.reader([
            "log",
            "-1",
            "--no-show-signature",
            "--format=%s",
            &commit.hash,
            "--",
        ]))?;
        Ok(without_colour(&subject))
    }
}
