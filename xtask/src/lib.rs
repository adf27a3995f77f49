//! `cargo xtask`: builds, tests and checks for ROCm libraries.
//!
//! The command line is the product. This library only lets two executables share it.

// The tool never panics: an error names its cause, and a closed stream is no reason to stop.
#![cfg_attr(
    not(test),
    warn(
        clippy::expect_used,
        clippy::panic,
        clippy::print_stderr,
        clippy::print_stdout,
        clippy::todo,
        clippy::unimplemented,
        clippy::unreachable,
        clippy::unwrap_used
    )
)]

#[macro_use]
mod base;
#[macro_use]
mod exec;

mod cli;
mod cmake;
mod diagnose;
mod host;
mod library;
mod python;
mod report;
mod reuse;
mod rocm;
mod tasks;
mod testing;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use crate::base::failure::{FailureKind, is_interruption, kind_of};
use crate::exec::{Executor, signals};
use crate::report::{ErrorReport, Reporter, stream};

/// Runs the command that `words` spell; they do not include the program's name.
pub fn main(words: Vec<OsString>) -> ExitCode {
    if let [first, action @ ..] = &words[..]
        && first == reuse::launcher::FLAG
    {
        return reuse::launcher::main(action);
    }
    base::invocation::remember(std::env::args_os().next().unwrap_or_default().as_ref());
    let mut code = match cli::parse(words) {
        Ok(cli) => run_and_report(cli),
        Err(message) => cli::show(&message),
    };
    // Writing the help, or the last lines of the report, may have failed too.
    if let Some(loss) = stream::take_loss() {
        let lines = base::text::printable(&ErrorReport::from(&loss).lines().join("\n"));
        stream::to_stderr(format!("error: {lines}\n").as_bytes());
        code = code.max(FailureKind::Failed.exit_code());
    }
    signals::die_if_told();
    code.into()
}

fn run_and_report(cli: cli::Cli) -> u8 {
    let cli::Shared { dry_run, reporter, color, .. } = cli.shared;
    let exec = Executor::new(Reporter::new(reporter, color), dry_run);
    let mut errors = Vec::from_iter(run(cli, &exec).err());
    errors.extend(stream::take_loss());
    // A signal decides the exit code, and otherwise the command's own failure does.
    if let Err(signal) = exec.check_interruption()
        && !errors.first().is_some_and(is_interruption)
    {
        errors.insert(0, signal);
    }
    errors.iter().skip(1).for_each(|other| exec.report.error(other));
    let unexplained =
        if exec.report.has_begun_work() { FailureKind::Failed } else { FailureKind::Refused };
    let code = errors.first().map_or(0, |error| kind_of(error).unwrap_or(unexplained).exit_code());
    exec.report.finish(code, exec.is_dry_run(), errors.first());
    code
}

fn run(cli: cli::Cli, exec: &Executor) -> Result<()> {
    if let Err(error) = std::env::current_dir() {
        refuse!("cannot read the current directory: {error}"; "cd to one that exists");
    }
    std::sync::LazyLock::force(&exec::FIRST_SHELL);
    cli.run(exec)
}
