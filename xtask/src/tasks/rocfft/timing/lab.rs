//! What both commands work with: the GPU, the builds and the comparisons between them.

use std::path::PathBuf;

use anyhow::Result;

use super::comparison::{Comparison, Finding};
use super::gpu::{self, Gpu};
use super::measure::{Question, measure};
use super::options::SharedOptions;
use super::out::Out;
use super::program::Conditions;
use super::results::{Culprit, Results};
use super::suite::{Checkout, Suite};
use super::trial::Rig;
use crate::base::failure::no_longer_a_refusal;
use crate::base::fingerprint::stored_fingerprint;
use crate::base::format::date_now;
use crate::base::{files, paths};
use crate::cmake::UserOptions;
use crate::exec::{Executor, Ours};
use crate::host;
use crate::host::git::Commit;
use crate::tasks::rocfft::commits::{Build, Builder};

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

pub struct Lab<'a> {
    options: &'a SharedOptions,
    pub builder: Builder<'a>,
    pub suite: Suite,
    gpu: Gpu,
    out: Option<Out>,
    /// The files of this run's samples.
    kept: Vec<PathBuf>,
    comparisons_made: usize,
    /// For every report.
    pub remarks: Vec<String>,
}

impl<'a> Lab<'a> {
    /// Makes every refusal that the two commands share, and returns the commits that `names` mean.
    pub fn open(
        exec: &Executor,
        command: &'a str,
        options: &'a SharedOptions,
        names: &[String],
    ) -> Result<(Lab<'a>, Vec<Commit>)> {
        let rocm = crate::library::choose_rocm(
            exec,
            &mut UserOptions::joined(&options.build.flags.cmake_options),
        )?;
        let gpu = gpu::require(exec, Some(&rocm), options.device)?;
        let out = options.out.as_deref().map(|dir| Out::claim(exec, dir)).transpose()?;
        let mut builder = Builder::open(exec, command, &options.build)?;
        builder.require_runnable_on(gpu.target.as_ref())?;
        let commits = builder.resolve(exec, names)?;
        let [_, .., newest] = &commits[..] else {
            refuse!("there is only one commit, and nothing to compare it with"; "name two");
        };
        let checkout = Checkout { repository: &builder.repository, commit: newest };
        let suite = Suite::gather(exec, &options.suite, &options.problem, &checkout)?;
        Ok((
            Lab {
                options,
                builder,
                suite,
                gpu,
                out,
                kept: Vec::new(),
                comparisons_made: 0,
                remarks: Vec::new(),
            },
            commits,
        ))
    }

    /// `None` for a commit that does not build, whose error has been shown. A dry run has no builds.
    pub fn build(&self, exec: &Executor, commits: &[Commit]) -> Result<Vec<Option<Build>>> {
        let parent = self.options.dest.as_ref().map(paths::absolute);
        let plan = self.builder.plan_under(exec, commits, parent.as_deref())?;
        // An earlier verdict must not pass for that of a run which ends early.
        self.out.iter().try_for_each(|out| out.clear(exec))?;
        let provided = self.builder.carry_out(exec, &plan)?;
        provided.iter().map(|provided| provided.build(exec)).collect()
    }

    pub fn compare(
        &mut self,
        exec: &Executor,
        builds: [&Build; 2],
        questions: &[Question],
    ) -> Result<Comparison> {
        let ([base, new], threshold) = (builds, self.options.threshold);
        if base.has_code_of(new) {
            return Ok(Comparison::new(builds, threshold, Vec::new()));
        }
        // A bisection may compare two builds twice, and its last word needs fresh samples.
        self.comparisons_made += 1;
        let (turn, boot) = (self.comparisons_made.to_string(), files::read_best_effort(BOOT_ID));
        let key = stored_fingerprint([
            &base.contents,
            &new.contents,
            &host::name(),
            &boot,
            &self.gpu.name,
            &turn,
        ]);
        let kept = self.builder.repository.home.join("samples").join(key);
        let findings = exec.step(&format!("time {} against {}", new.name, base.name), || {
            let _alone = Builder::keep_others_waiting(exec)?;
            builds.iter().try_for_each(|build| build.require_unchanged())?;
            let rig = Rig::new(
                exec,
                builds,
                Conditions { visible: &self.gpu.visible, time_limit: self.options.timeout },
            )?;
            if !rig.interleaves() {
                exec.report.note(
                    "with no dyna-rocfft-bench or no shared library, the two programs take turns",
                );
            }
            measure(exec, &rig, questions, &kept)
        });
        let comparison = Comparison::new(builds, threshold, findings.map_err(no_longer_a_refusal)?);
        self.kept.extend(questions.iter().map(|question| question.file_in(&kept)));
        for finding in &comparison.problems {
            for stumble in &finding.stumbles {
                exec.report.note(format!("{} failed once: {stumble}", finding.token));
            }
        }
        Ok(comparison)
    }

    /// Shows and writes the results. The next run then measures afresh, unless this one broke off.
    pub fn conclude(
        &self,
        exec: &Executor,
        comparisons: Vec<Comparison>,
        bisection: Option<Culprit>,
    ) -> Result<Results> {
        let results = Results {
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
        let mut findings = results.comparisons.iter().flat_map(|comparison| &comparison.problems);
        if !findings.any(Finding::is_unfinished) {
            for file in &self.kept {
                exec.discard(file, Ours::Cached)?;
                exec.discard_empty_dirs(
                    file.parent().unwrap_or(file),
                    &self.builder.repository.home,
                );
            }
        }
        Ok(results)
    }
}
