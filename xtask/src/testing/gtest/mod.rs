//! Running a library's GoogleTest programs.

mod pattern;
mod program;
mod transcript;

use std::path::Path;

use anyhow::Result;

pub(super) use self::program::Runner;
pub use self::program::TestProgram;
use crate::base::paths;
use crate::exec::Executor;

pub fn require_built(exec: &Executor, program: &Path, cure: &str) -> Result<()> {
    if !exec.is_dry_run() && !paths::is_executable(program) {
        fail!("{} was not built", program.display(); "{cure}");
    }
    Ok(())
}
