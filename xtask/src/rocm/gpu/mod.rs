//! GPU names, and which GPUs this machine has.

mod detect;
mod target;

pub use self::detect::{LocalGpus, VisibleGpu};
pub use self::target::{GpuTarget, GpuTargets, TARGET_VARIABLES};
