//! A repository: its settings, its files, and its own headers.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::config::{self, Config};
use super::language::Language;
use super::patterns::{Entry, Patterns};
use super::releases::{DEFAULT_OLDEST, Range};
use super::sources::OwnHeader;
use super::{checkout, listing};
use crate::base::paths;
use crate::diagnose::header_moves::{MOVES, Series};
use crate::exec::Executor;

/// The nearest directory with settings or a `.git`.
pub fn root_of(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| paths::is_present(&dir.join(config::FILE)) || checkout::is_top(dir))
}

pub struct Project {
    root: PathBuf,
    pub range: Range,
    excluded: Patterns,
    /// Its headers with the name of one that moved. Only looked for once a finding needs them.
    namesakes: Mutex<Option<Vec<PathBuf>>>,
}

impl Project {
    pub fn open(root: &Path, oldest: Option<Series>, newest: Option<Series>) -> Result<Project> {
        let config = Config::read(root)?;
        let newest = newest.or(config.newest);
        let default_oldest = newest.map_or(DEFAULT_OLDEST, |newest| newest.min(DEFAULT_OLDEST));
        let oldest = oldest.or(config.oldest).unwrap_or(default_oldest);
        Ok(Project {
            root: root.to_owned(),
            range: Range::new(oldest, newest)?,
            excluded: Patterns::new(root, config.exclude.iter().map(String::as_str)),
            namesakes: Mutex::default(),
        })
    }

    /// The files to check for a path that the user named. Git is not asked about a file.
    pub fn files_at(&self, exec: &Executor, path: &Path) -> Result<Vec<PathBuf>> {
        let entry = if path.is_dir() { Entry::Directory } else { Entry::File };
        if self.excluded.covers(path, entry) {
            return Ok(Vec::new());
        }
        if entry == Entry::File {
            let can_be_checked = path.is_file() && Language::of(path).is_some();
            return Ok(if can_be_checked { vec![path.to_owned()] } else { Vec::new() });
        }
        let listing = listing::list(exec, path, &self.excluded)?;
        match listing.unreadable.into_iter().next() {
            Some(error) => Err(error),
            None => Ok(listing.files),
        }
    }

    pub fn own_header(&self, exec: &Executor, including: &Path, name: &str) -> Result<OwnHeader> {
        if self.has_nearby(including, name) {
            return Ok(OwnHeader::Nearby);
        }
        let mut cached = self.namesakes.lock().unwrap_or_else(PoisonError::into_inner);
        let namesakes = match &mut *cached {
            Some(namesakes) => namesakes,
            None => cached.insert(self.find_namesakes(exec)?),
        };
        let has_it = namesakes.iter().any(|header| header.ends_with(name) && header != including);
        Ok(if has_it { OwnHeader::Elsewhere } else { OwnHeader::Absent })
    }

    fn has_nearby(&self, including: &Path, name: &str) -> bool {
        let is_there = |header: &Path| {
            header.is_file() || header.with_file_name(paths::name_of(header) + ".in").is_file()
        };
        let above = including.ancestors().skip(1).take_while(|dir| dir.starts_with(&self.root));
        let mut candidates = above.flat_map(|dir| [dir.join(name), dir.join("include").join(name)]);
        // A wrapper that includes its own name means the header that it wraps.
        candidates.any(|header| header != including && is_there(&header))
    }

    fn find_namesakes(&self, exec: &Executor) -> Result<Vec<PathBuf>> {
        // An excluded directory is not checked, but its headers can still be included.
        let listing = listing::list(exec, &self.root, &Patterns::default())?;
        // Not an error: it is no part of what was to be checked.
        for error in listing.unreadable {
            exec.report.warn(format!("the project's own headers may be overlooked: {error:#}"));
        }
        let has_moved_name = |file: &PathBuf| {
            MOVES.iter().any(|moved| file.file_name() == Path::new(moved.old).file_name())
                || file.to_string_lossy().contains("_detail/")
        };
        Ok(listing.files.into_iter().map(without_template_suffix).filter(has_moved_name).collect())
    }
}

fn without_template_suffix(file: PathBuf) -> PathBuf {
    if file.extension() == Some("in".as_ref()) { file.with_extension("") } else { file }
}
