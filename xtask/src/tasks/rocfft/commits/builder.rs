//! From the names of commits to their builds, for every command that needs some.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::destination::Destination;
use super::finished::CommitBuild;
use super::outcome::{CommitResult, CommitStatus};
use super::record::{BuildRecord, RECORD};
use super::settings::BuildSettings;
use super::source;
use super::workspace::Workspace;
use crate::base::failure::{is_interruption, no_longer_a_refusal};
use crate::base::fingerprint::stored_fingerprint;
use crate::base::{bucket, dirs, paths};
use crate::exec::record::as_stored;
use crate::exec::{Executor, Lock};
use crate::host;
use crate::host::git::{Commit, SourceRepository};
use crate::library::BuildFlags;
use crate::rocm::gpu::{GpuNames, GpuTarget};

#[derive(clap::Args)]
pub struct BuildOptions {
    /// The repository, which may be the rocm-libraries monorepo; a local one is only read
    #[arg(long, value_name = "URL|PATH", default_value = "https://github.com/ROCm/rocFFT.git")]
    repo: String,
    /// GPUs to build for [default: this machine's]
    #[arg(long, value_name = "LIST")]
    gpu_targets: Option<GpuNames>,
    /// Compile everything again, using no cached result and no earlier download
    #[arg(long)]
    rebuild: bool,
    #[command(flatten)]
    pub flags: BuildFlags,
}

pub struct Builder<'a> {
    command: &'a str,
    flags: &'a BuildFlags,
    settings: BuildSettings,
    pub repository: SourceRepository,
    in_use: Lock,
}

/// These builds have passed every check that can be made before compiling.
pub struct BuildPlan<'a> {
    wanted: Vec<(&'a Commit, Destination)>,
    workspace: Workspace<'a>,
}

impl<'a> Builder<'a> {
    pub fn open(
        exec: &Executor,
        command: &'a str,
        options: &'a BuildOptions,
    ) -> Result<Builder<'a>> {
        let BuildOptions { repo, gpu_targets, rebuild, flags } = options;
        let settings = BuildSettings::resolve(exec, flags, gpu_targets.as_ref(), *rebuild)?;
        let repository = source::open(exec, repo)?;
        Ok(Builder { command, flags, settings, repository, in_use: Lock::default() })
    }

    /// `gpu` is `None` if its kind is not known.
    pub fn require_runnable_on(&self, gpu: Option<&GpuTarget>) -> Result<()> {
        let targets = &self.settings.targets;
        if !self.settings.wants_bench {
            refuse!("--cmake-options turns off the benchmark programs"; "leave BUILD_CLIENTS_BENCH on");
        }
        if let Some(gpu) = gpu
            && !targets.0.iter().any(|target| target.is_portable() || target.runs_on(gpu))
        {
            refuse!(
                "code for {targets} does not run on this GPU, which is {gpu}";
                "leave out --gpu-targets, or choose another --device"
            );
        }
        Ok(())
    }

    pub fn resolve(&mut self, exec: &Executor, typed: &[String]) -> Result<Vec<Commit>> {
        let names = source::checked_names(typed)?;
        self.in_use = source::mark_in_use(exec, &self.repository.home)?;
        exec.log_as(self.command);
        let commits = self.repository.resolve(exec, &names, &[RECORD, "CMakeCache.txt"])?;
        source::check_local_edits(exec, &self.repository, &commits)?;
        Ok(commits)
    }

    /// Checks a destination that the user has chosen.
    pub(super) fn destination(&self, dir: &Path) -> Result<Destination> {
        let dir = paths::resolve(&paths::absolute(dir));
        if dir == paths::resolve(&self.settings.hip.rocm.root) || dir.starts_with(dirs::cache_dir())
        {
            refuse!("{} belongs to ROCm or to this tool's cache", dir.display(); "give --dest a directory of its own");
        }
        let cure = "choose another with --dest, or run from another directory";
        paths::require_writable_dir(&dir, "the destination", cure)?;
        Ok(Destination { dir })
    }

    /// Each commit goes to `build-NAME` in `parent`. Without a parent, it gets a directory in the cache.
    pub fn plan_under<'b>(
        &'b self,
        exec: &Executor,
        commits: &'b [Commit],
        parent: Option<&Path>,
    ) -> Result<BuildPlan<'b>> {
        let inputs = serde_json::to_string(&as_stored(&self.settings.inputs.sorted())?)?;
        let mut wanted = Vec::new();
        for commit in commits {
            let destination = match parent {
                Some(parent) => self.destination(&parent.join(format!("build-{}", commit.name)))?,
                None => {
                    let name = format!("{:.21}-{}", commit.id(), stored_fingerprint([&inputs]));
                    Destination { dir: self.repository.home.join("builds").join(name) }
                }
            };
            wanted.push((commit, destination));
        }
        self.plan(exec, wanted)
    }

    pub(super) fn plan<'b>(
        &'b self,
        exec: &Executor,
        wanted: Vec<(&'b Commit, Destination)>,
    ) -> Result<BuildPlan<'b>> {
        let Builder { settings, repository, .. } = self;
        for (_, destination) in &wanted {
            let _lock = destination.lock(exec)?;
            destination.check_room(settings.wants_bench)?;
        }
        let workspace = Workspace::enter(exec, repository, settings, self.flags)?;
        Ok(BuildPlan { wanted, workspace })
    }

    pub fn report(&self, exec: &Executor) {
        self.settings.hip.report(exec);
        exec.report.fact("GPU targets", &self.settings.targets);
    }

    /// While this is held, this user's other runs on this machine neither build a commit nor time one.
    pub fn lock_for_timing(exec: &Executor) -> Result<Lock> {
        exec.lock(&timing_lock_file())
    }
}

/// The lock is named after the host, because several machines may share a cache.
fn timing_lock_file() -> PathBuf {
    bucket::lock_file_for(format!("timing on {}", host::name()).as_ref())
}

impl BuildPlan<'_> {
    /// A commit that fails does not stop the others.
    pub fn build_all(&self, exec: &Executor) -> Result<Vec<CommitResult<'_>>> {
        let BuildPlan { wanted, workspace } = self;
        let commits: Vec<&Commit> = wanted.iter().map(|(commit, _)| *commit).collect();
        workspace.repository.copy_local_commits(exec, &commits, &workspace.lock)?;
        let mut all = Vec::new();
        for (commit, destination) in wanted {
            let result = exec.step(&format!("build {}", commit.name), || {
                build_into(exec, workspace, commit, destination).map_err(no_longer_a_refusal)
            });
            let status = match result {
                Ok(status) => status,
                Err(error) if is_interruption(&error) => return Err(error),
                Err(error) => {
                    exec.report.error(&error);
                    CommitStatus::Failed
                }
            };
            all.push(CommitResult { commit, dir: &destination.dir, status, build: None });
        }
        // The builds are read last, because two names of one commit share a directory in the cache.
        for result in &mut all {
            if result.status != CommitStatus::Failed && !exec.is_dry_run() {
                result.build = Some(CommitBuild::at(result.dir, &result.commit.name)?);
            }
        }
        Ok(all)
    }
}

/// Makes `destination` hold `commit`. It always builds, since only that shows whether the destination is up to date.
fn build_into(
    exec: &Executor,
    workspace: &Workspace,
    commit: &Commit,
    destination: &Destination,
) -> Result<CommitStatus> {
    let _lock = destination.lock(exec)?;
    let _no_timing = exec.lock_shared(&timing_lock_file())?;
    // A failure before the build has begun leaves the destination as it is.
    let tree = workspace.prepare(exec, commit)?;
    let built = workspace.build(exec, &tree, &commit.name);
    if !built.as_ref().is_err_and(is_interruption) && !exec.is_dry_run() {
        workspace.mark_finished(exec, &commit.name)?;
    }
    let staged = built.and_then(|built| destination.stage(exec, &built).map(|()| built));
    if staged.as_ref().is_err_and(|error| !is_interruption(error))
        // A download that fails today does not spoil yesterday's build of the same commit.
        && !destination.holds(&commit.id(), &workspace.settings.inputs)
        && let Err(error) = destination.remove_build(exec)
    {
        exec.report.error(&error);
    }
    let record = BuildRecord {
        commit: commit.id(),
        name: commit.name.clone(),
        repository: workspace.repository.address(),
        compiler_version: staged?.compiler_version,
        inputs: workspace.settings.inputs.clone(),
        ..BuildRecord::default()
    };
    destination.publish(exec, record)
}
