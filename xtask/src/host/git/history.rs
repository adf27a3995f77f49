//! Reading a repository's commits without checking them out.

use std::path::Path;

use anyhow::Result;

use super::repository::{Commit, SourceRepository};
use crate::base::text::without_colour;
use crate::exec::Executor;

impl SourceRepository {
    /// Returns the hash of the object that `name` means, such as `HASH^` or `HASH:PATH`.
    pub fn object(&self, exec: &Executor, name: &str) -> Result<Option<String>> {
        exec.ask(self.reader(["rev-parse", "--quiet", "--verify", name]))
    }

    /// Lists the commits of `range` by first parents, oldest first. With `paths`, only those that touch one.
    pub fn first_parents(
        &self,
        exec: &Executor,
        range: &str,
        paths: &[&str],
    ) -> Result<Vec<String>> {
        let mut list = self.reader(["rev-list", "--first-parent", "--reverse", range, "--"]);
        Ok(exec.read(list.args(paths))?.lines().map(str::to_owned).collect())
    }

    /// Writes `tree`, such as `HASH:DIR`, to the zip file `to`.
    pub fn archive(&self, exec: &Executor, tree: &str, to: &Path) -> Result<()> {
        exec.read(self.reader(["archive", "--format=zip", tree, "--output"]).arg(to)).map(drop)
    }

    pub fn subject(&self, exec: &Executor, commit: &Commit) -> Result<String> {
        if commit.is_working_tree() {
            return Ok("(your uncommitted edits)".to_owned());
        }
        let log =
            self.reader(["log", "-1", "--no-show-signature", "--format=%s", &commit.hash, "--"]);
        Ok(without_colour(&exec.read(log)?))
    }
}
