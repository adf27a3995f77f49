//! Finding files where git cannot list them.
//!
//! The `ignore` crate matches the patterns. Its own walk is not used, because that reads braces in an ignore file as
//! alternatives and passes over a file that it cannot read, so it would miss sources that git lists.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::checkout;
use super::exclusions::Exclusions;
use crate::base::{files, paths};
use crate::exec::Executor;
use crate::tasks::headers::language::Language;

#[derive(Default)]
pub struct Walked {
    pub files: Vec<PathBuf>,
    /// The walk does not enter these nested checkouts, since git can list them.
    pub repositories: Vec<PathBuf>,
    pub unreadable: Vec<anyhow::Error>,
}

/// Finds the files that can be checked. It honours ignore files, follows no links, and fails only if interrupted.
pub fn walk(exec: &Executor, start: &Path, excluded: &Exclusions) -> Result<Walked> {
    let mut walk = Walk { excluded, ignore_files: Vec::new(), walked: Walked::default() };
    let real = paths::resolve(start);
    if let Some(top) = paths::top_of_checkout(&real) {
        if let Some(file) = checkout::excludes_file(exec, top)? {
            // In a container, the home directory often belongs to another user.
            match Exclusions::in_file(top, &file) {
                Ok(patterns) => walk.ignore_files.extend(patterns),
                Err(error) => exec.report.warn(format!("{error:#}")),
            }
        }
        walk.add_ignore_file(top, ".git/info/exclude");
        let above = real.ancestors().skip(1).take_while(|dir| dir.starts_with(top));
        for dir in Vec::from_iter(above).into_iter().rev() {
            walk.add_ignore_file(dir, ".gitignore");
        }
    }
    walk.enter(start, &real);
    Ok(walk.walked)
}

struct Walk<'a> {
    excluded: &'a Exclusions,
    /// A later file overrules an earlier one.
    ignore_files: Vec<Exclusions>,
    walked: Walked,
}

impl Walk<'_> {
    fn add_ignore_file(&mut self, dir: &Path, name: &str) {
        match Exclusions::in_file(dir, &dir.join(name)) {
            Ok(patterns) => self.ignore_files.extend(patterns),
            Err(error) => self.walked.unreadable.push(error),
        }
    }

    /// `real` is `dir` with its links resolved, which is how the ignore files know it.
    fn enter(&mut self, dir: &Path, real: &Path) {
        let outer_count = self.ignore_files.len();
        if let Err(error) = self.add_entries(dir, real) {
            self.walked.unreadable.push(error);
        }
        self.ignore_files.truncate(outer_count);
    }

    fn add_entries(&mut self, dir: &Path, real: &Path) -> Result<()> {
        let typed = |entry: std::fs::DirEntry| Ok((entry.file_name(), entry.file_type()?));
        let entries: std::io::Result<Vec<_>> =
            dir.read_dir().and_then(|entries| entries.map(|entry| typed(entry?)).collect());
        let entries = match entries {
            Err(error) if files::is_absence(&error) => return Ok(()),
            entries => entries.with_context(|| format!("cannot read {}", dir.display()))?,
        };
        self.add_ignore_file(real, ".gitignore");
        for (name, kind) in entries {
            let (path, real, is_dir) = (dir.join(&name), real.join(&name), kind.is_dir());
            let ignored = self.ignore_files.iter().rev().find_map(|it| it.verdict(&real, is_dir));
            if name == ".git" || ignored == Some(true) || self.excluded.matches(&path, is_dir) {
                continue;
            }
            if is_dir && paths::is_top_of_checkout(&path) {
                self.walked.repositories.push(path);
            } else if is_dir {
                self.enter(&path, &real);
            } else if kind.is_file() && Language::of(&path).is_some() {
                self.walked.files.push(path);
            }
        }
        Ok(())
    }
}
