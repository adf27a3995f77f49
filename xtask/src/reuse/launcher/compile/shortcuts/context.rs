//! What the shortcuts know of a compile, and what they tell of it.

use std::cell::RefCell;
use std::path::Path;

use anyhow::Result;
use blake3::Hash;

use crate::reuse::launcher::action;
use crate::reuse::launcher::compile::arguments::Arguments;
use crate::reuse::launcher::compile::includes::Includes;
use crate::reuse::launcher::compile::jobs::{CompilerJobs, Job, MacroUse};
use crate::reuse::launcher::journal::{Saving, Shortcut};
use crate::reuse::launcher::key::Key;
use crate::reuse::launcher::settings::LauncherSettings;

/// A compile whose result is not in the store.
pub struct Miss<'a> {
    pub settings: &'a LauncherSettings,
    pub arguments: &'a Arguments,
    /// The current directory.
    pub dir: &'a Path,
    pub jobs: &'a CompilerJobs,
    pub includes: &'a Includes,
    /// This key holds every file that the compile reads.
    pub state: &'a Key<'a>,
    /// The key under which the result will be stored.
    pub result: Hash,
    /// If the preprocessed text does not decide the output, this is what the output tells of its directory.
    pub beyond_text: Option<Vec<u8>>,
    /// Tells whether the inputs are still those that the preprocessor saw.
    pub is_sound: &'a dyn Fn() -> bool,
    pub savings: RefCell<Vec<Saving>>,
}

impl<'a> Miss<'a> {
    pub(super) fn key_of(&self, kind: &str, job: Job, macros: MacroUse) -> Result<Key<'a>> {
        let mut key = self.state.anew(kind);
        job.add_to(&mut key, macros, &self.jobs.programs)?;
        Ok(key)
    }

    pub(super) fn store(&self, key: Hash, parts: &[&[u8]]) {
        if (self.is_sound)() {
            action::put(self.settings, key, parts);
        }
    }

    pub(super) fn note_use(&self, shortcut: Shortcut, cpu_seconds: f64) {
        self.savings.borrow_mut().push(Saving { shortcut, uses: 1, cpu_seconds });
    }

    pub(super) fn note_cost(&self, shortcut: Shortcut, cpu_seconds: f64) {
        self.savings.borrow_mut().push(Saving { shortcut, uses: 0, cpu_seconds: -cpu_seconds });
    }
}
