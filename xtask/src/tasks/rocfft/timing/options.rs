//! The flags that `perf-compare` and `perf-bisect` share.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::text::time_limit;
use crate::tasks::rocfft::commits::BuildOptions;

#[derive(clap::Args)]
pub struct SharedOptions {
    /// A suite of the checkout's suites.py, FILE.py:NAME, or a file with a token a line [default: 24 problems]
    #[arg(long, value_name = "NAME|FILE")]
    pub suite: Vec<String>,
    /// A problem to time, such as complex_forward_len_4096_single_op_batch_100
    #[arg(long, value_name = "TOKEN")]
    pub problem: Vec<String>,
    /// The largest change in time that does not matter
    #[arg(long, value_name = "PERCENT", default_value = "3", value_parser = threshold, allow_negative_numbers = true)]
    pub threshold: f64,
    /// Write JSON, Markdown, an HTML page and rocfft-perf's data files here
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The GPU, as HIP counts them
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub device: u32,
    /// The limit for each run of a problem, such as 90, 10m or 2h
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = time_limit)]
    pub timeout: Duration,
    /// Keep the builds here, each as build-COMMIT [default: in the cache]
    #[arg(long, value_name = "DIR")]
    pub dest: Option<PathBuf>,
    #[command(flatten)]
    pub build: BuildOptions,
}

/// Refuses a range or a list where the argument `role` takes one commit.
pub fn one_commit(typed: &str, role: &str) -> anyhow::Result<String> {
    if typed.contains("..") || typed.split_whitespace().count() != 1 {
        refuse!("{role} must be one commit, and is {typed:?}"; "give the two commits as two arguments");
    }
    Ok(typed.to_owned())
}

fn threshold(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().replace(',', ".").parse::<f64>();
    let percent = number.ok().filter(|percent| (0.1..=1000.0).contains(percent));
    percent.ok_or_else(|| "give a percentage from 0.1 to 1000, such as 3 or 2.5%".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_a_percentage_however_it_is_typed() {
        assert!(["2.5", " 2,5 % ", "+2.5%"].into_iter().all(|typed| threshold(typed) == Ok(2.5)));
        // `0.03` is a fraction typed for a percentage, and would ask for a precision that no GPU has.
        assert!(
            ["0.03", "0", "-3", "nan", "inf", ""]
                .into_iter()
                .all(|typed| threshold(typed).is_err())
        );
    }
}
