//! A repository's clone in the cache. A damaged one is replaced, never repaired.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::partial::PartialClone;
use crate::base::bucket::address_file_in;
use crate::base::files;
use crate::base::text::{join, unique};
use crate::exec::{Executor, Lock, Ours};
use crate::host::git;
use crate::report::redact_text;

/// These override the user's settings, also in submodules. The settings for reaching a server are left alone.
const SETTINGS: &str = "\
[core]
attributesFile = /dev/null
autocrlf = false
eol = lf
fsmonitor =
hooksPath = /dev/null
ignoreStat = false
safecrlf = false
sparseCheckout = false
symlinks = true
[init]
defaultObjectFormat = sha1
defaultRefFormat = files
templateDir =
[submodule]
recurse = false
[gc]
auto = 0
[maintenance]
auto = false
";

/// These variables would override `SETTINGS`, or keep a partial clone from fetching its files.
const OVERRIDING_VARIABLES: [&str; 5] = [
    "GIT_TEMPLATE_DIR",
    "GIT_DEFAULT_HASH",
    "GIT_DEFAULT_REF_FORMAT",
    "GIT_ATTR_SOURCE",
    "GIT_NO_LAZY_FETCH",
];

pub struct CachedClone {
    /// A URL, or the git directory of a local repository.
    pub address: String,
    home: PathBuf,
    pub dir: PathBuf,
    partial: Option<PartialClone>,
}

impl CachedClone {
    pub fn new(address: String, home: &Path, partial: Option<PartialClone>) -> CachedClone {
        CachedClone { address, home: home.to_owned(), dir: home.join("source"), partial }
    }

    pub fn git<const N: usize>(&self, words: [&str; N]) -> Command {
        self.git_in(&self.dir, words)
    }

    /// `dir` is the clone or one of its submodules.
    pub fn git_in<const N: usize>(&self, dir: &Path, words: [&str; N]) -> Command {
        let settings = format!("include.path={}", self.settings_file().display());
        let mut command = git::git_in_own(dir, ["-c", &settings]);
        for name in OVERRIDING_VARIABLES.iter().filter(|name| std::env::var_os(name).is_some()) {
            command.env_remove(name);
        }
        command.args(words);
        command
    }

    /// Builds a command that reads a commit's files, which a partial clone may have to fetch.
    fn git_with_files<const N: usize>(&self, words: [&str; N]) -> Command {
        let mut command = self.git([]);
        command.args(self.partial.iter().flat_map(PartialClone::git_options)).args(words);
        command
    }

    fn settings_file(&self) -> PathBuf {
        self.home.join("gitconfig")
    }

    /// Writes `SETTINGS`, and turns off the user's filters, such as LFS.
    pub fn write_settings(&self, exec: &Executor) -> Result<()> {
        let listed = ["config", "--name-only", "--get-regexp", r"^filter\."];
        let keys = git::ask(exec, Path::new("/"), listed)?.unwrap_or_default();
        let names = keys.lines().filter_map(|key| Some(key.split_once('.')?.1.rsplit_once('.')?.0));
        let turned_off = unique(names).into_iter().map(|name| {
            format!("[filter {name:?}]\nclean =\nsmudge =\nprocess =\nrequired = false\n")
        });
        let settings = format!("{SETTINGS}{}", join(turned_off, ""));
        if files::read_best_effort(self.settings_file()) == settings {
            return Ok(());
        }
        exec.write(&self.settings_file(), settings)
    }

    /// Whether the clone was completed, and is still a repository of its own.
    pub fn exists(&self) -> bool {
        let git_dir = self.dir.join(".git");
        let is_real = |dir: &Path| dir.is_dir() && !dir.is_symlink();
        address_file_in(&self.home).is_file() && is_real(&self.dir) && is_real(&git_dir)
    }

    /// This is slow, so call it only after something has failed.
    pub fn is_damaged(&self, exec: &Executor) -> Result<bool> {
        let check = self.git_with_files(["fsck", "--connectivity-only", "--no-dangling"]);
        Ok(!exec.is_dry_run() && self.exists() && exec.try_read(check)?.is_none())
    }

    /// The caller holds this lock while it uses the files of the clone or of its build tree.
    pub fn lock_files(&self, exec: &Executor) -> Result<Lock> {
        exec.lock(&self.home.join("build.lock"))
    }

    /// Marks the clone as incomplete, so that the next fetch replaces it.
    pub fn invalidate(&self, exec: &Executor, _files: &Lock) -> Result<()> {
        exec.report.note("the cached clone is damaged, so a new one is made");
        let _lock = exec.lock(&self.home.join("fetch.lock"))?;
        exec.discard(&address_file_in(&self.home), Ours::Cached)
    }

    pub fn fetch(&self, exec: &Executor, refspecs: Vec<String>) -> Result<()> {
        let _lock = exec.lock(&self.home.join("fetch.lock"))?;
        let git_dir = self.dir.join(".git");
        if self.exists() {
            // Only the holder of `fetch.lock` fetches here, so these locks were left by a killed git.
            let locks = ["refs/**/*.lock", "packed-refs.lock", "shallow.lock"];
            git::remove_stale_locks(exec, &git_dir, &locks)?;
        } else {
            for old in [&address_file_in(&self.home), &self.dir, &self.home.join("build")] {
                exec.discard(old, Ours::Cached)?;
            }
            exec.create_dir(&self.dir)?;
            exec.run(self.git(["--work-tree=.", "init", "--quiet"]))?;
            exec.write(&address_file_in(&self.home), redact_text(&self.address))?;
        }
        if let Some(partial) = &self.partial {
            partial.share_objects_with(exec, &git_dir)?;
        }
        let mut fetch = self.git_with_files(["fetch", "--quiet", "--prune"]);
        fetch.args(["--update-shallow", "--no-recurse-submodules"]);
        // A project may take its version from `git describe`, so tags are always fetched.
        exec.run(fetch.arg(&self.address).arg("+refs/tags/*:refs/tags/*").args(refspecs))
    }

    /// Fetches from a local repository that has one commit more than the clone.
    pub fn fetch_from(&self, exec: &Executor, repository: &Path, refspec: &str) -> Result<()> {
        let _lock = exec.lock(&self.home.join("fetch.lock"))?;
        let fetch =
            ["fetch", "--quiet", "--no-tags", "--update-shallow", "--no-recurse-submodules"];
        exec.run(self.git_with_files(fetch).arg(repository).arg(refspec))
    }

    /// Checks out the commit and removes all other files. The caller holds `lock_files`.
    pub fn check_out(&self, exec: &Executor, hash: &str) -> Result<()> {
        anyhow::ensure!(self.exists() || exec.is_dry_run(), "{} is gone", self.dir.display());
        let git_dir = self.dir.join(".git");
        git::remove_stale_locks(exec, &git_dir, &["index.lock", "HEAD.lock", "config.lock"])?;
        let mut attributes = self.git_with_files(["diff-tree", "-r", "--quiet", "HEAD", hash]);
        attributes.args(["--", "*.gitattributes"]);
        // git leaves an unchanged file as it is, though other attributes may give it other line ends.
        if !exec.is_dry_run() && exec.try_read(attributes)?.is_none() {
            exec.discard(&git_dir.join("index"), Ours::Cached)?;
        }
        exec.run(self.git_with_files(["checkout", "--quiet", "--force", "--detach", hash]))?;
        exec.run(self.git(["clean", "-ffdxq"]))
    }

    /// The submodules of the commit that is checked out in `dir`.
    pub fn submodules_in(&self, exec: &Executor, dir: &Path) -> Result<Vec<PathBuf>> {
        if !dir.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let listed = exec.read(self.git_in(dir, ["ls-files", "--stage", "-z"]))?;
        let paths =
            listed.split('\0').filter_map(|line| line.strip_prefix("160000 ")?.split_once('\t'));
        Ok(paths.map(|(_, path)| dir.join(path)).collect())
    }

    /// Finds a tracked file that a user has edited. A file that is missing, empty or different only in its line ends
    /// does not count. A repository that git cannot compare is damaged, and the next checkout repairs it.
    pub fn edited_file(&self, exec: &Executor) -> Result<Option<PathBuf>> {
        let mut repositories = if self.exists() { vec![self.dir.clone()] } else { Vec::new() };
        while let Some(dir) = repositories.pop() {
            let mut compare = self.git_in(&dir, ["diff-files", "--numstat", "-z"]);
            compare.args(["--diff-filter=M", "--ignore-cr-at-eol", "--ignore-submodules"]);
            let Some(listed) = exec.try_read(compare)? else { continue };
            let changed = listed.split('\0').filter(|line| !line.starts_with("0\t0\t"));
            for name in changed.filter_map(|line| line.splitn(3, '\t').nth(2)) {
                if self.holds_an_edit(exec, &dir, name)? {
                    return Ok(Some(dir.join(name)));
                }
            }
            repositories.extend(self.submodules_in(exec, &dir)?);
        }
        Ok(None)
    }

    /// Compares contents, because `git diff-files` lists any binary file whose time has changed.
    fn holds_an_edit(&self, exec: &Executor, dir: &Path, name: &str) -> Result<bool> {
        if !dir.join(name).metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(false);
        }
        let now = exec.read(self.git_in(dir, ["hash-object", "--no-filters", "--", name]))?;
        Ok(now != exec.read(self.git_in(dir, ["rev-parse", &format!(":0:{name}")]))?)
    }
}
