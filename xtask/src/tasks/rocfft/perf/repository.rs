//! Where commits come from, and the shared clone that holds them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::cached::Cached;
use crate::base::fingerprint::fingerprint;
use crate::base::paths;
use crate::base::text::join;
use crate::exec::{Executor, Lock, Ours};
use crate::host::git::{self, git};
use crate::report::redact_text;

pub struct Repository {
    /// A URL, or the git directory of a local repository.
    address: String,
    /// The user's own repository, which is only ever read.
    local: Option<PathBuf>,
    /// In the cache; holds the clone and its build tree.
    pub home: PathBuf,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Commit {
    /// As typed, or a short hash for a member of a range.
    pub name: String,
    pub hash: String,
}

impl Repository {
    pub fn open(exec: &Executor, given: &str) -> Result<Repository> {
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
        let home = Cached::of_repository(&fingerprint([redact_text(&address)])).dir;
        crate::cmake::check_path("the cache", &home)?;
        paths::require_writable_dir(
            &home,
            "the cache",
            "set XDG_CACHE_HOME to a directory of this user's",
        )?;
        Ok(Repository { address, local, home })
    }

    pub fn address(&self) -> String {
        redact_text(&self.address)
    }

    pub fn local_checkout(&self) -> Option<&Path> {
        self.local.as_deref()
    }

    pub fn clone_dir(&self) -> PathBuf {
        self.home.join("source")
    }

    pub fn is_cloned(&self) -> bool {
        Cached::address_file(&self.home).exists()
    }

    /// A git command in the clone.
    pub fn git<const N: usize>(&self, words: [&str; N]) -> Command {
        git(&self.clone_dir(), words)
    }

    /// Keeps `cache prune` away for as long as it is held.
    pub fn mark_in_use(&self, exec: &Executor) -> Result<Lock> {
        exec.lock_shared(&Cached::lock_file(&self.home))
    }

    /// Turns every name and range into commits, or refuses by naming all that are unknown.
    pub fn resolve(&self, exec: &Executor, names: &[String]) -> Result<Vec<Commit>> {
        let hashes = names.iter().filter(|name| is_full_hash(name));
        let found: Vec<_> = hashes.map(|hash| self.find(exec, hash)).collect::<Result<_>>()?;
        if self.local.is_none() && found.iter().flatten().count() < names.len() {
            exec.step("fetch", || self.fetch_remote(exec, names))?;
        }
        let mut commits = Vec::new();
        let mut unknown = Vec::new();
        for name in names {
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
                _ => unknown.extend(
                    ends.into_iter()
                        .zip(hashes)
                        .filter(|(_, hash)| hash.is_none())
                        .map(|(end, _)| format!("{end:?}")),
                ),
            }
        }
        if !unknown.is_empty() {
            refuse!(
                "{} has no commit called {}", self.address(), join(unknown, " or ");
                "check the spelling, or name another repository with --repo"
            );
        }
        Ok(crate::base::text::unique(commits))
    }

    fn range(&self, exec: &Executor, name: &str, from: &str, to: &str) -> Result<Vec<Commit>> {
        let dir = self.local.clone().unwrap_or_else(|| self.clone_dir());
        let listed = exec
            .read(git(&dir, ["rev-list", "--reverse", "--topo-order", &format!("{from}..{to}")]))?;
        if listed.is_empty() {
            refuse!("the range {name} is empty"; "write OLD..NEW; as in git, OLD itself is left out");
        }
        Ok(listed
            .lines()
            .map(|hash| Commit { name: hash[..12].to_owned(), hash: hash.to_owned() })
            .collect())
    }

    fn find(&self, exec: &Executor, name: &str) -> Result<Option<String>> {
        let (dir, meanings) = match &self.local {
            Some(local) => {
                (local.clone(), vec![name.to_owned(), format!("refs/remotes/origin/{name}")])
            }
            None if self.is_cloned() => (self.clone_dir(), meanings_in_clone(name)),
            None => return Ok(None),
        };
        let mut found = meanings.iter().map(|meaning| git::commit_of(exec, &dir, meaning));
        found.find_map(Result::transpose).transpose()
    }

    fn fetch_remote(&self, exec: &Executor, names: &[String]) -> Result<()> {
        let ends = || names.iter().flat_map(|name| range_ends(name)).map(without_suffix);
        let is_special = |name: &&str| {
            *name == "HEAD"
                || (name.starts_with("refs/")
                    && !["refs/heads/", "refs/tags/"].iter().any(|usual| name.starts_with(usual)))
        };
        // As a pattern, a ref that the repository lacks is no error here, and is refused by name later.
        let special = ends().filter(is_special).map(|name| match name {
            "HEAD" => "+HEAD:refs/remotes/origin/HEAD".to_owned(),
            _ => format!("+{name}*:refs/remotes/origin/{name}*"),
        });
        self.fetch(
            exec,
            special.chain(["+refs/heads/*:refs/remotes/origin/*".to_owned()]).collect(),
        )?;
        // A commit that no branch reaches any more can often still be had by its hash.
        for hash in ends().filter(|name| is_full_hash(name)) {
            if self.find(exec, hash)?.is_none() {
                // If not, it is refused by name later.
                let _ = self.fetch(exec, vec![keeping(hash)]);
            }
        }
        exec.check_interruption()
    }

    /// Brings commits of a local repository into the clone.
    pub fn copy_local_commits(&self, exec: &Executor, commits: &[&Commit]) -> Result<()> {
        if self.local.is_none() || commits.is_empty() {
            return Ok(());
        }
        exec.step("fetch", || {
            self.fetch(exec, commits.iter().map(|commit| keeping(&commit.hash)).collect())
        })
    }

    fn fetch(&self, exec: &Executor, refspecs: Vec<String>) -> Result<()> {
        let _lock = exec.lock(&self.home.join("fetch.lock"))?;
        let clone = self.clone_dir();
        let mark = self.home.join("fetching");
        if mark.exists() {
            // Only we fetch here, so these were left by a git that was killed.
            git::remove_stale_locks(
                exec,
                &clone.join(".git"),
                &["refs/**/*.lock", "packed-refs.lock", "shallow.lock", "config.lock"],
            )?;
        }
        exec.write(&mark, "")?;
        if !self.is_cloned() {
            exec.discard(&clone, Ours::Cached)?;
            exec.discard(&self.home.join("build"), Ours::Cached)?;
            exec.create_dir(&clone)?;
            exec.run(self.git(["init", "--quiet", "--template="]))?;
            exec.write(&Cached::address_file(&self.home), self.address())?;
        }
        let mut fetch = self.git([
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
            "fetch",
            "--quiet",
            "--prune",
            "--update-shallow",
            "--no-recurse-submodules",
        ]);
        // rocFFT's version header comes from `git describe`, so tags are always wanted.
        exec.run(fetch.arg(&self.address).arg("+refs/tags/*:refs/tags/*").args(refspecs))?;
        exec.discard(&mark, Ours::Cached)
    }

    /// Checks out the submodules under `dir`, if the commit has any.
    pub fn update_submodules(&self, exec: &Executor, dir: &str) -> Result<()> {
        if !self.clone_dir().join(".gitmodules").exists() {
            return Ok(());
        }
        // Relative submodule URLs start from where the user's checkout came from.
        let origin = match &self.local {
            Some(local) => git::ask(exec, local, ["config", "--get", "remote.origin.url"])?,
            None => None,
        };
        let origin = origin.unwrap_or_else(|| self.address.trim_end_matches("/.git").to_owned());
        let origin_setting = format!("remote.origin.url={origin}");
        let is_on_disk = origin.starts_with('/') || origin.starts_with("file:");
        let files =
            if is_on_disk { "protocol.file.allow=always" } else { "protocol.file.allow=user" };
        // Given to these two alone: `update` would pass it on to the submodules' own fetches.
        exec.run(self.git(["-c", &origin_setting, "submodule", "--quiet", "init", "--", dir]))?;
        exec.run(self.git(["-c", &origin_setting, "submodule", "--quiet", "sync", "--", dir]))?;
        exec.run(self.git([
            "-c",
            files,
            "submodule",
            "--quiet",
            "update",
            "--init",
            "--recursive",
            "--force",
            "--",
            dir,
        ]))?;
        exec.run(self.git([
            "submodule",
            "--quiet",
            "foreach",
            "--recursive",
            "git",
            "clean",
            "-ffdxq",
        ]))
    }
}

/// A bare name must never mean the clone's own HEAD, which is whatever was built last.
fn meanings_in_clone(name: &str) -> Vec<String> {
    let branch = name.strip_prefix("refs/heads/").or(name.strip_prefix("origin/")).unwrap_or(name);
    let mut meanings = vec![
        format!("refs/tags/{}", name.trim_start_matches("refs/tags/")),
        format!("refs/remotes/origin/{name}"),
        format!("refs/remotes/origin/{branch}"),
    ];
    meanings.dedup();
    if without_suffix(name).bytes().all(|byte| byte.is_ascii_hexdigit()) {
        meanings.push(name.to_owned());
    }
    meanings
}

fn keeping(hash: &str) -> String {
    format!("+{hash}:refs/kept/{hash}")
}

fn is_full_hash(name: &str) -> bool {
    name.len() == 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// `develop` of `develop~2`.
pub fn without_suffix(name: &str) -> &str {
    name.split(['~', '^']).next().unwrap_or(name)
}

/// One name, or the two ends of a range, where an empty end is HEAD.
fn range_ends(name: &str) -> Vec<&str> {
    name.splitn(2, "..").map(|end| if end.is_empty() { "HEAD" } else { end }).collect()
}
