//! What is in site-packages, and in what state.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::damage::{Damage, Inspection, top_level};
use super::dist_info::{DistInfo, Distribution, normalised};
use super::stash;
use crate::base::files;

pub struct Inspected {
    pub distribution: Distribution,
    pub info: DistInfo,
    pub damage: Option<Damage>,
}

pub struct SitePackages {
    pub found: Vec<Inspected>,
    /// These cannot be checked for damage: an `egg-info`, a link, or an unreadable directory.
    others: Vec<Distribution>,
    stashes: Vec<PathBuf>,
}

impl SitePackages {
    /// `before` lists the packages from before an interrupted install, if there was one.
    pub fn scan(
        prefix: &Path,
        site: &Path,
        before: Option<&[Distribution]>,
    ) -> Result<SitePackages> {
        let mut packages =
            SitePackages { found: vec![], others: vec![], stashes: stash::all_in(site) };
        for dir in files::every_match(site, "[!~]*.*-info")? {
            let info = match DistInfo::read(&dir) {
                Ok(info) if is_dist_info(&dir) && !dir.is_symlink() => info,
                _ => {
                    packages.others.extend(named_after(&dir));
                    continue;
                }
            };
            let Some(distribution) = info.distribution() else { continue };
            // A package that was unfinished before the interrupted install was not damaged by it.
            let was_interrupted = before
                .is_some_and(|before| distribution.is_finished || !before.contains(&distribution));
            let stashes = &packages.stashes;
            let damage =
                Inspection { info: &info, prefix, site, stashes, was_interrupted }.damage()?;
            packages.found.push(Inspected { distribution, info, damage });
        }
        Ok(packages)
    }

    pub fn with(&self, damage: Damage) -> impl Iterator<Item = &Inspected> {
        self.found.iter().filter(move |found| found.damage == Some(damage))
    }

    pub fn sound(&self) -> impl Iterator<Item = &Inspected> {
        self.found.iter().filter(|found| found.damage.is_none())
    }

    /// Leaves out the half-made packages.
    pub fn installed(&self) -> Vec<Distribution> {
        let standing = self.found.iter().filter(|found| found.damage != Some(Damage::HalfMade));
        standing.map(|found| &found.distribution).chain(&self.others).cloned().collect()
    }

    pub fn is_required(&self, name: &str) -> bool {
        self.found.iter().any(|found| {
            found.damage != Some(Damage::HalfMade) && found.info.requires().any(|need| need == name)
        })
    }

    pub fn stashed_infos(&self) -> impl Iterator<Item = &PathBuf> {
        self.stashes.iter().filter(|stash| is_dist_info(stash))
    }

    /// Lists the stashes that a sound package has replaced. Any other stash may be an only copy.
    pub fn obsolete_stashes(&self) -> impl Iterator<Item = &PathBuf> {
        self.stashes.iter().filter(move |stash| {
            let mut files = self.sound().flat_map(|found| found.info.files());
            files.any(|file| stash::is_of(stash, top_level(file.path)))
        })
    }
}

fn is_dist_info(dir: &Path) -> bool {
    dir.extension().is_some_and(|extension| extension == "dist-info")
}

fn named_after(dir: &Path) -> Option<Distribution> {
    let mut parts = dir.file_stem()?.to_str()?.split('-');
    Some(Distribution {
        name: normalised(parts.next()?),
        version: parts.next().unwrap_or_default().to_owned(),
        is_from_index: false,
        is_finished: true,
    })
}
