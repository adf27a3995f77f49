//! The directories, such as `~umpy`, in which pip keeps the old version during an upgrade.

use std::path::{Path, PathBuf};

use crate::base::{files, paths};

/// pip writes these over the start of a name, after a `~`, until it has a name that is free.
const FILLERS: &str = "-~.=%0123456789";

pub fn all_in(site: &Path) -> Vec<PathBuf> {
    let is_directory = |path: &PathBuf| path.is_dir() && !path.is_symlink();
    files::matching(site, "~*").into_iter().filter(is_directory).collect()
}

pub fn is_of(stash: &Path, original: &str) -> bool {
    let name = paths::name_of(stash);
    let kept = name.trim_start_matches(|c| FILLERS.contains(c));
    name.len() == original.len() && !kept.is_empty() && original.ends_with(kept)
}
