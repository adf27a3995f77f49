//! Putting an environment right after an install that was cut short.
//!
//! Only an installer's own bookkeeping is deleted here. A package's files are left for the installer
//! to write over, since it alone knows them all.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};

use super::damage::Damage;
use super::dist_info::{DistInfo, Distribution};
use super::installer::Resolution;
use super::journal::InstallJournal;
use super::site_packages::{Inspected, SitePackages};
use super::{Environment, Installer, PythonInfo};
use crate::base::text::quote;
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};

/// The caller holds the environment's lock.
pub struct Mend<'a> {
    pub exec: &'a Executor,
    pub environment: &'a Environment,
    pub python: &'a PythonInfo,
    /// The caller would install these packages from the index.
    pub wanted: &'a [String],
    /// This package is never fetched, since the index and the variant that it came from are unknown.
    pub protected: &'a str,
}

impl Mend<'_> {
    /// Returns whether the environment may have changed.
    pub fn run(&self) -> Result<bool> {
        self.mend().context("cannot mend an install that was cut short")
    }

    fn mend(&self) -> Result<bool> {
        let (exec, file) = (self.exec, InstallJournal::file(&self.environment.prefix));
        let earlier = InstallJournal::load(&file)?;
        let mut packages = self.scan(earlier.as_ref())?;
        self.spare_unmendable(&mut packages, earlier.is_some())?;

        let owed = self.owed(&packages, earlier.as_ref())?;
        let has_work = earlier.is_some()
            || !owed.is_empty()
            || packages.with(Damage::HalfMade).next().is_some()
            || packages.stashed_infos().next().is_some();
        if has_work {
            let before = earlier.map_or_else(|| packages.installed(), |earlier| earlier.before);
            let journal = InstallJournal { before, owed };
            // The next steps delete the evidence, so an interrupted mend has only the journal to go by.
            journal.store(exec, &file)?;
            self.clear(&packages)?;
            journal.owed.iter().try_for_each(|package| self.fetch_again(package))?;
            self.fetch_dependencies(&journal)?;
            exec.discard(&file, Ours::Named)?;
            packages = self.scan(None)?;
        }
        packages.obsolete_stashes().try_for_each(|stash| self.delete_stash(stash))?;
        Ok(has_work)
    }

    fn scan(&self, journal: Option<&InstallJournal>) -> Result<SitePackages> {
        let before = journal.map(|journal| journal.before.as_slice());
        SitePackages::scan(&self.environment.prefix, &self.python.site, before)
    }

    /// A package that nothing asks for may be private, and its name may mean another one on the index.
    fn may_fetch(
        &self,
        packages: &SitePackages,
        has_journal: bool,
        package: &Distribution,
    ) -> bool {
        let is_asked_for =
            self.wanted.contains(&package.name) || packages.is_required(&package.name);
        if !package.is_finished {
            return is_asked_for;
        }
        package.is_from_index && (is_asked_for || has_journal)
    }

    /// Warns of the damage that only the user can put right, and marks it as doubtful.
    fn spare_unmendable(&self, packages: &mut SitePackages, has_journal: bool) -> Result<()> {
        let has_whole_copy =
            packages.sound().any(|found| found.distribution.name == self.protected);
        for at in 0..packages.found.len() {
            let Inspected { distribution, info, damage: Some(damage) } = &packages.found[at] else {
                continue;
            };
            let Distribution { name, version, .. } = distribution;
            let cure = format!("delete {}, and install {name} again", quote(&info.dir));
            let reason = match damage {
                Damage::HalfMade if name == self.protected && has_whole_copy => continue,
                _ if name == self.protected && !info.has_metadata() => {
                    refuse!("{name} {version} is half-installed, and this command never replaces {name}"; "{cure}")
                }
                _ if name == self.protected => &format!("this command never replaces {name}"),
                Damage::Doubtful => "it may have been changed by hand",
                Damage::Incomplete if !self.may_fetch(packages, has_journal, distribution) => {
                    "nothing here takes it from an index"
                }
                _ => continue,
            };
            self.exec.report.warn(format!(
                "{name} {version} looks half-installed, and is left alone because {reason}; if it fails, {cure}"
            ));
            packages.found[at].damage = Some(Damage::Doubtful);
        }
        Ok(())
    }

    /// Lists the packages to fetch again, each in the version whose files may have been left behind.
    fn owed(
        &self,
        packages: &SitePackages,
        earlier: Option<&InstallJournal>,
    ) -> Result<Vec<Distribution>> {
        let has_journal = earlier.is_some();
        let remembered = earlier.iter().flat_map(|journal| journal.before.iter()).cloned();
        let promised = earlier.iter().flat_map(|journal| journal.owed.iter()).cloned();
        let mut stashed = Vec::new();
        for dir in packages.stashed_infos() {
            stashed.extend(DistInfo::read(dir)?.distribution());
        }
        let installed = packages.installed();
        let mut gone = BTreeMap::new();
        for package in stashed.into_iter().chain(remembered) {
            let is_from_index =
                package.is_from_index && self.may_fetch(packages, has_journal, &package);
            gone.insert(package.name.clone(), Distribution { is_from_index, ..package });
        }
        for package in promised {
            gone.insert(package.name.clone(), Distribution { is_from_index: true, ..package });
        }
        for Inspected { distribution, .. } in packages.with(Damage::HalfMade) {
            let Distribution { name, version, .. } = distribution;
            if let Some(package) = gone.get_mut(name) {
                package.version = version.clone();
            } else if self.may_fetch(packages, has_journal, distribution) {
                let package = Distribution { is_from_index: true, ..distribution.clone() };
                gone.insert(name.clone(), package);
            }
        }
        gone.retain(|name, _| installed.iter().all(|package| package.name != *name));

        let (mut owed, lost): (Vec<_>, Vec<_>) = gone
            .into_values()
            .partition(|package| package.is_from_index && package.name != self.protected);
        lost.iter().for_each(|package| self.warn_of_loss(package));
        owed.extend(packages.with(Damage::Incomplete).map(|found| found.distribution.clone()));
        Ok(owed)
    }

    fn clear(&self, packages: &SitePackages) -> Result<()> {
        for Inspected { distribution, info, .. } in packages.with(Damage::HalfMade) {
            self.exec.report.note(format!(
                "an earlier install was cut short; clearing the half-made {} {}",
                distribution.name, distribution.version
            ));
            // uv unpacks a wheel's scripts and data into NAME.data before it moves them.
            self.exec.delete(&info.dir.with_extension("data"), Ours::Listed(&self.python.site))?;
            self.exec.delete(&info.dir, Ours::Listed(&info.dir))?;
        }
        packages.stashed_infos().try_for_each(|stash| self.delete_stash(stash))
    }

    fn delete_stash(&self, stash: &Path) -> Result<()> {
        self.exec.report.note(format!("clearing {}, which pip left behind", stash.display()));
        self.exec.delete(stash, Ours::Listed(stash))
    }

    fn fetch_again(&self, package: &Distribution) -> Result<()> {
        self.exec.report.note(format!(
            "an earlier install was cut short; installing {} {} again",
            package.name, package.version
        ));
        let arguments = ["--force-reinstall", "--no-deps", &package.pin()];
        let installer = Installer::find(self.environment)?;
        if let Resolution::Unsatisfiable(_) = installer.run(self.exec, None, &arguments)? {
            self.warn_of_loss(package);
        }
        Ok(())
    }

    /// uv installs in no order, so a package may be whole while one that it needs was never begun.
    fn fetch_dependencies(&self, journal: &InstallJournal) -> Result<()> {
        let installed = self.scan(None)?.installed();
        let is_new = |package: &&Distribution| {
            package.is_from_index
                && package.name != self.protected
                && !journal.before.contains(package)
        };
        let mut arguments: Vec<OsString> =
            installed.iter().filter(is_new).map(|package| package.pin().into()).collect();
        if arguments.is_empty() {
            return Ok(());
        }
        let installer = Installer::find(self.environment)?;
        let version = self.python.distributions.get(self.protected);
        arguments.extend(installer.leaving_alone(self.exec, self.protected, version)?);
        if let Resolution::Unsatisfiable(_) = installer.run(self.exec, None, &arguments)? {
            self.exec.report.warn("the install that was cut short still lacks some dependencies");
        }
        Ok(())
    }

    fn warn_of_loss(&self, package: &Distribution) {
        self.exec.report.warn(format!(
            "{} {} is not whole after an install that was cut short, and cannot be had from the index; \
             install it again if you need it",
            package.name, package.version
        ));
    }
}
