//! `perf-compare rocfft`: whether commits are slower than a base.

use anyhow::Result;

use super::comparison::Comparison;
use super::options::{SharedOptions, one_commit};
use super::session::TimingSession;
use super::verdict::SpeedVerdict;
use crate::base::format::count;
use crate::base::text::join;
use crate::exec::Executor;

const EXAMPLES: &str = "\
Examples:
  cargo xtask perf-compare rocfft develop my-branch --repo ~/rocFFT
  cargo xtask perf-compare rocfft HEAD .worktree --repo . --problem complex_forward_len_4096_single_op_batch_100
  cargo xtask perf-compare rocfft rocm-6.1.2 rocm-6.2.2 --suite benchmarks --out results";

/// Build and time commits of rocFFT, and fail if one is slower than the base
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The commit to compare with: a branch, a tag, a hash, or .worktree for the files in --repo as they are
    base: String,
    /// The commits to judge, which may also be ranges such as OLD..NEW
    #[arg(required = true)]
    new: Vec<String>,
    /// Only warn of problems that stay undecided, are skipped, or fail in the base too
    #[arg(long)]
    allow_inconclusive: bool,
    #[command(flatten)]
    shared: SharedOptions,
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let names = [&[one_commit(&options.base, "BASE")?], &options.new[..]].concat();
    let (mut session, commits) =
        TimingSession::open(exec, "perf-compare", &options.shared, &names)?;
    if commits.iter().all(|commit| commit.hash == commits[0].hash) {
        refuse!(
            "{} are one commit", join(commits.iter().map(|commit| &commit.name), " and ");
            "name the base first, and then another; .worktree has your uncommitted edits"
        );
    }
    let builds = session.build(exec, &commits)?;
    if exec.is_dry_run() {
        exec.report.note("not yet known: the times of the problems");
        return Ok(());
    }
    let unbuilt = commits.iter().zip(&builds).filter(|(_, build)| build.is_none());
    let mut faults: Vec<String> =
        unbuilt.map(|(commit, _)| format!("{} did not build", commit.name)).collect();
    let mut doubts = Vec::new();
    let others: Vec<_> = builds[1..].iter().flatten().collect();
    if let Some(base) = &builds[0]
        && !others.is_empty()
    {
        session.remarks.extend(faults.iter().cloned());
        let jobs = session.jobs(others.len());
        let compare = |new| session.compare(exec, [base, new], &jobs);
        let comparisons = others.into_iter().map(compare).collect::<Result<_>>()?;
        for comparison in &session.conclude(exec, comparisons, None)?.comparisons {
            faults.extend(fault(comparison));
            doubts.extend(comparison.doubt());
        }
    }
    if !faults.is_empty() || options.allow_inconclusive {
        doubts.drain(..).for_each(|doubt| exec.report.warn(doubt));
    }
    if !faults.is_empty() {
        fail!("{}", faults.join("; "));
    }
    if !doubts.is_empty() {
        fail!(
            "{}", doubts.join("; ");
            "use an idle GPU or a higher --threshold, and leave out what cannot run; \
             --allow-inconclusive judges only the other problems"
        );
    }
    Ok(())
}

fn fault(comparison: &Comparison) -> Option<String> {
    let (slower, name) = (comparison.with(SpeedVerdict::Slower).count(), &comparison.new.name);
    let failing = comparison.regressions().count() - slower;
    let [slower_on, fails_on] = [slower, failing].map(|number| count(number, "problem"));
    match (slower, failing) {
        (0, 0) => comparison.why_inconclusive(),
        (_, 0) => Some(format!("{name} is slower on {slower_on}")),
        (0, _) => Some(format!("{name} newly fails on {fails_on}")),
        _ => Some(format!("{name} is slower on {slower_on} and newly fails on {fails_on}")),
    }
}
