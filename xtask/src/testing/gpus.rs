//! Refusing tests that lack their GPUs, since many such tests pass by doing nothing.

use anyhow::Result;

use crate::base::format::count;
use crate::exec::Executor;
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuTarget, GpuTargets, LocalGpus, VisibleGpu};

pub const WAIVER_CURE: &str =
    "--allow-missing-gpus runs the tests anyway, though they may test nothing";

#[derive(clap::Args, Clone, Copy, Default)]
pub struct GpuWaiver {
    /// Run the tests without the GPUs that they need, and let them pass
    #[arg(long)]
    pub allow_missing_gpus: bool,
}

pub struct GpuNeed<'a> {
    pub count: usize,
    /// Only a GPU that this code runs on counts. Any GPU does if the list is empty.
    pub built_for: &'a GpuTargets,
    pub cure: &'a str,
}

impl GpuNeed<'_> {
    /// Call this before the build, which may take hours.
    pub fn check(&self, exec: &Executor, rocm: Option<&Rocm>, waiver: GpuWaiver) -> Result<()> {
        let local = LocalGpus::detect(exec, rocm)?;
        let visible = local.visible();
        let (usable, needed) =
            (visible.iter().filter(|gpu| self.fits(gpu)).count(), count(self.count, "GPU"));
        let problem = if usable >= self.count {
            return Ok(());
        } else if visible.len() < self.count {
            format!("the tests need {needed}, and {}", local.describe_visible())
        } else {
            let (built_for, present) = (self.built_for, local.targets());
            format!("the tests need {needed} of {built_for}, and this machine has {present}")
        };
        if !waiver.allow_missing_gpus {
            refuse!("{problem}"; "{}; {WAIVER_CURE}", self.cure);
        }
        exec.report.warn(problem);
        Ok(())
    }

    /// Features are not compared, since a variable such as `HSA_XNACK` can still change them.
    fn fits(&self, gpu: &VisibleGpu) -> bool {
        let runs = |built: &GpuTarget| {
            built.is_portable() || gpu.target.iter().all(|gpu| built.is_for_processor_of(gpu))
        };
        self.built_for.is_empty() || self.built_for.0.iter().any(runs)
    }
}
