//! Where commits come from, and what their names mean.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::clone::CachedClone;
use super::names::{is_full_hash, meanings_in_clone, range_ends, without_suffix};
use super::partial::PartialClone;
use super::snapshot::{Snapshot, WORKING_TREE};
use super::submodules;
use crate::base::bucket::Bucket;
use crate::base::failure::is_interruption;
use crate::base::fingerprint::stored_fingerprint;
use crate::base::paths;
use crate::base::text::{join, unique};
use crate::exec::{Executor, Lock};
use crate::host::git::{self, git};
use crate::report::redact_text;

pub struct SourceRepository {
    pub clone: CachedClone,
    /// The user's own repository, which is only ever read.
    local: Option<PathBuf>,
    /// The directory in the cache that holds the clone and its build tree.
    pub home: PathBuf,
    /// The snapshot of the working tree, if `resolve` was asked for it.
    snapshot: Option<Snapshot>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Commit {
    /// The name as typed, or a short hash for a member of a range.
    pub name: String,
    pub hash: String,
}

impl Commit {
    pub fn of_hash(hash: &str) -> Commit {
        Commit { name: hash.chars().take(12).collect(), hash: hash.to_owned() }
    }

    /// In a dry run, a name may not have been fetched.
    pub fn is_known(&self) -> bool {
        self.hash.len() >= 40 && self.hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    pub fn is_working_tree(&self) -> bool {
        self.name == WORKING_TREE
    }

    /// Names the commit in records and results. A snapshot's hash is in no repository of the user's, so it gets a
    /// prefix.
    pub fn id(&self) -> String {
        if self.is_working_tree() { format!("worktree-{}", self.hash) } else { self.hash.clone() }
    }
}

impl SourceRepository {
    /// `given` is a URL or a path.
    pub fn open(exec: &Executor, bucket: Bucket, given: &str) -> Result<SourceRepository> {
        crate::host::require("git")?;
        let path = paths::absolute(given);
        let is_url =
            given.split('/').next().is_some_and(|start| start.contains(':')) && !path.exists();
        let (address, local) = if is_url && !given.starts_with('-') {
            (given.trim_end_matches('/').to_owned(), None)
        } else {
            let Some(git_dir) = git::ask(exec, &path, ["rev-parse", "--absolute-git-dir"])? else {
                refuse!(
                    "{} is not a git repository that this user can read", path.display();
                    "give --repo a URL or a checkout"
                );
            };
            (git_dir, Some(path))
        };
        let key = stored_fingerprint([redact_text(&address)]);
        let home = bucket.dir().join(key);
        let on_disk = local.as_deref().or(address.strip_prefix("file://").map(Path::new));
        let partial = on_disk.map_or(Ok(None), |dir| PartialClone::of(exec, dir))?;
        let clone = CachedClone::new(address, &home, partial);
        Ok(SourceRepository { clone, local, home, snapshot: None })
    }

    pub fn address(&self) -> String {
        redact_text(&self.clone.address)
    }

    pub fn local_checkout(&self) -> Option<&Path> {
        self.local.as_deref()
    }

    /// Returns `None` for a URL or a bare repository.
    pub fn checkout_top(&self, exec: &Executor) -> Result<Option<PathBuf>> {
        self.local.as_ref().map_or(Ok(None), |local| git::top_level(exec, local))
    }

    /// Builds a git command that runs in the user's repository if that is local, and otherwise in the clone.
    pub(super) fn reader<const N: usize>(&self, words: [&str; N]) -> std::process::Command {
        match &self.local {
            Some(local) => git(local, words),
            None => self.clone.git(words),
        }
    }

    /// Returns the commit's hash. For the working tree, that is the hash of the commit that it is based on.
    pub fn committed<'a>(&'a self, commit: &'a Commit) -> &'a str {
        match &self.snapshot {
            Some(snapshot) if commit.is_working_tree() => &snapshot.parent,
            _ => &commit.hash,
        }
    }

    /// Turns every name and range into commits, or refuses by naming all that are unknown.
    /// `build_signs` are the files by which a snapshot recognises a build directory, to leave it out.
    pub fn resolve(
        &mut self,
        exec: &Executor,
        names: &[String],
        build_signs: &[&str],
    ) -> Result<Vec<Commit>> {
        let is_working_tree = |name: &String| name.eq_ignore_ascii_case(WORKING_TREE);
        if names.iter().any(is_working_tree) {
            self.snapshot = Some(Snapshot::take(exec, self.checkout_top(exec)?, build_signs)?);
        }
        if self.local.is_none() {
            self.fetch_what_is_named(exec, names)?;
        }
        let mut commits = Vec::new();
        let mut unknown = Vec::new();
        for name in names {
            if is_working_tree(name)
                && let Some(Snapshot { hash, .. }) = &self.snapshot
            {
                commits.push(Commit { name: WORKING_TREE.to_owned(), hash: hash.clone() });
                continue;
            }
            let ends: Vec<&str> = range_ends(name);
            let hashes: Vec<_> =
                ends.iter().map(|end| self.find(exec, end)).collect::<Result<_>>()?;
            match &hashes[..] {
                [Some(hash)] => commits.push(Commit { name: name.clone(), hash: hash.clone() }),
                [Some(from), Some(to)] => commits.extend(self.range(exec, name, from, to)?),
                _ if exec.is_dry_run() && self.local.is_none() => {
                    exec.report.note(format!("not yet known: what {name} means"));
                    commits.push(Commit { name: name.clone(), hash: name.clone() });
                }
                _ => {
                    let missing = ends.iter().zip(&hashes).filter(|(_, hash)| hash.is_none());
                    unknown.extend(missing.map(|(end, _)| format!("{end:?}")));
                }
            }
        }
        if !unknown.is_empty() {
            refuse!(
                "{} has no commit called {}", self.address(), join(unknown, " or ");
                "check the spelling, or name another repository with --repo"
            );
        }
        Ok(unique(commits))
    }

    fn range(&self, exec: &Executor, name: &str, from: &str, to: &str) -> Result<Vec<Commit>> {
        let list = ["rev-list", "--reverse", "--topo-order", &format!("{from}..{to}")];
        let listed = exec.read(self.reader(list))?;
        if listed.is_empty() {
            refuse!("the range {name} is empty"; "write OLD..NEW; as in git, OLD itself is left out");
        }
        Ok(listed.lines().map(Commit::of_hash).collect())
    }

    fn find(&self, exec: &Executor, name: &str) -> Result<Option<String>> {
        let meanings = match &self.local {
            Some(_) => vec![name.to_owned(), format!("refs/remotes/origin/{name}")],
            None if self.clone.exists() => meanings_in_clone(name),
            None => return Ok(None),
        };
        let commit_of = |meaning: &String| match &self.local {
            Some(local) => git::commit_of(exec, local, meaning),
            None => {
                let mut parse =
                    self.clone.git(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
                // A damaged clone fails here as if it lacked the commit, and the next fetch detects the damage.
                exec.try_read(parse.arg(format!("{meaning}^{{commit}}")))
            }
        };
        meanings.iter().map(commit_of).find_map(Result::transpose).transpose()
    }

    fn fetch_what_is_named(&self, exec: &Executor, names: &[String]) -> Result<()> {
        let hashes = names.iter().filter(|name| is_full_hash(name));
        let found: Vec<_> = hashes.map(|hash| self.find(exec, hash)).collect::<Result<_>>()?;
        if found.iter().flatten().count() == names.len() {
            return Ok(());
        }
        exec.step("fetch", || {
            self.clone.write_settings(exec)?;
            match self.fetch_remote(exec, names) {
                Err(error) if !is_interruption(&error) && self.clone.is_damaged(exec)? => {
                    self.clone.invalidate(exec, &self.clone.lock_files(exec)?)?;
                    self.fetch_remote(exec, names)
                }
                fetched => fetched,
            }
        })
    }

    fn fetch_remote(&self, exec: &Executor, names: &[String]) -> Result<()> {
        let ends = || names.iter().flat_map(|name| range_ends(name)).map(without_suffix);
        let is_special = |name: &&str| {
            *name == "HEAD"
                || (name.starts_with("refs/")
                    && !["refs/heads/", "refs/tags/"].iter().any(|usual| name.starts_with(usual)))
        };
        // git accepts a pattern that matches no ref, so a missing ref is refused by name later.
        let special = ends().filter(is_special).map(|name| match name {
            "HEAD" => "+HEAD:refs/remotes/origin/HEAD".to_owned(),
            _ => format!("+{name}*:refs/remotes/origin/{name}*"),
        });
        let branches = "+refs/heads/*:refs/remotes/origin/*".to_owned();
        self.clone.fetch(exec, special.chain([branches]).collect())?;
        // A commit that no branch reaches any more can often still be had by its hash.
        for hash in ends().filter(|name| is_full_hash(name)) {
            if self.find(exec, hash)?.is_none() {
                // A hash that cannot be fetched is refused by name later.
                let _ = self.clone.fetch(exec, vec![refspec_to_keep(hash)]);
            }
        }
        exec.check_interruption()
    }

    /// Brings commits of a local repository into the clone. `files` is the clone's lock.
    pub fn copy_local_commits(
        &self,
        exec: &Executor,
        commits: &[&Commit],
        files: &Lock,
    ) -> Result<()> {
        if self.local.is_none() {
            return Ok(());
        }
        exec.step("fetch", || {
            let was_there = self.clone.exists();
            match self.fetch_local(exec, commits) {
                Err(error) if was_there && !is_interruption(&error) => {
                    self.clone.invalidate(exec, files)?;
                    self.fetch_local(exec, commits)
                }
                fetched => fetched,
            }
        })
    }

    fn fetch_local(&self, exec: &Executor, commits: &[&Commit]) -> Result<()> {
        let (edited, committed): (Vec<&Commit>, Vec<&Commit>) =
            commits.iter().partition(|commit| commit.is_working_tree());
        let snapshot = if edited.is_empty() { None } else { self.snapshot.as_ref() };
        let hashes =
            committed.iter().map(|commit| &commit.hash).chain(snapshot.map(|it| &it.parent));
        self.clone
            .fetch(exec, unique(hashes).into_iter().map(|hash| refspec_to_keep(hash)).collect())?;
        match snapshot {
            Some(snapshot) => {
                self.clone.fetch_from(exec, snapshot.address(), &refspec_to_keep(&snapshot.hash))
            }
            None => Ok(()),
        }
    }

    /// Checks out the commit, and tries once more in a new clone if that fails. `files` is the clone's lock.
    pub fn check_out(&self, exec: &Executor, commit: &Commit, files: &Lock) -> Result<()> {
        match self.clone.check_out(exec, &commit.hash) {
            Err(error) if !is_interruption(&error) => {}
            done => return done,
        }
        self.clone.invalidate(exec, files)?;
        match &self.local {
            Some(_) => self.fetch_local(exec, &[commit])?,
            None => self.fetch_remote(exec, &[commit.name.clone(), commit.hash.clone()])?,
        }
        self.clone.check_out(exec, &commit.hash)
    }

    /// Checks out the submodules under `dir`, if the commit has any.
    pub fn update_submodules(&self, exec: &Executor, dir: &str) -> Result<()> {
        if !self.clone.dir.join(".gitmodules").exists() {
            return Ok(());
        }
        // Relative submodule URLs start from where the user's checkout came from.
        let origin = match &self.local {
            Some(local) => git::ask(exec, local, ["config", "--get", "remote.origin.url"])?,
            None => None,
        };
        let origin = origin.as_deref().unwrap_or(self.clone.address.trim_end_matches("/.git"));
        submodules::update(exec, &self.clone, origin, dir)
    }
}

/// A refspec that fetches a commit and keeps it under a ref of its own.
fn refspec_to_keep(hash: &str) -> String {
    format!("+{hash}:refs/kept/{hash}")
}
