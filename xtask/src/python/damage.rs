//! Telling a package that an installer left half-made from one that its owner changed.
//!
//! No file is hashed, and a finished package costs one `stat` of its first file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::dist_info::{DistInfo, RecordedFile};
use super::stash;
use crate::base::{files, paths};

#[derive(Clone, Copy, PartialEq)]
pub enum Damage {
    /// The `dist-info` is wrong, and would mislead or stop an installer.
    HalfMade,
    /// The package lacks files, and an installer can still replace it.
    Incomplete,
    /// The user may have edited the package, or some of its files cannot be examined.
    Doubtful,
}

pub struct Inspection<'a> {
    pub info: &'a DistInfo,
    pub prefix: &'a Path,
    pub site: &'a Path,
    pub stashes: &'a [PathBuf],
    /// The journal records an interrupted install that may have reached this package.
    pub was_interrupted: bool,
}

impl Inspection<'_> {
    pub fn damage(&self) -> Result<Option<Damage>> {
        let info = self.info;
        if info.installer.as_deref().is_some_and(|name| !["pip", "uv"].contains(&name)) {
            return Ok(None);
        }
        let damage = if !info.has_metadata() {
            Some(Damage::HalfMade)
        } else if info.is_finished() {
            self.after_uninstall()
        } else {
            self.after_install()
        };
        if damage.is_none() || info.is_editable() || self.is_condas()? {
            return Ok(None);
        }
        Ok(if self.has_inaccessible_files() { Some(Damage::Doubtful) } else { damage })
    }

    fn after_install(&self) -> Option<Damage> {
        let info = self.info;
        if self.was_interrupted {
            return Some(Damage::HalfMade);
        }
        let is_lacking = |file: RecordedFile| match self.size_of(&file) {
            Some(size) => file.size.is_some_and(|listed| size < listed),
            None => !file.path.ends_with(".dist-info/INSTALLER"),
        };
        let damage = if info.has_truncated_record() {
            Damage::HalfMade
        } else if info.installer.is_some() {
            // Installers write INSTALLER after every other file, and remove it before RECORD.
            return None;
        } else if files::entries(&info.dir).map_or(true, |entries| entries.len() == 1) {
            // A lone METADATA is also how people tell pip that they have a package.
            Damage::Doubtful
        } else if info.record.is_none() || self.files_in_site().any(is_lacking) {
            Damage::HalfMade
        } else if self.lacks_scripts_or_data() {
            Damage::Incomplete
        } else {
            return None;
        };
        let has_grown = |file: RecordedFile| file.size.is_some() && self.size_of(&file) > file.size;
        // The last size in a truncated RECORD may have lost digits.
        let is_edited = self.files_in_site().rev().skip(1).any(has_grown);
        Some(if is_edited { Damage::Doubtful } else { damage })
    }

    fn after_uninstall(&self) -> Option<Damage> {
        if !self.lacks_its_first_files() && !self.lacks_what_an_installer_took() {
            return None;
        }
        let modified = |path: PathBuf| path.metadata().and_then(|file| file.modified()).ok();
        let installed = modified(self.info.dir.join("RECORD"));
        let is_edited = self.files_in_site().any(|file| {
            let sizes = self.size_of(&file).zip(file.size);
            sizes.is_some_and(|(size, listed)| size != listed)
                || modified(self.site.join(file.path)) > installed
        });
        Some(if is_edited { Damage::Doubtful } else { Damage::Incomplete })
    }

    /// pip and uv both remove files in RECORD's order.
    fn lacks_its_first_files(&self) -> bool {
        let inside = self.info.files().filter(|file| !file.path.starts_with("../"));
        let mut presence = inside.map(|file| paths::is_present(&self.site.join(file.path)));
        presence.next() == Some(false) && presence.is_sorted()
    }

    /// An uninstall removes scripts first, and pip moves whole directories away and back.
    fn lacks_what_an_installer_took(&self) -> bool {
        if !self.was_interrupted && self.stashes.is_empty() {
            return false;
        }
        let mut missing: BTreeSet<_> = self.info.files().map(|file| top_level(file.path)).collect();
        missing.retain(|entry| !paths::is_present(&self.site.join(entry)));
        let is_stashed = |entry| self.stashes.iter().any(|stash| stash::is_of(stash, entry));
        missing.into_iter().any(|entry| self.was_interrupted || is_stashed(entry))
    }

    fn files_in_site(&self) -> impl DoubleEndedIterator<Item = RecordedFile<'_>> {
        let stays =
            |file: &RecordedFile| !file.path.starts_with("../") && data_part(file.path).is_none();
        self.info.files().filter(stays).collect::<Vec<_>>().into_iter()
    }

    /// An installer makes scripts and moves data only after the wheel is unpacked.
    fn lacks_scripts_or_data(&self) -> bool {
        let bin = self.prefix.join("bin");
        let mut moved = self.info.files().filter_map(|file| match data_part(file.path)? {
            ("scripts", path) => Some(bin.join(path)),
            ("data", path) => Some(self.prefix.join(path)),
            ("purelib" | "platlib", path) => Some(self.site.join(path)),
            _ => None,
        });
        moved.any(|file| !paths::is_present(&file))
            || self.info.commands().iter().any(|name| !paths::is_executable(&bin.join(name)))
    }

    fn size_of(&self, file: &RecordedFile) -> Option<u64> {
        self.site.join(file.path).metadata().ok().map(|file| file.len())
    }

    /// The other checks count a file that cannot be examined as missing, though it may be there.
    fn has_inaccessible_files(&self) -> bool {
        self.info.files().any(|file| {
            self.site.join(file.path).metadata().is_err_and(|error| !files::is_absence(&error))
        })
    }

    /// Many of conda's packages say that pip installed them, and have a RECORD from their build.
    fn is_condas(&self) -> Result<bool> {
        let listed = format!("site-packages/{}/", paths::name_of(&self.info.dir));
        for record in files::every_match(self.prefix, "conda-meta/*.json")? {
            if files::read_or_empty(record)?.contains(&listed) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Returns the entry of site-packages that holds `path`, or `path` itself if it lies outside.
pub fn top_level(path: &str) -> &str {
    if path.starts_with("../") { path } else { path.split('/').next().unwrap_or(path) }
}

/// Splits a wheel's `NAME.data/KIND/PATH` into its kind and path.
fn data_part(path: &str) -> Option<(&str, &str)> {
    let (top, rest) = path.split_once('/')?;
    if top.ends_with(".data") { rest.split_once('/') } else { None }
}
