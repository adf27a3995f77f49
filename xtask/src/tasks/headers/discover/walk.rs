//! Finding files where git cannot list them.

use std::error::Error;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use ignore::WalkBuilder;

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
    let mut walked = Walked::default();
    let real = paths::resolve(start);
    let top = checkout::top_of(&real);
    let mut builder = WalkBuilder::new(start);
    builder.hidden(false).ignore(false).git_global(false);
    builder.require_git(top.is_some()).parents(top.is_some());
    if let Some(top) = top {
        if let Some(file) = checkout::excludes_file(exec, top)? {
            // In a container, the home directory often belongs to another user.
            if let Err(error) = files::read(&file) {
                exec.report.warn(format!("{error:#}"));
            }
            builder.current_dir(top).add_ignore(file);
        }
        let above = real.ancestors().skip(1).take_while(|dir| dir.starts_with(top));
        walked.unreadable.extend(above.filter_map(|dir| read_error(&dir.join(".gitignore"))));
        walked.unreadable.extend(read_error(&top.join(".git/info/exclude")));
    }
    let (excluded, (sender, nested)) = (excluded.clone(), std::sync::mpsc::channel());
    builder.filter_entry(move |entry| {
        let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
        if entry.file_name() == ".git" || excluded.matches(entry.path(), is_dir) {
            false
        } else if is_dir && checkout::is_top(entry.path()) {
            let _ = sender.send(entry.path().to_owned());
            false
        } else {
            true
        }
    });
    // The crate's parallel walk would panic where no thread can be made.
    for entry in builder.build() {
        match entry {
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                if Language::of(entry.path()).is_some() {
                    walked.files.push(entry.into_path());
                }
            }
            Ok(entry) if entry.depth() > 0 && entry.path_is_symlink() => {}
            Ok(dir) => walked.unreadable.extend(read_error(&dir.path().join(".gitignore"))),
            Err(error) => walked.unreadable.extend(listing_error(&error)),
        }
    }
    walked.repositories.extend(nested.try_iter());
    Ok(walked)
}

/// The crate passes over an ignore file that it cannot read, so each one is tried here.
fn read_error(ignore_file: &Path) -> Option<anyhow::Error> {
    ignore_file.symlink_metadata().ok()?;
    files::read(ignore_file).err()
}

/// Only an error in listing a directory has a depth. The others are of malformed patterns, which git allows.
fn listing_error(error: &ignore::Error) -> Option<anyhow::Error> {
    error.depth()?;
    Some(match (error, error.io_error().and_then(Error::source)) {
        (ignore::Error::WithPath { path, .. }, Some(cause)) => {
            anyhow!("cannot read {}: {cause}", path.display())
        }
        _ => error.clone().into(),
    })
}
