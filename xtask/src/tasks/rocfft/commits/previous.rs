//! The earlier build in a destination. Nothing else there is deleted or overwritten.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::finished::LIBRARY;
use super::record::{BuildRecord, RECORD, digest_of};
use super::unrecorded;
use crate::base::elf;
use crate::base::{files, paths};
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};

const CURE: &str = "move it away or delete it, or choose another --dest";

pub struct PreviousBuild<'a> {
    dir: &'a Path,
    /// The build's files, as paths from `dir`.
    files: Vec<PathBuf>,
    is_recorded: bool,
}

impl<'a> PreviousBuild<'a> {
    /// Refuses a build that cannot be removed without harm to something of the user's.
    pub fn of(dir: &'a Path) -> Result<PreviousBuild<'a>> {
        let record_file = dir.join(RECORD);
        if record_file.is_symlink() || record_file.is_dir() {
            refuse!("{} is no record that this tool wrote", record_file.display(); "{CURE}");
        }
        let record = BuildRecord::of(dir)?;
        let mut files = match &record {
            Some(record) => record.files.keys().cloned().collect(),
            None => unrecorded::files_in(dir)?,
        };
        files.retain(|name| paths::is_present(&dir.join(name)));
        let previous = PreviousBuild { dir, files, is_recorded: record.is_some() };
        for name in &previous.files {
            previous.check_way_to(name)?;
            let file = dir.join(name);
            if let Some(record) = &record
                && !record.is_unchanged(dir, name)?
                && !is_only_damaged(&file)?
            {
                refuse!("will not replace {}: it was changed after its build", file.display(); "{CURE}");
            }
        }
        Ok(previous)
    }

    /// Refuses unless a new file can be called `name` once this build is gone.
    pub fn check_room_for(&self, name: &Path) -> Result<()> {
        self.check_way_to(name)?;
        let file = self.dir.join(name);
        let is_free = if file.is_dir() && !file.is_symlink() {
            let inside = files::files_under(&file)?;
            !inside.is_empty() && inside.iter().all(|file| self.owns(file))
        } else {
            !paths::is_present(&file) || self.owns(&file)
        };
        if !is_free {
            refuse!("will not overwrite {}: no earlier build put it there", file.display(); "{CURE}");
        }
        Ok(())
    }

    /// A build without a record may have unknown files. One that equals the new build's file is taken to be its own.
    pub fn claim_if_same(&mut self, name: &Path, new: &Path) -> Result<()> {
        let file = self.dir.join(name);
        let may_be_its = !self.is_recorded && !self.files.is_empty() && !self.owns(&file);
        if may_be_its && digest_of(&file)? == digest_of(new)? {
            self.files.push(name.to_owned());
        }
        Ok(())
    }

    fn owns(&self, file: &Path) -> bool {
        file.strip_prefix(self.dir).is_ok_and(|name| self.files.iter().any(|own| own == name))
    }

    fn check_way_to(&self, name: &Path) -> Result<()> {
        let file = self.dir.join(name);
        for parent in file.ancestors().skip(1).take_while(|parent| *parent != self.dir) {
            if self.owns(parent) {
                return Ok(());
            }
            if parent.is_symlink() {
                refuse!("will not write or delete through the link {}", parent.display(); "{CURE}");
            }
        }
        paths::require_writable_dir(file.parent().unwrap_or(self.dir), "the directory", CURE)
    }

    pub fn remove(&self, exec: &Executor) -> Result<()> {
        let (dir, ours) = (self.dir, Ours::Listed(self.dir));
        if !self.is_recorded && !self.files.is_empty() {
            // The files are recorded first, since a half-removed `build.py` build could not be recognised again.
            let mut record = BuildRecord::default();
            record.list(dir, &self.files)?;
            record.store(exec, &dir.join(RECORD))?;
        }
        if self.owns(&dir.join(LIBRARY)) {
            exec.delete(&dir.join(LIBRARY), ours)?;
        }
        for file in self.files.iter().map(|name| dir.join(name)) {
            exec.discard(&file, ours)?;
            for parent in file.ancestors().skip(1).take_while(|parent| *parent != dir) {
                exec.discard_empty_dirs(parent, parent);
            }
        }
        exec.discard(&dir.join(RECORD), Ours::Named)
    }
}

/// An empty file or a truncated library is damage, and not a user's edit.
fn is_only_damaged(file: &Path) -> Result<bool> {
    if file.is_symlink() || !file.is_file() {
        return Ok(false);
    }
    let is_library = paths::name_of(file).starts_with("librocfft.so");
    Ok(file.metadata()?.len() == 0 || (is_library && !elf::is_whole(file)?))
}
