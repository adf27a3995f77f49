//! Building another commit in the cache, as the user's tree was built.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::bucket::{Bucket, use_lock_of};
use crate::base::paths;
use crate::cmake::check_path;
use crate::exec::{Executor, Lock};
use crate::host::git::{self, Commit, SourceRepository};
use crate::library::{BuildFlags, TreeFlags, WorkingTree, lock_file_of, why_outdated};
use crate::reuse::manifest::Manifest;
use crate::tasks::libraries;

/// A tree of the tool's, with the checkout that it was built from.
pub struct BuiltTree {
    pub dir: PathBuf,
    pub source: PathBuf,
    /// No build may change the tree while it is read, or while its options are.
    _lock: Lock,
}

/// The other commit's tree. It stays as it is while this is held.
pub struct OtherTree {
    pub dir: PathBuf,
    _locks: [Lock; 3],
}

impl BuiltTree {
    /// Without a name, the tree is the current directory's `build/release`, or else its `build/debug`.
    pub fn open(exec: &Executor, named: Option<&Path>) -> Result<BuiltTree> {
        let usual = ["build/release", "build/debug"].map(Path::new);
        let dir = named.or(usual.into_iter().find(|dir| dir.is_dir())).unwrap_or(usual[0]);
        let dir = paths::resolve(&paths::absolute(dir));
        let not_ours = || {
            refusal!(
                "{} is no tree that this tool has built", dir.display();
                "run `cargo xtask build` in the checkout first, or name its build tree"
            )
        };
        Manifest::of(&dir)?.filter(|_| TreeFlags::choosing(&dir).is_some()).ok_or_else(not_ours)?;
        let lock = exec.lock(&lock_file_of(&dir))?;
        let manifest = Manifest::of(&dir)?.ok_or_else(not_ours)?;
        if let Some(reason) = why_outdated(&dir, &manifest) {
            refuse!(
                "{} may not hold the checkout's code: {reason}", dir.display();
                "build it again, which --incremental makes quick"
            );
        }
        Ok(BuiltTree { dir, source: manifest.source, _lock: lock })
    }

    pub fn build_other(
        &self,
        exec: &Executor,
        name: &str,
        flags: &BuildFlags,
    ) -> Result<Option<OtherTree>> {
        let Some(top) = git::top_level(exec, &self.source)? else {
            refuse!("{} is in no git repository", self.source.display(); "build the old code yourself, and name both trees");
        };
        let Some(hash) = git::commit_of(exec, &top, name)? else {
            refuse!("{name:?} is no commit of {}", top.display(); "fetch it; a shallow clone may lack it");
        };
        let repository =
            SourceRepository::open(exec, Bucket::OtherCommits, &top.to_string_lossy())?;
        check_path("the cache", &repository.home)?;
        let in_use = exec.lock_shared(&use_lock_of(&Bucket::OtherCommits.dir()))?;
        let (commit, files) = (Commit::of_hash(&hash), repository.clone.lock_files(exec)?);
        let inner = self.source.strip_prefix(&top)?;
        repository.clone.write_settings(exec)?;
        repository.copy_local_commits(exec, &[&commit], &files)?;
        exec.step("check out", || {
            repository.check_out(exec, &commit, &files)?;
            // A build that did without the submodules needs none here either, and they may be far away.
            match git::empty_submodules(&self.source).is_empty() {
                true => repository
                    .update_submodules(exec, &Path::new(".").join(inner).to_string_lossy()),
                false => Ok(()),
            }
        })?;
        let Some(source) = exec.observe("the commit's own build", || {
            Ok(paths::resolve(&repository.clone.dir.join(inner)))
        })?
        else {
            return Ok(None);
        };
        // In the same place below its checkout, the tree shares the most with the user's through the caches.
        let parent = self.dir.parent().and_then(|parent| parent.strip_prefix(&self.source).ok());
        let build_dir = Some(source.join(parent.unwrap_or("build".as_ref())));
        let flags = || TreeFlags {
            build_dir: build_dir.clone(),
            copies_options_of: Some(self.dir.clone()),
            allow_unused_flags: true,
            build: flags.clone(),
            ..TreeFlags::choosing(&self.dir).unwrap_or_default()
        };
        let (tree, lock) =
            WorkingTree::enter(exec, || libraries::plan_like(exec, flags(), &source))?;
        tree.build(exec)?;
        Ok(Some(OtherTree { dir: tree.tree.dir, _locks: [in_use, files, lock] }))
    }
}
