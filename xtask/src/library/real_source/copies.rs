//! The hipified copies as the last build left them, so that an edit to one is noticed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::alignment::Alignment;
use super::cuda_names::CudaNames;
use crate::base::files::{self, Stamp};
use crate::base::fingerprint::fingerprint;
use crate::base::text::quote;
use crate::cmake::Originals;
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};

const FILE: &str = "xtask-copies.json";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Copies {
    copies: BTreeMap<PathBuf, HipifiedCopy>,
}

impl Record for Copies {
    const FORMAT: u64 = 1;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct HipifiedCopy {
    stamp: String,
    digest: String,
    original: PathBuf,
    original_stamp: String,
    names: CudaNames,
}

fn stamp_of(file: &Path) -> Option<String> {
    Some(Stamp::of(&file.metadata().ok()?).to_string())
}

impl HipifiedCopy {
    fn is_original_unchanged(&self) -> bool {
        stamp_of(&self.original).as_ref() == Some(&self.original_stamp)
    }
}

impl Copies {
    pub fn of(dir: &Path) -> Result<Copies> {
        let mut record = Copies::load(&dir.join(FILE))?.unwrap_or_default();
        // A tree that was copied from elsewhere has the record of its old place.
        record.copies.retain(|copy, _| copy.starts_with(dir));
        Ok(record)
    }

    fn changed(&self) -> impl Iterator<Item = (&PathBuf, &HipifiedCopy)> {
        self.copies.iter().filter(|(file, then)| {
            stamp_of(file).is_some_and(|now| now != then.stamp)
                && fingerprint([files::read_best_effort(file)]) != then.digest
        })
    }

    /// The next build would either lose such an edit, or pass with a mend that the checkout lacks.
    pub fn refuse_edits(&self) -> Result<()> {
        if let Some((file, copy)) = self.changed().find(|(_, copy)| copy.is_original_unchanged()) {
            refuse!(
                "{} was edited, but it is only a generated copy", file.display();
                "make the edit in {}, or drop it with `rm {}`", copy.original.display(), quote(file)
            );
        }
        Ok(())
    }

    /// Where the original has changed too, the copy may be newer, and the build tool would leave it alone.
    pub fn discard_changed(&self, exec: &Executor, dir: &Path) -> Result<()> {
        for (file, copy) in self.changed() {
            exec.report.note(format!(
                "{} has changed, and is made again from {}",
                file.display(),
                copy.original.display()
            ));
            exec.discard(file, Ours::Output(dir))?;
        }
        Ok(())
    }

    /// Nothing tells whether such a copy has been edited, as after a build by hand.
    pub fn discard_unknown(exec: &Executor, dir: &Path, originals: &Originals) -> Result<()> {
        let known = Copies::of(dir)?.copies;
        let mut unknown =
            originals.0.keys().filter(|file| !known.contains_key(*file) && file.exists());
        unknown.try_for_each(|file| exec.discard(file, Ours::Output(dir)))
    }

    /// Records the copies as a build has left them. Returns whether any is new, changed or gone.
    pub fn update(exec: &Executor, dir: &Path, originals: &Originals) -> Result<bool> {
        if exec.is_dry_run() {
            return Ok(false);
        }
        let before = Copies::of(dir)?;
        let mut now = Copies::default();
        for (file, original) in &originals.0 {
            let (Some(stamp), Some(original_stamp)) = (stamp_of(file), stamp_of(original)) else {
                continue;
            };
            let known = before.copies.get(file).filter(|known| known.stamp == stamp).cloned();
            let copy = known.unwrap_or_else(|| {
                let [text, source] = [file, original].map(files::read_best_effort);
                let names = if text == source {
                    CudaNames::default()
                } else {
                    CudaNames::of(&Alignment::of(&text, &source))
                };
                HipifiedCopy {
                    stamp,
                    digest: fingerprint([text]),
                    original: original.clone(),
                    original_stamp,
                    names,
                }
            });
            // One that changed without its original may have been edited while the build ran.
            let is_suspect =
                |then: &HipifiedCopy| then.digest != copy.digest && then.is_original_unchanged();
            if !before.copies.get(file).is_some_and(is_suspect) {
                now.copies.insert(file.clone(), copy);
            }
        }
        if now != before {
            now.store(exec, &dir.join(FILE))?;
        }
        Ok(now != before)
    }

    pub(super) fn cuda_names(self) -> CudaNames {
        let mut all = CudaNames::default();
        for HipifiedCopy { names, .. } in self.copies.into_values() {
            all.identifiers.extend(names.identifiers);
            all.headers.extend(names.headers);
        }
        all
    }
}
