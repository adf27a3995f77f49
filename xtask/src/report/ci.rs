//! What the CI renderers share: plain text that is inert, and commands on lines of their own.

use super::guard::Guard;
use super::stream::{self, Progress};
use super::{Event, plain, redact};

#[derive(Default)]
pub struct CiLog {
    stream: Progress,
    guard: Guard,
}

impl CiLog {
    pub fn show(&mut self, event: &Event) {
        let text = plain::text(event, false);
        if !matches!(event, Event::Output { .. }) {
            self.start_line();
        }
        match event {
            Event::Document { text } => stream::to_stdout(text),
            _ if plain::is_result(event) => stream::to_stdout(&Guard::default().defuse(&text)),
            _ => self.stream.write(&self.guard.defuse(&text)),
        }
    }

    /// On stderr, with the children's output: two pipes would not keep their order, and stdout may be
    /// somebody's input.
    pub fn command(&mut self, line: &str) {
        self.start_line();
        self.stream.write(format!("{line}\n").as_bytes());
    }

    fn start_line(&mut self) {
        self.stream.start_line();
        self.guard = Guard::default();
    }
}

/// Text for the inside of a command.
pub fn inert(text: &str) -> String {
    String::from_utf8_lossy(&Guard::default().defuse(&redact(text.as_bytes()))).into_owned()
}
