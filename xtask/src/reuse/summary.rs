//! The summary's account of a build's CPU time by phase, with what was reused in each.

use std::collections::BTreeMap;

use crate::base::format::{count, duration};
use crate::exec::Executor;
use crate::reuse::ccache_hits::hit_rate;
use crate::reuse::launcher::journal::{ActionJournal, JournalLine, Phase, Reuse};

pub fn label(phase: Phase) -> &'static str {
    match phase {
        Phase::Hipify => "hipify",
        Phase::HostCode => "host code",
        Phase::Kernels => "kernels",
        Phase::GpuLink => "GPU link",
    }
}

/// The purpose of a run of CMake or of the build tool, which decides what is counted of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Configure,
    Compile,
    /// Installing or packaging, which compile nothing.
    Finish,
}

/// `cpu_seconds` are those of the whole stage. A build with nothing to do gets no lines.
pub fn report(
    exec: &Executor,
    (name, stage): (&str, Stage),
    journal: &ActionJournal,
    cpu_seconds: f64,
) {
    let fact =
        |label: &str, value: String| exec.report.fact(format!("{name} {label}").trim(), value);
    let lines_of = |phases: &[Phase]| -> Vec<&JournalLine> {
        journal.lines.iter().filter(|line| phases.contains(&line.phase)).collect()
    };
    let cpu_of = |lines: &[&JournalLine]| lines.iter().map(|line| line.cpu_seconds).sum::<f64>();
    let all = Vec::from_iter(&journal.lines);
    if stage == Stage::Configure {
        fact("configure", describe(cpu_seconds, &all, " test compiles"));
    }
    if stage != Stage::Compile || all.is_empty() {
        return;
    }
    for phase in [Phase::Hipify, Phase::HostCode, Phase::Kernels, Phase::GpuLink] {
        let lines = lines_of(&[phase]);
        if !lines.is_empty() {
            fact(label(phase), describe(cpu_of(&lines), &lines, ""));
        }
    }
    let rest = duration((cpu_seconds - cpu_of(&all)).max(0.0));
    fact("other steps", format!("{rest} CPU, never reused"));
    let mut compiles = lines_of(&[Phase::HostCode, Phase::Kernels]);
    compiles.retain(|line| line.source.is_some());
    let (reused, actions) = counts(&compiles);
    if let Some(rate) = hit_rate(reused, actions) {
        fact("compiler cache", rate);
    }
    let mut reasons = BTreeMap::<&str, usize>::new();
    for line in all {
        if let Reuse::NotUnderstood(reason) = &line.reuse {
            *reasons.entry(reason).or_default() += 1;
        }
    }
    if let Some((reason, _)) = reasons.iter().max_by_key(|(_, actions)| **actions) {
        let such = if reasons.len() > 1 { "most often because" } else { "because" };
        fact("uncached", format!("{}, {such} {reason}", count(reasons.values().sum(), "step")));
    }
}

/// How many were reused, and how many count at all.
fn counts(lines: &[&JournalLine]) -> (usize, usize) {
    let with = |reuse: Reuse| lines.iter().filter(|line| line.reuse == reuse).count();
    (with(Reuse::Reused), lines.len() - with(Reuse::Uncounted))
}

fn describe(cpu_seconds: f64, lines: &[&JournalLine], what: &str) -> String {
    match counts(lines) {
        (_, 0) => format!("{} CPU", duration(cpu_seconds)),
        (reused, actions) => {
            format!("{} CPU, {reused} of {actions}{what} reused", duration(cpu_seconds))
        }
    }
}
