//! Comparing the GPU targets that were asked for with those that the build rules name.

use std::path::PathBuf;

use anyhow::Result;

use super::{BuildTree, Generator};
use crate::base::failure::{Failure, Kind};
use crate::base::files::text_of;
use crate::base::text::unique;
use crate::exec::Executor;
use crate::rocm::gpu::{GpuTarget, GpuTargets};

/// Each takes whole targets, with their features.
const COMPILER_FLAGS: [&str; 3] = ["--offload-arch=", "--amdgpu-target=", "--cuda-gpu-arch="];
/// The assembler's, the linker's, and those of RCCL's own kernel driver, which may name only the processor.
const OTHER_FLAGS: [&str; 3] = ["mcpu=", "--arch=", "--arch "];

pub struct TargetCheck {
    pub asked: GpuTargets,
    /// They are this machine's GPUs, so any target that runs on them will do.
    pub are_local: bool,
    /// Whether one target that is left out fails the build. Leaving all of them out always does.
    pub needs_all: bool,
    /// Why the project would build other targets, unless the compiler is at fault; with the cure.
    pub projects_reason: String,
}

#[derive(Default)]
pub(super) struct NamedInRules {
    whole: Vec<GpuTarget>,
    /// Those that no compiler flag names.
    processors: Vec<GpuTarget>,
}

impl NamedInRules {
    pub fn all(&self) -> impl Iterator<Item = &GpuTarget> {
        self.whole.iter().chain(&self.processors)
    }
}

impl TargetCheck {
    fn serves(&self, built: &GpuTarget, asked: &GpuTarget) -> bool {
        if self.are_local { built.runs_on(asked) } else { built.is_same_as(asked) }
    }

    fn missing(&self, named: &NamedInRules) -> GpuTargets {
        let is_built = |asked: &GpuTarget| {
            named.whole.iter().any(|built| self.serves(built, asked))
                || named.processors.iter().any(|built| built.processor() == asked.processor())
        };
        GpuTargets(self.asked.0.iter().filter(|asked| !is_built(asked)).cloned().collect())
    }

    fn extra(&self, named: &NamedInRules) -> GpuTargets {
        let is_wanted =
            |built: &GpuTarget| self.asked.0.iter().any(|asked| self.serves(built, asked));
        let whole = named.whole.iter().filter(|built| !is_wanted(built));
        let processors =
            named.processors.iter().filter(|built| !self.asked.has_processor_of(built));
        GpuTargets(whole.chain(processors).cloned().collect())
    }
}

impl BuildTree {
    /// ROCm's libraries drop the targets that the compiler rejects, and some set a list of their own.
    pub fn check_targets(&self, exec: &Executor, check: &TargetCheck) -> Result<()> {
        if check.asked.is_empty() || exec.is_dry_run() {
            return Ok(());
        }
        let named = self.targets_in_rules();
        let (missing, extra) = (check.missing(&named), check.extra(&named));
        let rejected = self.rejected_by_compiler(exec, &missing)?;

        let mut problems = Vec::new();
        let mut reasons = Vec::new();
        if !missing.is_empty() {
            problems.push(format!(
                "dropped the GPU target {missing}, so the library will not run there"
            ));
        }
        if !extra.is_empty() {
            problems.push(format!("builds for {extra}, which was not asked for"));
        }
        if problems.is_empty() {
            return Ok(());
        }
        if !rejected.is_empty() {
            reasons.push(format!(
                "this compiler rejects {rejected}; leave it out, or set ROCM_PATH to a ROCm whose compiler knows it"
            ));
        }
        if !extra.is_empty() || rejected != missing {
            reasons.push(check.projects_reason.clone());
        }
        let problem = format!("the checkout {}", problems.join(", and "));
        // With no target at all, the compiler falls back on one of its own.
        let builds_others =
            named.all().next().is_some() || !rejected.is_empty() || self.hip_package().is_some();
        let builds_none =
            builds_others && !named.all().any(|built| check.asked.has_processor_of(built));
        if builds_none || (check.needs_all && !missing.is_empty()) {
            return Err(Failure { help: reasons, ..Failure::new(Kind::Failed, problem) }.into());
        }
        exec.report.warn(format!("{problem}: {}", reasons.join("; and ")));
        Ok(())
    }

    fn rejected_by_compiler(&self, exec: &Executor, targets: &GpuTargets) -> Result<GpuTargets> {
        let mut rejected = Vec::new();
        if let Some(hip) = self.hip.as_ref().filter(|_| self.identified("CXX", "").is_some()) {
            for target in &targets.0 {
                if hip.rejects_target(exec, target)? {
                    rejected.push(target.clone());
                }
            }
        }
        Ok(GpuTargets(rejected))
    }

    pub(super) fn targets_in_rules(&self) -> NamedInRules {
        let mut named = NamedInRules::default();
        for file in self.rule_files() {
            let rules = text_of(file);
            named.whole.extend(targets_after(&COMPILER_FLAGS, &rules));
            named.processors.extend(targets_after(&OTHER_FLAGS, &rules));
        }
        let whole = GpuTargets(unique(named.whole));
        named.processors.retain(|processor| !whole.has_processor_of(processor));
        NamedInRules { whole: whole.0, processors: unique(named.processors) }
    }

    fn rule_files(&self) -> Vec<PathBuf> {
        if self.generator == Generator::Ninja {
            return vec![self.dir.join("build.ninja")];
        }
        let dirs = text_of(self.dir.join("CMakeFiles/TargetDirectories.txt"));
        let in_dir = |dir| {
            ["flags.make", "build.make", "link.txt"].map(|name| format!("{dir}/{name}").into())
        };
        dirs.lines().flat_map(in_dir).collect()
    }
}

fn targets_after(flags: &[&str], rules: &str) -> Vec<GpuTarget> {
    let values = flags.iter().flat_map(|flag| {
        memchr::memmem::find_iter(rules.as_bytes(), flag).map(|at| &rules[at + flag.len()..])
    });
    let is_in_list = |c: char| c.is_ascii_alphanumeric() || ":+-,".contains(c);
    let lists = values
        .filter_map(|value| value.trim_start_matches(['"', '\'']).split(|c| !is_in_list(c)).next());
    unique(lists.flat_map(|list| list.split(',')))
        .into_iter()
        .filter_map(|name| name.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random;
    use crate::base::text::join;

    #[test]
    fn a_target_counts_exactly_where_a_flag_names_it() {
        const WORDS: &[&str] = &[
            " --offload-arch=gfx90a:xnack+ ",
            " \"--amdgpu-target=gfx906,gfx908\"\n",
            " -DHAS_gfx942 gfx1030.o ",
            " --offload-arch=native ",
            "é",
        ];
        for rules in random::texts(WORDS, 5) {
            let expected = [("gfx906 gfx908", WORDS[1]), ("gfx90a:xnack+", WORDS[0])];
            let expected = expected.iter().filter(|(_, word)| rules.contains(word));
            let mut found = targets_after(&COMPILER_FLAGS, &rules);
            found.sort();
            assert_eq!(join(found, " "), join(expected.map(|(names, _)| names), " "));
        }
    }
}
