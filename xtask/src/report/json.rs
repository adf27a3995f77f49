//! One JSON object per event on stdout.

use serde::Serialize;

use super::secrets::redact_json;
use super::{Event, Renderer, plain, stream};

const VERSION: u32 = 1;

pub struct Json;

#[derive(Serialize)]
struct JsonLine<'a> {
    version: u32,
    #[serde(flatten)]
    event: &'a Event<'a>,
}

impl Renderer for Json {
    fn render(&mut self, event: &Event) {
        if stream::has_stdout_failed() && matches!(event, Event::Error(_) | Event::Finished(_)) {
            return stream::to_stderr(&plain::text(event, false));
        }
        match serde_json::to_string(&JsonLine { version: VERSION, event }) {
            Ok(line) => stream::to_stdout((inert_json(&line) + "\n").as_bytes()),
            Err(error) => stream::lose(format!("cannot write an event as JSON: {error}")),
        }
    }
}

/// The same JSON without passwords, spelt so that no CI system reads a command in it.
pub fn inert_json(json: &str) -> String {
    redact_json(json).replace("##[", "#\\u0023[").replace("@@@", "@\\u0040\\u0040")
}
