//! The one door for deletion.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Executor;
use crate::base::{dirs, files, paths};
use crate::report::Action;

/// Why a path may be deleted. A directory named here may be the path itself.
#[derive(Clone, Copy)]
pub enum Ours<'a> {
    /// It is in the tool's cache or state directory.
    Cached,
    /// The tool made it, under a name with `xtask` in it.
    Named,
    /// A record of this directory lists it.
    Listed(&'a Path),
    /// It is in this tree of build output.
    Output(&'a Path),
}

impl Ours<'_> {
    fn check(self, path: &Path) -> Result<()> {
        let real = without_following_last(path);
        let is_in = |root: &Path| path == root || real.starts_with(paths::resolve(root));
        let is_shown = match self {
            Ours::Cached => is_in(&dirs::cache_dir()) || is_in(&dirs::state_dir()),
            Ours::Named => paths::name_of(path).contains("xtask"),
            Ours::Listed(root) | Ours::Output(root) => is_in(root),
        };
        if !is_shown {
            refuse!(
                "will not delete {}: nothing shows that this tool made it", real.display();
                "delete it yourself if you mean to"
            );
        }
        Ok(())
    }
}

impl Executor {
    /// From now on, neither `path` nor a directory that holds it can be deleted.
    pub fn protect(&self, path: &Path) {
        self.protected.lock().unwrap().push(paths::resolve(path));
    }

    /// Refuses a path whose deletion would take something that must survive.
    pub fn check_deletable(&self, path: &Path, ours: Ours) -> Result<()> {
        ours.check(path)?;
        let real = without_following_last(path);
        let protected = self.protected.lock().unwrap();
        if let Some(kept) = protected.iter().find(|kept| kept.starts_with(&real)) {
            let relation = if *kept == real { "is" } else { "holds" };
            refuse!(
                "will not delete {}: it {relation} {}", path.display(), kept.display();
                "choose a directory that holds only build output"
            );
        }
        if real.ends_with(".git") {
            refuse!(
                "will not delete {}: it is a git repository's history", path.display();
                "choose another directory"
            );
        }
        Ok(())
    }

    /// Deletes a file or a tree if it is there. A link goes itself; its target stays.
    pub fn delete(&self, path: &Path, ours: Ours) -> Result<()> {
        self.delete_as(Action::Delete, path, ours)
    }

    /// The same for the tool's own scratch files, which are no news to the user.
    pub fn discard(&self, path: &Path, ours: Ours) -> Result<()> {
        self.delete_as(Action::Discard, path, ours)
    }

    fn delete_as(&self, action: Action, path: &Path, ours: Ours) -> Result<()> {
        let metadata = match path.symlink_metadata() {
            Err(error) if files::is_absence(&error) => return Ok(()),
            found => found.with_context(|| format!("cannot delete {}", path.display()))?,
        };
        self.check_deletable(path, ours)?;
        self.change(action, path, || {
            Ok(if metadata.is_dir() { remove_tree(path) } else { fs::remove_file(path) }?)
        })
    }

    /// Removes the directories from `dir` up to `top` for as long as they are empty.
    pub fn discard_empty_dirs(&self, dir: &Path, top: &Path) {
        for dir in dir.ancestors().take_while(|dir| dir.starts_with(top)) {
            let is_current = std::env::current_dir().is_ok_and(|current| current == dir);
            if self.dry_run || is_current || fs::remove_dir(dir).is_err() {
                return;
            }
        }
    }
}

fn without_following_last(path: &Path) -> PathBuf {
    let path = paths::absolute(path);
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => paths::resolve(parent).join(name),
        _ => path,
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
