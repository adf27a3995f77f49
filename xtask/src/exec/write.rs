//! Making and moving files.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{
    FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink,
};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use anyhow::{Context, Result};

use super::{Executor, delete, ours, signals};
use crate::base::paths;
use crate::report::{Event, FileAction};

impl Executor {
    /// Reports a change, and makes it unless this is a dry run.
    pub(super) fn change(
        &self,
        action: FileAction,
        path: &Path,
        act: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // After an interruption, bookkeeping is still wanted, but more deletion is not.
        if action == FileAction::Delete {
            signals::check()?;
        }
        let dry_run = self.dry_run;
        self.report.emit(&Event::Change { action, path: &path.to_string_lossy(), dry_run });
        if dry_run {
            return Ok(());
        }
        act().with_context(|| format!("cannot {} {}", action.verb(), path.display()))
    }

    pub fn create_dir(&self, dir: &Path) -> Result<()> {
        // In a dry run, a directory that is still there may be one whose deletion was only printed.
        if dir.is_dir() && !self.dry_run {
            return Ok(());
        }
        self.change(FileAction::CreateDir, dir, || Ok(create_dirs(dir)?))
    }

    /// Replaces a file whole or not at all. The tool chose its name, so a link there is replaced too, and
    /// not followed to a file of the user's.
    pub fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        self.change(FileAction::Write, path, || replace(&paths::absolute(path), contents.as_ref()))
    }

    pub fn write_script(&self, path: &Path, text: &str) -> Result<()> {
        self.change(FileAction::Write, path, || {
            make_room(path)?;
            fs::write(path, text)?;
            let mode = path.metadata()?.mode();
            // Whoever may read the script may run it.
            Ok(fs::set_permissions(path, fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))?)
        })
    }

    /// Writes a file that only this user can read.
    pub(super) fn write_private(&self, path: &Path, contents: &[u8]) -> Result<()> {
        self.change(FileAction::Write, path, || {
            make_room(path)?;
            let mut file =
                fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
            Ok(file.write_all(contents)?)
        })
    }

    /// Like `write`, for a file that the user named, which keeps any link to it.
    pub fn write_users_file(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        self.change(FileAction::Write, path, || {
            if is_stream(path) {
                return Ok(fs::write(path, contents)?);
            }
            replace(&paths::resolve(&paths::absolute(path)), contents.as_ref())
        })
    }

    /// Checks the place of a report. CI would take an earlier one there for that of a run which ends early.
    pub fn claim_report(&self, file: Option<&Path>) -> Result<Option<PathBuf>> {
        let Some(file) = file.map(paths::absolute) else { return Ok(None) };
        if file.is_dir() {
            refuse!("{} is a directory", file.display(); "name a file to write");
        }
        if file.is_file() || !file.exists() {
            let dir = file.parent().unwrap_or(&file);
            paths::require_writable_dir(dir, "the directory", "name a file somewhere else")?;
        }
        if file.is_file() && !is_stream(&file) {
            self.outdated_reports.lock().unwrap_or_else(PoisonError::into_inner).push(file.clone());
        }
        Ok(Some(file))
    }

    pub(super) fn empty_outdated_reports(&self) -> Result<()> {
        let mut files = self.outdated_reports.lock().unwrap_or_else(PoisonError::into_inner);
        files.drain(..).try_for_each(|file| self.write_users_file(&file, ""))
    }

    /// A temporary directory for a probe, gone when it is dropped. It holds `files`, as names and texts.
    pub fn scratch_dir(&self, files: &[(&str, &str)]) -> Result<tempfile::TempDir> {
        let dir = tempfile::tempdir().context("cannot make a temporary directory")?;
        for (name, text) in files {
            let file = dir.path().join(name);
            create_parent(&file).and_then(|()| fs::write(&file, text))?;
        }
        Ok(dir)
    }

    /// Changes some bytes of a file that nobody else is using yet.
    pub fn patch(&self, path: &Path, edits: &[(u64, Vec<u8>)]) -> Result<()> {
        self.change(FileAction::Write, path, || {
            anyhow::ensure!(!path.is_symlink(), "it is a link");
            let permissions = path.metadata()?.permissions();
            fs::set_permissions(path, fs::Permissions::from_mode(permissions.mode() | 0o200))?;
            let file = fs::File::options().write(true).open(path)?;
            edits.iter().try_for_each(|(offset, bytes)| file.write_all_at(bytes, *offset))?;
            Ok(fs::set_permissions(path, permissions)?)
        })
    }

    pub fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.change(FileAction::Create, to, || {
            create_parent(to)?;
            Ok(fs::rename(from, to)?)
        })
    }

    /// Copies a file with its mode, or a link as a link.
    pub fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        if from.is_symlink() {
            return self.link(&fs::read_link(from)?, to);
        }
        self.change(FileAction::Write, to, || {
            // fs_extra empties a file that it copies onto itself.
            let is_itself = paths::resolve(from) == paths::resolve(to);
            anyhow::ensure!(!is_itself, "it is the file to be copied");
            make_room(to)?;
            fs_extra::file::copy(from, to, &fs_extra::file::CopyOptions::new())?;
            Ok(())
        })
    }

    pub fn link(&self, target: &Path, link: &Path) -> Result<()> {
        self.change(FileAction::Create, link, || {
            make_room(link)?;
            Ok(symlink(target, link)?)
        })
    }
}

fn create_dirs(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir).or_else(|error| {
        match dir.ancestors().find(|path| paths::is_present(path)) {
            // In our own cache, a file where a directory belongs is damage.
            Some(file) if !file.is_dir() && ours::is_cached(file) => {
                fs::remove_file(file).and_then(|()| fs::create_dir_all(dir))
            }
            _ => Err(error),
        }
    })
}

pub(super) fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_dirs)
}

/// Makes the parent of `path`. In our own cache, a directory where a file belongs is damage, and is deleted.
fn prepare_for_file(path: &Path) -> Result<()> {
    if path.is_dir() && ours::is_cached(path) {
        delete::remove(path)?;
    }
    Ok(create_parent(path)?)
}

fn make_room(path: &Path) -> Result<()> {
    prepare_for_file(path)?;
    if paths::is_present(path) {
        fs::remove_file(path)?;
    }
    Ok(())
}

/// A stream such as /dev/null or a FIFO holds nothing to lose, and must not be replaced.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|old| old.file_type().is_char_device() || old.file_type().is_fifo())
}

/// Empties a plain file in place, for the sake of `tail -f`, and never one that has another name.
pub(super) fn create_log(path: &Path) -> Result<fs::File> {
    let is_plain = path.symlink_metadata().is_ok_and(|old| old.is_file() && old.nlink() == 1);
    if !is_plain && !is_stream(path) {
        make_room(path)?;
    }
    Ok(fs::File::create(path)?)
}

fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    if is_stream(path) {
        return Ok(fs::write(path, contents)?);
    }
    prepare_for_file(path)?;
    let name = crate::base::fingerprint::fingerprint([paths::name_of(path)]);
    let draft = path.with_file_name(format!(".xtask-{name}-{}.tmp", std::process::id()));
    make_room(&draft)?;
    let written = write_draft(&draft, path, contents);
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    Ok(written?)
}

/// The new file gets the old one's mode and owner.
fn write_draft(draft: &Path, path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = fs::File::create_new(draft)?;
    if let Some(old) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) {
        // Only root may give a file away; for anyone else this is best effort.
        let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
        file.set_permissions(old.permissions())?;
    }
    file.write_all(contents)?;
    // NFS reports a full disk only here.
    if !contents.is_empty() {
        file.sync_data()?;
    }
    fs::rename(draft, path)
}
