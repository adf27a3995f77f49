//! The summary's account of a build's CPU time by phase, with what was reused in each.

use std::collections::BTreeMap;

use crate::base::format::{count, duration};
use crate::exec::Executor;
use crate::reuse::ccache_hits::hit_rate;
use crate::reuse::launcher::journal::{
    ActionJournal, JournalLine, Phase, Placement, Reuse, Shortcut,
};

const SHORTCUTS: [(Shortcut, &str); 3] = [
    (Shortcut::PrecompiledHeaders, "precompiled"),
    (Shortcut::EarlyStop, "stopped early"),
    (Shortcut::ByGpu, "reused by GPU"),
];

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
    for (shortcut, label) in SHORTCUTS {
        saved_by(shortcut, journal).into_iter().for_each(|saved| fact(label, saved));
    }
    let placements = || journal.lines.iter().filter_map(|line| line.effort.placement.as_ref());
    done_elsewhere(placements()).into_iter().for_each(|done| fact("other machines", done));
    let returned = placements().filter_map(|placement| match placement {
        Placement::Here(reason) => Some(reason),
        Placement::Elsewhere { .. } => None,
    });
    if let Some(returned) = with_reason(returned, "compile") {
        fact("compiled here", returned);
    }
    let uncached = all.iter().filter_map(|line| match &line.reuse {
        Reuse::NotUnderstood(reason) => Some(reason),
        _ => None,
    });
    with_reason(uncached, "step").into_iter().for_each(|uncached| fact("uncached", uncached));
}

/// Counts things by their `reasons`, and names the commonest.
fn with_reason<'a>(reasons: impl Iterator<Item = &'a String>, thing: &str) -> Option<String> {
    let mut counts = BTreeMap::<&str, usize>::new();
    reasons.for_each(|reason| *counts.entry(reason).or_default() += 1);
    let (reason, _) = counts.iter().max_by_key(|(_, things)| **things)?;
    let such = if counts.len() > 1 { "most often because" } else { "because" };
    Some(format!("{}, {such} {reason}", count(counts.values().sum(), thing)))
}

fn saved_by(shortcut: Shortcut, journal: &ActionJournal) -> Option<String> {
    let all = journal.lines.iter().flat_map(|line| &line.effort.savings);
    let savings = all.filter(|saving| saving.shortcut == shortcut);
    let totals = savings.map(|saving| (saving.uses, saving.cpu_seconds));
    let (uses, seconds) = totals.reduce(|sum, more| (sum.0 + more.0, sum.1 + more.1))?;
    let effect = if seconds < 0.0 { "lost" } else { "saved" };
    Some(format!("{}, about {} CPU {effect}", count(uses, "use"), duration(seconds.abs())))
}

fn done_elsewhere<'a>(placements: impl Iterator<Item = &'a Placement>) -> Option<String> {
    let each = placements.filter_map(|placement| match placement {
        Placement::Elsewhere { retries, cpu_seconds } => {
            Some((1, usize::from(*retries > 0), *cpu_seconds))
        }
        Placement::Here(_) => None,
    });
    let (compiles, retried, seconds) =
        each.reduce(|sum, more| (sum.0 + more.0, sum.1 + more.1, sum.2 + more.2))?;
    let retried = if retried > 0 { format!(", {retried} tried again") } else { String::new() };
    Some(format!("{} CPU, {}{retried}", duration(seconds), count(compiles, "compile")))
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
