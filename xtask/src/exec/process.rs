//! Running other programs.

use std::borrow::{BorrowMut, Cow};
use std::cell::Cell;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Signal, set_parent_process_death_signal};

use super::{Executor, process_tree, pump, signals};
use crate::base::failure::{Failure, FailureKind, is_interruption, kind_of};
use crate::base::text::quote;
use crate::diagnose::{Circumstances, OutputSummary};
use crate::report::{Event, Redactor, Shown, redact, redact_text};

pub type Rewrite<'a> = &'a dyn Fn(&[u8]) -> Cow<[u8]>;
pub type Follow<'a> = &'a dyn Fn(&[u8]) -> bool;

/// Options for running a command.
#[derive(Clone, Copy, Default)]
pub struct Watch<'a> {
    pub time_limit: Option<Duration>,
    /// The time limit is longer by this much until it first starts anew.
    pub start_up: Duration,
    /// Appends the output here instead of showing it, for commands that run side by side.
    pub divert_to: Option<&'a Path>,
    /// The lines that hold one of these are kept in `OutputSummary::marks`.
    pub marks: &'a [&'static str],
    pub shown: Shown,
    /// Changes each piece of the output before anything else sees it.
    pub rewrite: Option<Rewrite<'a>>,
    /// Follows the output. When it returns true, the time limit starts anew.
    pub follow: Option<Follow<'a>>,
    /// Whether to end the processes that a failed command leaves behind, which may hold a GPU.
    pub ends_leftovers: bool,
}

/// How a command ended.
#[derive(Default)]
pub struct Ended {
    program: String,
    pub status: ExitStatus,
    pub timed_out: bool,
    pub summary: OutputSummary,
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.status.success() && !self.timed_out
    }

    pub fn describe(&self) -> String {
        let program = &self.program;
        match self.status.signal() {
            _ if self.timed_out => format!("{program} ran past its time limit"),
            Some(signal) => format!("{program} was killed by {}", signals::name(signal)),
            None => format!("{program} exited with status {}", self.status.code().unwrap_or(1)),
        }
    }

    pub fn failure(&self) -> Failure {
        self.failure_in(&Circumstances::default())
    }

    pub fn failure_in(&self, circumstances: &Circumstances) -> Failure {
        let code = self.status.code().or(self.status.signal().map(|signal| 128 + signal));
        let mut failure =
            Failure::new(FailureKind::Tool(code.unwrap_or(1).clamp(1, 255) as u8), self.describe());
        failure.details = self.summary.first_error();
        failure.help = self.summary.hints(circumstances);
        let was_killed = self.status.signal() == Some(Signal::KILL.as_raw());
        if was_killed && !self.timed_out && failure.help.is_empty() {
            failure.help.push(crate::diagnose::memory_cure(circumstances));
        }
        failure
    }

    pub fn checked(self) -> Result<Self> {
        if self.succeeded() { Ok(self) } else { Err(self.failure().into()) }
    }
}

/// What a probe printed.
pub struct ProbeOutput {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Executor {
    /// Runs a command that changes nothing, also in a dry run.
    pub fn probe(&self, mut command: impl BorrowMut<Command>) -> Result<ProbeOutput> {
        signals::check()?;
        let command = command.borrow_mut();
        signals::listen();
        let output = command.output().with_context(|| cannot_start(command))?;
        signals::check()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Ok(ProbeOutput { status: output.status, stdout, stderr })
    }

    /// The output of a probe that must succeed, less its final newline.
    pub fn read(&self, command: impl BorrowMut<Command>) -> Result<String> {
        self.read_in(command, &Circumstances::default())
    }

    pub fn read_in(
        &self,
        mut command: impl BorrowMut<Command>,
        circumstances: &Circumstances,
    ) -> Result<String> {
        let answer = self.probe(command.borrow_mut())?;
        if !answer.status.success() {
            let output = format!("{}\n{}\n", answer.stdout, answer.stderr);
            let failure =
                failure_of(command.borrow_mut(), answer.status, output.as_bytes(), circumstances);
            return Err(failure.into());
        }
        Ok(answer.stdout.trim_end_matches('\n').to_owned())
    }

    /// For a probe whose status 1 means "no", as git's does. Any other failure is an error.
    pub fn ask(&self, command: impl BorrowMut<Command>) -> Result<Option<String>> {
        match self.read(command) {
            Err(error) if kind_of(&error) == Some(FailureKind::Tool(1)) => Ok(None),
            result => result.map(Some),
        }
    }

    /// For a probe that the caller can do without. It gives `None` for any failure but an interruption.
    pub fn try_read(&self, command: impl BorrowMut<Command>) -> Result<Option<String>> {
        match self.read(command) {
            Err(error) if is_interruption(&error) => Err(error),
            result => Ok(result.ok()),
        }
    }

    /// Runs a command that must succeed.
    pub fn run(&self, command: impl BorrowMut<Command>) -> Result<()> {
        self.run_showing(command, Shown::All)
    }

    pub fn run_showing(&self, mut command: impl BorrowMut<Command>, shown: Shown) -> Result<()> {
        let command: &mut Command = command.borrow_mut();
        let ended = self.attempt(&mut *command, Watch { shown, ..Watch::default() })?;
        self.report.locate(&ended.summary, command.get_current_dir().unwrap_or(Path::new("")));
        ended.checked().map(drop)
    }

    pub(super) fn announce(&self, command: &Command, shown: Shown) {
        let argv = std::iter::once(command.get_program()).chain(command.get_args());
        let argv: Vec<_> = argv.map(|word| redact_text(&word.to_string_lossy())).collect();
        let line = shell_line(command);
        self.report.emit(&Event::Command {
            line: &line,
            argv: &argv,
            dry_run: self.dry_run,
            shown,
        });
    }

    /// Runs a command and lets the caller judge how it ended. In a dry run it succeeds with no output.
    pub fn attempt(&self, mut command: impl BorrowMut<Command>, watch: Watch) -> Result<Ended> {
        let command = command.borrow_mut();
        signals::check()?;
        let (line, shown) = (shell_line(command), watch.shown);
        if self.dry_run || watch.divert_to.is_none() {
            self.announce(command, shown);
        }
        if self.dry_run {
            return Ok(Ended::default());
        }
        let mut diverted = watch.divert_to.map(|path| open_log(path, &line)).transpose()?;

        signals::listen();
        let (reader, writer) = std::io::pipe()?;
        let pipe = format!("pipe:[{}]", rustix::fs::fstat(&reader)?.st_ino);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let spawned = end_with_this_process(command).spawn();
        // The pipe only ends once our own copies of its writing end are closed.
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = spawned.with_context(|| cannot_start(command))?;

        let mut summary = OutputSummary::watching_for(watch.marks);
        let from_now = || watch.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        let deadline = Cell::new(from_now().and_then(|end| end.checked_add(watch.start_up)));
        let mut lost = None;
        let mut pass_on = |text: &[u8]| {
            let text = &*watch.rewrite.map_or(text.into(), |rewrite| rewrite(text));
            summary.feed(text);
            match &mut diverted {
                Some(file) => lost = lost.take().or_else(|| file.write_all(text).err()),
                None => self.report.emit(&Event::Output { text, shown }),
            }
            if watch.follow.is_some_and(|follow| follow(text)) {
                deadline.set(from_now());
            }
        };
        let mut redactor = Redactor::default();
        let pump::Exit { status, timed_out } =
            pump::pump(&mut child, reader, &deadline, |piece| redactor.feed(piece, &mut pass_on))?;
        redactor.finish(pass_on);
        if watch.ends_leftovers && !status.success() {
            process_tree::end_orphans_writing_to(pipe.as_ref());
        }
        if let (Some(error), Some(log)) = (lost, watch.divert_to) {
            self.report.warn(format!("{} ends early: {error}", log.display()));
        }
        signals::check()?;
        summary.finish();
        Ok(Ended { program: program_name(command), status, timed_out, summary })
    }
}

/// The kernel then stops the child if we die of SIGKILL. Where a sandbox forbids this, the child still runs.
pub(super) fn end_with_this_process(command: &mut Command) -> &mut Command {
    let end_with_parent = || set_parent_process_death_signal(Some(Signal::TERM)).or(Ok(()));
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(end_with_parent) }
}

/// The failure of a command whose `output` was not shown.
pub(super) fn failure_of(
    command: &Command,
    status: ExitStatus,
    output: &[u8],
    circumstances: &Circumstances,
) -> Failure {
    let mut ended = Ended { program: program_name(command), status, ..Ended::default() };
    ended.summary.feed(&redact(output));
    ended.failure_in(circumstances)
}

fn open_log(path: &Path, line: &str) -> Result<std::fs::File> {
    let open = || {
        let mut file = std::fs::File::options().create(true).append(true).open(path)?;
        file.write_all(format!("$ {line}\n").as_bytes())?;
        std::io::Result::Ok(file)
    };
    open().with_context(|| format!("cannot write {}", path.display()))
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", quote(command.get_program()))
}

fn program_name(command: &Command) -> String {
    crate::base::paths::name_of(command.get_program().as_ref())
}

/// A line that does the same when pasted into a shell, but for its passwords.
fn shell_line(command: &Command) -> String {
    let quote = |word: &std::ffi::OsStr| quote(redact_text(&word.to_string_lossy()));
    let mut words = Vec::new();
    for (name, _) in command.get_envs().filter(|(_, value)| value.is_none()) {
        words.push(format!("{}-u {}", if words.is_empty() { "env " } else { "" }, quote(name)));
    }
    for (name, value) in command.get_envs() {
        words.extend(value.map(|value| format!("{}={}", name.display(), quote(value))));
    }
    words.push(quote(command.get_program()));
    words.extend(command.get_args().map(quote));
    match command.get_current_dir() {
        Some(dir) if std::env::current_dir().ok().as_deref() != Some(dir) => {
            format!("(cd {} && {})", quote(dir.as_os_str()), words.join(" "))
        }
        _ => words.join(" "),
    }
}
