//! Tells whether the cached build tree is as its last build left it. The build tool would take a
//! truncated object or library for a new one.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files;
use crate::base::fingerprint::fingerprint;
use crate::exec::{Executor, Ours};

pub struct Seal {
    file: PathBuf,
    tree: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    /// Or there is no tree.
    Intact,
    Damaged,
    /// As after a kill.
    Unsealed,
}

impl Seal {
    pub fn of(home: &Path) -> Seal {
        Seal { file: home.join("seal"), tree: home.join("build") }
    }

    /// Takes the seal off, as the tree is about to change.
    pub fn open(&self, exec: &Executor) -> Result<Found> {
        let found = match files::read(&self.file)? {
            _ if !self.tree.exists() => Found::Intact,
            None => Found::Unsealed,
            Some(sealed) if self.state().is_ok_and(|state| state == sealed) => Found::Intact,
            Some(_) => Found::Damaged,
        };
        if found == Found::Damaged {
            exec.report
                .note("the cached build tree was changed from outside, so a new one is made");
            self.empty_tree(exec)?;
        }
        exec.discard(&self.file, Ours::Cached).map(|()| found)
    }

    pub fn empty_tree(&self, exec: &Executor) -> Result<()> {
        // First, so that whatever a kill leaves of the tree counts as damaged.
        exec.write(&self.file, "")?;
        exec.discard(&self.tree, Ours::Cached)?;
        exec.discard(&self.file, Ours::Cached)
    }

    pub fn close(&self, exec: &Executor) -> Result<()> {
        exec.write(&self.file, self.state()?)
    }

    fn state(&self) -> Result<String> {
        let all = files::files_under(&self.tree)?;
        // A link may lead to a source, which the next commit changes.
        let stamp =
            |file: &Path| if file.is_symlink() { String::new() } else { files::stamp(file) };
        Ok(fingerprint(all.iter().map(|file| format!("{} {}", file.display(), stamp(file)))))
    }
}
