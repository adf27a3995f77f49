//! Every file of a source tree with its stamp, whatever git thinks of it.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::names::{self, key};
use crate::base::paths;

const DIRECTORY: &str = "directory";
const LINK: &str = "-> ";
/// Each shows a directory to be some tool's output.
const SIGNS_OF_OUTPUT: [&str; 5] =
    ["CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg", "xtask-build.json", "xtask-configure.json"];

/// By their paths from the top, which is the empty path.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sources(BTreeMap<String, String>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Edited,
    Added,
    Removed,
    /// A link that leads elsewhere, or to another text.
    Relinked,
    /// A directory came or went.
    Directory,
}

impl Sources {
    /// `outputs` are the directories that builds write to, with their links resolved.
    pub fn survey(root: &Path, outputs: &[PathBuf]) -> Sources {
        let mut walk =
            Walk { root, outputs, entered: vec![paths::resolve(root)], found: Sources::default() };
        walk.directory(root);
        walk.found
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, stamp)| *stamp != DIRECTORY).map(|(path, _)| path.as_str())
    }

    pub fn dirs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, stamp)| *stamp == DIRECTORY).map(|(path, _)| path.as_str())
    }

    /// What decides which file an `#include` finds: the names, and where the links lead.
    pub fn layout(&self) -> impl Iterator<Item = &str> {
        let entries =
            self.0.iter().filter(|(path, stamp)| *stamp != DIRECTORY && !names::is_litter(path));
        entries.flat_map(|(path, stamp)| [path.as_str(), link_target(stamp)])
    }

    pub fn changes_since<'a>(&'a self, earlier: &'a Sources) -> Vec<(&'a str, Change)> {
        let gone = earlier.0.keys().filter(|path| !self.has(path));
        let changes = self.0.keys().chain(gone).filter_map(|path| {
            let (before, now) = (earlier.0.get(path), self.0.get(path));
            let change = match (before, now) {
                _ if before == now => return None,
                (Some(stamp), None) | (None, Some(stamp)) if stamp == DIRECTORY => {
                    Change::Directory
                }
                (None, _) => Change::Added,
                _ if [before, now].into_iter().flatten().any(|stamp| stamp.starts_with(LINK)) => {
                    Change::Relinked
                }
                (_, None) => Change::Removed,
                _ => Change::Edited,
            };
            Some((path.as_str(), change))
        });
        changes.collect()
    }
}

fn link_target(stamp: &str) -> &str {
    stamp.strip_prefix(LINK).and_then(|rest| rest.split('\n').next()).unwrap_or_default()
}

/// With the time of the last change of any kind, which not even `cp -p` can set back.
fn stamp(file: &Metadata) -> String {
    format!(
        "{}@{}.{} {}.{}",
        file.len(),
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec()
    )
}

struct Walk<'a> {
    root: &'a Path,
    outputs: &'a [PathBuf],
    /// The real names of the trees that are covered, so that a circle of links ends.
    entered: Vec<PathBuf>,
    found: Sources,
}

impl Walk<'_> {
    /// What this user cannot read, a build cannot read either. The error is its stamp.
    fn directory(&mut self, dir: &Path) {
        let mut entries = match dir.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(entries) => entries,
            Err(error) => return self.note(dir, error.to_string()),
        };
        entries.sort_by_cached_key(|entry| entry.file_name());
        let names: Vec<_> = entries.iter().map(|entry| entry.file_name()).collect();
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        if dir != self.root && SIGNS_OF_OUTPUT.into_iter().any(has) && !has("CMakeLists.txt") {
            return;
        }
        self.note(dir, DIRECTORY.to_owned());
        for (entry, name) in entries.iter().zip(&names) {
            let path = dir.join(name);
            match entry.metadata() {
                _ if name == ".git" => {}
                Ok(found) if found.is_symlink() => self.link(&path),
                Ok(found) if found.is_dir() && self.outputs.contains(&path) => {}
                Ok(found) if found.is_dir() => self.directory(&path),
                Ok(found) => self.note(&path, stamp(&found)),
                Err(error) => self.note(&path, error.to_string()),
            }
        }
    }

    fn link(&mut self, path: &Path) {
        let written = path.read_link().unwrap_or_default();
        let target = paths::resolve(&paths::absolute_from(path.parent().unwrap_or(path), &written));
        if self.outputs.iter().any(|output| target.starts_with(output)) {
            return;
        }
        let is_covered = self.entered.iter().any(|tree| target.starts_with(tree));
        let mut text = format!("{LINK}{}\n", key(&self.entered[0], &target));
        match path.metadata() {
            Ok(found) if found.is_dir() && !is_covered && !self.entered[0].starts_with(&target) => {
                self.entered.push(target);
                self.directory(path);
                // The link itself needs an entry beside the directory's.
                return self.note(&path.join("->"), text);
            }
            Ok(found) if found.is_file() && !is_covered => text += &stamp(&found),
            _ => {}
        }
        self.note(path, text);
    }

    fn note(&mut self, path: &Path, stamp: String) {
        self.found.0.insert(key(self.root, path), stamp);
    }
}
