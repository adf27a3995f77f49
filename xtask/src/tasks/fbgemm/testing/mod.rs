//! `test fbgemm`.

mod file;
mod gpu;
mod listing;
mod options;
mod provenance;
mod pytest;
mod requirements;
mod run;
mod selection;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub(super) use self::gpu::GpuFlags;
pub(super) use self::options::{DEFAULT_TIMEOUT, TESTS_HELP, TestOptions};
pub(super) use self::provenance::{Installed, Provenance};
pub use self::requirements::{how_to_install, missing_requirements};
pub(super) use self::run::TestRun;
pub(super) use self::selection::{TestFile, select};
use super::location::LocationOptions;
use super::verify::{Verified, sees_gpu, verify};
use super::{BuildKind, FbgemmCheckout, Site};
use crate::base::format::count;
use crate::base::text::printable;
use crate::exec::Executor;
use crate::host::Jobs;
use crate::python::Environment;
use crate::testing::{FileResult, Framework, LastFailed, TestReport, flaky_tests, some_of};

const EXAMPLES: &str = "\
Examples:
  cargo xtask test fbgemm --env build -j 4 --junit results.xml
  cargo xtask test fbgemm sparse/cumsum_test.py::CumSumTest::test_cumsum --timeout 10m
  cargo xtask test fbgemm tbe -k 'forward and not uvm' --list
  cargo xtask test fbgemm --last-failed -- -x --tb=short";

/// Run FBGEMM's tests on the installed package, each file in a process of its own
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[arg(value_name = "TEST", help = TESTS_HELP)]
    tests: Vec<PathBuf>,
    #[command(flatten)]
    location: LocationOptions,
    /// Files to run at once
    #[arg(short, long, default_value = "1", value_name = "N", allow_negative_numbers = true)]
    jobs: Jobs,
    #[command(flatten)]
    testing: TestOptions,
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    let checkout = FbgemmCheckout::open(options.location.source.as_deref())?;
    let request =
        TestRequest::new(exec, &options.testing, &checkout, &options.tests, options.jobs)?;
    let environment = Environment::choose(exec, options.location.env.as_deref())?;
    let (site, _lock) = Site::open(exec, environment, Some(&checkout))?;
    let Some(package) = site.swap(exec).owners(&site.python.site)?.pop() else {
        refuse!(
            "{} has no FBGEMM", site.environment.prefix.display();
            "install it with `cargo xtask install fbgemm pip release`"
        );
    };
    request.files(package.build_name().parse().map_err(anyhow::Error::msg)?)?;
    exec.log_as("test");
    let verified =
        exec.step("verify FBGEMM", || verify(exec, &site.environment, &package, &site.torch))?;
    request.run(exec, &site, &verified)
}

pub(super) struct TestRequest<'a> {
    options: &'a TestOptions,
    checkout: &'a FbgemmCheckout,
    typed: &'a [PathBuf],
    jobs: Jobs,
    junit: Option<PathBuf>,
}

impl<'a> TestRequest<'a> {
    pub fn new(
        exec: &Executor,
        options: &'a TestOptions,
        checkout: &'a FbgemmCheckout,
        typed: &'a [PathBuf],
        jobs: Jobs,
    ) -> Result<Self> {
        let junit = exec.claim_report(options.junit.as_deref())?;
        Ok(TestRequest { options, checkout, typed, jobs, junit })
    }

    /// Makes the refusals that are possible before `build` is compiled or installed.
    pub fn check(&self, exec: &Executor, site: &Site, build: BuildKind) -> Result<()> {
        self.files(build)?;
        if self.options.list {
            return Ok(());
        }
        self.options.gpu.check(build, || sees_gpu(exec, &site.environment))
    }

    fn files(&self, build: BuildKind) -> Result<Vec<TestFile>> {
        let (all, shard) = (select(self.checkout, build, self.typed)?, self.options.shard);
        let files: Vec<TestFile> = shard.of_all(&all).map(|(_, file)| file.clone()).collect();
        if files.is_empty() {
            refuse!(
                "shard {shard} of {} is empty", count(all.len(), "test file");
                "use no more shards than files"
            );
        }
        Ok(files)
    }

    pub fn run(&self, exec: &Executor, site: &Site, verified: &Verified) -> Result<()> {
        let TestRequest { options, checkout, jobs, .. } = *self;
        let record = site.environment.prefix.join("xtask-last-failed.json");
        let mut files = self.files(verified.build)?;
        let last_failed = LastFailed::read_from(&record)?;
        if options.last_failed {
            let failed = |file: &TestFile| {
                let only = last_failed.tests_of(&file.path)?.iter().cloned().collect();
                Some(TestFile { only, ..file.clone() })
            };
            let failed: Vec<TestFile> = files.iter().filter_map(failed).collect();
            if failed.is_empty() {
                exec.report.note("none of these tests failed last time, so all of them run");
            } else {
                files = failed;
            }
        }
        let pytest_arguments = &options.for_pytest();
        let time_limit = options.timeout;
        let run = TestRun { site, checkout, verified, jobs, time_limit, pytest_arguments };
        if options.list {
            return list(exec, &run, &files);
        }

        options.gpu.check(verified.build, || Ok(verified.gpu.is_some()))?;

        let mut provenance = Provenance::now(exec, checkout)?;
        provenance.installed = Some(Installed::new(site, verified));
        let results = run.with_pytest(exec, &files.clone(), |pytest| {
            if options.keywords.is_some() && files.len() > 1 {
                files = exec.step("find tests", || run.collector(exec, pytest).narrow(&files))?;
            }
            run.run_all(exec, pytest, &files)
        })?;
        if exec.is_dry_run() {
            return Ok(());
        }
        last_failed.update(
            exec,
            &record,
            files.iter().map(|file| file.path.as_path()).zip(&results),
        );
        conclude(exec, &results, &provenance, self.junit.as_deref())?;
        let flaky = flaky_tests(&results);
        if options.fail_on_flaky && !flaky.is_empty() {
            fail!("{} passed only on a retry: {}", count(flaky.len(), "test"), some_of(&flaky));
        }
        Ok(())
    }
}

/// Shows and writes everything, and then gives the verdict.
pub(super) fn conclude(
    exec: &Executor,
    results: &[FileResult],
    provenance: &Provenance,
    junit_file: Option<&Path>,
) -> Result<()> {
    // The step that verifies the install has already shown the versions of FBGEMM and torch.
    for (label, value) in provenance.facts() {
        if !["FBGEMM", "torch"].contains(&label) {
            exec.report.fact(label, value);
        }
    }
    let mut report = TestReport::new(Framework::Pytest, "fbgemm", results, junit_file);
    report.suite.properties = provenance.facts();
    (report.lacks_gpu, report.provenance) =
        (provenance.lacks_gpu(), serde_json::to_value(provenance)?);
    report.conclude(exec)
}

fn list(exec: &Executor, run: &TestRun, files: &[TestFile]) -> Result<()> {
    let names = run.with_pytest(exec, files, |pytest| {
        let find = || exec.observe("the tests' names", || run.collector(exec, pytest).names(files));
        exec.step("find tests", find)
    })?;
    match names {
        Some(names) if names.is_empty() => fail!("no test was found"; "check the selection"),
        Some(names) => exec.report.document(printable(&names.join("\n")) + "\n"),
        None => {}
    }
    Ok(())
}
