//! All deletion goes through here, and is checked twice.
//!
//! The first check is of the caller's reason, an `Ours`. The second is for what must survive whatever the reason:
//! home, the current directory, the inputs of the run, other file systems and repositories.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{MutexGuard, PoisonError};

use anyhow::{Context, Result};

use super::Executor;
use super::build_tree::BUILD_TREE_SIGNS;
use super::ours::{self, Ours, without_following_last};
use super::repositories::{self, Layout, RETIRED};
use super::tree_scan::{TreeScan, UsersRepository};
use crate::base::failure::no_longer_a_refusal;
use crate::base::{files, paths};
use crate::report::FileAction;

const OTHER_DIRECTORY: &str =
    "move that elsewhere, or choose a directory that holds only build output";

impl Executor {
    /// From now on `path` cannot be deleted, nor a link on the way to it, nor a directory that holds either.
    pub fn protect(&self, path: &Path) {
        let path = paths::absolute(path);
        let links = path.ancestors().filter(|dir| dir.is_symlink()).map(without_following_last);
        self.protected().extend([paths::resolve(&path)].into_iter().chain(links));
    }

    /// Whether `path` is or holds something that `protect` was given.
    pub fn is_protected(&self, path: &Path) -> bool {
        self.check_unprotected(path).is_err()
    }

    fn protected(&self) -> MutexGuard<'_, Vec<PathBuf>> {
        self.protected.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Refuses what `delete` would, before anything has changed.
    pub fn check_deletable(&self, path: &Path, ours: Ours) -> Result<()> {
        self.clones_that_may_go(&paths::absolute(path), ours).map(drop)
    }

    /// Deletes a file or a tree if it is there. A link goes itself; its target stays.
    pub fn delete(&self, path: &Path, ours: Ours) -> Result<()> {
        self.delete_as(FileAction::Delete, path, ours)
    }

    /// Deletes one of the tool's own scratch files, which is no news to the user.
    pub fn discard(&self, path: &Path, ours: Ours) -> Result<()> {
        self.delete_as(FileAction::Discard, path, ours)
    }

    /// Refuses what `empty` would, before anything has changed.
    pub fn check_emptiable(&self, tree: &Path) -> Result<()> {
        self.clones_that_may_go_from(tree, &[]).map(drop)
    }

    /// Deletes all but `kept` in a tree of build output. The directory stays, as it may be a link to a larger disk.
    /// `begin` runs once nothing is left to refuse.
    pub fn empty(
        &self,
        tree: &Path,
        kept: &[PathBuf],
        begin: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let clones =
            self.clones_that_may_go_from(tree, kept).map_err(|error| self.late_refusal(error))?;
        begin()?;
        if !self.dry_run {
            retire(&clones).with_context(|| format!("cannot empty {}", tree.display()))?;
        }
        all_but(tree, kept)?
            .iter()
            .try_for_each(|entry| self.change(FileAction::Discard, entry, || remove(entry)))
    }

    fn delete_as(&self, action: FileAction, path: &Path, ours: Ours) -> Result<()> {
        // This drops a final slash, with which a link would be followed.
        let whole = paths::absolute(path);
        match whole.symlink_metadata() {
            Err(error) if files::is_absence(&error) => return Ok(()),
            found => found.with_context(|| format!("cannot delete {}", path.display()))?,
        };
        let clones =
            self.clones_that_may_go(&whole, ours).map_err(|error| self.late_refusal(error))?;
        self.change(action, path, || {
            retire(&clones)?;
            remove(&whole)
        })
    }

    /// Turns a refusal into a failure once the run has changed something.
    pub(super) fn late_refusal(&self, error: anyhow::Error) -> anyhow::Error {
        if self.report.has_begun_work() { no_longer_a_refusal(error) } else { error }
    }

    /// Refuses unless `path` may be deleted. Returns the git directories in it, all of which a build made.
    fn clones_that_may_go(&self, path: &Path, ours: Ours) -> Result<Vec<PathBuf>> {
        self.check_unprotected(path)?;
        if let Some(doubt) = ours.doubt(path)? {
            refuse!("will not delete {}: it {doubt}", path.display(); "{OTHER_DIRECTORY}");
        }
        let real = without_following_last(path);
        if ours::is_cached(&real) {
            return Ok(Vec::new());
        }
        let is_tree = real.is_dir() && !real.is_symlink();
        if real.ends_with(".git") || (is_tree && real.iter().any(|part| part == ".git")) {
            refuse!("will not delete {}: it is a git repository's history", path.display(); "choose another directory");
        }
        if !is_tree {
            return Ok(Vec::new());
        }
        let mut scan = TreeScan::of(&real)?;
        if let Ours::Named = ours {
            // A worktree under a name of ours is ours, and its history is elsewhere.
            scan.repositories.retain(|found| found.dir != real || found.layout != Layout::Linked);
        }
        let scope = match ours {
            Ours::Output(tree) => paths::resolve(&paths::absolute(tree)),
            _ => real,
        };
        self.clones_made_by_builds(path, &scan, &scope)
    }

    fn clones_that_may_go_from(&self, tree: &Path, kept: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if !tree.try_exists()? {
            return Ok(Vec::new());
        }
        all_but(tree, kept)?.iter().try_for_each(|entry| self.check_unprotected(entry))?;
        if let Some(doubt) = ours::doubt_of_output(tree)? {
            refuse!("will not empty {}: it {doubt}", tree.display(); "{OTHER_DIRECTORY}");
        }
        let real = paths::resolve(tree);
        if ours::is_cached(&real) {
            return Ok(Vec::new());
        }
        let real_kept: Vec<PathBuf> =
            kept.iter().map(|path| without_following_last(path)).collect();
        let goes = |path: &PathBuf| !real_kept.iter().any(|kept| path.starts_with(kept));
        let mut scan = TreeScan::of(&real)?;
        scan.repositories.retain(|found| goes(&found.dir));
        scan.mount_points.retain(goes);
        scan.locked_dirs.retain(goes);
        self.clones_made_by_builds(tree, &scan, &real)
    }

    fn check_unprotected(&self, path: &Path) -> Result<()> {
        let real = without_following_last(path);
        let relation = |kept: &Path| if kept == real { "is" } else { "holds" };
        if let Some(kept) = self.protected().iter().find(|kept| kept.starts_with(&real)) {
            refuse!(
                "will not delete {}: it {} {}", path.display(), relation(kept), kept.display();
                "{OTHER_DIRECTORY}"
            );
        }
        let current = std::env::current_dir().context("cannot read the current directory")?;
        if current.starts_with(&real) {
            refuse!(
                "will not delete {}: it {} the current directory", path.display(), relation(&current);
                "run the command from outside it"
            );
        }
        Ok(())
    }

    fn clones_made_by_builds(
        &self,
        path: &Path,
        scan: &TreeScan,
        scope: &Path,
    ) -> Result<Vec<PathBuf>> {
        if let Some(mount) = scan.mount_points.first() {
            refuse!(
                "will not delete {}: a file system is mounted at {}", path.display(), mount.display();
                "unmount it"
            );
        }
        if let Some(dir) = scan.locked_dirs.first() {
            refuse!(
                "cannot delete {}: another user owns {}, as after a build under sudo", path.display(), dir.display();
                "{}", paths::chown_cure(path)
            );
        }
        if let Some(UsersRepository { problem, cure }) = scan.users_repository(self, scope)? {
            refuse!("will not delete {}: it {problem}", path.display(); "{cure}");
        }
        Ok(scan.repositories.iter().map(repositories::GitRepository::marker_path).collect())
    }

    /// Removes the directories from `dir` up to `top` for as long as they are empty.
    pub fn discard_empty_dirs(&self, dir: &Path, top: &Path) {
        for dir in dir.ancestors().take_while(|dir| dir.starts_with(top)) {
            let may_go = matches!(Ours::Listed(top).doubt(dir), Ok(None))
                && self.check_unprotected(dir).is_ok();
            if self.dry_run || !may_go || fs::remove_dir(dir).is_err() {
                return;
            }
        }
    }
}

/// Renames each git directory before any file goes, since half a clone would pass for somebody's work.
fn retire(git_dirs: &[PathBuf]) -> Result<()> {
    for git_dir in git_dirs.iter().rev() {
        let retired = git_dir.with_file_name(RETIRED);
        remove(&retired)?;
        // In a read-only directory this fails, and `remove` still succeeds.
        let _ = fs::rename(git_dir, retired);
    }
    Ok(())
}

/// The topmost paths in `dir` that are not `kept`, and hold nothing that is.
fn all_but(dir: &Path, kept: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut going = Vec::new();
    for entry in signs_last(dir)?.into_iter().filter(|entry| !kept.contains(entry)) {
        if kept.iter().any(|path| path.starts_with(&entry)) && !entry.is_symlink() {
            going.extend(all_but(&entry, kept)?);
        } else {
            going.push(entry);
        }
    }
    Ok(going)
}

fn signs_last(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut entries = files::entries(dir)?;
    entries.sort_by_cached_key(|entry| {
        BUILD_TREE_SIGNS.iter().position(|sign| dir.join(sign).starts_with(entry))
    });
    Ok(entries)
}

/// Deletes `path` without any check.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() && !path.is_symlink() {
        // What fails here is tried again with the rest, and reported then.
        for entry in signs_last(path).unwrap_or_default() {
            if fs::remove_file(&entry).or_else(|_| remove_tree(&entry)).is_err() {
                break;
            }
        }
        remove_tree(path)
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if files::is_absence(&error) => Ok(()),
        removed => Ok(removed?),
    }
}

fn remove_tree(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(dir);
            fs::remove_dir_all(dir)
        }
        result => result,
    }
}

fn make_writable(dir: &Path) {
    if dir.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        let _ = fs::set_permissions(dir, fs::Permissions::from_mode(0o700));
        // What stays out of reach fails the deletion that follows.
        files::entries(dir).iter().flatten().for_each(|entry| make_writable(entry));
    }
}
