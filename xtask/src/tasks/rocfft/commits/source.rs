//! The repository that `--repo` names, and the refusals that come before its commits are built.

use std::path::Path;

use anyhow::Result;

use crate::base::bucket::{Bucket, use_lock_of};
use crate::base::{dirs, paths};
use crate::exec::{Executor, Lock, Ours};
use crate::host::git::{self, Commit, SourceRepository, WORKING_TREE};
use crate::tasks::rocfft::library::ROCFFT;

const BUCKET: Bucket = Bucket::Repositories(ROCFFT.project);
/// A repository's directory in the cache holds these directories and files.
const DIRECTORIES: [&str; 4] = ["source", "build", "builds", "samples"];
const FILES: [&str; 3] = ["address", "gitconfig", "unsettled"];

pub fn open(exec: &Executor, given: &str) -> Result<SourceRepository> {
    let repository = SourceRepository::open(exec, BUCKET, given.trim())?;
    check_is_rocfft(exec, &repository)?;
    crate::cmake::check_path("the cache", &repository.home)?;
    Ok(repository)
}

/// The lock keeps `cache prune` away from the repository's directory.
pub fn mark_in_use(exec: &Executor, home: &Path) -> Result<Lock> {
    make_usable(exec, home)?;
    exec.lock_shared(&use_lock_of(home))
}

/// Removes a file or link that stands where a directory belongs, and the reverse. Refuses a cache that cannot be
/// written.
fn make_usable(exec: &Executor, home: &Path) -> Result<()> {
    let own = [home.to_owned()].into_iter().chain(DIRECTORIES.map(|name| home.join(name)));
    for dir in [BUCKET.dir()].into_iter().chain(own) {
        if dir.is_symlink() {
            exec.report.note(format!(
                "the link {} is replaced, as nothing is deleted through one; XDG_CACHE_HOME moves the cache",
                dir.display()
            ));
        }
        if dir.is_symlink() || dir.is_file() {
            exec.discard(&dir, Ours::Cached)?;
            // A dry run has not removed the link, and further checks would follow it.
            if exec.is_dry_run() {
                return Ok(());
            }
        }
        paths::require_writable_dir(&dir, "the cache", dirs::CACHE_CURE)?;
    }
    for file in FILES.map(|name| home.join(name)) {
        if file.is_symlink() || file.is_dir() {
            exec.discard(&file, Ours::Cached)?;
        }
    }
    Ok(())
}

/// Refuses a plain folder inside another repository, such as a home directory's, which git would accept.
fn check_is_rocfft(exec: &Executor, repository: &SourceRepository) -> Result<()> {
    let Some(path) = repository.local_checkout() else { return Ok(()) };
    let Some(top) = git::top_level(exec, path)? else { return Ok(()) };
    if top == paths::resolve(path) || ROCFFT.find_in(&top)?.is_some() {
        return Ok(());
    }
    // A sparse checkout of the monorepo may leave rocFFT out.
    let in_monorepo = format!("HEAD:{}", ROCFFT.in_monorepo);
    if git::ask(exec, &top, ["rev-parse", "--quiet", "--verify", &in_monorepo])?.is_none() {
        refuse!(
            "{} is only a folder in the repository {}, which is not rocFFT", path.display(), top.display();
            "give --repo a URL or the top of a checkout"
        );
    }
    Ok(())
}

pub fn checked_names(typed: &[String]) -> Result<Vec<String>> {
    // git allows commas and semicolons in a ref, but no white space.
    let names: Vec<String> =
        typed.iter().flat_map(|typed| typed.split_whitespace()).map(str::to_owned).collect();
    if names.is_empty() {
        refuse!("the commit's name is empty"; "give a branch, a tag, a hash or a range");
    }
    for name in &names {
        if name.contains("...") || name.contains([':', '*']) || name.starts_with(['-', '^']) {
            refuse!("{name:?} is not a commit or a range"; "give a branch, a tag, a hash, or OLD..NEW with two dots");
        }
    }
    Ok(names)
}

/// Only commits are built, so edits in the user's checkout would silently not be measured.
pub fn check_local_edits(
    exec: &Executor,
    repository: &SourceRepository,
    commits: &[Commit],
) -> Result<()> {
    let Some(checkout) = repository.local_checkout() else { return Ok(()) };
    let head = git::commit_of(exec, checkout, "HEAD")?;
    let at_head = commits.iter().filter(|commit| Some(&commit.hash) == head.as_ref());
    let at_head: Vec<&str> = at_head.map(|commit| commit.name.as_str()).collect();
    // A bare repository has no files to edit.
    if at_head.is_empty()
        || commits.iter().any(Commit::is_working_tree)
        || repository.checkout_top(exec)?.is_none()
        || git::edited_files(exec, checkout, &["--ignore-submodules"])?.is_empty()
    {
        return Ok(());
    }
    let (dir, name) = (checkout.display(), at_head[0]);
    let problem = format!("{dir} is dirty, and its uncommitted changes are not part of {name}");
    if at_head.contains(&"HEAD") || at_head.contains(&"@") {
        refuse!("{problem}"; "build them as {WORKING_TREE}, commit or stash them, or name the commit by its hash");
    }
    exec.report.warn(problem);
    Ok(())
}
