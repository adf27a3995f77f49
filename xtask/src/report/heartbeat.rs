//! A heartbeat line during a long silence, because CI systems and people both end a job that prints nothing.

use std::time::{Duration, Instant};

use super::Event;
use super::progress::Progress;
use crate::base::format::duration;

/// A line must appear at least once a minute, and 45 seconds leaves room for a busy machine.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

pub struct Heartbeat {
    since: Instant,
    started: Instant,
    step: Option<(String, Instant)>,
    progress: Progress,
    progress_told: Instant,
}

impl Heartbeat {
    pub fn new() -> Heartbeat {
        let (now, progress) = (Instant::now(), Progress::default());
        Heartbeat { since: now, started: now, step: None, progress, progress_told: now }
    }

    /// `text` is what the event printed.
    pub fn observe(&mut self, event: &Event, text: &[u8]) {
        match *event {
            Event::StepStarted { name, .. } => {
                self.step = Some((name.to_owned(), Instant::now()));
                (self.progress, self.progress_told) = (Progress::default(), Instant::now());
            }
            Event::StepFinished { .. } => self.step = None,
            _ => {}
        }
        if !text.is_empty() || matches!(event, Event::Finished(_)) {
            self.since = Instant::now();
        }
    }

    pub fn time_left(&self) -> Duration {
        LONGEST_SILENCE.saturating_sub(self.since.elapsed())
    }

    /// A log has no progress bar, so it gets a line now and then.
    pub fn due_progress(&mut self, done: usize, total: usize) -> Option<String> {
        let now = Instant::now();
        self.progress.advance(done, total, now);
        if now - self.progress_told < LONGEST_SILENCE {
            return None;
        }
        self.progress_told = now;
        Some(format!("{done} of {total} done{}", self.progress.time_left(now)))
    }

    pub fn due_line(&self) -> Option<String> {
        let after = |start: &Instant| duration(start.elapsed().as_secs_f64());
        self.time_left().is_zero().then(|| match &self.step {
            Some((name, started)) => {
                format!("step {name:?} is still running, after {}", after(started))
            }
            None => format!("still running, after {}", after(&self.started)),
        })
    }
}
