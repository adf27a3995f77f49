//! Running git, and getting any commit of a repository into a clone in the cache.

mod clone;
mod history;
mod names;
mod partial;
mod repository;
mod snapshot;
mod submodules;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

pub use self::repository::{Commit, SourceRepository};
pub use self::snapshot::WORKING_TREE;
use crate::base::failure::{Failure, FailureKind};
use crate::base::files;
use crate::base::text::{join, quote, unique};
use crate::diagnose::known_cure;
use crate::exec::{Executor, Ours};

/// `git -C dir <words>`.
pub fn git<const N: usize>(dir: &Path, words: [&str; N]) -> Command {
    cmd!("git -C {dir} {words...}")
}

/// Like `git`, for a repository that the tool made. If `dir` has lost its `.git`, git fails instead of looking for a
/// repository around it.
pub fn git_in_own<const N: usize>(dir: &Path, words: [&str; N]) -> Command {
    cmd!("git -C {dir} --git-dir=.git {words...}")
}

/// Returns what git prints in `dir`, or `None` if it answers no or `dir` is in no repository. A repository that git
/// cannot read, such as another user's, is refused.
pub fn ask<const N: usize>(
    exec: &Executor,
    dir: &Path,
    words: [&str; N],
) -> Result<Option<String>> {
    answer(exec, dir, words[0], git(dir, words))
}

/// Like `ask`, but also returns `None` if `dir` is not itself the top of a repository.
pub fn ask_own<const N: usize>(
    exec: &Executor,
    dir: &Path,
    words: [&str; N],
) -> Result<Option<String>> {
    answer(exec, dir, words[0], git_in_own(dir, words))
}

fn answer(exec: &Executor, dir: &Path, verb: &str, mut git: Command) -> Result<Option<String>> {
    if !dir.is_dir() {
        return Ok(None);
    }
    let answer = exec.probe(git.env("LC_ALL", "C"))?;
    let is_outside = ["not a git repository", "must be run in a work tree"]
        .iter()
        .any(|sign| answer.stderr.contains(sign));
    match answer.status.code() {
        Some(0) => Ok(Some(answer.stdout.trim_end_matches('\n').to_owned())),
        Some(1) => Ok(None),
        _ if is_outside => Ok(None),
        _ => {
            let said =
                answer.stderr.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned);
            let problem = format!("`git {verb}` failed in {}", dir.display());
            Err(Failure::new(FailureKind::Refused, problem).details(said).into())
        }
    }
}

/// The top of the checkout that holds `dir`.
pub fn top_level(exec: &Executor, dir: &Path) -> Result<Option<PathBuf>> {
    Ok(ask(exec, dir, ["rev-parse", "--show-toplevel"])?.map(PathBuf::from))
}

/// The full hash of the commit that `name` means in `repository`.
pub fn commit_of(exec: &Executor, repository: &Path, name: &str) -> Result<Option<String>> {
    let commit = format!("{name}^{{commit}}");
    ask(exec, repository, ["rev-parse", "--quiet", "--verify", "--end-of-options", &commit])
}

/// The tracked files with changes that are not committed, as paths from the top. `options` are `git status`'s.
pub fn edited_files(exec: &Executor, checkout: &Path, options: &[&str]) -> Result<Vec<String>> {
    let mut status = git(checkout, ["--no-optional-locks", "status", "--porcelain", "-z"]);
    status.args(["--no-renames", "--untracked-files=no"]).args(options);
    let Some(listed) = answer(exec, checkout, "status", status)? else {
        refuse!("`git status` failed in {}", checkout.display(); "repair that checkout");
    };
    let mut edited = Vec::new();
    for line in listed.split_terminator('\0') {
        if !exec.is_only_line_ends(git(checkout, []), line)? {
            edited.extend(line.get(3..).map(str::to_owned));
        }
    }
    Ok(edited)
}

/// Lists the empty submodules under `dir`, as paths from it. `dir` may be a project inside a monorepo.
pub fn empty_submodules(dir: &Path) -> Vec<String> {
    let listed_in = |top: &Path| {
        let settings = files::read_best_effort(top.join(".gitmodules"));
        let pairs = settings.lines().filter_map(|line| line.split_once('='));
        let paths = pairs.filter(|(key, _)| key.trim() == "path");
        paths.map(|(_, path)| top.join(path.trim().trim_matches('"'))).collect::<Vec<_>>()
    };
    let empty = dir
        .ancestors()
        .take(3)
        .flat_map(listed_in)
        .filter(|path| files::entries(path).is_ok_and(|entries| entries.is_empty()));
    unique(empty.filter_map(|path| Some(path.strip_prefix(dir).ok()?.display().to_string())))
}

/// `empty` are the submodules that are missing.
pub fn submodule_cure(dir: &Path, empty: &[String]) -> String {
    let has_submodules = |top: &Path| top.join(".git").exists() && top.join(".gitmodules").exists();
    let fetch = if dir.ancestors().take(3).any(has_submodules) {
        format!("run `git -C {} submodule update --init --recursive`", quote(dir))
    } else {
        "an archive comes without its submodules; get the source with `git clone --recurse-submodules`".to_owned()
    };
    let others = empty.iter().filter_map(|path| known_cure(path.rsplit('/').next()?));
    join([fetch].into_iter().chain(others), "; or ")
}

/// Removes the lock files that a killed git left. The caller must know that no git runs in `git_dir`.
pub fn remove_stale_locks(exec: &Executor, git_dir: &Path, patterns: &[&str]) -> Result<()> {
    patterns
        .iter()
        .flat_map(|pattern| files::matching(git_dir, pattern))
        .try_for_each(|lock| exec.discard(&lock, Ours::Listed(git_dir)))
}
