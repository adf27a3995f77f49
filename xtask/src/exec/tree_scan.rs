//! Walking through a tree for what must not be deleted with it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Executor;
use super::build_tree::is_build_tree;
use super::downloads::Download;
use super::repositories::{GitRepository, Layout, MOVE_CURE, RETIRED, at};
use crate::base::{files, paths};

/// The files in which ExternalProject and FetchContent name a directory that they download to.
const DOWNLOAD_RECORDS: [&str; 4] =
    ["-gitclone.cmake", "-gitinfo.txt", "-urlinfo.txt", "-custominfo.txt"];
const DOWNLOAD_CURE: &str = "move that repository elsewhere, or delete it yourself; FetchContent takes its new \
    place from --cmake-options -DFETCHCONTENT_SOURCE_DIR_<NAME>=DIR";

pub(super) struct UsersRepository {
    /// These words follow "it", which is the tree.
    pub problem: String,
    pub cure: &'static str,
}

/// What a walk through a tree found. It follows no link.
#[derive(Default)]
pub(super) struct TreeScan {
    /// Each repository comes before those inside it.
    pub repositories: Vec<GitRepository>,
    pub mount_points: Vec<PathBuf>,
    /// Another user owns these directories, so what is in them cannot be deleted.
    pub locked_dirs: Vec<PathBuf>,
    download_records: Vec<PathBuf>,
}

impl TreeScan {
    pub fn of(tree: &Path) -> Result<TreeScan> {
        let mut scan = TreeScan::default();
        scan.add(tree, tree.metadata()?.dev())?;
        Ok(scan)
    }

    fn add(&mut self, dir: &Path, device: u64) -> Result<()> {
        let is_empty = || dir.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        if paths::is_locked_by_another_user(dir) && !is_empty() {
            self.locked_dirs.push(dir.to_owned());
            return Ok(());
        }
        let listed = dir.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = match listed {
            // Another run may be at work here, until we have its lock.
            Err(error) if files::is_absence(&error) => return Ok(()),
            listed => listed.with_context(|| format!("cannot list {}", dir.display()))?,
        };
        if entries.iter().any(|entry| entry.file_name() == ".git" || entry.file_name() == "HEAD") {
            self.repositories.extend(at(dir)?);
        }
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            if DOWNLOAD_RECORDS.iter().any(|end| name.ends_with(end)) {
                self.download_records.push(entry.path());
            }
            let is_git_dir = name == ".git" || name == RETIRED;
            if is_git_dir || entry.file_type().is_ok_and(|kind| !kind.is_dir()) {
                continue;
            }
            if entry.metadata().is_ok_and(|metadata| metadata.dev() != device) {
                self.mount_points.push(entry.path());
            } else {
                self.add(&entry.path(), device)?;
            }
        }
        Ok(())
    }

    /// Whether CMake has cloned `repository`, or the one that it is a submodule of, for a build tree in `scope`.
    pub fn is_download(&self, repository: &GitRepository, scope: &Path) -> Result<bool> {
        let clone = match repository.layout {
            Layout::Clone => Some(repository),
            Layout::Linked => self.repositories.iter().find(|clone| {
                clone.layout == Layout::Clone && repository.git_dir.starts_with(&clone.git_dir)
            }),
            Layout::Bare => None,
        };
        let Some(clone) = clone else { return Ok(false) };
        let named = trees_around(&clone.dir, scope).map(|tree| self.is_recorded(&clone.dir, tree));
        Ok(named.collect::<Result<Vec<bool>>>()?.contains(&true))
    }

    fn is_recorded(&self, dir: &Path, tree: &Path) -> Result<bool> {
        // The records of a tree that has moved still spell its old place.
        let cache = files::read_or_empty(tree.join("CMakeCache.txt"))?;
        let old_tree =
            cache.lines().find_map(|line| line.strip_prefix("CMAKE_CACHEFILE_DIR:INTERNAL="));
        let old_dir = old_tree.map_or(tree, Path::new).join(dir.strip_prefix(tree)?);
        for record in &self.download_records {
            let text = files::read_or_empty(record)?;
            let mut dirs = text.lines().filter_map(download_dir);
            if dirs.any(|named| named == old_dir || paths::resolve(named) == dir) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The first repository that no build in `scope` can be shown to have made as it is.
    pub fn users_repository(
        &self,
        exec: &Executor,
        scope: &Path,
    ) -> Result<Option<UsersRepository>> {
        let mut made: Vec<&GitRepository> = Vec::new();
        for repository in &self.repositories {
            let GitRepository { dir, git_dir, layout } = repository;
            let holds = format!("holds the git repository {}", repository.marker_path().display());
            let having = |work: Option<String>, cure| {
                work.map(|work| UsersRepository {
                    problem: format!("{holds}, which has {work}"),
                    cure,
                })
            };
            let is_in_a_tree = trees_around(dir, scope).next().is_some();
            let found = match layout {
                _ if self.is_download(repository, scope)? => {
                    let work = Download(repository).users_work(exec)?.into_iter().next();
                    having(work.map(|work| work.description), DOWNLOAD_CURE)
                }
                Layout::Clone if is_in_a_tree => having(exec.work_in(repository)?, MOVE_CURE),
                // A clone brings its submodules, and the bare repositories among its test data.
                Layout::Bare | Layout::Linked
                    if made.iter().any(|clone| git_dir.starts_with(&clone.dir)) =>
                {
                    None
                }
                Layout::Bare if is_in_a_tree && is_untouched_mirror(dir)? => None,
                _ => Some(UsersRepository { problem: holds, cure: MOVE_CURE }),
            };
            if found.is_some() {
                return Ok(found);
            }
            made.push(repository);
        }
        Ok(None)
    }
}

/// One build tree may lie in another, as an external project's does.
fn trees_around<'a>(dir: &'a Path, scope: &'a Path) -> impl Iterator<Item = &'a Path> {
    let above = dir.ancestors().skip(1).take_while(move |dir| dir.starts_with(scope));
    above.filter(|dir| is_build_tree(dir))
}

/// The directory that a line of a download record names: as a setting, or by clearing it before a clone.
fn download_dir(line: &str) -> Option<&Path> {
    let cleared =
        || Some(line.split_once(" -E rm -rf ").or(line.split_once(" -E remove_directory "))?.1);
    line.strip_prefix("source_dir=").or_else(cleared).map(|dir| Path::new(dir.trim_matches('"')))
}

/// Whether nobody has pushed to a bare clone. Cloning packs the branches, and a push writes a file for each.
fn is_untouched_mirror(dir: &Path) -> Result<bool> {
    let has_remote = files::read_or_empty(dir.join("config"))?.contains("[remote ");
    Ok(has_remote && files::files_under(&dir.join("refs"))?.is_empty())
}
