//! `cargo xtask`: builds, tests and checks for ROCm libraries.
//!
//! The command line is the product. This library only lets two executables share it.

#[macro_use]
mod base;
#[macro_use]
mod exec;

mod cli;
mod cmake;
mod diagnose;
mod host;
mod python;
mod report;
mod rocm;
mod tasks;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::base::failure::{Kind, kind_of};
use crate::exec::Executor;
use crate::report::Reporter;

/// Runs the command that `words` spell; they do not include the program's name.
pub fn main(words: Vec<OsString>) -> ExitCode {
    let cli = cli::parse(words);
    let cli::Shared { dry_run, reporter, color, .. } = cli.shared;
    let exec = Executor::new(Reporter::new(reporter, color), dry_run);
    let result = match std::env::current_dir() {
        Ok(_) => cli.run(&exec).and_then(|()| exec.check_interruption()),
        Err(error) => {
            Err(refusal!("cannot read the current directory: {error}"; "cd to one that exists"))
        }
    };
    let unexplained = if exec.report.has_run_a_step() { Kind::Failed } else { Kind::Refused };
    let code = result
        .as_ref()
        .map_or_else(|error| kind_of(error).unwrap_or(unexplained).exit_code(), |()| 0);
    exec.report.finish(code, exec.is_dry_run(), result.as_ref().err());
    code.into()
}
