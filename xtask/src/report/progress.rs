//! How far a step has come, and how long the rest may take.

use std::collections::VecDeque;
use std::time::Instant;

use crate::base::format::duration;

/// A build's quick jobs often come first, so only the pace of this many recent ones predicts the rest.
const JOBS_REMEMBERED: usize = 30;
/// No time is predicted from a shorter span, in seconds.
const SHORTEST_SPAN: f64 = 2.0;
const BAR_WIDTH: usize = 20;

#[derive(Default)]
pub struct Progress {
    total: usize,
    /// Each recent count of finished jobs, with the time at which it was reached.
    recent: VecDeque<(usize, Instant)>,
}

impl Progress {
    pub fn advance(&mut self, done: usize, total: usize, now: Instant) {
        self.total = total;
        // A count that goes back is that of another build.
        self.recent.retain(|(earlier, _)| *earlier <= done);
        if self.done() != Some(done) {
            self.recent.push_back((done, now));
        }
        while self.recent.len() > JOBS_REMEMBERED
            && (now - self.recent[1].1).as_secs_f64() >= SHORTEST_SPAN
        {
            self.recent.pop_front();
        }
    }

    fn done(&self) -> Option<usize> {
        self.recent.back().map(|(done, _)| *done)
    }

    /// Gives words such as `, about 2m 10s left`, or none while that cannot be told.
    pub fn time_left(&self, now: Instant) -> String {
        let (Some((first, since)), Some(done)) = (self.recent.front(), self.done()) else {
            return String::new();
        };
        let span = (now - *since).as_secs_f64();
        if done == *first || done >= self.total || span < SHORTEST_SPAN {
            return String::new();
        }
        let seconds = span / (done - first) as f64 * (self.total - done) as f64;
        format!(", about {} left", duration(seconds.ceil()).replace(".0s", "s"))
    }

    pub fn bar(&self, now: Instant) -> Option<String> {
        let share = self.done()? as f64 / self.total.max(1) as f64;
        let filled = "=".repeat((share.min(1.0) * BAR_WIDTH as f64) as usize);
        Some(format!(
            "[{filled:BAR_WIDTH$}] {:.0}%{}",
            (share * 100.0).floor(),
            self.time_left(now)
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_time_left_follows_the_pace_of_the_recent_jobs() {
        let (mut progress, start) = (Progress::default(), Instant::now());
        (0..=100).for_each(|done| progress.advance(done, 200, start));
        assert_eq!(progress.bar(start).unwrap(), "[==========          ] 50%");
        let after = |jobs: usize| start + Duration::from_secs(2 * jobs as u64);
        (1..=60).for_each(|jobs| progress.advance(100 + jobs, 200, after(jobs)));
        assert_eq!(progress.time_left(after(60)), ", about 1m 20s left");
    }
}
