//! Patterns as `.gitignore` has them, for where git cannot be asked.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

use crate::base::files;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    File,
    Directory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Ignored,
    /// By a pattern that starts with `!`.
    Kept,
}

#[derive(Default)]
pub struct Patterns {
    base: PathBuf,
    search: Search,
}

impl Patterns {
    pub fn new<'a>(base: &Path, lines: impl IntoIterator<Item = &'a str>) -> Patterns {
        let search = Search::from_overrides(lines, gix_ignore::search::Ignore::default());
        Patterns { base: base.to_owned(), search }
    }

    /// A missing file has no patterns.
    pub fn read(base: &Path, file: &Path) -> Result<Patterns> {
        Ok(Patterns::new(base, files::read_or_empty(file)?.lines()))
    }

    /// What the last pattern that matches `path` says. Its directories are not looked at.
    pub fn verdict(&self, path: &Path, entry: Entry) -> Option<Verdict> {
        if self.is_empty() {
            return None;
        }
        let relative = path.strip_prefix(&self.base).ok()?.as_os_str().as_bytes();
        let is_dir = Some(entry == Entry::Directory);
        let found =
            self.search.pattern_matching_relative_path(relative.into(), is_dir, Case::Sensitive)?;
        Some(if found.pattern.is_negative() { Verdict::Kept } else { Verdict::Ignored })
    }

    pub fn ignores(&self, path: &Path, entry: Entry) -> bool {
        self.verdict(path, entry) == Some(Verdict::Ignored)
    }

    /// Whether `path` is ignored, or lies in a directory that is.
    pub fn covers(&self, path: &Path, entry: Entry) -> bool {
        if self.is_empty() || path == self.base {
            return false;
        }
        let mut parents = path.ancestors().skip(1).take_while(|dir| *dir != self.base);
        self.ignores(path, entry) || parents.any(|dir| self.ignores(dir, Entry::Directory))
    }

    fn is_empty(&self) -> bool {
        self.search.patterns.iter().all(|list| list.patterns.is_empty())
    }
}
