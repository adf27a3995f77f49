//! The options that `test fbgemm` and `install fbgemm --test` share.

use std::path::PathBuf;
use std::time::Duration;

use super::gpu::GpuFlags;
use crate::base::text::time_limit;
use crate::testing::Shard;

pub const DEFAULT_TIMEOUT: &str = "3600";
pub const TESTS_HELP: &str =
    "Directories, files or file.py::Class::test [default: all that upstream runs for the build]";

#[derive(clap::Args)]
#[command(next_help_heading = "Testing")]
// clap leaves the group of a struct empty if that struct flattens another.
#[group(args = [
    "keywords", "last_failed", "list", "shard", "junit", "timeout", "require_gpu", "allow_missing_gpus",
    "fail_on_flaky", "pytest_arguments",
])]
pub struct TestOptions {
    /// Run the tests that match, as pytest's -k does
    #[arg(short = 'k', value_name = "EXPRESSION")]
    pub keywords: Option<String>,
    /// Run what failed last time in this environment; if nothing did, all
    #[arg(long, visible_alias = "lf")]
    pub last_failed: bool,
    /// Print the tests' names, and run none
    #[arg(long, conflicts_with = "junit")]
    pub list: bool,
    /// Run only every Nth file, from the Ith
    #[arg(long, default_value = "1/1", value_name = "I/N")]
    pub shard: Shard,
    /// Write JUnit XML here
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// The time limit for each file, retries included: seconds, or a number with s, m or h
    #[arg(long, default_value = DEFAULT_TIMEOUT, value_parser = time_limit, value_name = "TIME")]
    pub timeout: Duration,
    #[command(flatten)]
    pub gpu: GpuFlags,
    /// Fail if a test passed only on a retry
    #[arg(long)]
    pub fail_on_flaky: bool,
    /// More arguments for pytest
    #[arg(last = true, value_name = "PYTEST_ARGUMENT")]
    pytest_arguments: Vec<String>,
}

impl TestOptions {
    pub fn for_pytest(&self) -> Vec<String> {
        let keywords = self.keywords.iter().flat_map(|words| ["-k".to_owned(), words.clone()]);
        keywords.chain(self.pytest_arguments.iter().cloned()).collect()
    }
}
