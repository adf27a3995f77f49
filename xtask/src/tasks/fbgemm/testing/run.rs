//! Running test files on an FBGEMM that has been verified.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::file;
use super::listing::Collector;
use super::pytest::Pytest;
use super::requirements::install_missing;
use super::selection::TestFile;
use crate::base::format::duration;
use crate::base::parallel;
use crate::base::version::Version;
use crate::exec::{Executor, Ours, Watch};
use crate::host::Jobs;
use crate::rocm::Rocm;
use crate::tasks::fbgemm::verify::Verified;
use crate::tasks::fbgemm::{BuildVariant, FbgemmCheckout, Site};
use crate::testing::{FileResult, Framework, verdict};

pub struct TestRun<'a> {
    pub site: &'a Site,
    pub checkout: &'a FbgemmCheckout,
    pub verified: &'a Verified,
    pub jobs: Jobs,
    /// The limit applies to each file.
    pub time_limit: Duration,
    pub pytest_arguments: &'a [String],
}

impl TestRun<'_> {
    /// Returns a result for each file, in order.
    pub fn run(&self, exec: &Executor, files: &[TestFile]) -> Result<Vec<FileResult>> {
        self.with_pytest(exec, files, |pytest| self.run_all(exec, pytest, files))
    }

    pub(super) fn with_pytest<T>(
        &self,
        exec: &Executor,
        files: &[TestFile],
        work: impl FnOnce(&Pytest) -> Result<T>,
    ) -> Result<T> {
        let variables = self.variables(exec)?;
        let pytest = exec.step("install test requirements", || {
            let chosen: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
            install_missing(exec, self.site, self.checkout, self.verified.build, &chosen)?;
            Pytest::prepare(exec, &self.site.environment, &variables, self.pytest_arguments)
        })?;
        let done = work(&pytest)?;
        exec.discard(&pytest.scratch, Ours::Named)?;
        Ok(done)
    }

    pub(super) fn collector<'a>(&self, exec: &'a Executor, pytest: &'a Pytest) -> Collector<'a> {
        Collector { exec, pytest, time_limit: self.time_limit }
    }

    pub(super) fn run_all(
        &self,
        exec: &Executor,
        pytest: &Pytest,
        files: &[TestFile],
    ) -> Result<Vec<FileResult>> {
        if self.verified.lacks_gpu() {
            exec.report.warn("torch sees no GPU, so the tests that need one will skip themselves");
        }
        let run_all = || {
            let done = AtomicUsize::new(0);
            let run = |_worker, file: &TestFile| {
                exec.report.progress(done.load(Ordering::Relaxed), files.len(), &file.name);
                self.run_file(exec, pytest, file)
                    .inspect(|_| _ = done.fetch_add(1, Ordering::Relaxed))
            };
            parallel::map(files, self.jobs.0, run).into_iter().collect::<Result<Vec<_>>>()
        };
        exec.step_passing_if("test", run_all, |results| verdict(Framework::Pytest, results).is_ok())
    }

    fn run_file(&self, exec: &Executor, pytest: &Pytest, file: &TestFile) -> Result<FileResult> {
        // When files run side by side, each one's output is held back and shown whole once it has ended.
        let held = (self.jobs.0 > 1).then(|| pytest.new_name("log"));
        let watch = Watch {
            time_limit: Some(self.time_limit),
            divert_to: held.as_deref(),
            ..Watch::default()
        };
        let result = file::run(exec, pytest, file, watch);
        if let Some(held) = &held {
            exec.report.replay(held, watch.shown);
            exec.discard(held, Ours::Listed(&pytest.scratch))?;
        }
        let result = result?;
        if !exec.is_dry_run() {
            let (word, time) = (result.outcome.word(), duration(result.seconds));
            exec.report.note(format!("{word} {} in {time}", file.name));
        }
        Ok(result)
    }

    fn variables(&self, exec: &Executor) -> Result<Vec<(&'static str, &'static str)>> {
        let mut variables =
            vec![("TORCH_SHOW_CPP_STACKTRACES", "1"), ("FBGEMM_TBE_ENSEMBLE_ROWWISE_ADAGRAD", "1")];
        if self.site.python.machine == "aarch64" {
            variables.push(("KMP_DUPLICATE_LIB_OK", "1"));
        }
        match self.verified.build.variant {
            BuildVariant::Cpu | BuildVariant::Docs => {
                variables.push(("CUDA_VISIBLE_DEVICES", "-1"))
            }
            BuildVariant::Cuda => {}
            BuildVariant::Rocm => {
                variables.extend([
                    ("FBGEMM_TEST_WITH_ROCM", "1"),
                    ("HIP_LAUNCH_BLOCKING", "1"),
                    ("FBGEMM_TBE_ROCM_INFERENCE_PACKED_BAGS", "1"),
                ]);
                // The runtime that counts is the one that torch loads.
                let version = match self.site.torch.hip.as_deref().and_then(Version::find) {
                    Some(version) => Some(version),
                    None => Rocm::find_if_usable(exec)?
                        .and_then(|rocm| rocm.version())
                        .map(|found| found.0),
                };
                if version.is_some_and(|version| version.series() >= (5, 7)) {
                    variables.push(("HSA_XNACK", "1"));
                }
            }
        }
        Ok(variables)
    }
}
