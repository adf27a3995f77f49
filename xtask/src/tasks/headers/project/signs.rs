//! What the words of a project's build files show of its build.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::diagnose::header_moves::Header;
use crate::tasks::headers::rules::declarations::TURNS_SYNC_OFF;
use crate::tasks::headers::rules::source_file::BuildSign;

#[derive(Default)]
pub struct BuildSigns {
    /// These directories below ROCm's `include` are searched.
    searched: BTreeSet<String>,
    /// Each CMake project has its directory, and its name in lower case.
    projects: BTreeSet<(PathBuf, String)>,
    names_sync_switch: bool,
    has_sync_option: bool,
}

impl BuildSigns {
    /// `code` has no comments.
    pub fn add(&mut self, file: &Path, code: &str) {
        let is_gap = |c: char| c.is_whitespace() || "(\"',;".contains(c);
        let words = code.split(is_gap).map(|word| word.trim_end_matches([')', '/']));
        let mut previous = String::new();
        for word in words.filter(|word| !word.is_empty()) {
            let lower = word.to_lowercase();
            if previous == "project" {
                self.projects.insert((file.with_file_name(""), lower.clone()));
            }
            // hipRAND's imported target is the only one that adds its directory by itself.
            if word == "hip::hiprand" {
                self.searched.insert("hiprand".to_owned());
            }
            if let Some((root, dir)) = lower.rsplit_once("/include/") {
                let is_rocms = root.contains("roc") || root.contains("hip");
                self.searched.extend((is_rocms && previous != "destination").then(|| dir.into()));
            }
            if word.contains(TURNS_SYNC_OFF) {
                self.names_sync_switch = true;
                self.has_sync_option |= previous == "option";
            }
            previous = lower;
        }
    }

    pub fn has(&self, sign: BuildSign) -> bool {
        match sign {
            BuildSign::Searches(dir) => self.searched.contains(&dir.to_lowercase()),
            BuildSign::TurnsSyncOff => self.names_sync_switch && !self.has_sync_option,
            BuildSign::MayTurnSyncOff => self.has_sync_option,
        }
    }

    /// Whether `file` is part of the very library that has the header `name`, as its clients and tests are.
    pub fn is_in_library_of(&self, file: &Path, name: &str) -> bool {
        let Some(header) = Header::named(name) else { return false };
        let library = header.moved.component.to_lowercase();
        file.ancestors().any(|dir| self.projects.contains(&(dir.to_owned(), library.clone())))
    }
}
