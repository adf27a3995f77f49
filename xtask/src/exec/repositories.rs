//! Recognising a git repository, and telling whether somebody's work is in one.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Executor;
use super::build_tree::is_build_tree;
use crate::base::failure::{Failure, FailureKind};
use crate::base::text::unique;
use crate::base::{files, paths};

/// What a clone's `.git` is called once its deletion has begun.
pub(super) const RETIRED: &str = ".xtask-old-git";
pub(super) const MOVE_CURE: &str = "move that repository elsewhere, or delete it yourself";
/// Prefixes of the reflog entries that only move to a commit, and make none.
const MOVES: [&str; 5] = ["clone:", "checkout:", "reset:", "branch:", "initial pull"];

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Clone,
    Bare,
    /// A worktree or a submodule, whose `.git` is a file that says where the history is.
    Linked,
}

pub struct GitRepository {
    pub dir: PathBuf,
    pub git_dir: PathBuf,
    pub layout: Layout,
}

impl GitRepository {
    /// The `.git` entry, or the directory itself for a bare repository.
    pub fn marker_path(&self) -> PathBuf {
        if self.layout == Layout::Bare { self.dir.clone() } else { self.dir.join(".git") }
    }

    pub fn git<const N: usize>(&self, words: [&str; N]) -> Command {
        let GitRepository { dir, git_dir, .. } = self;
        let mut git = cmd!("git -C {dir} --git-dir={git_dir} --work-tree=. --no-optional-locks");
        git.args(["-c", "core.fsmonitor=false"]).args(words);
        git
    }
}

/// The repository whose top is `dir`.
pub fn at(dir: &Path) -> Result<Option<GitRepository>> {
    let found = |git_dir, layout| Ok(Some(GitRepository { dir: dir.to_owned(), git_dir, layout }));
    let marker = dir.join(".git");
    if marker.is_file() {
        let text = files::read_or_empty(&marker)?;
        let named = Path::new(text.trim_start_matches("gitdir:").trim());
        let git_dir = paths::absolute_from(dir, named);
        // Wheels and copies of sources carry a submodule's `.git` along, and it then leads nowhere.
        let is_stray = !git_dir.try_exists()? && !named.iter().any(|part| part == "worktrees");
        return if is_stray { Ok(None) } else { found(git_dir, Layout::Linked) };
    }
    if paths::is_present(&marker) {
        return found(marker, Layout::Clone);
    }
    if dir.join("HEAD").is_file() && dir.join("objects").is_dir() {
        return found(dir.to_owned(), Layout::Bare);
    }
    Ok(None)
}

/// Something in a repository that exists nowhere else.
pub(super) struct LocalWork {
    /// These words follow "it has".
    pub description: String,
    /// The file that was changed, unless the work is in the history.
    pub file: Option<PathBuf>,
    pub is_untracked: bool,
}

impl LocalWork {
    pub fn in_history(description: String) -> LocalWork {
        LocalWork { description, file: None, is_untracked: false }
    }
}

impl Executor {
    /// What would be lost with a clone or a worktree, in words.
    pub fn work_in(&self, repository: &GitRepository) -> Result<Option<String>> {
        Ok(self.all_work_in(repository)?.into_iter().next().map(|work| work.description))
    }

    pub(super) fn all_work_in(&self, repository: &GitRepository) -> Result<Vec<LocalWork>> {
        let GitRepository { dir, git_dir, layout } = repository;
        // A clone that was killed as it started has no pack and no files, and so no work.
        if !git_dir.join("objects/pack").exists()
            && *layout == Layout::Clone
            && files::entries(dir)?.len() == 1
        {
            return Ok(Vec::new());
        }
        let look = || {
            let commits = self.own_commits(repository)?.into_iter();
            let commits = commits.map(|commit| format!("the commit {commit} of its own"));
            let worktrees = git_dir.join("worktrees").exists().then(|| "worktrees".to_owned());
            let history = commits.chain(worktrees).map(LocalWork::in_history);
            anyhow::Ok(history.chain(self.changed_files(repository)?).collect())
        };
        look().map_err(|error| match error.downcast::<Failure>() {
            Ok(failure) if matches!(failure.kind, FailureKind::Tool(_)) => {
                let problem = format!("git cannot tell whether there is work in {}", dir.display());
                let refusal = Failure::new(FailureKind::Refused, problem).details(failure.details);
                refusal.help(MOVE_CURE).into()
            }
            Ok(failure) => failure.into(),
            Err(error) => error,
        })
    }

    /// Whether a line of `git status --porcelain -z` is about line ends alone. git lists a file that was
    /// committed with other ends than its attributes ask for, and no stash or reset cures that.
    pub fn is_only_line_ends(&self, mut git: Command, line: &str) -> Result<bool> {
        let Some(name) = line.strip_prefix(" M ") else { return Ok(false) };
        git.args(["diff-files", "--quiet", "--ignore-cr-at-eol", "--"]);
        Ok(self.ask(git.arg(format!(":(top,literal){name}")))?.is_some())
    }

    fn own_commits(&self, repository: &GitRepository) -> Result<Vec<String>> {
        // A commit that was fetched by its hash is on no branch either; only the reflog tells the two apart.
        let reflog = files::read_or_empty(repository.git_dir.join("logs/HEAD"))?;
        let made_here = reflog.lines().filter_map(|line| {
            let (fields, action) = line.split_once('\t')?;
            let is_move = MOVES.iter().any(|start| action.starts_with(start))
                || action.ends_with("Fast-forward");
            if is_move { None } else { fields.split(' ').nth(1) }
        });
        let list = || repository.git(["rev-list", "--abbrev-commit", "--ignore-missing"]);
        // A worktree's branches and tags outlive it.
        let kept: &[&str] =
            if repository.layout == Layout::Linked { &["--branches", "--tags"] } else { &[] };
        let mut commits =
            self.read(list().args(made_here).args(["--not", "--remotes"]).args(kept).arg("--"))?;
        if repository.layout == Layout::Clone {
            let unpushed = ["--branches", "refs/stash", "--not", "--tags", "--remotes", "--"];
            commits = format!("{commits}\n{}", self.read(list().args(unpushed))?);
        }
        Ok(unique(commits.split_whitespace().map(str::to_owned)))
    }

    fn changed_files(&self, repository: &GitRepository) -> Result<Vec<LocalWork>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let status = self.read(repository.git(status))?;
        // A first checkout writes the index last. If it was cut short, its files are both deleted and untracked.
        let mut half_checked_out = HashSet::new();
        if self.read(repository.git(["ls-files"]))?.is_empty() {
            half_checked_out.extend(status.split('\0').filter_map(|line| line.strip_prefix("D  ")));
        }
        let mut changed = Vec::new();
        for line in status.split('\0') {
            let Some((state, name)) = line.split_at_checked(3) else { continue };
            let description = match state.trim() {
                "D" => continue,
                "??" if half_checked_out.contains(name) || is_compiled(&repository.dir, name) => {
                    continue;
                }
                "??" => format!("the untracked {name}"),
                _ if self.is_only_line_ends(repository.git([]), line)? => continue,
                _ => format!("changes to {name}"),
            };
            let file = Some(repository.dir.join(name));
            changed.push(LocalWork { description, file, is_untracked: state == "?? " });
        }
        Ok(changed)
    }
}

/// Whether a file in `dir` is plainly what a build there leaves.
fn is_compiled(dir: &Path, name: &str) -> bool {
    let file = dir.join(name);
    let start = || {
        let mut start = Vec::new();
        File::open(&file)?.take(4).read_to_end(&mut start).map(|_| start)
    };
    file.ancestors().skip(1).take_while(|above| *above != dir).any(is_build_tree)
        || file.extension().is_some_and(|extension| extension == "d" || extension == "pyc")
        || file.is_symlink()
        || start().is_ok_and(|start| matches!(&start[..], b"" | b"\x7fELF" | b"!<ar"))
}
