//! Emptying a build directory of all but the user's files and the downloads that are still good.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::entries::{DIRTY, DOWNLOADS, ForeignEntries, SET_ASIDE, may_be_read_by_build};
use super::tracking::Tracked;
use crate::base::text::join;
use crate::base::{files, paths};
use crate::exec::{Executor, Ours, SALT};
use crate::library::BuildTree;
use crate::reuse::manifest::{Doubt, InputChange, MANIFEST, Manifest};

const NAMES_SHOWN: usize = 10;

impl BuildTree {
    /// Empties the tree of all but the good downloads and the foreign entries, which `next` lists.
    pub(super) fn empty(
        &self,
        exec: &Executor,
        last: Option<&Manifest>,
        changes: &[InputChange],
        next: &mut Tracked,
    ) -> Result<()> {
        let ForeignEntries { users, unknown } = &next.foreign;
        if last.is_none() && users.is_empty() && unknown.is_empty() {
            return exec.delete(&self.dir, Ours::Output(&self.dir));
        }
        let names = users.iter().chain(unknown).map(|name| self.dir.join(name));
        let mut kept =
            Vec::from_iter(names.chain([MANIFEST, DIRTY, SALT].map(|name| self.dir.join(name))));
        if let Some(last) = last {
            kept.extend(self.good_downloads(last, changes)?);
            // Should CMake fail, the next run still needs this list to decide whether the downloads can stay.
            next.manifest.read_by_cmake = last.read_by_cmake.clone();
        }
        exec.empty(&self.dir, &kept, || self.mark_dirty(exec, users))?;
        self.set_aside(exec, &mut next.foreign)
    }

    /// Moves what the next build might take for its own, so that it is neither used nor lost.
    fn set_aside(&self, exec: &Executor, foreign: &mut ForeignEntries) -> Result<()> {
        let mut names = std::mem::take(&mut foreign.unknown);
        for name in foreign.users.iter().filter(|name| name.iter().count() > 1) {
            let inside = files::files_under(&self.dir.join(name)).unwrap_or_default();
            if inside.iter().chain([name]).any(|file| may_be_read_by_build(file)) {
                names.insert(name.clone());
            }
        }
        // An option names these, so the build needs them where they are.
        let (inputs, names): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| exec.is_protected(&self.dir.join(name)));
        foreign.users.extend(inputs);
        if names.is_empty() {
            return Ok(());
        }
        let mut places = (1..).map(|number: u32| self.dir.join(SET_ASIDE).join(number.to_string()));
        let place = places.find(|place| !paths::is_present(place)).unwrap_or_default();
        for name in &names {
            exec.rename(&self.dir.join(name), &place.join(name))?;
            foreign.users.remove(name);
        }
        foreign.users.insert(SET_ASIDE.into());
        let more = if names.len() > NAMES_SHOWN { " and more" } else { "" };
        exec.report.note(format!(
            "moved to {}, since they may be yours: {}{more}",
            place.display(),
            join(names.iter().take(NAMES_SHOWN).map(|name| name.display()), ", ")
        ));
        Ok(())
    }

    fn good_downloads(&self, last: &Manifest, changes: &[InputChange]) -> Result<Vec<PathBuf>> {
        let dir = self.dir.join(DOWNLOADS);
        // What is built from a download is in the directory that ends in `-build`.
        let is_download = |path: &Path| {
            let project = path.strip_prefix(&dir).ok().and_then(|inner| inner.iter().next());
            project.is_some_and(|project| !project.as_encoded_bytes().ends_with(b"-build"))
        };
        let may_change_one = |change: &InputChange| match change {
            InputChange::File { path, .. } => {
                let is_patch = path.extension().is_some_and(|end| end == "patch" || end == "diff");
                is_patch || last.read_by_cmake.contains(path) || is_download(path)
            }
            InputChange::Argument(_) | InputChange::Doubt(Doubt::Unchecked) => true,
            InputChange::Surroundings(_) | InputChange::Doubt(_) => false,
        };
        if dir.is_symlink() || changes.iter().any(may_change_one) {
            return Ok(Vec::new());
        }
        Ok(files::entries(&dir)?.into_iter().filter(|entry| is_download(entry)).collect())
    }
}
