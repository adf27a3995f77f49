//! Recording which changes to a tree's downloads a build has made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::downloads::Download;
use super::repositories::LocalWork;
use super::tree_scan::TreeScan;
use super::{Executor, ours};
use crate::base::paths;

/// What a run may do to a download that was there before it.
#[derive(Clone, Copy, PartialEq)]
pub enum MayChange {
    /// CMake runs the patch steps.
    Anything,
    /// A compile takes hours, in which an edit or a commit is more likely the user's.
    UntrackedFiles,
}

impl Executor {
    /// Runs `work`, and records what it has changed in the downloads of `tree`.
    ///
    /// An error in that stops no build, since a missing or old record only makes more count as the user's.
    pub fn watching_downloads<T>(
        &self,
        tree: &Path,
        may: MayChange,
        work: impl FnOnce() -> T,
    ) -> T {
        if self.dry_run || ours::is_cached(tree) {
            return work();
        }
        let mut earlier: BTreeMap<PathBuf, Result<Vec<LocalWork>>> = BTreeMap::new();
        let listed = for_each_download(tree, |download| {
            earlier.insert(download.0.git_dir.clone(), download.users_work(self));
        });
        let done = work();
        let record = |download: Download| {
            let _ = download.record(self, |change| match earlier.get(&download.0.git_dir) {
                None => true,
                Some(Err(_)) => false,
                Some(Ok(users)) => {
                    (may == MayChange::Anything || change.is_untracked)
                        && users.iter().all(|work| work.description != change.description)
                }
            });
        };
        let _ = listed.and_then(|()| self.despite_interruption(|| for_each_download(tree, record)));
        done
    }
}

fn for_each_download(tree: &Path, mut visit: impl FnMut(Download)) -> Result<()> {
    if !tree.is_dir() {
        return Ok(());
    }
    let tree = paths::resolve(tree);
    let scan = TreeScan::of(&tree)?;
    for repository in &scan.repositories {
        if scan.is_download(repository, &tree)? {
            visit(Download(repository));
        }
    }
    Ok(())
}
