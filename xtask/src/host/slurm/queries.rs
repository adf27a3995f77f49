//! Asking Slurm's controller.

use std::process::Command;

use crate::base::text::is_among;

const FILTERS: [&str; 3] = ["SCANCEL_*", "SINFO_*", "SQUEUE_*"];

/// A user's default filters, in variables such as `SQUEUE_PARTITION`, would hide what is asked for or cancelled.
pub fn unfiltered(mut command: Command) -> Command {
    for (name, _) in std::env::vars_os() {
        if is_among(&name.to_string_lossy(), FILTERS) {
            command.env_remove(name);
        }
    }
    command
}
