//! The summary's account of a build's CPU time by phase, with what was reused in each.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::base::files;
use crate::base::format::duration;
use crate::exec::steps::journal::{self, Phase, Total};
use crate::exec::{Executor, Ours};

/// One run of CMake or of the build tool, from its start.
pub struct Phases<'a> {
    /// Of the scripts.
    dir: &'a Path,
    cpu_before: f64,
}

impl<'a> Phases<'a> {
    pub fn start(exec: &Executor, dir: &'a Path) -> Result<Phases<'a>> {
        let phases = Phases { dir, cpu_before: journal::cpu_seconds() };
        phases.take_journal(exec).map(|_| phases)
    }

    fn take_journal(&self, exec: &Executor) -> Result<BTreeMap<Phase, Total>> {
        let file = journal::file_in(self.dir);
        let totals = journal::totals(&files::glance(&file));
        exec.discard(&file, Ours::Output(self.dir.parent().unwrap_or(self.dir))).map(|()| totals)
    }

    /// For a run of CMake, whose steps are its probes. Returns the value of its line.
    pub fn of_cmake(self, exec: &Executor) -> Result<String> {
        let totals = self.take_journal(exec)?;
        let sum = |part: fn(&Total) -> usize| totals.values().map(part).sum();
        let cpu_seconds = journal::cpu_seconds() - self.cpu_before;
        let total = Total { reused: sum(|it| it.reused), steps: sum(|it| it.steps), cpu_seconds };
        Ok(describe(&total, " test compiles"))
    }

    /// For a run of the build tool. Returns the lines, of which a build with nothing to do has none.
    pub fn of_build(self, exec: &Executor) -> Result<Vec<(&'static str, String)>> {
        let totals = self.take_journal(exec)?;
        let mut lines: Vec<_> =
            totals.iter().map(|(phase, total)| (label(*phase), describe(total, ""))).collect();
        if !lines.is_empty() {
            let in_phases: f64 = totals.values().map(|total| total.cpu_seconds).sum();
            let rest = (journal::cpu_seconds() - self.cpu_before - in_phases).max(0.0);
            lines.push(("other steps", format!("{} CPU, never reused", duration(rest))));
        }
        Ok(lines)
    }
}

fn label(phase: Phase) -> &'static str {
    match phase {
        Phase::Hipify => "hipify",
        Phase::HostCode => "host code",
        Phase::Kernels => "kernels",
        Phase::GpuLink => "GPU link",
    }
}

fn describe(total: &Total, what: &str) -> String {
    let Total { reused, steps, cpu_seconds } = total;
    match steps {
        0 => format!("{} CPU", duration(*cpu_seconds)),
        _ => format!("{} CPU, {reused} of {steps}{what} reused", duration(*cpu_seconds)),
    }
}
