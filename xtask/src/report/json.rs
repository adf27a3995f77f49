//! One JSON object per event on stdout.

use serde::Serialize;

use super::secrets::redact_json;
use super::{Event, Renderer, plain, stream};
use crate::base::text::unique;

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

/// The same JSON without passwords, spelt so that no CI system or terminal reads a command in it.
pub fn inert_json(json: &str) -> String {
    let json = redact_json(json).replace("##[", "#\\u0023[").replace("@@@", "@\\u0040\\u0040");
    // JSON itself escapes only the control characters below the space.
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    unique(json.chars().filter(|c| *c > ' ' && c.is_control())).into_iter().fold(json, escape)
}
