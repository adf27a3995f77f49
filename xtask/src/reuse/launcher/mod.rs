//! The tool as a part of a build: scripts in the build directory hand it single actions, which it reuses.
//!
//! Each action is a process of its own, with no executor and no reporter. Whatever goes wrong with a cache, the
//! action's real program runs.

#![allow(clippy::disallowed_methods)]

mod action;
mod call;
mod compile;
mod contents;
mod debug_dir;
mod fleet;
mod gpu_link;
mod hipify;
mod history;
pub mod journal;
mod kernel_generator;
mod key;
mod programs;
mod remote;
mod settings;
mod slots;
mod store;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use self::call::ProgramCall;
pub use self::call::{FLAG, PROGRAM_VARIABLE};
pub use self::compile::is_source;
pub use self::history::Cause;
pub use self::remote::{HAND_OVER, remote_failure};
pub use self::settings::{ArgumentRole, Fleet, GPU_LINK_DIR, KernelGenerator, LauncherSettings};
pub use self::store::Store;

#[derive(Clone, Copy, PartialEq)]
pub enum ActionKind {
    /// A compile of CMake's, as its launcher gets it.
    Compile,
    /// A compile through a launcher of the user's, which always runs. Only its inputs are noted.
    UsersLauncher,
    /// A call of the clang that a project's own script compiles kernels with.
    KernelCompiler,
    /// A link of CMake's, as its launcher gets it.
    Link,
    /// A program that clang starts for a link, by its bare name.
    GpuLink,
    Hipify,
    /// Any custom command of a project that has a `KernelGenerator`.
    KernelGenerator,
    /// A compile that the build's own machine has sent to this one.
    OnNode,
}

impl ActionKind {
    const ALL: [ActionKind; 8] = {
        use ActionKind::*;
        [Compile, UsersLauncher, KernelCompiler, Link, GpuLink, Hipify, KernelGenerator, OnNode]
    };

    pub fn word(self) -> &'static str {
        match self {
            ActionKind::Compile => "compile",
            ActionKind::UsersLauncher => "users-launcher",
            ActionKind::KernelCompiler => "kernel-compiler",
            ActionKind::Link => "link",
            ActionKind::GpuLink => "gpu-link",
            ActionKind::Hipify => "hipify",
            ActionKind::KernelGenerator => "kernel-generator",
            ActionKind::OnNode => fleet::ON_NODE,
        }
    }
}

/// `words` are the arguments after `FLAG`.
pub fn main(words: &[OsString]) -> ExitCode {
    match run(words) {
        Ok(status) => call::end_like(status),
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "xtask: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(words: &[OsString]) -> Result<std::process::ExitStatus> {
    let [dir, kind, program, arguments @ ..] = words else {
        anyhow::bail!("{FLAG} is for the scripts in a build directory");
    };
    let kind = ActionKind::ALL.into_iter().find(|known| kind == known.word());
    let kind = kind.context("another release wrote this build's scripts; start the build again")?;
    let settings = LauncherSettings::of(Path::new(dir))?;
    let call = ProgramCall { program: program.into(), arguments: arguments.to_vec() };
    // A compile takes its own slots, since it may move to another machine.
    let _slot =
        matches!(kind, ActionKind::GpuLink | ActionKind::Hipify).then(|| slots::here(&settings));
    match kind {
        ActionKind::OnNode => compile::on_node(settings, call),
        ActionKind::Compile => compile::for_cmake(&settings, call),
        ActionKind::UsersLauncher => {
            compile::for_cmake(&LauncherSettings { store: None, ..settings }, call)
        }
        ActionKind::KernelCompiler => compile::for_kernel_driver(&settings, call),
        ActionKind::Link => gpu_link::run_link(&settings, call),
        ActionKind::GpuLink => gpu_link::run_part(&settings, call),
        ActionKind::Hipify => hipify::run(&settings, call),
        ActionKind::KernelGenerator => kernel_generator::run(&settings, call),
    }
}
