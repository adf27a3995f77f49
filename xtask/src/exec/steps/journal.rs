//! A line from each step, for the summary: its phase, whether it was reused, and its CPU time.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Hipify,
    HostCode,
    Kernels,
    GpuLink,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Reuse {
    Reused,
    Made,
    /// A small part of another step. Counting it would make the share of reused work look larger.
    Uncounted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Total {
    pub reused: usize,
    pub steps: usize,
    pub cpu_seconds: f64,
}

/// `dir` is that of the scripts.
pub fn file_in(dir: &Path) -> PathBuf {
    dir.join("journal")
}

/// A lost line shows as work that no cache covers.
pub(super) fn add(dir: &Path, phase: Phase, reuse: Reuse) {
    let Ok(line) = serde_json::to_string(&(phase, reuse, cpu_seconds())) else { return };
    let file = std::fs::File::options().create(true).append(true).open(file_in(dir));
    let _ = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
}

pub fn totals(journal: &str) -> BTreeMap<Phase, Total> {
    let mut totals = BTreeMap::<Phase, Total>::new();
    let lines = journal.lines().filter_map(|line| serde_json::from_str(line).ok());
    for (phase, reuse, cpu_seconds) in lines.collect::<Vec<(Phase, Reuse, f64)>>() {
        let total = totals.entry(phase).or_default();
        total.reused += usize::from(reuse == Reuse::Reused);
        total.steps += usize::from(reuse != Reuse::Uncounted);
        total.cpu_seconds += cpu_seconds;
    }
    totals
}

/// Of this process, and of all its descendants that have ended so far.
pub fn cpu_seconds() -> f64 {
    let times = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].into_iter().flat_map(|who| {
        // SAFETY: all-zero is a valid `rusage`, and the call writes only to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime]
    });
    times.map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_and_a_small_part_are_never_counted_as_reused() {
        const LINES: &[&str] = &[
            "[\"GpuLink\",\"Reused\",1.0]\n",
            "[\"GpuLink\",\"Made\",1.0]\n",
            "[\"GpuLink\",\"Uncounted\",1.0]\n",
            "[\"GpuLink\",\"Reused\"\n",
        ];
        for text in crate::base::random::texts(LINES, 6) {
            let [reused, made, small] = [0, 1, 2].map(|at| text.matches(LINES[at]).count());
            let cpu_seconds = (reused + made + small) as f64;
            let total = totals(&text).remove(&Phase::GpuLink).unwrap_or_default();
            assert_eq!(total, Total { reused, steps: reused + made, cpu_seconds });
        }
    }
}
