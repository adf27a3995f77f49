//! Slurm, through its own commands.

mod allocation;
mod array;
mod queries;

use anyhow::Result;

pub use self::allocation::Allocation;
pub use self::array::{Array, States};
use crate::host;

/// With these options a job is not the one that was asked for, or is out of reach.
const RESERVED: [&str; 9] =
    ["--array", "-a", "--wrap", "--wait", "-W", "--test-only", "--clusters", "-M", "--no-shell"];

pub fn require() -> Result<()> {
    host::require_all(&["sbatch", "squeue", "scancel"])
}

/// The words of each `--sbatch`.
pub fn options(typed: &[String]) -> Result<Vec<String>> {
    let Some(words) = shlex::split(&typed.join(" ").replace('\r', " ")) else {
        refuse!("a quote is not closed in --sbatch"; "close it, or put a backslash before it");
    };
    let is_reserved =
        |word: &&String| RESERVED.contains(&word.split('=').next().unwrap_or_default());
    if let Some(word) = words.iter().find(is_reserved) {
        refuse!("with --sbatch {word}, the job could not be followed"; "leave it out; -j limits what runs at once");
    }
    Ok(words)
}
