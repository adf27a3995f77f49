//! What is in site-packages, and in what state.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::damage::{Damage, Inspection, unit};
use super::dist_info::{DistInfo, Distribution, normalised};
use super::stash;
use crate::base::files;

pub struct Found {
    pub distribution: Distribution,
    pub info: DistInfo,
    pub damage: Option<Damage>,
}

pub struct Survey {
    pub found: Vec<Found>,
    /// What cannot be judged: an `egg-info`, a link, or a directory that we may not read.
    others: Vec<Distribution>,
    stashes: Vec<PathBuf>,
}

impl Survey {
    /// `before` is what was there when an install began that did not finish.
    pub fn take(prefix: &Path, site: &Path, before: Option<&[Distribution]>) -> Result<Survey> {
        let mut survey = Survey { found: vec![], others: vec![], stashes: stash::all_in(site) };
        for dir in files::every_match(site, "[!~]*.*-info")? {
            let info = match DistInfo::read(&dir) {
                Ok(info) if is_dist_info(&dir) && !dir.is_symlink() => info,
                _ => {
                    survey.others.extend(named_after(&dir));
                    continue;
                }
            };
            let Some(distribution) = info.distribution() else { continue };
            // One that looked unfinished all along is no work of that install.
            let was_exposed = before
                .is_some_and(|before| distribution.is_finished || !before.contains(&distribution));
            let stashes = &survey.stashes;
            let damage = Inspection { info: &info, prefix, site, stashes, was_exposed }.damage()?;
            survey.found.push(Found { distribution, info, damage });
        }
        Ok(survey)
    }

    pub fn with(&self, damage: Damage) -> impl Iterator<Item = &Found> {
        self.found.iter().filter(move |found| found.damage == Some(damage))
    }

    pub fn sound(&self) -> impl Iterator<Item = &Found> {
        self.found.iter().filter(|found| found.damage.is_none())
    }

    /// Everything but the half-made.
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

    /// The stashes whose place a sound package has taken. Any other may be an only copy.
    pub fn spent_stashes(&self) -> impl Iterator<Item = &PathBuf> {
        self.stashes.iter().filter(move |stash| {
            let mut files = self.sound().flat_map(|found| found.info.files());
            files.any(|file| stash::is_of(stash, unit(file.path)))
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
