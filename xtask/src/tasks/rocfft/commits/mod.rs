//! `perf-build rocfft`, in place of rocFFT's `build.py`.

mod builder;
mod code;
mod destination;
mod finished;
mod outcome;
mod previous;
mod record;
mod settings;
mod source;
mod unrecorded;
mod workspace;

use std::path::PathBuf;

use anyhow::Result;

pub use self::builder::{BuildOptions, Builder};
pub use self::finished::CommitBuild;
use crate::exec::Executor;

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
    /// Where to put the one commit [default: build-COMMIT]
    #[arg(long, value_name = "DIR")]
    dest: Option<PathBuf>,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let mut builder = Builder::open(exec, "perf-build", &options.build)?;
    let dest = options.dest.as_deref().map(|dir| builder.destination(dir)).transpose()?;
    let commits = builder.resolve(exec, &options.commits)?;
    let plan = match (dest, &commits[..]) {
        (None, _) => builder.plan_under(exec, &commits, Some(".".as_ref()))?,
        (Some(dest), [commit]) => builder.plan(exec, vec![(commit, dest)])?,
        (Some(_), _) => refuse!(
            "--dest is for one commit, and there are {}", commits.len();
            "leave it out, and each goes to build-COMMIT"
        ),
    };
    let all = plan.build_all(exec)?;
    builder.report(exec);
    outcome::conclude(exec, &all)
}
