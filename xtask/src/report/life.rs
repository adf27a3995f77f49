//! A line of life during a long silence. CI systems end a job that prints nothing, and so do people.

use std::time::{Duration, Instant};

use super::Event;
use crate::base::format::duration;

/// Under a minute, also on a machine that is busy.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

pub struct Silence {
    since: Instant,
    started: Instant,
    step: Option<(String, Instant)>,
}

impl Silence {
    pub fn new() -> Silence {
        Silence { since: Instant::now(), started: Instant::now(), step: None }
    }

    /// `text` is what the event printed.
    pub fn hear(&mut self, event: &Event, text: &[u8]) {
        match *event {
            Event::StepStarted { name, .. } => self.step = Some((name.to_owned(), Instant::now())),
            Event::StepFinished { .. } => self.step = None,
            _ => {}
        }
        if !text.is_empty() || matches!(event, Event::Finished(_)) {
            self.since = Instant::now();
        }
    }

    pub fn patience(&self) -> Duration {
        LONGEST_SILENCE.saturating_sub(self.since.elapsed())
    }

    pub fn line_of_life(&self) -> Option<String> {
        let after = |start: &Instant| duration(start.elapsed().as_secs_f64());
        self.patience().is_zero().then(|| match &self.step {
            Some((name, started)) => {
                format!("step {name:?} is still running, after {}", after(started))
            }
            None => format!("still running, after {}", after(&self.started)),
        })
    }
}
