//! How often the verdicts are wrong on simulated times, beside `rocfft-perf`'s defaults.
//!
//! `cargo test --lib simulation -- --nocapture` prints the table of docs/perf-compare-rocfft.md.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::statistics::median;
use super::verdict::{Decision, Run, SAMPLES, SpeedVerdict, StoppingRule};

const PROBLEMS: usize = 1000;
const COMPARISONS_OF_EQUALS: usize = 100;
const SLOWDOWNS: usize = 1000;
const SLOWDOWN: f64 = 1.08;
/// `scipy.stats.chi2.isf(0.05 / PROBLEMS, 1)`: Mood's test with Bonferroni's correction.
const UPSTREAMS_LIMIT: f64 = 16.448_11;

/// One problem on a GPU. Spreads are standard deviations, as shares of the time.
struct SimulatedGpu {
    rng: Rng,
    between_processes: f64,
    between_samples: f64,
    drift: f64,
    slowdown: f64,
    samples: usize,
    /// A verdict has left it open whether the new build is slower.
    is_in_doubt: bool,
}

impl SimulatedGpu {
    fn new(seed: usize, slowdown: f64) -> SimulatedGpu {
        let mut rng = Rng::with_seed(seed as u64);
        let (between_processes, between_samples) =
            (0.005 + 0.02 * rng.f64(), 0.005 + 0.025 * rng.f64());
        SimulatedGpu {
            rng,
            between_processes,
            between_samples,
            drift: 0.0,
            slowdown,
            samples: 0,
            is_in_doubt: false,
        }
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.rng.f64()).ln()).sqrt() * (TAU * self.rng.f64()).cos()
    }

    /// With the given chance, a factor of up to 1 + `most`.
    fn outlier(&mut self, chance: f64, most: f64) -> f64 {
        if self.rng.f64() < chance { 1.0 + most * self.rng.f64() } else { 1.0 }
    }

    /// The clocks wander by about 3%, and by about 1% from one process to the next.
    fn next_process(&mut self) {
        self.drift = 0.95 * self.drift + 0.01 * self.normal();
    }

    /// Each library gets its own random offset in each process, even where two share a process.
    fn times(&mut self, count: usize, factor: f64) -> Vec<f64> {
        self.samples += count;
        let offset =
            (self.drift + self.between_processes * self.normal()).exp() * self.outlier(0.02, 0.25);
        let mut sample = || (1.0 + self.between_samples * self.normal()) * self.outlier(0.03, 1.0);
        (0..count).map(|_| factor * offset * sample()).collect()
    }

    fn run(&mut self, count: usize, is_interleaved: bool) -> Run {
        self.next_process();
        let base = self.times(count, 1.0);
        if !is_interleaved {
            self.next_process();
        }
        Run { base, new: self.times(count, self.slowdown) }
    }

    fn ours(&mut self, is_interleaved: bool) -> SpeedVerdict {
        let (rule, mut runs) = (StoppingRule { threshold: 3.0, verdicts: PROBLEMS }, Vec::new());
        loop {
            match rule.decide(&runs) {
                Decision::Needs(more) => {
                    runs.extend((0..more).map(|_| self.run(SAMPLES, is_interleaved)))
                }
                Decision::Reached(verdict, estimate) => {
                    self.is_in_doubt = !rule.clears(verdict, &estimate);
                    return verdict;
                }
            }
        }
    }

    fn upstreams(&mut self, count: usize, is_interleaved: bool) -> SpeedVerdict {
        let Run { base, new } = self.run(count, is_interleaved);
        match moods_statistic(&base, &new) > UPSTREAMS_LIMIT {
            true if median(&new) > median(&base) => SpeedVerdict::Slower,
            true => SpeedVerdict::Faster,
            false => SpeedVerdict::Same,
        }
    }
}

/// For two sets of one size and no ties, with Yates's correction.
fn moods_statistic(base: &[f64], new: &[f64]) -> f64 {
    let middle = median(&[base, new].concat());
    let above = new.iter().filter(|time| **time > middle).count() as f64;
    let expected = new.len() as f64 / 2.0;
    4.0 * ((above - expected).abs() - 0.5).max(0.0).powi(2) / expected
}

/// In percent.
struct Score {
    false_alarms: f64,
    passes: f64,
    found: f64,
}

fn score(name: &str, method: fn(&mut SimulatedGpu) -> SpeedVerdict) -> Score {
    let (mut alarms, mut passes, mut samples) = (0, 0, 0);
    for comparison in 0..COMPARISONS_OF_EQUALS {
        let (mut has_alarm, mut fails) = (false, false);
        for problem in 0..PROBLEMS {
            let mut gpu = SimulatedGpu::new(comparison * PROBLEMS + problem, 1.0);
            let verdict = method(&mut gpu);
            has_alarm |= matches!(verdict, SpeedVerdict::Slower | SpeedVerdict::Faster);
            fails |= verdict == SpeedVerdict::Slower || gpu.is_in_doubt;
            samples += gpu.samples;
        }
        alarms += usize::from(has_alarm);
        passes += usize::from(!fails);
    }
    // A verdict depends on the number of other problems, and not on their times.
    let found = (0..SLOWDOWNS)
        .filter(|seed| method(&mut SimulatedGpu::new(*seed, SLOWDOWN)) == SpeedVerdict::Slower);
    let false_alarms = 100.0 * alarms as f64 / COMPARISONS_OF_EQUALS as f64;
    let passes = 100.0 * passes as f64 / COMPARISONS_OF_EQUALS as f64;
    let found = 100.0 * found.count() as f64 / SLOWDOWNS as f64;
    let each = samples as f64 / (2 * PROBLEMS * COMPARISONS_OF_EQUALS) as f64;
    println!(
        "{name}: false alarms {false_alarms:.0}%, equals that pass {passes:.0}%, found {found:.1}%, {each:.1} samples of each library"
    );
    Score { false_alarms, passes, found }
}

#[test]
fn interleaved_runs_find_a_slowdown_and_raise_few_false_alarms() {
    let ours = score("perf-compare, interleaved", |gpu| gpu.ours(true));
    assert!(ours.false_alarms <= 5.0 && ours.passes >= 95.0 && ours.found >= 95.0);
    assert_eq!(score("autoperf", |gpu| gpu.upstreams(10, true)).found, 0.0);
}

#[test]
fn so_do_alternating_programs() {
    let ours = score("perf-compare, alternating", |gpu| gpu.ours(false));
    assert!(ours.false_alarms <= 5.0 && ours.passes >= 95.0 && ours.found >= 95.0);
    assert!(
        score("autoperf --static", |gpu| gpu.upstreams(20, false)).false_alarms > ours.false_alarms
    );
}

#[test]
fn moods_statistic_is_that_of_scipy() {
    let series = |from: u32| {
        (from..from + 10).map(|time| f64::from(time) + f64::from(from) / 100.0).collect::<Vec<_>>()
    };
    // `scipy.stats.median_test` of these series
    assert!((moods_statistic(&series(0), &series(10)) - 16.2).abs() < 1e-9);
    assert!((moods_statistic(&series(0), &series(4)) - 1.8).abs() < 1e-9);
}
