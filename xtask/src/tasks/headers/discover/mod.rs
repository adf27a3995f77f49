//! The files to check under a directory: git's in a checkout, and elsewhere those of a walk.

mod checkout;
pub mod exclusions;
mod walk;

use std::fs::FileType;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::checkout::GitFiles;
use self::exclusions::Exclusions;
use self::walk::walk;
use crate::base::failure::is_interruption;
use crate::base::{files, paths};
use crate::exec::Executor;
use crate::tasks::headers::language::Language;

#[derive(Default)]
pub struct FileList {
    pub files: Vec<PathBuf>,
    /// Each of these errors may have hidden some files.
    pub unreadable: Vec<anyhow::Error>,
}

/// Fails only if it is interrupted. What it cannot read is part of the result.
pub fn list(exec: &Executor, dir: &Path, excluded: &Exclusions) -> Result<FileList> {
    let mut lister = Lister { exec, excluded, listing: FileList::default() };
    lister.add(dir)?;
    let mut listing = lister.listing;
    // Git lists a file once for each side of a conflict, and a walk may have found it too.
    listing.files.sort_by(|first, second| first.as_os_str().cmp(second.as_os_str()));
    listing.files.dedup_by(|first, second| first.as_os_str() == second.as_os_str());
    Ok(listing)
}

struct Lister<'a> {
    exec: &'a Executor,
    excluded: &'a Exclusions,
    listing: FileList,
}

impl Lister<'_> {
    fn add(&mut self, dir: &Path) -> Result<()> {
        // Git looks for the checkout from where a link leads.
        let real = paths::resolve(dir);
        if paths::top_of_checkout(&real).is_none() {
            return self.add_by_walking(dir);
        }
        let ask_git = || {
            let contents = checkout::contents(self.exec, dir)?;
            // Git passes over an ignored directory, and one in a submodule that is not checked out.
            // Whoever names such a directory wants it checked.
            let is_passed_over = !paths::is_top_of_checkout(&real)
                && (contents.is_empty() || checkout::ignores(self.exec, &real)?);
            anyhow::Ok((contents, is_passed_over))
        };
        match ask_git() {
            Ok((contents, is_passed_over)) => {
                self.add_from_git(dir, contents)?;
                if is_passed_over { self.add_by_walking(dir) } else { Ok(()) }
            }
            Err(error) if is_interruption(&error) => Err(error),
            // Containers often have no git, or a checkout that git refuses as another user's.
            Err(error) => {
                self.exec.report.warn(format!(
                    "git cannot list {}, so tracked files that match an ignore pattern are \
                     left out: {error:#}",
                    dir.display()
                ));
                self.add_by_walking(dir)
            }
        }
    }

    fn add_from_git(&mut self, dir: &Path, contents: GitFiles) -> Result<()> {
        if !contents.warnings.is_empty() {
            for warning in &contents.warnings {
                self.exec.report.warn(format!("git: {}", warning.trim_start_matches("warning: ")));
            }
            // The walk tells whether what git could not read matters, or is excluded anyway.
            self.listing.unreadable.extend(walk(self.exec, dir, self.excluded)?.unreadable);
        }
        for file in contents.files {
            if Language::of(&file).is_some()
                && !self.excluded.covers(&file, false)
                && self.type_of(&file).is_some_and(|it| it.is_file())
            {
                self.listing.files.push(file);
            }
        }
        for nested in contents.repositories {
            if self.excluded.covers(&nested, true)
                || !self.type_of(&nested).is_some_and(|it| it.is_dir())
            {
                continue;
            }
            if paths::is_top_of_checkout(&nested) {
                self.add(&nested)?;
            } else {
                // A submodule that is not checked out is empty, or has files copied into it.
                self.add_by_walking(&nested)?;
            }
        }
        Ok(())
    }

    fn add_by_walking(&mut self, dir: &Path) -> Result<()> {
        let walked = walk(self.exec, dir, self.excluded)?;
        self.listing.files.extend(walked.files);
        self.listing.unreadable.extend(walked.unreadable);
        walked.repositories.iter().try_for_each(|nested| self.add(nested))
    }

    /// A path that is tracked but deleted has no type.
    fn type_of(&mut self, path: &Path) -> Option<FileType> {
        match path.symlink_metadata() {
            Ok(metadata) => Some(metadata.file_type()),
            Err(error) if files::is_absence(&error) => None,
            Err(error) => {
                let context = format!("cannot read {}", path.display());
                self.listing.unreadable.push(anyhow::Error::from(error).context(context));
                None
            }
        }
    }
}
