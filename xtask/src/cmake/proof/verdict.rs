//! What must be done again, given what has changed since the proof was made.

use std::cell::OnceCell;
use std::path::Path;

use anyhow::Result;

use super::includes::Included;
use super::names;
use super::place::Place;
use super::record::{Proof, modified};
use super::revision;
use super::sources::{Change, Sources};
use crate::base::files;
use crate::base::fingerprint::fingerprint;
use crate::cmake::inputs;
use crate::cmake::rules::Rules;
use crate::exec::Executor;

/// Each part that cannot be kept, with the reason. With none, the build tool sees by itself what is to do.
#[derive(Default)]
pub struct Verdict {
    pub configuration: Option<String>,
    pub outputs: Option<String>,
    /// CMake might now come to other compilers, or fetch other things.
    pub has_new_setup: bool,
}

/// Compares a tree with its proof.
pub struct Judge<'a> {
    pub(super) place: &'a Place,
    pub(super) last: Proof,
    sources: Sources,
    rules: OnceCell<Rules>,
    included: OnceCell<Included>,
}

impl<'a> Judge<'a> {
    pub fn new(place: &'a Place, last: Proof) -> Judge<'a> {
        let sources = Sources::survey(&place.source, &place.outputs);
        Judge { place, last, sources, rules: OnceCell::new(), included: OnceCell::new() }
    }

    /// Why nothing that CMake has found out still holds.
    fn new_setup(&self, exec: &Executor) -> Result<Option<String>> {
        Ok(if self.last.is_void {
            Some("the last build kept the tree without checking it".to_owned())
        } else if self.last.settings != fingerprint(inputs::result_values()) {
            Some("a variable that decides the build changed".to_owned())
        } else {
            self.last.outside.changed(exec)?.map(|input| format!("{input} changed"))
        })
    }

    /// The quick part of the verdict, for a tree that goes anyway.
    pub fn has_new_setup(&self, exec: &Executor) -> Result<bool> {
        Ok(self.is_named_file_changed() || self.new_setup(exec)?.is_some())
    }

    fn is_named_file_changed(&self) -> bool {
        let changes = self.sources.changes_since(&self.last.sources);
        let is_untraced =
            |path: &str| self.last.named.is_none() && self.last.opened_by_cmake.may_hold(path);
        changes.iter().any(|&(path, change)| self.is_named(path, change) || is_untraced(path))
    }

    /// Whether one of CMake's own commands would notice this change.
    fn is_named(&self, path: &str, change: Change) -> bool {
        self.last.named.as_ref().is_some_and(|named| named.contains(path))
            || (change != Change::Edited && self.last.sought.contains(path))
    }

    pub fn verdict(&self, exec: &Executor) -> Result<Verdict> {
        if let Some(reason) = self.new_setup(exec)? {
            return Ok(Verdict {
                configuration: Some(reason.clone()),
                outputs: Some(reason),
                has_new_setup: true,
            });
        }
        let mut verdict =
            Verdict { has_new_setup: self.is_named_file_changed(), ..Verdict::default() };
        let changes = self.sources.changes_since(&self.last.sources);
        for &(path, change) in &changes {
            let is_named = self.is_named(path, change);
            let is_seen_by_cmake = match change {
                Change::Edited => self.last.opened_by_cmake.may_hold(path),
                _ => !names::is_litter(path),
            };
            if verdict.configuration.is_none() && (is_named || is_seen_by_cmake) {
                verdict.configuration = Some(describe(path, change));
            }
            if verdict.outputs.is_none()
                && self.may_escape_build_tool(&self.place.source, path, change)?
            {
                verdict.outputs = Some(describe(path, change));
            }
        }
        if verdict.configuration.is_none() {
            verdict.configuration = self.other_reason_to_configure(exec)?.map(str::to_owned);
        }
        if verdict.configuration.is_none() {
            verdict.configuration = self.touched_in_tree();
        }
        Ok(verdict)
    }

    /// The first file of CMake's making that somebody has edited or deleted since the last build.
    fn touched_in_tree(&self) -> Option<String> {
        self.last.projects_files().find_map(|path| {
            let change = match self.place.dir.join(path).symlink_metadata() {
                Err(_) => Change::Removed,
                Ok(file) if file.modified().ok()? > self.last.rested_at? => Change::Edited,
                Ok(_) => return None,
            };
            Some(format!("the generated file {}", describe(path, change)))
        })
    }

    fn other_reason_to_configure(&self, exec: &Executor) -> Result<Option<&'static str>> {
        let (last, source) = (&self.last, &self.place.source);
        Ok(if last.named.is_none() {
            Some("what CMake reads is known only from 3.17 on, and without --trace options")
        } else if last.environment != inputs::whole_environment() {
            Some("the environment changed")
        } else if last.commit != revision::commit(exec, source)? {
            Some("the commit changed")
        } else if last.is_dirty.is_some()
            && last.is_dirty != Some(revision::is_dirty(exec, source)?)
        {
            Some("the version tells whether there are uncommitted changes")
        } else {
            None
        })
    }

    /// Whether an output may be stale although Make or Ninja finds it up to date. `path` starts at `root`.
    pub(super) fn may_escape_build_tool(
        &self,
        root: &Path,
        path: &str,
        change: Change,
    ) -> Result<bool> {
        let opened = &self.last.opened_by_build;
        let was_opened = opened.may_hold(path);
        let is_dir_listed = || opened.may_hold(names::parent_of(path));
        let is_in_rules = || self.rules().map(|rules| rules.mentions(names::name_of(path)));
        let is_litter = names::is_litter(names::name_of(path));
        Ok(match change {
            _ if !self.last.has_outputs => false,
            Change::Directory => false,
            Change::Added if is_litter || (root == self.place.source && names::is_litter(path)) => {
                false
            }
            Change::Added => {
                names::may_be_header(path) || is_dir_listed() || self.is_included(path)?
            }
            Change::Relinked => true,
            _ if is_litter && !was_opened => false,
            // ccache may know a file by its stamp, and never open it.
            Change::Edited if names::is_unit(path) && (was_opened || is_in_rules()?) => {
                // The build tool goes by the time alone, which a copy may have set back.
                let is_newer = self.last.rested_at.is_some()
                    && modified(&root.join(path)) > self.last.rested_at;
                !is_newer || !is_in_rules()? || self.is_included(path)?
            }
            Change::Edited | Change::Removed => was_opened || self.is_included(path)?,
        })
    }

    /// The rules and the includes are read at their first use, which must come before the tree is moved.
    pub(super) fn read_tree(&self) -> Result<()> {
        self.included().map(drop)
    }

    pub(super) fn rules(&self) -> Result<&Rules> {
        get_or_try(&self.rules, || Rules::of(&self.place.dir))
    }

    pub(super) fn is_included(&self, path: &str) -> Result<bool> {
        Ok(self.included()?.may_name(path))
    }

    fn included(&self) -> Result<&Included> {
        let scan = || {
            let Place { source, dir, .. } = self.place;
            let made: Vec<String> =
                files::files_under(dir)?.iter().map(|file| names::key(dir, file)).collect();
            let made = made
                .iter()
                .filter(|path| !names::is_bookkeeping(path) && !names::is_download(path));
            let mut included = Included::default();
            included.add_files(source, self.sources.files())?;
            included.add_files(dir, made.map(String::as_str))?;
            included.add_flags(&self.rules()?.flags());
            Ok(included)
        };
        get_or_try(&self.included, scan)
    }

    /// Saves and returns the proof of a tree whose configuration stays.
    pub fn renew(self, exec: &Executor, keeps_outputs: bool) -> Result<Proof> {
        if self.sources == self.last.sources && self.last.rested_at.is_some() {
            return Ok(self.last);
        }
        let mut proof = Proof { sources: self.sources, is_built: false, ..self.last };
        if !keeps_outputs {
            proof.start_afresh(exec, &self.place.dir)?;
        }
        proof.save(exec, &self.place.dir).map(|()| proof)
    }
}

fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

pub(super) fn describe(path: &str, change: Change) -> String {
    match change {
        Change::Edited | Change::Relinked => format!("{} changed", path.trim_end_matches("/->")),
        Change::Added => format!("{path} is new"),
        Change::Removed => format!("{path} is gone"),
        Change::Directory => format!("the directory {path} came or went"),
    }
}
