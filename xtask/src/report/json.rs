//! One JSON object per event on stdout.

use serde::Serialize;

use super::{Event, Renderer, redact, stream};

const VERSION: u32 = 1;

pub struct Json;

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    #[serde(flatten)]
    event: &'a Event<'a>,
}

impl Renderer for Json {
    fn render(&mut self, event: &Event) {
        if let Ok(line) = serde_json::to_string(&Line { version: VERSION, event }) {
            stream::to_stdout(&redact((inert_json(&line) + "\n").as_bytes()));
        }
    }
}

/// The same JSON, spelt so that no CI system reads a command in it.
pub fn inert_json(json: &str) -> String {
    json.replace("##[", "#\\u0023[").replace("@@@", "@\\u0040\\u0040")
}
