//! `test fbgemm`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::BuildVariant;
use super::checkout::{Checkout, TEST_TOOLS, TestFile};
use super::location::LocationOptions;
use super::site::Site;
use super::test_file::{self, FileOutcome, FileResult};
use super::verify::{Verified, verify};
use crate::base::format::{count, duration, table};
use crate::base::text::join;
use crate::base::version::Version;
use crate::base::{parallel, paths};
use crate::exec::{Executor, Ours, Watch};
use crate::host::Jobs;
use crate::python::Environment;
use crate::report::junit;
use crate::rocm::Rocm;

pub const DEFAULT_TIMEOUT: &str = "3600";

const EXAMPLES: &str = "\
Examples:
  cargo xtask test fbgemm --env build -j 4 --junit results.xml
  cargo xtask test fbgemm sparse/cumsum_test.py --timeout 10m";

/// Run FBGEMM's tests on the installed package, each file in a process of its own
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Test files [default: all that upstream runs for the installed build]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    location: LocationOptions,
    /// Write JUnit XML here
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Files to run at once
    #[arg(short, long, default_value = "1", value_name = "N", allow_negative_numbers = true)]
    jobs: Jobs,
    /// The time limit for each file, retries included: seconds, or a number with s, m or h
    #[arg(long, default_value = DEFAULT_TIMEOUT, value_parser = time_limit, value_name = "TIME")]
    timeout: Duration,
}

pub fn time_limit(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let unit = [("h", 3600.0), ("min", 60.0), ("m", 60.0), ("s", 1.0), ("", 1.0)]
        .into_iter()
        .find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)));
    let limit = unit.and_then(|(number, seconds)| {
        Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok()
    });
    limit
        .filter(|limit| !limit.is_zero())
        .ok_or_else(|| "give a time above zero, such as 90, 10m or 2h".to_owned())
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub jobs: Jobs,
    pub time: Duration,
}

impl Default for Limits {
    #[expect(clippy::expect_used)]
    fn default() -> Self {
        Limits { jobs: Jobs(1), time: time_limit(DEFAULT_TIMEOUT).expect("the default is a time") }
    }
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let checkout = Checkout::open(options.location.source.as_deref())?;
    let junit = options.junit.as_deref().map(paths::require_writable_file).transpose()?;
    let environment = Environment::choose(exec, options.location.env.as_deref())?;
    let (site, _lock) = Site::open_for(exec, environment, Some(&checkout))?;
    let Some(package) = site.swap(exec).owners(&site.python.site)?.pop() else {
        refuse!(
            "{} has no FBGEMM", site.environment.prefix.display();
            "install it with `cargo xtask install fbgemm pip release`"
        );
    };
    let build = package.build_name().parse().map_err(anyhow::Error::msg)?;
    let files = checkout.select_tests(build, &options.files)?;
    exec.log_as("test");
    let verified =
        exec.step("verify FBGEMM", || verify(exec, &site.environment, &package, &site.torch))?;
    let limits = Limits { jobs: options.jobs, time: options.timeout };
    let results = TestRun { site: &site, checkout: &checkout, verified: &verified, limits }
        .run(exec, &files)?;
    conclude(exec, &results, junit.as_deref())
}

pub struct TestRun<'a> {
    pub site: &'a Site,
    pub checkout: &'a Checkout,
    pub verified: &'a Verified,
    pub limits: Limits,
}

impl TestRun<'_> {
    pub fn run(&self, exec: &Executor, files: &[TestFile]) -> Result<Vec<FileResult>> {
        let variables = self.variables(exec)?;
        if matches!(self.verified.build.variant, BuildVariant::Cuda | BuildVariant::Rocm)
            && !self.verified.has_gpu
        {
            exec.report.warn("torch sees no GPU, so the tests that need one will skip themselves");
        }
        exec.step("install test requirements", || {
            self.site.install_beside_torch(exec, self.checkout.requirements(), TEST_TOOLS)
        })?;
        let scratch = self.site.environment.prefix.join(".xtask-tests");
        exec.discard(&scratch, Ours::Named)?;
        exec.create_dir(&scratch)?;
        let run_all = || {
            let run = |worker: usize, file: &TestFile| {
                self.run_file(exec, file, &variables, &scratch.join(worker.to_string()))
            };
            parallel::map(files, self.limits.jobs.0, run).into_iter().collect::<Result<Vec<_>>>()
        };
        let results = exec.judged_step("test", run_all, |results| verdict(results).is_ok())?;
        exec.discard(&scratch, Ours::Named)?;
        Ok(results)
    }

    fn run_file(
        &self,
        exec: &Executor,
        file: &TestFile,
        variables: &[(&str, &str)],
        scratch: &Path,
    ) -> Result<FileResult> {
        let shown = |base: &Path| file.path.strip_prefix(base).unwrap_or(&file.path).to_owned();
        let name = shown(&self.checkout.package_dir()).display().to_string();
        let python = || {
            let mut command = self.site.environment.python();
            command.current_dir(&file.dir).envs(variables.iter().copied());
            command
        };
        // Side by side, each file's output is shown whole once it has ended.
        let held = (self.limits.jobs.0 > 1).then(|| scratch.with_extension("log"));
        let watch = Watch {
            time_limit: Some(self.limits.time),
            divert_to: held.as_deref(),
            ..Watch::default()
        };
        let result = test_file::run(
            exec,
            &name,
            &Path::new(".").join(shown(&file.dir)),
            python,
            scratch,
            watch,
        );
        if let Some(held) = &held {
            exec.report.replay(held);
            exec.discard(held, Ours::Listed(scratch.parent().unwrap_or(scratch)))?;
        }
        let result = result?;
        if !exec.is_dry_run() {
            exec.report.note(format!(
                "{} {name} in {}",
                result.outcome.word(),
                duration(result.seconds)
            ));
        }
        Ok(result)
    }

    fn variables(&self, exec: &Executor) -> Result<Vec<(&'static str, &'static str)>> {
        let mut variables =
            vec![("TORCH_SHOW_CPP_STACKTRACES", "1"), ("FBGEMM_TBE_ENSEMBLE_ROWWISE_ADAGRAD", "1")];
        variables.extend(
            (self.site.python.machine == "aarch64").then_some(("KMP_DUPLICATE_LIB_OK", "1")),
        );
        match self.verified.build.variant {
            BuildVariant::Cpu | BuildVariant::Docs => {
                variables.push(("CUDA_VISIBLE_DEVICES", "-1"))
            }
            BuildVariant::Cuda => {}
            BuildVariant::Rocm => {
                variables.extend(
                    [
                        "FBGEMM_TEST_WITH_ROCM",
                        "HIP_LAUNCH_BLOCKING",
                        "FBGEMM_TBE_ROCM_INFERENCE_PACKED_BAGS",
                    ]
                    .map(|name| (name, "1")),
                );
                // The runtime that counts is the one that torch loads.
                let version = match self.site.torch.hip.as_deref().and_then(Version::find) {
                    Some(version) => Some(version),
                    None => Rocm::find(exec)?.and_then(|rocm| rocm.version()).map(|found| found.0),
                };
                variables.extend(
                    version
                        .is_some_and(|version| version.series() >= (5, 7))
                        .then_some(("HSA_XNACK", "1")),
                );
            }
        }
        Ok(variables)
    }
}

fn verdict(results: &[FileResult]) -> Result<()> {
    let failed: Vec<&str> = results
        .iter()
        .filter(|result| result.outcome.is_failure())
        .map(|result| result.name.as_str())
        .collect();
    if !failed.is_empty() {
        fail!(
            "{} of {} failed: {}",
            failed.len(),
            count(results.len(), "test file"),
            join(&failed[..failed.len().min(10)], ", ")
        );
    }
    if results.iter().all(|result| result.outcome == FileOutcome::Skipped) {
        fail!(
            "no test ran: every file was empty or skipped itself";
            "check that the checkout and the machine fit the installed build"
        );
    }
    Ok(())
}

/// The table, the JUnit file and the verdict.
pub fn conclude(exec: &Executor, results: &[FileResult], junit_file: Option<&Path>) -> Result<()> {
    if exec.is_dry_run() {
        return Ok(());
    }
    let row = |result: &FileResult| {
        vec![
            result.outcome.word().to_owned(),
            result.name.clone(),
            duration(result.seconds),
            result.summary.clone(),
        ]
    };
    exec.report
        .result(&table(&results.iter().map(row).collect::<Vec<_>>()), &json!({"files": results}));
    for flaky in results.iter().filter(|result| result.outcome == FileOutcome::Flaky) {
        exec.report.warn(format!("{} is flaky: it passed only on a retry", flaky.name));
    }
    if let Some(file) = junit_file {
        let suite = junit::Suite {
            name: "fbgemm".to_owned(),
            cases: results.iter().map(FileResult::as_junit).collect(),
        };
        exec.write_users_file(file, junit::render(&[suite]))?;
    }
    verdict(results)
}
