//! The record that stays in an environment for as long as an installer may be changing it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Environment;
use super::dist_info::Distribution;
use super::script::HELPER;
use super::site_packages::SitePackages;
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};

#[derive(Serialize, Deserialize)]
pub struct InstallJournal {
    /// An upgrade that stops between the old version and the new leaves no other trace of the package.
    pub before: Vec<Distribution>,
    /// A mend has set out to install these packages.
    pub owed: Vec<Distribution>,
}

impl Record for InstallJournal {
    const FORMAT: u64 = 1;
}

impl InstallJournal {
    pub fn file(prefix: &Path) -> PathBuf {
        prefix.join("xtask-install.json")
    }

    /// Runs `install`, and leaves a journal behind if it may have stopped half-way.
    pub fn around(
        exec: &Executor,
        environment: &Environment,
        install: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // In a dry run the environment may not exist yet.
        if exec.is_dry_run() {
            return install();
        }
        let prefix = &environment.prefix;
        let site: PathBuf = environment.ask(exec, HELPER, &["site_packages"])?;
        let file = InstallJournal::file(prefix);
        let journal = InstallJournal {
            before: SitePackages::scan(prefix, &site, None)?.installed(),
            owed: Vec::new(),
        };
        journal.store(exec, &file)?;
        let result = install();
        // A journal that outlived a mere conflict would bring back what the user removes to solve it.
        let is_untouched = || {
            // If the scan fails, the journal stays, and the install's own error is reported.
            SitePackages::scan(prefix, &site, Some(&journal.before)).is_ok_and(|now| {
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

#[test]
fn a_record_of_release_0_2_opens_whole() {
    crate::exec::record::assert_opens_whole::<InstallJournal>("stored-0.2/xtask-install.json", &[]);
}
