//! Running tests. GoogleTest, CTest and pytest feed one model of results, with one verdict and one report.

pub mod ctest;
mod filter;
mod flags;
pub mod gpus;
pub mod gtest;
pub mod junit;
mod last_failed;
mod lines;
mod report;
mod results;
mod run;
mod shard;

pub use self::filter::TestFilter;
pub use self::flags::{Driver, TestFlags, test_variables};
pub use self::last_failed::LastFailed;
pub use self::report::{Framework, TestReport, some_of, verdict};
pub use self::results::{Counts, FileResult, TestOutcome, TestResult, flaky_tests};
pub use self::run::TestRun;
pub use self::shard::Shard;
