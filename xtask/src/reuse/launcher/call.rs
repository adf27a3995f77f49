//! An action's real program with its arguments, and ending as that program did.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Output, Stdio};

use anyhow::{Context, Result};

/// The first argument of an action. The scripts' directory, an `ActionKind` and the action's own words follow.
/// If the tool is upgraded during a build, an action that it cannot read fails, and the next run rewrites the scripts.
pub const FLAG: &str = "--build-step";
/// Names the tool's executable while it runs a build.
pub const PROGRAM_VARIABLE: &str = "XTASK_STEPS";

pub struct ProgramCall {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl ProgramCall {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    pub fn words(&self) -> Result<Vec<&str>> {
        let words =
            self.arguments.iter().map(|word| word.to_str().context("an argument is not UTF-8"));
        words.collect()
    }

    /// How many arguments come before the compiler's own, if the call starts with one of these `launchers`.
    pub fn launcher_length(&self, launchers: &[Vec<String>]) -> usize {
        let words = [&[self.program.clone().into()], &self.arguments[..]].concat();
        let leads = |launcher: &&Vec<String>| launcher.iter().zip(&words).all(|(a, b)| *b == **a);
        launchers.iter().filter(leads).map(Vec::len).max().unwrap_or(0)
    }

    /// Replaces this process. It returns only if the program cannot be started.
    pub fn exec(&self) -> Result<ExitStatus> {
        Err(self.command().exec()).with_context(|| cannot_start(&self.program))
    }
}

/// Runs a command for its output. What it starts is a part of this action, and is not handed to the tool again.
pub fn capture(command: &mut Command) -> Result<Output> {
    let output = command.env_remove(PROGRAM_VARIABLE).stdin(Stdio::inherit()).output();
    output.with_context(|| cannot_start(command.get_program().as_ref()))
}

pub fn cannot_start(program: &Path) -> String {
    format!("cannot start {}", program.display())
}

/// Half a file would pass for a finished one, so a failure leaves none.
pub fn write_output(file: &Path, bytes: &[u8]) -> Result<()> {
    let written = std::fs::write(file, bytes);
    if written.is_err() && file.is_file() {
        let _ = std::fs::remove_file(file);
    }
    written.with_context(|| format!("cannot write {}", file.display()))
}

/// A program's stdout may be its result, so losing that is a failure.
pub fn pass_on(stdout: &[u8], stderr: &[u8]) -> Result<()> {
    let _ = std::io::stderr().write_all(stderr);
    let mut ours = std::io::stdout();
    ours.write_all(stdout).and_then(|()| ours.flush()).context("cannot write the output")
}

/// Ends this process as the program ended, also by its signal, from which the caller can tell that memory ran out.
pub fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(status.code().unwrap_or(1) as u8)
}

/// The word after the last `flag`.
pub fn value_of<'a>(words: &[&'a str], flag: &str) -> Option<&'a str> {
    words.windows(2).rfind(|pair| pair[0] == flag).map(|pair| pair[1])
}

/// The absolute form of a path that is relative to the canonical directory `dir`.
pub fn absolute_path(dir: &Path, path: &Path) -> PathBuf {
    let (mut start, mut rest) = (dir, path);
    while let Ok(inner) = rest.strip_prefix("..") {
        (start, rest) = (start.parent().unwrap_or(start), inner);
    }
    start.join(rest.strip_prefix(".").unwrap_or(rest))
}
