//! Which of a library's tests run, and how.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::filter::TestFilter;
use crate::base::text::time_limit;
use crate::base::variables::variable;
use crate::exec::{Executor, Variables};
use crate::host::Jobs;
use crate::testing::Shard;
use crate::testing::gpus::GpuWaiver;

/// GoogleTest's options that would choose other tests or hide their results, each with what to use in its place.
const REFUSED_OPTIONS: [(&str, &str); 4] = [
    ("--gtest_output", "use --junit, whose report survives a crash"),
    ("--gtest_filter", "use --filter"),
    ("--gtest_list_tests", "use --list"),
    ("--gtest_brief", "leave it out; a terminal shows only failures anyway"),
];
const REFUSED_FOR_CTEST: [(&str, &str); 7] = [
    ("-R", "use --filter"),
    ("-E", "use --filter"),
    ("-L", "use --label"),
    ("-I", "use --shard"),
    ("-N", "use --list"),
    ("--rerun-failed", "use --last-failed"),
    ("--gtest_", "CTest gets these arguments, and does not pass them on"),
];
/// The tool itself obeys these variables, or cannot read the results with them.
const WITHHELD_VARIABLES: [&str; 4] =
    ["GTEST_FILTER", "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_BRIEF"];

/// What runs the tests.
#[derive(Clone, Copy)]
pub enum Driver<'a> {
    GoogleTest { usual_filter: &'a str },
    CTest,
}

pub fn test_variables(is_sanitized: bool) -> Variables {
    let mut variables = Variables::default();
    WITHHELD_VARIABLES.into_iter().for_each(|name| _ = variables.unset(name));
    if is_sanitized {
        variables.set("HSA_XNACK", "1");
    }
    variables
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Testing")]
pub struct TestFlags {
    /// The tests to run: a part of their names, or patterns such as 'Suite.*-*Slow*' [default: GTEST_FILTER]
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    pub filter: Option<TestFilter>,
    /// CTest runs only the tests that have one of these labels.
    #[arg(skip)]
    pub labels: Vec<String>,
    /// Print the tests' names, and run none
    #[arg(long, conflicts_with = "junit")]
    pub list: bool,
    /// Run only every Nth test, from the Ith
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Run what failed last time in this tree; if nothing did, all
    #[arg(long, visible_alias = "lf")]
    pub last_failed: bool,
    /// The time limit for each test: seconds, or a number with s, m or h [default: none]
    #[arg(long, value_parser = time_limit, value_name = "TIME")]
    pub timeout: Option<Duration>,
    /// Write JUnit XML here
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Tests to run at once, which then share the GPUs [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub test_jobs: Option<Jobs>,
    #[command(flatten)]
    pub waiver: GpuWaiver,
    /// More arguments for the test programs, or for CTest
    #[arg(last = true, value_name = "ARGUMENT")]
    pub arguments: Vec<String>,
}

impl TestFlags {
    /// Fills in what GoogleTest's variables say, or else the usual filter, and makes the refusals.
    pub fn resolved(&self, exec: &Executor, driver: Driver) -> Result<TestFlags> {
        let mut flags = self.clone();
        let refused = match driver {
            Driver::GoogleTest { usual_filter } => {
                if flags.filter.is_none() {
                    let text = variable("GTEST_FILTER").unwrap_or(usual_filter.to_owned());
                    flags.filter = Some(
                        text.parse()
                            .map_err(|problem| refusal!("{problem}"; "correct GTEST_FILTER"))?,
                    );
                }
                &REFUSED_OPTIONS[..]
            }
            Driver::CTest => {
                if variable("GTEST_FILTER").is_some() {
                    exec.report.note("GTEST_FILTER is withheld, since a program that it leaves no test would pass; use --filter");
                }
                flags.filter = self.filter.as_ref().map(TestFilter::for_ctest);
                &REFUSED_FOR_CTEST[..]
            }
        };
        for (option, cure) in refused {
            if let Some(word) = self.arguments.iter().find(|word| word.starts_with(option)) {
                refuse!("{word} cannot be passed on to the tests"; "{cure}");
            }
        }
        if let (None, Some(total)) = (flags.shard, variable("GTEST_TOTAL_SHARDS")) {
            let index =
                variable("GTEST_SHARD_INDEX").and_then(|index| index.trim().parse::<u32>().ok());
            let Some(shard) =
                index.and_then(|index| format!("{}/{total}", u64::from(index) + 1).parse().ok())
            else {
                refuse!("GTEST_SHARD_INDEX names none of {total} shards"; "count from 0, or use --shard");
            };
            flags.shard = Some(shard);
        }
        flags.junit = exec.claim_report(self.junit.as_deref())?;
        Ok(flags)
    }

    pub(super) fn runs_disabled_tests(&self) -> bool {
        let given = self
            .arguments
            .iter()
            .rev()
            .find_map(|word| word.strip_prefix("--gtest_also_run_disabled_tests"));
        let value = given.map(str::to_owned).or(variable("GTEST_ALSO_RUN_DISABLED_TESTS"));
        value.is_some_and(|value| !value.trim_start_matches('=').starts_with(['0', 'f', 'F']))
    }
}
