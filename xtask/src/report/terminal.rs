//! Plain streamed lines, and at a terminal a status line under them.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::stream::{self, StderrWriter};
use super::{Color, Event, Renderer, plain, redact_text};
use crate::base::format::duration;
use crate::base::text::{join, quote, without_colour};
use crate::base::variables::variable;

const LONGEST_PREAMBLE: usize = 1000;

pub struct Terminal {
    colour: bool,
    interactive: bool,
    ticking: bool,
    screen: Arc<Mutex<Screen>>,
}

#[derive(Default)]
struct Screen {
    stream: StderrWriter,
    step: Option<(String, Instant)>,
    /// The build tool's latest progress line.
    activity: String,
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
        Terminal { colour, interactive, ticking: false, screen: Arc::default() }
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

    fn render(&mut self, event: &Event) {
        if matches!(event, Event::StepStarted { .. }) {
            self.start_ticking();
        }
        let mut screen = self.screen.lock().unwrap_or_else(PoisonError::into_inner);
        match *event {
            Event::Output { text } if self.interactive => return screen.show_output(text),
            Event::Output { text } => return screen.stream.write(text),
            Event::StepStarted { name, .. } => {
                screen.step =
                    Some((redact_text(name).replace(char::is_control, " "), Instant::now()))
            }
            Event::StepFinished { .. } => (screen.step, screen.prompting) = (None, false),
            Event::Command { argv, .. } => {
                screen.prompting = argv.first().is_some_and(|program| program.ends_with("sudo"))
                    || argv.iter().any(|word| word == "fetch");
            }
            _ => {}
        }
        screen.activity.clear();
        screen.hide_status();
        screen.stream.start_line();
        match event {
            Event::Document { text } => stream::to_stdout(text),
            _ if plain::is_result(event) => stream::to_stdout(&plain::text(event, false)),
            Event::Command { line, argv, dry_run } => {
                // An activated conda environment puts a screenful of variables first. The log has them.
                let words = join(argv.iter().map(quote), " ");
                let line = if line.len() > words.len() + LONGEST_PREAMBLE { &words } else { *line };
                let shown = Event::Command { line, argv, dry_run: *dry_run };
                screen.stream.write(&plain::text(&shown, self.colour));
            }
            _ => screen.stream.write(&plain::text(event, self.colour)),
        }
    }
}

impl Screen {
    fn show_output(&mut self, text: &[u8]) {
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            match progress(line) {
                Some(activity) if !self.stream.is_mid_line() => self.activity = activity,
                _ => {
                    self.hide_status();
                    self.stream.write(line);
                }
            }
        }
    }

    fn show_status(&mut self) {
        let Some((name, started)) = &self.step else { return };
        if self.stream.is_mid_line() || self.prompting {
            return;
        }
        let status =
            format!("{name} {}  {}", duration(started.elapsed().as_secs_f64()), self.activity);
        let status: String = status.chars().take(columns() - 1).collect();
        stream::to_stderr(format!("\r{status}\x1b[K").as_bytes());
        self.status_shown = true;
    }

    fn hide_status(&mut self) {
        if std::mem::take(&mut self.status_shown) {
            stream::to_stderr(b"\r\x1b[K");
        }
    }
}

/// Make's `[ 40%] Building ...` or Ninja's `[4/10] Building ...`, but not a verbose command line.
fn progress(line: &[u8]) -> Option<String> {
    let line =
        without_colour(std::str::from_utf8(line.strip_prefix(b"[")?.strip_suffix(b"\n")?).ok()?);
    let (counter, activity) = line.split_once("] ")?;
    let is_counter =
        counter.contains(['%', '/']) && counter.trim().starts_with(|c: char| c.is_ascii_digit());
    let is_routine = ["Building", "Built target", "Linking", "Generating", "Hipifying", "Timing"]
        .iter()
        .any(|verb| activity.starts_with(verb));
    (is_counter && is_routine).then(|| format!("[{line}"))
}

fn columns() -> usize {
    match rustix::termios::tcgetwinsize(std::io::stderr()) {
        Ok(size) if size.ws_col > 0 => size.ws_col.into(),
        _ => 80,
    }
}
