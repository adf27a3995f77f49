//! What `git reset --hard origin/main` would take from the user's test suite.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::paths;
use crate::base::text::quote;
use crate::exec::Executor;
use crate::host::git::{self, git};

pub struct LocalWork {
    /// The words that follow the suite's path in a refusal.
    pub problem: String,
    pub cure: String,
}

/// The path of a file that exists while the suite is being updated.
pub fn updating_mark(exec: &Executor, suite: &Path) -> Result<PathBuf> {
    Ok(Path::new(&exec.read(git(suite, ["rev-parse", "--absolute-git-dir"]))?)
        .join("xtask-updating"))
}

pub fn find(exec: &Executor, suite: &Path) -> Result<Option<LocalWork>> {
    let followed = exec.read(git(suite, ["rev-parse", "--symbolic-full-name", "@{upstream}"]))?;
    if followed != "refs/remotes/origin/main" {
        let branch = exec.read(git(suite, ["rev-parse", "--abbrev-ref", "HEAD"]))?;
        return Ok(Some(LocalWork {
            problem: format!(
                "is on the branch {branch}, which the update would reset to origin/main"
            ),
            cure: format!("run `git -C {} checkout main`", quote(suite)),
        }));
    }
    let discarded = |what: String| {
        let problem = format!("has {what}, which the update would discard");
        Ok(Some(LocalWork { problem, cure: "save them elsewhere".to_owned() }))
    };
    let was_cut_short = updating_mark(exec, suite)?.exists();
    for (what, files) in [
        ("local changes", git::edited_files(exec, suite, &[])?),
        ("untracked files", in_the_way(exec, suite)?),
    ] {
        for file in files {
            if !(was_cut_short && is_from_update(exec, suite, &file)?) {
                return discarded(format!("{what}, such as {file}"));
            }
        }
    }
    if !exec.read(git(suite, ["rev-list", "--max-count=1", "origin/main..HEAD", "--"]))?.is_empty()
    {
        return discarded("local commits".to_owned());
    }
    Ok(None)
}

fn names(listed: &str) -> impl Iterator<Item = &str> {
    listed.split_terminator('\0')
}

/// The untracked files that stand where origin/main has a file, or needs a directory.
fn in_the_way(exec: &Executor, suite: &Path) -> Result<Vec<String>> {
    let added =
        ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", "HEAD", "origin/main", "--"];
    let added = exec.read(git(suite, added))?;
    let is_no_directory = |path: &Path| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
    let mut taken: Vec<&Path> = Vec::new();
    for file in names(&added).map(Path::new) {
        if paths::is_present(&suite.join(file)) {
            taken.push(file);
        }
        let parents = file.ancestors().skip(1).filter(|dir| dir.file_name().is_some());
        taken.extend(parents.filter(|dir| is_no_directory(&suite.join(dir))));
    }
    if taken.is_empty() {
        return Ok(Vec::new());
    }
    let untracked = exec.read(
        git(suite, ["--literal-pathspecs", "ls-files", "-z", "--others", "--"]).args(taken),
    )?;
    Ok(names(&untracked).map(str::to_owned).collect())
}

/// An update that was killed leaves files that are gone, still empty, or already as in origin/main.
fn is_from_update(exec: &Executor, suite: &Path, file: &str) -> Result<bool> {
    let path = suite.join(file);
    if !path.try_exists()? || path.metadata()?.len() == 0 {
        return Ok(true);
    }
    let upstream = format!("origin/main:{file}");
    let wanted = git::ask(exec, suite, ["rev-parse", "--quiet", "--verify", &upstream])?;
    Ok(path.is_file() && wanted == Some(exec.read(git(suite, ["hash-object", "--", file]))?))
}
