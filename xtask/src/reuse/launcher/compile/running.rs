//! Running a compile's jobs one by one, as its driver would.

use std::path::Path;
use std::process::{Command, ExitStatus, Output};

use anyhow::{Context, Result, ensure};

use super::jobs::{CompilerJobs, Job};
use crate::reuse::launcher::call;

/// `words` start with the program.
pub fn command(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

pub fn capture(words: &[String]) -> Result<Output> {
    call::capture(&mut command(words))
}

/// Has `run` do each job, and returns all that the compile would print. A job that fails is an error.
pub fn all(jobs: &CompilerJobs, mut run: impl FnMut(Job) -> Result<Output>) -> Result<Output> {
    let listing = jobs.listing.as_ref().context("the jobs cannot run")?;
    let scratch = listing.scratch.path().to_string_lossy();
    let (mut stdout, mut stderr) = (Vec::new(), listing.warnings.clone().into_bytes());
    for job in jobs.listed() {
        // The driver gives some temporary files a directory of their own, and has removed it again.
        let temporaries =
            job.command.iter().filter_map(|word| Some(&word[word.find(&*scratch)?..]));
        for file in temporaries.filter(|file| !file.contains(',')) {
            Path::new(file).parent().map_or(Ok(()), std::fs::create_dir_all)?;
        }
        let done = run(job)?;
        ensure!(done.status.success(), "a job failed");
        stdout.extend(done.stdout);
        stderr.extend(done.stderr);
    }
    Ok(Output { status: ExitStatus::default(), stdout, stderr })
}
