//! A step's real program with its arguments, and ending as that program did.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus, Output, Stdio};

use anyhow::{Context, Result};

pub struct Call {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Call {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// `None` if an argument is not UTF-8. Such a step is not reused.
    pub fn words(&self) -> Option<Vec<&str>> {
        self.arguments.iter().map(|word| word.to_str()).collect()
    }

    pub fn is_hip_compile(&self) -> bool {
        let shows_hip = |word: &&str| {
            ["--offload-arch", "--amdgpu-target", "-xhip"].iter().any(|it| word.starts_with(it))
                || *word == "hip"
                || word.ends_with(".hip")
        };
        self.program.ends_with("hipcc") || self.words().unwrap_or_default().iter().any(shows_hip)
    }

    /// Returns only if the program cannot be started.
    pub fn take_over(&self) -> Result<ExitStatus> {
        Err(self.command().exec())
            .with_context(|| format!("cannot start {}", self.program.display()))
    }
}

pub fn capture(command: &mut Command) -> Result<Output> {
    let output = command.stdin(Stdio::inherit()).output();
    output.with_context(|| format!("cannot start {}", command.get_program().display()))
}

/// A program's stdout may be its result, so losing that is a failure.
pub fn pass_on(stdout: &[u8], stderr: &[u8]) -> Result<()> {
    let _ = std::io::stderr().write_all(stderr);
    let mut ours = std::io::stdout();
    ours.write_all(stdout).and_then(|()| ours.flush()).context("cannot write the output")
}

/// The same signal too, by which the caller tells that memory ran out.
pub fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // SAFETY: neither call takes a pointer.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    ExitCode::from(status.code().unwrap_or(1) as u8)
}

/// The word after the last `flag`.
pub fn value_of<'a>(words: &[&'a str], flag: &str) -> Option<&'a str> {
    words.windows(2).rfind(|pair| pair[0] == flag).map(|pair| pair[1])
}
