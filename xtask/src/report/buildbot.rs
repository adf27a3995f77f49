//! The annotations that llvm-zorg's `AnnotatedCommand` reads.

use std::time::{Duration, Instant};

use super::ci::{CiLog, inert};
use super::{Event, Renderer, StepOutcome};

/// The width of the master's column for step names.
const LONGEST_NAME: usize = 50;

/// The worker sends output in batches up to 5 seconds apart, and the master then opens the steps one
/// by one. A verdict that reaches it before its step is open leaves that step green.
const TIME_TO_OPEN_A_STEP: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct Buildbot {
    log: CiLog,
    /// The verdict is held back until the step's output is complete, since the master may kill the process on reading
    /// it.
    verdict: Option<&'static str>,
    step_started: Option<Instant>,
}

impl Buildbot {
    fn announce_verdict(&mut self) {
        if let Some(verdict) = self.verdict.take() {
            let has_master = crate::base::variables::variable("BUILDBOT_BUILDNUMBER").is_some();
            if has_master && let Some(started) = self.step_started {
                std::thread::sleep(TIME_TO_OPEN_A_STEP.saturating_sub(started.elapsed()));
            }
            self.log.command(verdict);
        }
    }
}

impl Renderer for Buildbot {
    fn render(&mut self, event: &Event) {
        match *event {
            Event::StepStarted { name, halts } => {
                self.announce_verdict();
                self.step_started = Some(Instant::now());
                let name: String =
                    inert(name).replace(char::is_control, " ").chars().take(LONGEST_NAME).collect();
                self.log.command(&format!("@@@BUILD_STEP {}@@@", name.trim_end_matches('@')));
                if halts {
                    self.log.command("@@@HALT_ON_FAILURE@@@");
                }
            }
            Event::StepFinished { outcome: StepOutcome::Failed, .. } => {
                self.verdict = Some("@@@STEP_FAILURE@@@")
            }
            Event::StepFinished { outcome: StepOutcome::Broken, .. } => {
                self.verdict = Some("@@@STEP_EXCEPTION@@@")
            }
            Event::Finished(summary) => {
                self.log.show(event);
                if (1..128).contains(&summary.exit_code)
                    && summary.steps.iter().all(|step| step.outcome == StepOutcome::Passed)
                {
                    self.verdict = Some("@@@STEP_FAILURE@@@");
                }
                self.announce_verdict();
            }
            _ => self.log.show(event),
        }
    }
}
