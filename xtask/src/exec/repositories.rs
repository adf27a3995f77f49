//! Finding the git repositories in a tree, and telling whether somebody's work is in one.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Executor;
use super::build_tree::is_build_tree;
use crate::base::failure::{Failure, FailureKind};
use crate::base::{files, paths};

/// What a clone's `.git` is called once its deletion has begun.
pub(super) const RETIRED: &str = ".xtask-old-git";
/// The files in which ExternalProject and FetchContent name a directory that they download to.
const DOWNLOAD_RECORDS: [&str; 4] =
    ["-gitclone.cmake", "-gitinfo.txt", "-urlinfo.txt", "-custominfo.txt"];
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

/// What a walk through a tree found. It follows no link.
#[derive(Default)]
pub(super) struct TreeScan {
    /// Each repository comes before those inside it.
    pub repositories: Vec<GitRepository>,
    pub mount_points: Vec<PathBuf>,
    download_records: Vec<PathBuf>,
}

impl TreeScan {
    pub fn of(tree: &Path) -> Result<TreeScan> {
        let mut scan = TreeScan::default();
        scan.add(tree, tree.metadata()?.dev())?;
        Ok(scan)
    }

    fn add(&mut self, dir: &Path, device: u64) -> Result<()> {
        let listed = dir.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = match listed {
            // Another run may be at work here, until we have its lock.
            Err(error) if files::is_absence(&error) => return Ok(()),
            listed => listed.with_context(|| format!("cannot list {}", dir.display()))?,
        };
        if entries.iter().any(|entry| entry.file_name() == ".git" || entry.file_name() == "HEAD") {
            self.repositories.extend(at(dir)?);
        }
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            if DOWNLOAD_RECORDS.iter().any(|end| name.ends_with(end)) {
                self.download_records.push(entry.path());
            }
            let is_git_dir = name == ".git" || name == RETIRED;
            if is_git_dir || entry.file_type().is_ok_and(|kind| !kind.is_dir()) {
                continue;
            }
            if entry.metadata().is_ok_and(|metadata| metadata.dev() != device) {
                self.mount_points.push(entry.path());
            } else {
                self.add(&entry.path(), device)?;
            }
        }
        Ok(())
    }

    /// Whether CMake downloads to `dir`. It would replace the directory itself, so patches there are its own.
    fn is_download(&self, dir: &Path, tree: &Path) -> Result<bool> {
        // The records of a tree that has moved still spell its old place.
        let cache = files::read_or_empty(tree.join("CMakeCache.txt"))?;
        let old_tree =
            cache.lines().find_map(|line| line.strip_prefix("CMAKE_CACHEFILE_DIR:INTERNAL="));
        let old_dir = old_tree.map_or(tree, Path::new).join(dir.strip_prefix(tree)?);
        for record in &self.download_records {
            let text = files::read_or_empty(record)?;
            let mut dirs = text.lines().filter_map(download_dir);
            if dirs.any(|named| named == old_dir || paths::resolve(named) == dir) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The first repository that no build in `scope` can be shown to have made, as words that follow "it".
    pub fn users_repository(&self, exec: &Executor, scope: &Path) -> Result<Option<String>> {
        let mut made: Vec<&GitRepository> = Vec::new();
        for repository in &self.repositories {
            let GitRepository { dir, git_dir, layout } = repository;
            // A download brings its submodules, and the bare repositories among its test data.
            if *layout != Layout::Clone && made.iter().any(|clone| git_dir.starts_with(&clone.dir))
            {
                continue;
            }
            let holds = format!("holds the git repository {}", repository.marker_path().display());
            let above = dir.ancestors().skip(1).take_while(|dir| dir.starts_with(scope));
            // One build tree may lie in another, as an external project's does.
            let trees: Vec<&Path> = above.filter(|dir| is_build_tree(dir)).collect();
            if trees.is_empty() {
                return Ok(Some(holds));
            }
            let downloads = trees.iter().map(|tree| self.is_download(dir, tree));
            let is_download = downloads.collect::<Result<Vec<bool>>>()?.contains(&true);
            match layout {
                Layout::Clone if is_download => {}
                Layout::Clone => {
                    if let Some(work) = exec.work_in(repository)? {
                        return Ok(Some(format!("{holds}, which has {work}")));
                    }
                }
                Layout::Bare if is_untouched_mirror(dir)? => {}
                Layout::Bare | Layout::Linked => return Ok(Some(holds)),
            }
            made.push(repository);
        }
        Ok(None)
    }
}

/// The directory that a line of a download record names: as a setting, or by clearing it before a clone.
fn download_dir(line: &str) -> Option<&Path> {
    let cleared =
        || Some(line.split_once(" -E rm -rf ").or(line.split_once(" -E remove_directory "))?.1);
    line.strip_prefix("source_dir=").or_else(cleared).map(|dir| Path::new(dir.trim_matches('"')))
}

/// Whether nobody has pushed to a bare clone. Cloning packs the branches, and a push writes a file for each.
fn is_untouched_mirror(dir: &Path) -> Result<bool> {
    let has_remote = files::read_or_empty(dir.join("config"))?.contains("[remote ");
    Ok(has_remote && files::files_under(&dir.join("refs"))?.is_empty())
}

impl Executor {
    /// What would be lost with a clone or a worktree, in words.
    pub fn work_in(&self, repository: &GitRepository) -> Result<Option<String>> {
        let GitRepository { dir, git_dir, layout } = repository;
        // A clone that was killed as it started has no pack and no files, and so no work.
        if !git_dir.join("objects/pack").exists()
            && *layout == Layout::Clone
            && files::entries(dir)?.len() == 1
        {
            return Ok(None);
        }
        let look = || match self.own_commit(repository)? {
            Some(commit) => Ok(Some(format!("the commit {commit} of its own"))),
            None if git_dir.join("worktrees").exists() => Ok(Some("worktrees".to_owned())),
            None => self.changed_file(repository),
        };
        look().map_err(|error| match error.downcast::<Failure>() {
            Ok(failure) if matches!(failure.kind, FailureKind::Tool(_)) => {
                let problem = format!("git cannot tell whether there is work in {}", dir.display());
                let refusal = Failure::new(FailureKind::Refused, problem).details(failure.details);
                refusal.help("move that repository elsewhere, or delete it yourself").into()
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

    fn own_commit(&self, repository: &GitRepository) -> Result<Option<String>> {
        // A commit that was fetched by its hash is on no branch either; only the reflog tells the two apart.
        let reflog = files::read_or_empty(repository.git_dir.join("logs/HEAD"))?;
        let made_here = reflog.lines().filter_map(|line| {
            let (fields, action) = line.split_once('\t')?;
            let is_move = MOVES.iter().any(|start| action.starts_with(start))
                || action.ends_with("Fast-forward");
            if is_move { None } else { fields.split(' ').nth(1) }
        });
        let list =
            || repository.git(["rev-list", "--max-count=1", "--abbrev-commit", "--ignore-missing"]);
        // A worktree's branches and tags outlive it.
        let kept: &[&str] =
            if repository.layout == Layout::Linked { &["--branches", "--tags"] } else { &[] };
        let mut commit =
            self.read(list().args(made_here).args(["--not", "--remotes"]).args(kept).arg("--"))?;
        if commit.is_empty() && repository.layout == Layout::Clone {
            let unpushed = ["--branches", "refs/stash", "--not", "--tags", "--remotes", "--"];
            commit = self.read(list().args(unpushed))?;
        }
        Ok(Some(commit).filter(|commit| !commit.is_empty()))
    }

    fn changed_file(&self, repository: &GitRepository) -> Result<Option<String>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let status = self.read(repository.git(status))?;
        // A first checkout writes the index last. If it was cut short, its files are both deleted and untracked.
        let mut half_checked_out = HashSet::new();
        if self.read(repository.git(["ls-files"]))?.is_empty() {
            half_checked_out.extend(status.split('\0').filter_map(|line| line.strip_prefix("D  ")));
        }
        for line in status.split('\0') {
            let Some((state, name)) = line.split_at_checked(3) else { continue };
            match state.trim() {
                "D" => {}
                "??" if half_checked_out.contains(name) || is_compiled(&repository.dir, name) => {}
                "??" => return Ok(Some(format!("the untracked {name}"))),
                _ if self.is_only_line_ends(repository.git([]), line)? => {}
                _ => return Ok(Some(format!("changes to {name}"))),
            }
        }
        Ok(None)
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
