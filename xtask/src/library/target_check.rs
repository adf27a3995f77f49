//! Comparing the GPU targets that were asked for with those that the build rules name.

use std::path::Path;

use anyhow::Result;

use crate::base::failure::{Failure, FailureKind};
use crate::cmake::{Cache, NamedInRules, Rules, identified};
use crate::exec::Executor;
use crate::rocm::HipCompiler;
use crate::rocm::gpu::{GpuTarget, GpuTargets, TARGET_VARIABLES};

/// Which of the targets that were asked for must be built. Any other difference is a warning.
#[derive(Clone, Copy, PartialEq)]
pub enum MustBuild {
    All,
    /// As `All`, for a command that has `--allow-dropped-gpus`.
    AllUnlessAllowed,
    One,
}

impl MustBuild {
    pub fn all_unless(is_allowed: bool) -> MustBuild {
        if is_allowed { MustBuild::One } else { MustBuild::AllUnlessAllowed }
    }
}

/// Which code will do for a target that was asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// Code that runs on such a GPU however that is set up.
    EveryMode,
    /// Any code that runs on it as this machine has it set up.
    LocalGpu,
    /// Only code with the same features, without which a sanitizer does not instrument it.
    Exact,
}

pub struct TargetCheck {
    pub asked: GpuTargets,
    pub fit: Fit,
    pub must_build: MustBuild,
    /// Scripts or nested builds may compile the GPU code, so rules with no sign of HIP prove nothing.
    pub may_build_elsewhere: bool,
    /// The library may be only headers or host code, so that its rules name no target.
    pub may_have_no_kernels: bool,
    /// The likely cause and its cure, if the project and not the compiler has changed the targets.
    pub projects_reason: String,
}

impl TargetCheck {
    /// The GPUs that were asked for in this run, or else those of an `inherited` list.
    pub fn asked_or(&self, inherited: Option<&str>) -> GpuTargets {
        if self.asked.is_empty() {
            GpuTargets::in_definition(inherited)
        } else {
            self.asked.clone()
        }
    }

    fn serves(&self, built: &GpuTarget, asked: &GpuTarget) -> bool {
        if self.fit == Fit::Exact { built.is_same_as(asked) } else { built.runs_on(asked) }
    }

    fn missing(&self, named: &NamedInRules) -> GpuTargets {
        let is_built = |asked: &GpuTarget| {
            let modes =
                if self.fit == Fit::EveryMode { asked.modes() } else { vec![asked.clone()] };
            modes.iter().all(|mode| named.whole.iter().any(|built| self.serves(built, mode)))
                || named.processors.iter().any(|built| built.is_for_processor_of(asked))
        };
        GpuTargets(self.asked.0.iter().filter(|asked| !is_built(asked)).cloned().collect())
    }

    /// Portable code is never reported as extra, since some projects, such as rocFFT's clients, always add it.
    fn extra(&self, named: &NamedInRules) -> GpuTargets {
        let asked = || self.asked.0.iter();
        let whole = named.whole.iter().filter(|built| !asked().any(|it| self.serves(built, it)));
        let processors = named
            .processors
            .iter()
            .filter(|built| !asked().any(|it| built.is_for_processor_of(it)));
        GpuTargets(whole.chain(processors).filter(|built| !built.is_portable()).cloned().collect())
    }

    /// ROCm's libraries drop the targets that the compiler rejects, and some set a list of their own.
    pub fn run(&self, exec: &Executor, build_dir: &Path, hip: Option<&HipCompiler>) -> Result<()> {
        if self.asked.is_empty() {
            return Ok(());
        }
        let named = NamedInRules::of(build_dir)?;
        let (missing, extra) = (self.missing(&named), self.extra(&named));
        let rejected = rejected_by_compiler(exec, build_dir, hip, &missing)?;

        let compiles_hip = || {
            let rules = Rules::of(build_dir)?;
            anyhow::Ok(rules.lines_with("-x hip").chain(rules.lines_with("-xhip")).next().is_some())
        };
        if self.may_have_no_kernels
            && named.all().next().is_none()
            && rejected.is_empty()
            && !compiles_hip()?
        {
            return Ok(());
        }
        // With no target at all, the compiler falls back on one of its own.
        let cache = Cache::of(build_dir)?;
        let uses_hip = named.all().next().is_some()
            || !rejected.is_empty()
            || cache.hip_package().is_some()
            || TARGET_VARIABLES.into_iter().any(|name| cache.value(name) == Some(""));
        if self.may_build_elsewhere && !uses_hip {
            return Ok(());
        }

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
            reasons.push(self.projects_reason.clone());
        }
        let problem = format!("the checkout {}", problems.join(", and "));
        let is_asked =
            |built: &GpuTarget| self.asked.0.iter().any(|it| built.is_for_processor_of(it));
        let keeps_some = named.all().any(is_asked);
        let fails = !missing.is_empty() && (self.must_build != MustBuild::One || !keeps_some);
        if fails && keeps_some && self.must_build == MustBuild::AllUnlessAllowed {
            reasons.push("--allow-dropped-gpus builds for the others".to_owned());
        }
        if fails {
            return Err(
                Failure { help: reasons, ..Failure::new(FailureKind::Failed, problem) }.into()
            );
        }
        exec.report.warn(format!("{problem}: {}", reasons.join("; and ")));
        Ok(())
    }
}

fn rejected_by_compiler(
    exec: &Executor,
    build_dir: &Path,
    hip: Option<&HipCompiler>,
    targets: &GpuTargets,
) -> Result<GpuTargets> {
    let mut rejected = Vec::new();
    if let (Some(hip), Some(_)) = (hip, identified(build_dir, "CXX", "COMPILER")?) {
        for target in &targets.0 {
            if hip.rejects_target(exec, target)? {
                rejected.push(target.clone());
            }
        }
    }
    Ok(GpuTargets(rejected))
}
