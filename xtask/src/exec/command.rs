//! Where every command is made.

use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

/// Hooks and `git bisect run` set these. They would point git at the caller's repository, also a git
/// that a build starts to clone a dependency.
const REPOSITORY_VARIABLES: [&str; 15] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_REPLACE_REF_BASE",
    "GIT_NAMESPACE",
    "GIT_CONFIG",
    "GIT_PREFIX",
    "GIT_INTERNAL_SUPER_PREFIX",
];

/// The shell is made once and early, since that fails when the current directory is gone.
#[expect(clippy::expect_used)]
pub static FIRST_SHELL: LazyLock<Mutex<xshell::Shell>> = LazyLock::new(|| {
    Mutex::new(xshell::Shell::new().expect("main has just read the current directory"))
});

thread_local! {
    static SHELL: xshell::Shell = FIRST_SHELL.lock().unwrap_or_else(PoisonError::into_inner).clone();
}

/// xshell's `cmd!`, as a `std::process::Command` that the executor can spawn, tee and signal.
macro_rules! cmd {
    ($template:literal) => {
        $crate::exec::new_command(|shell| xshell::cmd!(shell, $template).into())
    };
}

pub fn new_command(make: impl FnOnce(&xshell::Shell) -> Command) -> Command {
    let mut command = SHELL.with(make);
    // Only what is set is removed, so that the printed command stays short.
    for name in REPOSITORY_VARIABLES.into_iter().filter(|name| std::env::var_os(name).is_some()) {
        command.env_remove(name);
    }
    command
}
