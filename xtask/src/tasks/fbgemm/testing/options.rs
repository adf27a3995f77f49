//! The options that `test fbgemm` and `install fbgemm --test` share.

use std::path::PathBuf;
use std::time::Duration;

use crate::tasks::fbgemm::shard::Shard;

pub const DEFAULT_TIMEOUT: &str = "3600";
pub const TESTS_HELP: &str =
    "Directories, files or file.py::Class::test [default: all that upstream runs for the build]";

#[derive(clap::Args)]
#[command(next_help_heading = "Testing")]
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
    /// Run no test, and fail, if there is no usable GPU
    #[arg(long)]
    pub require_gpu: bool,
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
