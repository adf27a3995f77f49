//! One run of `perf-compare` or `perf-bisect`: its GPU, its builds and the comparisons between them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::comparison::{Comparison, ProblemResult};
use super::gpu::{self, TimedGpu};
use super::measure::{TimingJob, measure};
use super::options::SharedOptions;
use super::out::ResultsDir;
use super::program::Conditions;
use super::results::{Culprit, TimingResults};
use super::suite::{ProblemSuite, SuiteSource};
use super::trial::BenchPair;
use super::verdict::StoppingRule;
use crate::base::failure::no_longer_a_refusal;
use crate::base::fingerprint::fingerprint;
use crate::base::format::date_now;
use crate::base::variables::describes_session;
use crate::base::{files, paths};
use crate::cmake::UserOptions;
use crate::exec::{Executor, Ours};
use crate::host;
use crate::host::git::Commit;
use crate::tasks::rocfft::commits::{Builder, CommitBuild};

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

pub struct TimingSession<'a> {
    options: &'a SharedOptions,
    pub builder: Builder<'a>,
    pub suite: ProblemSuite,
    gpu: TimedGpu,
    out: Option<ResultsDir>,
    /// The files of this run's samples.
    kept: Vec<PathBuf>,
    comparisons_made: usize,
    /// Every report shows these remarks.
    pub remarks: Vec<String>,
}

impl<'a> TimingSession<'a> {
    /// Makes every refusal that the two commands share, and returns the commits that `names` mean.
    pub fn open(
        exec: &Executor,
        command: &'a str,
        options: &'a SharedOptions,
        names: &[String],
    ) -> Result<(TimingSession<'a>, Vec<Commit>)> {
        let mut user = UserOptions::joined(&options.build.flags.cmake_options);
        let rocm = crate::library::choose_rocm(exec, &mut user)?;
        let gpu = gpu::require(exec, Some(&rocm), options.device)?;
        let out = options.out.as_deref().map(|dir| ResultsDir::claim(exec, dir)).transpose()?;
        let mut builder = Builder::open(exec, command, &options.build)?;
        builder.require_runnable_on(gpu.target.as_ref())?;
        let commits = builder.resolve(exec, names)?;
        let [_, .., newest] = &commits[..] else {
            refuse!("there is only one commit, and nothing to compare it with"; "name two");
        };
        let source = SuiteSource { repository: &builder.repository, commit: newest };
        let suite = ProblemSuite::gather(exec, &options.suite, &options.problem, &source)?;
        let (kept, remarks) = (Vec::new(), Vec::new());
        let session =
            TimingSession { options, builder, suite, gpu, out, kept, comparisons_made: 0, remarks };
        Ok((session, commits))
    }

    /// Returns `None` for a commit that does not build, after showing its error. A dry run has no builds.
    pub fn build(&self, exec: &Executor, commits: &[Commit]) -> Result<Vec<Option<CommitBuild>>> {
        let parent = self.options.dest.as_ref().map(paths::absolute);
        let plan = self.builder.plan_under(exec, commits, parent.as_deref())?;
        // An earlier verdict must not pass for that of a run which ends early.
        if let Some(out) = &self.out {
            out.clear(exec)?;
        }
        Ok(plan.build_all(exec)?.into_iter().map(|result| result.build).collect())
    }

    /// Makes a job of each problem. All `comparisons` share the one chance of a false alarm.
    pub fn jobs(&self, comparisons: usize) -> Vec<TimingJob> {
        let (problems, threshold) = (&self.suite.problems, self.options.threshold);
        let rule = StoppingRule { threshold, verdicts: problems.len() * comparisons };
        problems.iter().map(|problem| TimingJob { problem: problem.clone(), rule }).collect()
    }

    pub fn compare(
        &mut self,
        exec: &Executor,
        builds: [&CommitBuild; 2],
        jobs: &[TimingJob],
    ) -> Result<Comparison> {
        let ([base, new], threshold) = (builds, self.options.threshold);
        if base.has_code_of(new) {
            return Ok(Comparison::new(builds, threshold, Vec::new()));
        }
        // A bisection may compare two builds twice, and its final comparison needs fresh samples.
        self.comparisons_made += 1;
        let turn = self.comparisons_made.to_string();
        let salt = exec.salt_in(&self.builder.repository.home)?;
        let circumstances = salt.fingerprint(self.circumstances());
        let key = fingerprint([&base.contents, &new.contents, &circumstances, &turn]);
        let kept = self.builder.repository.home.join("samples").join(key);
        let problems = exec.step(&format!("time {} against {}", new.name, base.name), || {
            let _alone = Builder::lock_for_timing(exec)?;
            builds.iter().try_for_each(|build| build.require_unchanged())?;
            let conditions =
                Conditions { visible: &self.gpu.visible, time_limit: self.options.timeout };
            let benches = BenchPair::new(exec, builds, conditions)?;
            if !benches.interleaves() {
                exec.report.note(
                    "with no dyna-rocfft-bench or no shared library, the two programs take turns",
                );
            }
            measure(exec, &benches, jobs, &kept)
        });
        let comparison = Comparison::new(builds, threshold, problems.map_err(no_longer_a_refusal)?);
        self.kept.extend(jobs.iter().map(|job| job.file_in(&kept)));
        for result in &comparison.problems {
            for how in &result.transient_failures {
                exec.report.note(format!("{} failed once: {how}", result.token));
            }
        }
        Ok(comparison)
    }

    /// Samples are resumed only while this stays the same. Any variable may change a time, so all count.
    fn circumstances(&self) -> String {
        let variables: BTreeMap<_, _> = std::env::vars_os()
            .filter(|(name, _)| !describes_session(&name.to_string_lossy()))
            .collect();
        let machine = (host::name(), files::read_best_effort(BOOT_ID), &self.gpu.name);
        format!("{:?}", (machine, self.options.threshold, self.options.timeout, variables))
    }

    /// Shows and writes the results. The next run then measures afresh, unless this one broke off.
    pub fn conclude(
        &self,
        exec: &Executor,
        comparisons: Vec<Comparison>,
        bisection: Option<Culprit>,
    ) -> Result<TimingResults> {
        let results = TimingResults {
            host: host::name(),
            gpu: self.gpu.name.clone(),
            date: date_now(),
            comparisons,
            bisection,
            remarks: self.remarks.clone(),
        };
        self.builder.report(exec);
        exec.report.fact("timed on", &results.gpu);
        results.show(exec)?;
        if let Some(out) = &self.out {
            out.write(exec, &results, &self.suite)?;
        }
        let mut problems = results.comparisons.iter().flat_map(|comparison| &comparison.problems);
        if !problems.any(ProblemResult::is_unfinished) {
            let home = &self.builder.repository.home;
            for file in &self.kept {
                exec.discard(file, Ours::Cached)?;
                exec.discard_empty_dirs(file.parent().unwrap_or(file), home);
            }
        }
        Ok(results)
    }
}
