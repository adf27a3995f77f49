//! `perf-build rocfft`, in place of rocFFT's `build.py`.

pub mod cached;
mod clone;
mod code;
mod destination;
mod occupant;
mod outcome;
mod partial;
mod record;
mod repository;
mod seal;
mod settings;
mod snapshot;
mod submodules;
mod unrecorded;
mod workspace;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::destination::Destination;
use self::outcome::{Outcome, Provided, conclude};
use self::record::BuildRecord;
use self::repository::{Commit, Repository};
use self::settings::Settings;
use self::workspace::{Built, Workspace};
use crate::base::failure::{is_interruption, no_longer_a_refusal};
use crate::base::{dirs, paths};
use crate::cmake::BuildFlags;
use crate::exec::Executor;
use crate::host::git;
use crate::rocm::gpu::GpuTargets;

const EXAMPLES: &str = "\
Examples:
  cargo xtask perf-build rocfft develop my-branch --repo ~/rocFFT
  cargo xtask perf-build rocfft rocm-6.1.0..rocm-6.1.2 --gpu-targets gfx90a
  cargo xtask perf-build rocfft develop .worktree --repo .
  cargo xtask perf-build rocfft HEAD --repo . --dest /tmp/candidate";

/// Build commits of rocFFT, each into a directory of its own, compiling only what differs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Branches, tags, hashes, ranges such as OLD..NEW, or .worktree for the files in --repo as they are
    #[arg(required = true, value_name = "COMMIT")]
    commits: Vec<String>,
    /// The repository, which may be the rocm-libraries monorepo; a local one is only read
    #[arg(long, value_name = "URL|PATH", default_value = "https://github.com/ROCm/rocFFT.git")]
    repo: String,
    /// Where to put the one commit [default: build-COMMIT]
    #[arg(long, value_name = "DIR")]
    dest: Option<PathBuf>,
    /// GPUs to build for [default: this machine's]
    #[arg(long, value_name = "LIST")]
    gpu_targets: Option<GpuTargets>,
    /// Compile everything again, using no earlier build and no cached object
    #[arg(long)]
    rebuild: bool,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let names = names(options)?;
    let settings =
        Settings::resolve(exec, &options.build, options.gpu_targets.as_ref(), options.rebuild)?;
    let mut repository = Repository::open(exec, options.repo.trim())?;
    if let Some(dest) = &options.dest {
        check_destination(&paths::resolve(&paths::absolute(dest)), &settings)?;
    }
    let _in_use = repository.mark_in_use(exec)?;
    exec.log_as("perf-build");
    let commits = repository.resolve(exec, &names)?;
    check_local_edits(exec, &repository, &commits)?;
    let destinations = destinations(options, &commits, &settings)?;

    let mut missing = Vec::new();
    for (commit, destination) in commits.iter().zip(&destinations) {
        if settings.rebuilds || destination.holding(exec, &commit.id(), &settings.inputs)?.is_none()
        {
            let _lock = destination.lock(exec)?;
            destination.check_room(settings.wants_bench)?;
            missing.push(commit);
        }
    }
    let workspace = (!missing.is_empty())
        .then(|| Workspace::enter(exec, &repository, &settings, &options.build))
        .transpose()?;
    if let Some(workspace) = &workspace {
        repository.copy_local_commits(exec, &missing, &workspace.lock)?;
    }

    let mut all = Vec::new();
    for (commit, destination) in commits.iter().zip(&destinations) {
        let provided = match &workspace {
            Some(workspace) if missing.contains(&commit) => {
                exec.step(&format!("build {}", commit.name), || {
                    provide(exec, &repository, &settings, workspace, commit, destination)
                        .map_err(no_longer_a_refusal)
                })
            }
            _ => Ok(Outcome::UpToDate),
        };
        let outcome = match provided {
            Ok(outcome) => outcome,
            Err(error) if is_interruption(&error) => return Err(error),
            Err(error) => {
                exec.report.error(&error);
                Outcome::Failed
            }
        };
        all.push(Provided { commit, destination, outcome });
    }
    settings.hip.report(exec);
    exec.report.fact("GPU targets", &settings.targets);
    conclude(exec, &all)
}

/// Makes `destination` hold `commit` by the cheapest safe way, and says which.
fn provide(
    exec: &Executor,
    repository: &Repository,
    settings: &Settings,
    workspace: &Workspace,
    commit: &Commit,
    destination: &Destination,
) -> Result<Outcome> {
    let _lock = destination.lock(exec)?;
    let inputs = &settings.inputs;
    if settings.rebuilds {
        Destination::forget_all_for(exec, &commit.id())?;
    } else if destination.holding(exec, &commit.id(), inputs)?.is_some() {
        // A run that we waited for has built it.
        return Ok(Outcome::UpToDate);
    }
    let (name, address) = (commit.name.clone(), repository.address());
    // A dry run has forgotten nothing.
    let others = if settings.rebuilds { Vec::new() } else { Destination::known_for(&commit.id()) };
    for other in others {
        let Ok(Some(record)) = other.holding(exec, &commit.id(), inputs) else { continue };
        if destination.stage_copy(exec, &other, &record).is_ok() {
            destination.publish(exec, BuildRecord { name, repository: address, ..record })?;
            return Ok(Outcome::Copied);
        }
    }
    let staged = workspace.build(exec, commit)?.and_then(|built| {
        destination.stage_built(exec, &built, &repository.home, settings.wants_bench)?;
        Ok(built)
    });
    if staged.as_ref().is_err_and(|error| !is_interruption(error))
        && let Err(error) = destination.retire(exec)
    {
        exec.report.error(&error);
    }
    let Built { compiler_version, outside, .. } = staged?;
    let record = BuildRecord {
        commit: commit.id(),
        name,
        repository: address,
        compiler_version,
        outside,
        inputs: inputs.clone(),
        ..BuildRecord::default()
    };
    destination.publish(exec, record)?;
    Ok(Outcome::Built)
}

fn names(options: &Options) -> Result<Vec<String>> {
    // git allows commas and semicolons in a ref, but no white space.
    let names: Vec<String> = options
        .commits
        .iter()
        .flat_map(|typed| typed.split_whitespace())
        .map(str::to_owned)
        .collect();
    if names.is_empty() {
        refuse!("the commit's name is empty"; "give a branch, a tag, a hash or a range");
    }
    match names.iter().find(|name| {
        name.contains("...") || name.contains([':', '*']) || name.starts_with(['-', '^'])
    }) {
        Some(name) => {
            refuse!("{name:?} is not a commit or a range"; "give a branch, a tag, a hash, or OLD..NEW with two dots")
        }
        None => Ok(names),
    }
}

/// Only commits are built, so edits in the user's checkout would silently not be measured.
fn check_local_edits(exec: &Executor, repository: &Repository, commits: &[Commit]) -> Result<()> {
    let Some(checkout) = repository.local_checkout() else { return Ok(()) };
    let head = git::commit_of(exec, checkout, "HEAD")?;
    let at_head: Vec<&str> = commits
        .iter()
        .filter(|commit| Some(&commit.hash) == head.as_ref())
        .map(|commit| commit.name.as_str())
        .collect();
    // A bare repository has no files to edit.
    if at_head.is_empty()
        || commits.iter().any(Commit::is_working_tree)
        || git::top_level(exec, checkout)?.is_none()
        || git::edited_files(exec, checkout, &["--ignore-submodules"])?.is_empty()
    {
        return Ok(());
    }
    let problem = format!(
        "{} is dirty, and its uncommitted changes are not part of {}",
        checkout.display(),
        at_head[0]
    );
    if at_head.contains(&"HEAD") || at_head.contains(&"@") {
        refuse!("{problem}"; "build them as {}, commit or stash them, or name the commit by its hash", snapshot::NAME);
    }
    exec.report.warn(problem);
    Ok(())
}

fn destinations(
    options: &Options,
    commits: &[Commit],
    settings: &Settings,
) -> Result<Vec<Destination>> {
    if options.dest.is_some() && commits.len() > 1 {
        refuse!(
            "--dest is for one commit, and there are {}", commits.len();
            "leave it out, and each goes to build-COMMIT"
        );
    }
    let destination = |commit: &Commit| {
        let dir = options.dest.clone().unwrap_or_else(|| format!("build-{}", commit.name).into());
        let dir = paths::resolve(&paths::absolute(dir));
        check_destination(&dir, settings).map(|()| Destination { dir })
    };
    commits.iter().map(destination).collect()
}

fn check_destination(dir: &Path, settings: &Settings) -> Result<()> {
    if dir == paths::resolve(&settings.hip.rocm.root) || dir.starts_with(dirs::cache_dir()) {
        refuse!("{} belongs to ROCm or to this tool's cache", dir.display(); "give --dest a directory of its own");
    }
    paths::require_writable_dir(
        dir,
        "the destination",
        "choose another with --dest, or run from another directory",
    )
}
