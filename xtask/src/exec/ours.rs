//! The reasons for which a path may be deleted, and the check of each.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::build_tree::is_build_tree;
use super::repositories;
use crate::base::{dirs, files, paths};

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
    /// What speaks against the claim, as words that follow "it".
    pub(super) fn doubt(self, path: &Path) -> Result<Option<String>> {
        Ok(match self {
            Ours::Cached if path.starts_with(dirs::state_dir()) => {
                outside(&dirs::state_dir(), path)
            }
            Ours::Cached => outside(&dirs::cache_dir(), path),
            Ours::Named if paths::name_of(path).contains("xtask") => None,
            Ours::Named => Some("has no name that this tool gives".to_owned()),
            Ours::Listed(dir) => outside(dir, path),
            // The link itself goes, and what it leads to stays.
            Ours::Output(tree) if path == tree && path.is_symlink() => None,
            Ours::Output(tree) => match outside(tree, path) {
                None => doubt_of_output(tree)?,
                doubt => doubt,
            },
        })
    }
}

/// Says how `path` fails to be in `root`. `root` may be a link, since somebody chose it, but nothing below it may.
fn outside(root: &Path, path: &Path) -> Option<String> {
    let (root, path) = (paths::absolute(root), paths::absolute(path));
    let Some(root) =
        [paths::resolve(&root), root.clone()].into_iter().find(|root| path.starts_with(root))
    else {
        return Some(format!("is not in {}", root.display()));
    };
    let mut between =
        path.ancestors().skip(1).take_while(|dir| dir.starts_with(&root) && *dir != root);
    between
        .find(|dir| dir.is_symlink())
        .map(|link| format!("lies behind the link {}", link.display()))
}

/// Says why `tree` may not be build output. A name such as `build/release` proves nothing behind a link.
pub(super) fn doubt_of_output(tree: &Path) -> Result<Option<String>> {
    if let Some(repository) = repositories::at(tree)? {
        return Ok(Some(format!(
            "is in the git repository {}",
            repository.marker_path().display()
        )));
    }
    let Some(link) = tree.ancestors().take(2).find(|dir| dir.is_symlink()) else { return Ok(None) };
    if is_build_tree(tree) {
        return Ok(None);
    }
    Ok(files::entries(tree)?.first().map(|file| {
        let (link, file) = (link.display(), paths::resolve(file));
        format!("is no build tree, lies behind the link {link}, and holds {}", file.display())
    }))
}

/// Whether `path` is really below the tool's cache or state directory, wherever links lead.
pub(super) fn is_cached(path: &Path) -> bool {
    let real = without_following_last(path);
    [dirs::cache_dir(), dirs::state_dir()].iter().any(|dir| real.starts_with(dir) && real != *dir)
}

pub(super) fn without_following_last(path: &Path) -> PathBuf {
    let path = paths::absolute(path);
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => paths::resolve(parent).join(name),
        _ => path,
    }
}
