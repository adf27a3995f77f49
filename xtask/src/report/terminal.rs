//! Plain streamed lines. At a terminal, only those that matter, and a status line under them.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthChar;

use super::build_output::{JobLine, JobOutput};
use super::progress::Progress;
use super::stream::{self, StderrWriter};
use super::{Color, Event, Renderer, Shown, plain, redact_text};
use crate::base::format::duration;
use crate::base::text::{join, quote};
use crate::base::variables::variable;

const LONGEST_PREAMBLE: usize = 1000;

pub struct Terminal {
    colour: bool,
    interactive: bool,
    is_brief: bool,
    ticking: bool,
    screen: Arc<Mutex<Screen>>,
}

#[derive(Default)]
struct Screen {
    stream: StderrWriter,
    step: Option<(String, Instant)>,
    progress: Progress,
    /// The job that was announced last.
    activity: String,
    job: JobOutput,
    status_shown: bool,
    /// A command that may ask for a password owns the last line.
    prompting: bool,
}

impl Terminal {
    pub fn new(color: Color) -> Self {
        let interactive =
            std::io::stderr().is_terminal() && variable("TERM").as_deref() != Some("dumb");
        let colour = match color {
            Color::Auto => interactive && variable("NO_COLOR").is_none(),
            choice => choice == Color::Always,
        };
        // Some CI systems give their jobs a terminal.
        let is_brief = interactive && variable("CI").is_none();
        Terminal { colour, interactive, is_brief, ticking: false, screen: Arc::default() }
    }

    fn start_ticking(&mut self) {
        if self.interactive && !std::mem::replace(&mut self.ticking, true) {
            let screen = Arc::clone(&self.screen);
            crate::base::parallel::in_background(move || {
                loop {
                    std::thread::sleep(Duration::from_millis(100));
                    screen.lock().unwrap_or_else(PoisonError::into_inner).show_status();
                }
            });
        }
    }
}

impl Renderer for Terminal {
    fn has_status_line(&self) -> bool {
        self.interactive
    }

    fn show_progress(&mut self, done: usize, total: usize, activity: &str) {
        let mut screen = self.screen.lock().unwrap_or_else(PoisonError::into_inner);
        screen.progress.advance(done, total, Instant::now());
        screen.activity = activity.to_owned();
    }

    fn is_brief(&self) -> bool {
        self.is_brief
    }

    fn render(&mut self, event: &Event) {
        if matches!(event, Event::StepStarted { .. }) {
            self.start_ticking();
        }
        let mut screen = self.screen.lock().unwrap_or_else(PoisonError::into_inner);
        match *event {
            Event::Output { shown: Shown::Nothing, .. } if self.is_brief => return,
            Event::Output { text, shown: Shown::Diagnostics } if self.is_brief => {
                return screen.show_diagnostics(text);
            }
            Event::Output { text, .. } => return screen.show(text),
            Event::Command { shown, dry_run: false, .. }
                if self.is_brief && shown != Shown::All =>
            {
                return screen.job.start_job();
            }
            Event::StepStarted { name, .. } => {
                screen.step = Some((redact_text(name), Instant::now()));
                (screen.progress, screen.activity) = Default::default();
            }
            Event::StepFinished { .. } => (screen.step, screen.prompting) = (None, false),
            Event::Command { argv, .. } => {
                screen.prompting = argv.first().is_some_and(|program| program.ends_with("sudo"))
                    || argv.iter().any(|word| word == "fetch");
            }
            _ => {}
        }
        screen.hide_status();
        screen.stream.start_line();
        match event {
            Event::Document { text } => stream::to_stdout(text),
            _ if plain::is_result(event) => stream::to_stdout(&plain::text(event, false)),
            &Event::Command { line, argv, dry_run, shown } => {
                // An activated conda environment puts a screenful of variables first. The log has them.
                let words = join(argv.iter().map(quote), " ");
                let line = if line.len() > words.len() + LONGEST_PREAMBLE { &words } else { line };
                let command = Event::Command { line, argv, dry_run, shown };
                screen.stream.write(&plain::text(&command, self.colour));
            }
            _ => screen.stream.write(&plain::text(event, self.colour)),
        }
    }
}

impl Screen {
    fn show(&mut self, text: &[u8]) {
        if !text.is_empty() {
            self.hide_status();
            self.stream.write(text);
        }
    }

    fn show_diagnostics(&mut self, text: &[u8]) {
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            let Some(JobLine { count, activity }) = JobLine::parse(line) else {
                let shown = self.job.read(line);
                self.show(&shown);
                continue;
            };
            if let Some((done, total)) = count {
                self.progress.advance(done, total, Instant::now());
            }
            self.activity = activity;
            self.job.start_job();
        }
    }

    fn show_status(&mut self) {
        let Some((name, started)) = &self.step else { return };
        if self.stream.is_mid_line() || self.prompting {
            return;
        }
        let time = duration(started.elapsed().as_secs_f64());
        let bar =
            self.progress.bar(Instant::now()).map(|bar| format!(" {bar}")).unwrap_or_default();
        let status =
            format!("{name} {time}{bar}  {}", self.activity).replace(char::is_control, " ");
        // A line that wraps could not be erased.
        let mut room = columns();
        let fits = |c: &char| {
            room = room.saturating_sub(c.width().unwrap_or(0));
            room > 0
        };
        let status: String = status.chars().take_while(fits).collect();
        stream::to_stderr(format!("\r{status}\x1b[K").as_bytes());
        self.status_shown = true;
    }

    fn hide_status(&mut self) {
        if std::mem::take(&mut self.status_shown) {
            stream::to_stderr(b"\r\x1b[K");
        }
    }
}

fn columns() -> usize {
    match rustix::termios::tcgetwinsize(std::io::stderr()) {
        Ok(size) if size.ws_col > 0 => size.ws_col.into(),
        _ => 80,
    }
}
