//! A repository: its settings, its files, and its own headers.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::config::{self, Config};
use super::ignore::Patterns;
use super::releases::{DEFAULT_OLDEST, Range};
use super::sources::Own;
use crate::base::{dirs, parallel, paths};
use crate::diagnose::header_moves::{MOVES, Series};
use crate::host;

/// `.pre-commit-hooks.yaml` has the same list.
const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "h++", "cu", "cuh", "hip", "inc",
    "inl", "ipp", "tpp", "tcc", "cppm",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cpp,
    Cmake,
}

/// A template such as `config.h.in` counts as what it becomes.
pub fn language_of(file_name: &OsStr) -> Option<Language> {
    let name = file_name.to_string_lossy().to_ascii_lowercase();
    let name = name.strip_suffix(".in").unwrap_or(&name);
    match name.rsplit_once('.')? {
        ("cmakelists", "txt") | (_, "cmake") => Some(Language::Cmake),
        (_, extension) => SOURCE_EXTENSIONS.contains(&extension).then_some(Language::Cpp),
    }
}

/// The nearest directory with settings or a `.git`.
pub fn root_of(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(config::FILE).exists() || dir.join(".git").exists())
}

pub struct Project {
    pub root: PathBuf,
    pub range: Range,
    excluded: Patterns,
    /// Only looked for once there is a finding to judge.
    namesakes: OnceLock<Vec<PathBuf>>,
}

/// The `.gitignore` files in force, outermost first.
type Ignores = Vec<Arc<Patterns>>;

impl Project {
    pub fn open(root: &Path, oldest: Option<Series>, newest: Option<Series>) -> Result<Project> {
        let config = Config::read(root)?;
        let newest = newest.or(config.newest);
        let range = Range::new(
            oldest
                .or(config.oldest)
                .unwrap_or(newest.map_or(DEFAULT_OLDEST, |newest| newest.min(DEFAULT_OLDEST))),
            newest,
        )?;
        Ok(Project {
            root: root.to_owned(),
            range,
            excluded: Patterns::new(root, config.exclude.iter().map(String::as_str)),
            namesakes: OnceLock::new(),
        })
    }

    pub fn excludes(&self, path: &Path) -> bool {
        let mut inside = path.ancestors().take_while(|dir| *dir != self.root).enumerate();
        !self.excluded.is_empty()
            && inside
                .any(|(up, dir)| self.excluded.verdict(dir, up > 0 || path.is_dir()) == Some(true))
    }

    pub fn files_in(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        walk(dir, &self.excluded).into_iter().collect()
    }

    pub fn own(&self, including: &Path, name: &str) -> Own {
        let is_there = |header: PathBuf| {
            header.is_file() || header.with_file_name(paths::name_of(&header) + ".in").is_file()
        };
        let mut above = including.ancestors().skip(1).take_while(|dir| dir.starts_with(&self.root));
        // A wrapper that includes its own name means the header that it wraps.
        if above.any(|dir| {
            [dir.join(name), dir.join("include").join(name)]
                .into_iter()
                .any(|header| header != including && is_there(header))
        }) {
            return Own::Nearby;
        }
        let namesakes = self.namesakes.get_or_init(|| {
            let has_moved_name = |file: &PathBuf| {
                MOVES.iter().any(|moved| file.file_name() == Path::new(moved.old).file_name())
                    || file.to_string_lossy().contains("_detail/")
            };
            let files = walk(&self.root, &Patterns::default()).into_iter().flatten();
            files
                .map(|file| {
                    if file.extension() == Some("in".as_ref()) {
                        file.with_extension("")
                    } else {
                        file
                    }
                })
                .filter(has_moved_name)
                .collect()
        });
        if namesakes.iter().any(|header| header.ends_with(name) && header != including) {
            Own::Elsewhere
        } else {
            Own::No
        }
    }
}

/// The files that we can check, one level of directories at a time. Links are not followed.
fn walk(top: &Path, excluded: &Patterns) -> Vec<Result<PathBuf>> {
    let mut files = Vec::new();
    let mut level = vec![(top.to_owned(), ignores_above(top))];
    let workers = host::usable_cores();
    while !level.is_empty() {
        let listings = parallel::map(&level, workers, |_, (dir, ignores)| {
            list(dir, ignores, excluded).with_context(|| format!("cannot read {}", dir.display()))
        });
        level.clear();
        for listing in listings {
            match listing {
                Ok(Listing { ignores, dirs, files: found }) => {
                    files.extend(found.into_iter().map(Ok));
                    level.extend(dirs.into_iter().map(|dir| (dir, ignores.clone())));
                }
                Err(error) => files.push(Err(error)),
            }
        }
    }
    files
}

struct Listing {
    ignores: Ignores,
    dirs: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

fn list(dir: &Path, inherited: &Ignores, excluded: &Patterns) -> std::io::Result<Listing> {
    let mut listing = Listing { ignores: inherited.clone(), dirs: Vec::new(), files: Vec::new() };
    for entry in dir.read_dir()? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if name == ".gitignore" {
            listing.ignores.push(Arc::new(Patterns::read(dir, &entry.path())));
        } else if kind.is_dir() && name != ".git" {
            listing.dirs.push(entry.path());
        } else if kind.is_file() && language_of(&name).is_some() {
            listing.files.push(entry.path());
        }
    }
    let is_wanted = |path: &Path, is_dir| {
        excluded.verdict(path, is_dir) != Some(true)
            && listing.ignores.iter().rev().find_map(|patterns| patterns.verdict(path, is_dir))
                != Some(true)
    };
    listing.dirs.retain(|dir| is_wanted(dir, true));
    listing.files.retain(|file| is_wanted(file, false));
    Ok(listing)
}

fn ignores_above(dir: &Path) -> Ignores {
    let Some(top) = dir.ancestors().find(|dir| dir.join(".git").exists()) else {
        return Vec::new();
    };
    let config = dirs::config_home();
    let general = [config.join("git/ignore"), top.join(".git/info/exclude")]
        .map(|file| Patterns::read(top, &file));
    let parents: Vec<&Path> =
        dir.ancestors().skip(1).take_while(|parent| parent.starts_with(top)).collect();
    general
        .into_iter()
        .chain(
            parents.iter().rev().map(|parent| Patterns::read(parent, &parent.join(".gitignore"))),
        )
        .map(Arc::new)
        .collect()
}
