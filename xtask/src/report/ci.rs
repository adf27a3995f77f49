//! What the CI renderers share: text that cannot be taken for a command, and commands on lines of their own.

use super::guard::Guard;
use super::stream::{self, StderrWriter};
use super::{Event, plain, redact_text};
use crate::base::text::printable;

#[derive(Default)]
pub struct CiLog {
    stream: StderrWriter,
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

    /// Commands go to stderr with the children's output. Two pipes would not keep their order, and stdout may be
    /// another program's input.
    pub fn command(&mut self, line: &str) {
        self.start_line();
        self.stream.write(format!("{line}\n").as_bytes());
    }

    fn start_line(&mut self) {
        self.stream.start_line();
        self.guard = Guard::default();
    }
}

/// Makes text safe to put inside a command.
pub fn inert(text: &str) -> String {
    let text = printable(&redact_text(text));
    String::from_utf8_lossy(&Guard::default().defuse(text.as_bytes())).into_owned()
}
