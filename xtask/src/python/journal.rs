//! The note that stays in an environment for as long as an installer may be changing it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Environment;
use super::dist_info::Distribution;
use super::script::HELPER;
use super::survey::Survey;
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};

#[derive(Serialize, Deserialize)]
pub struct Journal {
    /// An upgrade that is cut between the old version and the new leaves no other trace.
    pub before: Vec<Distribution>,
    /// What a mend has set out to install.
    pub owed: Vec<Distribution>,
}

impl Record for Journal {
    const FORMAT: u64 = 1;
}

impl Journal {
    pub fn file(prefix: &Path) -> PathBuf {
        prefix.join("xtask-install.json")
    }

    /// Runs `install`, and leaves a journal behind if it may have stopped half-way.
    pub fn around(
        exec: &Executor,
        environment: &Environment,
        install: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // The environment may not be made yet.
        if exec.is_dry_run() {
            return install();
        }
        let prefix = &environment.prefix;
        let site: PathBuf = environment.ask(exec, HELPER, &["site_packages"])?;
        let file = Journal::file(prefix);
        let journal =
            Journal { before: Survey::take(prefix, &site, None)?.installed(), owed: Vec::new() };
        journal.store(exec, &file)?;
        let result = install();
        // A journal that outlived a mere conflict would bring back what the user removes to solve it.
        let is_untouched = || {
            // If that cannot be told, the journal stays, and the install's own error is reported.
            Survey::take(prefix, &site, Some(&journal.before)).is_ok_and(|now| {
                now.installed() == journal.before
                    && now.found.iter().all(|one| one.damage.is_none())
            })
        };
        if result.is_ok() || is_untouched() {
            exec.discard(&file, Ours::Named)?;
        }
        result
    }
}
