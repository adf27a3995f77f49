//! Finding files without git.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::checkout;
use super::language::Language;
use super::patterns::{Entry, Patterns, Verdict};
use crate::base::{dirs, parallel};
use crate::exec::Executor;
use crate::host;

#[derive(Default)]
pub struct Walked {
    /// Only those that can be checked.
    pub files: Vec<PathBuf>,
    /// The checkouts below, which were not entered.
    pub repositories: Vec<PathBuf>,
    pub unreadable: Vec<anyhow::Error>,
}

/// The ignore files in force, outermost first.
type Ignores = Vec<Arc<Patterns>>;

/// Honours ignore files, and follows no links. Each level of directories is read in parallel.
pub fn walk(exec: &Executor, start: &Path, excluded: &Patterns) -> Walked {
    let mut walked = Walked::default();
    let mut level = Vec::new();
    match ignores_above(exec, start) {
        Ok(ignores) => level.push((start.to_owned(), ignores)),
        Err(error) => walked.unreadable.push(error),
    }
    let workers = host::usable_cores();
    while !level.is_empty() {
        let visits = parallel::map(&level, workers, |_, (dir, ignores)| {
            if dir != start && checkout::is_top(dir) {
                return Ok(Visit::Repository(dir.clone()));
            }
            visit(dir, ignores.clone(), excluded)
        });
        level.clear();
        for visit in visits {
            match visit {
                Ok(Visit::Plain { ignores, dirs, files }) => {
                    walked.files.extend(files);
                    level.extend(dirs.into_iter().map(|dir| (dir, ignores.clone())));
                }
                Ok(Visit::Repository(dir)) => walked.repositories.push(dir),
                Err(error) => walked.unreadable.push(error),
            }
        }
    }
    walked
}

/// What one directory turned out to be.
enum Visit {
    Plain { ignores: Ignores, dirs: Vec<PathBuf>, files: Vec<PathBuf> },
    Repository(PathBuf),
}

fn visit(dir: &Path, mut ignores: Ignores, excluded: &Patterns) -> Result<Visit> {
    let cannot_read = || format!("cannot read {}", dir.display());
    let (mut dirs, mut files) = (Vec::new(), Vec::new());
    for entry in dir.read_dir().with_context(cannot_read)? {
        let entry = entry.with_context(cannot_read)?;
        let (name, kind) = (entry.file_name(), entry.file_type().with_context(cannot_read)?);
        if name == ".gitignore" {
            ignores.push(Arc::new(Patterns::read(dir, &entry.path())?));
        } else if kind.is_dir() && name != ".git" {
            dirs.push(entry.path());
        } else if kind.is_file() && Language::of(name.as_ref()).is_some() {
            files.push(entry.path());
        }
    }
    let is_wanted = |path: &Path, entry| {
        let innermost = ignores.iter().rev().find_map(|patterns| patterns.verdict(path, entry));
        innermost != Some(Verdict::Ignored) && !excluded.ignores(path, entry)
    };
    dirs.retain(|dir| is_wanted(dir, Entry::Directory));
    files.retain(|file| is_wanted(file, Entry::File));
    Ok(Visit::Plain { ignores, dirs, files })
}

/// What a checkout round `dir` would hand down to it.
fn ignores_above(exec: &Executor, dir: &Path) -> Result<Ignores> {
    let Some(top) = checkout::top_of(dir) else { return Ok(Vec::new()) };
    let mut ignores = Vec::new();
    match Patterns::read(top, &dirs::config_home().join("git/ignore")) {
        Ok(personal) => ignores.push(personal),
        // In a container, home often belongs to somebody else.
        Err(error) => exec.report.warn(format!("{error:#}")),
    }
    ignores.push(Patterns::read(top, &top.join(".git/info/exclude"))?);
    let parents: Vec<&Path> =
        dir.ancestors().skip(1).take_while(|parent| parent.starts_with(top)).collect();
    for parent in parents.into_iter().rev() {
        ignores.push(Patterns::read(parent, &parent.join(".gitignore"))?);
    }
    Ok(ignores.into_iter().map(Arc::new).collect())
}
