//! Asking Slurm's controller.

use std::process::Command;

/// A user's default filters, in variables such as `SQUEUE_PARTITION`, would hide what is asked for.
pub fn unfiltered(mut query: Command) -> Command {
    let prefix = format!("{}_", query.get_program().to_string_lossy().to_uppercase());
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with(&prefix) {
            query.env_remove(name);
        }
    }
    query
}
