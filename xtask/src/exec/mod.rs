//! The only place with effects: processes, files, deletion, locks and signals.
//!
//! A probe reads the world and always runs. An act changes it, and a dry run only prints it.
//! An observation reads what an act made, so a dry run cannot know it.

#![allow(clippy::disallowed_methods)]

#[macro_use]
mod command;

mod build_tree;
mod delete;
mod download_watch;
mod downloads;
mod environment;
mod file_clock;
mod holder;
mod leftovers;
mod lock;
pub mod network;
mod ours;
mod process;
mod process_tree;
mod pump;
pub mod record;
pub mod repositories;
mod salt;
pub mod signals;
mod tree_scan;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};

pub use self::build_tree::is_build_tree;
pub use self::command::{FIRST_SHELL, new_command};
pub use self::download_watch::MayChange;
pub use self::environment::Variables;
pub use self::file_clock::next_tick;
pub use self::holder::Holder;
pub use self::lock::Lock;
pub use self::ours::Ours;
pub use self::process::{Ended, Rewrite, Watch};
pub use self::salt::SALT;
use crate::base::failure::{FailureKind, kind_of};
use crate::base::{dirs, files, paths};
use crate::report::{Event, Reporter, StepOutcome};

const LOGS_KEPT: usize = 50;

/// What a buildbot master is to do when a step fails.
#[derive(PartialEq)]
enum OnFailure {
    GoOn,
    Halt,
}

pub struct Executor {
    pub report: Reporter,
    dry_run: bool,
    protected: Mutex<Vec<PathBuf>>,
    /// The first step empties these files.
    outdated_reports: Mutex<Vec<PathBuf>>,
}

impl Executor {
    pub fn new(report: Reporter, dry_run: bool) -> Self {
        let exec = Executor {
            report,
            dry_run,
            protected: Mutex::default(),
            outdated_reports: Mutex::default(),
        };
        exec.protect(&paths::home());
        exec
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    pub fn step<T>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run_step(name, OnFailure::GoOn, work, |_| true)
    }

    /// A step whose failure also tells a buildbot master to stop the build.
    pub fn halting_step<T>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run_step(name, OnFailure::Halt, work, |_| true)
    }

    /// A step that shows as failed unless its value `is_good`, and still returns that value.
    pub fn step_passing_if<T>(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<T>,
        is_good: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        self.run_step(name, OnFailure::GoOn, work, |value| self.dry_run || is_good(value))
    }

    fn run_step<T>(
        &self,
        name: &str,
        on_failure: OnFailure,
        work: impl FnOnce() -> Result<T>,
        is_good: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        signals::check()?;
        self.empty_outdated_reports()?;
        self.report.emit(&Event::StepStarted { name, halts: on_failure == OnFailure::Halt });
        let started = Instant::now();
        let result = work();
        let outcome = match result.as_ref().map(is_good).map_err(kind_of) {
            Ok(true) => StepOutcome::Passed,
            Ok(false) if signals::check().is_err() => StepOutcome::Interrupted,
            Ok(false) => StepOutcome::Failed,
            Err(Some(FailureKind::Interrupted(_))) => StepOutcome::Interrupted,
            Err(Some(_)) => StepOutcome::Failed,
            Err(None) => StepOutcome::Broken,
        };
        let seconds = started.elapsed().as_secs_f64();
        self.report.emit(&Event::StepFinished { name, outcome, seconds });
        let verb = if outcome == StepOutcome::Interrupted { "stopped" } else { "failed" };
        result.with_context(|| format!("step {name:?} {verb}"))
    }

    /// Reads what an earlier act made, or gives `None` in a dry run.
    pub fn observe<T>(&self, what: &str, read: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        if self.dry_run {
            self.report.note(format!("not yet known: {what}"));
            return Ok(None);
        }
        read().map(Some)
    }

    /// Fails once this process has been told to stop.
    pub fn check_interruption(&self) -> Result<()> {
        signals::check()
    }

    /// Runs what must happen even after Ctrl-C, such as putting files back.
    pub fn despite_interruption<T>(&self, clean_up: impl FnOnce() -> T) -> T {
        signals::ignoring(clean_up)
    }

    pub fn sleep(&self, time: std::time::Duration) -> Result<()> {
        let end = Instant::now() + time;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            signals::check()?;
            std::thread::sleep(left.min(std::time::Duration::from_millis(50)));
        }
        Ok(())
    }

    /// Keeps the whole output in `path`. A build is worth more than its log, so failure only warns.
    pub fn log_to(&self, path: &Path) {
        if self.dry_run {
            return;
        }
        match write::create_log(path) {
            Ok(file) => self.report.start_log(path, file),
            Err(error) => self.report.warn(format!("no log is kept: {}: {error}", path.display())),
        }
    }

    /// Logs to a new file among the user's logs, for a command with no directory of its own.
    pub fn log_as(&self, command: &str) {
        let dir = dirs::state_dir().join("logs");
        if !self.dry_run {
            for old in files::matching(&dir, "[0-9]*-[0-9]*-*.log").iter().rev().skip(LOGS_KEPT) {
                let _ = std::fs::remove_file(old);
            }
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.log_to(&dir.join(format!("{now}-{}-{command}.log", std::process::id())));
    }
}
