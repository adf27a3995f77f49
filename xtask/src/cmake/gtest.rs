//! Running a library's GoogleTest programs.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::base::failure::{Failure, Kind};
use crate::base::paths;
use crate::base::text::unique;
use crate::exec::{Executor, Watch};
use crate::rocm::Rocm;
use crate::rocm::gpu::LocalGpus;

/// Said before the build, which may take hours.
pub fn warn_without_gpu(exec: &Executor, rocm: &Rocm) -> Result<()> {
    let gpus = LocalGpus::detect(exec, Some(rocm))?;
    if gpus.devices.is_empty() || gpus.is_blocked {
        exec.report
            .warn(format!("the tests need a GPU, and none is usable here: {}", gpus.absence));
    }
    Ok(())
}

pub fn require_built(exec: &Executor, program: &Path, cure: &str) -> Result<()> {
    if !exec.is_dry_run() && !paths::is_executable(program) {
        fail!("{} was not built", program.display(); "{cure}");
    }
    Ok(())
}

/// Runs them all, whichever fail. One that runs no test fails too, with `cure_for_none`.
pub fn run(exec: &Executor, programs: Vec<Command>, cure_for_none: &str) -> Result<()> {
    let mut failure = Failure::new(Kind::Failed, "the unit tests did not pass");
    for program in programs {
        let name = paths::name_of(program.get_program().as_ref());
        let ended = exec.attempt(program, Watch::default())?;
        let output = ended.digest.tail();
        if !ended.succeeded() {
            let lines = match output.lines().find(|line| line.starts_with("[  FAILED  ]")) {
                Some(first_failure) => vec![first_failure.to_owned()],
                None => ended.digest.first_error(),
            };
            failure.details.push(ended.describe());
            failure.details.extend(lines.iter().map(|line| format!("  {line}")));
            failure.help.extend(ended.digest.hints(&Default::default()));
        } else if output.contains("[==========] 0 tests from 0 test") {
            failure.details.push(format!("{name} has no test that matches its filter"));
            failure.help.push(cure_for_none.to_owned());
        }
    }
    if failure.details.is_empty() {
        return Ok(());
    }
    Err(Failure { help: unique(failure.help), ..failure }.into())
}
