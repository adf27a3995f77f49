//! One stream of events, kept in the log and shown by one renderer.

mod build_output;
mod buildbot;
mod ci;
mod event;
mod github;
mod guard;
mod heartbeat;
mod json;
pub mod markup;
pub mod page;
mod plain;
mod progress;
mod secrets;
pub mod stream;
mod terminal;
mod urls;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

pub use self::event::{ErrorReport, Event, FileAction, Shown, StepOutcome};
use self::event::{Fact, StepTime, Summary};
pub use self::github::{ERRORS_BEFORE_VERDICT, workflow_command};
use self::heartbeat::Heartbeat;
pub use self::json::inert_json;
pub use self::secrets::{Redactor, has_hidden_password, redact, redact_json, redact_text};
use crate::base::annotation::Annotation;
use crate::base::variables::variable;
use crate::base::{parallel, paths};
use crate::diagnose::OutputSummary;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    Terminal,
    Github,
    Buildbot,
    Json,
}

/// The buildbot master sets this variable for every script that it starts.
pub fn is_on_buildbot() -> bool {
    variable("BUILDBOT_BUILDERNAME").is_some()
}

impl Style {
    fn from_environment() -> Style {
        if is_on_buildbot() {
            Style::Buildbot
        } else if variable("GITHUB_ACTIONS").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        {
            Style::Github
        } else {
            Style::Terminal
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Color {
    Auto,
    Always,
    Never,
}

trait Renderer: Send {
    fn render(&mut self, event: &Event);

    /// Whether it shows by itself that the run goes on.
    fn has_status_line(&self) -> bool {
        false
    }

    fn show_progress(&mut self, _done: usize, _total: usize, _activity: &str) {}

    /// Whether it leaves out the output that is not `Shown`.
    fn is_brief(&self) -> bool {
        false
    }
}

pub struct Reporter {
    started: Instant,
    state: Arc<Mutex<ReporterState>>,
}

struct ReporterState {
    renderer: Box<dyn Renderer>,
    log: Log,
    summary: Summary,
    heartbeat: Heartbeat,
    has_changed_a_file: bool,
}

enum Log {
    /// What was said before the command chose its log file.
    Waiting(Vec<u8>),
    Open(File),
    Lost,
}

impl Reporter {
    pub fn new(style: Option<Style>, color: Color) -> Self {
        let renderer: Box<dyn Renderer> = match style.unwrap_or_else(Style::from_environment) {
            Style::Terminal => Box::new(terminal::Terminal::new(color)),
            Style::Github => Box::new(github::Github::default()),
            Style::Buildbot => Box::new(buildbot::Buildbot::default()),
            Style::Json => Box::new(json::Json),
        };
        let needs_heartbeat = !renderer.has_status_line();
        let state = Arc::new(Mutex::new(ReporterState {
            renderer,
            log: Log::Waiting(Vec::new()),
            summary: Summary::default(),
            heartbeat: Heartbeat::new(),
            has_changed_a_file: false,
        }));
        let reporter = Reporter { started: Instant::now(), state };
        if needs_heartbeat {
            let shared = Reporter { started: reporter.started, state: Arc::clone(&reporter.state) };
            parallel::in_background(move || shared.send_heartbeats());
        }
        reporter
    }

    fn send_heartbeats(&self) {
        loop {
            let time_left = self.state().heartbeat.time_left();
            std::thread::sleep(time_left);
            let due_line = self.state().heartbeat.due_line();
            if let Some(line) = due_line {
                self.note(line);
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, ReporterState> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn emit(&self, event: &Event) {
        let mut state = self.state();
        match *event {
            Event::StepFinished { name, outcome, seconds } => {
                state.summary.steps.push(StepTime { name: name.to_owned(), outcome, seconds });
            }
            Event::Warning { message } => state.summary.warnings.push(message.to_owned()),
            Event::Change { dry_run: false, .. } => state.has_changed_a_file = true,
            _ => {}
        }
        state.renderer.render(event);
        let text = plain::text(event, false);
        state.heartbeat.observe(event, &text);
        self.log(state, &text);
    }

    fn log(&self, mut state: MutexGuard<'_, ReporterState>, text: &[u8]) {
        let logged = state.log.write(text);
        drop(state);
        if let Err(error) = logged {
            self.warn(format!("the log ends early: {error}"));
        }
    }

    pub fn note(&self, message: impl AsRef<str>) {
        self.emit(&Event::Note { message: message.as_ref() });
    }

    /// A warning is shown now and again in the summary, since hours of output may lie between.
    pub fn warn(&self, message: impl AsRef<str>) {
        if !self.state().summary.warnings.iter().any(|said| said == message.as_ref()) {
            self.emit(&Event::Warning { message: message.as_ref() });
        }
    }

    /// Shows an error that does not end the run.
    pub fn error(&self, error: &anyhow::Error) {
        self.emit(&Event::Error(&error.into()));
    }

    /// Notes that a result could not be written. The work goes on, and the run fails at its end.
    pub fn lose(&self, error: &anyhow::Error) {
        stream::lose(format!("{error:#}"));
    }

    /// Tells how far the step has come, for work whose own output does not.
    pub fn progress(&self, done: usize, total: usize, activity: &str) {
        let mut state = self.state();
        if state.renderer.has_status_line() {
            return state.renderer.show_progress(done, total, activity);
        }
        let due_line = state.heartbeat.due_progress(done, total);
        drop(state);
        due_line.into_iter().for_each(|line| self.note(line));
    }

    /// Shows a piece of earlier output that a terminal has left out, and that has turned out to matter.
    pub fn recall(&self, text: &str, shown: Shown) {
        let renderer = &mut self.state().renderer;
        if renderer.is_brief() && shown != Shown::All && !text.is_empty() {
            let text = format!("{}\n", text.trim_end());
            renderer.render(&Event::Output { text: text.as_bytes(), shown: Shown::All });
        }
    }

    /// Adds a line to the summary.
    pub fn fact(&self, label: impl Into<String>, value: impl ToString) {
        self.state().summary.facts.push(Fact { label: label.into(), value: value.to_string() });
    }

    /// Adds Markdown to GitHub's job summary.
    pub fn markdown(&self, text: &str) {
        self.state().summary.markdown += text;
    }

    pub fn result(&self, text: &str, data: &serde_json::Value) {
        self.emit(&Event::Result { text, data });
    }

    pub fn document(&self, text: impl AsRef<[u8]>) {
        self.emit(&Event::Document { text: text.as_ref() });
    }

    /// Shows output that was diverted to `file`, in one piece.
    pub fn replay(&self, file: &Path, shown: Shown) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        let show = || {
            let (mut file, mut buffer) = (File::open(file)?, vec![0; 1 << 16]);
            while let read @ 1.. = file.read(&mut buffer)? {
                self.emit(&Event::Output { text: &buffer[..read], shown });
            }
            std::io::Result::Ok(())
        };
        match show() {
            Err(error) if !crate::base::files::is_absence(&error) => {
                self.warn(format!("cannot show the output in {}: {error}", file.display()))
            }
            _ => {}
        }
    }

    /// Annotates the errors of a command that ran in `dir`.
    pub fn locate(&self, summary: &OutputSummary, dir: &Path) {
        for annotation in summary.annotations() {
            let file =
                paths::absolute_from(dir, annotation.file.as_ref()).to_string_lossy().into_owned();
            self.emit(&Event::Annotation(&Annotation { file, ..annotation.clone() }));
        }
    }

    pub fn start_log(&self, path: &Path, file: File) {
        let mut state = self.state();
        state.summary.log = Some(path.to_string_lossy().into_owned());
        if let Log::Waiting(early) = std::mem::replace(&mut state.log, Log::Open(file)) {
            self.log(state, &early);
        }
    }

    pub fn has_begun_work(&self) -> bool {
        let state = self.state();
        state.has_changed_a_file || !state.summary.steps.is_empty()
    }

    pub fn finish(&self, exit_code: u8, dry_run: bool, error: Option<&anyhow::Error>) {
        let so_far = std::mem::take(&mut self.state().summary);
        let seconds = self.started.elapsed().as_secs_f64();
        let error = error.map(ErrorReport::from);
        self.emit(&Event::Finished(&Summary { exit_code, dry_run, seconds, error, ..so_far }));
    }
}

impl Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        match self {
            Log::Waiting(early) if early.len() < 1 << 20 => early.write_all(bytes),
            Log::Open(file) => file.write_all(bytes).inspect_err(|_| *self = Log::Lost),
            _ => Ok(()),
        }
    }
}
