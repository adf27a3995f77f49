//! GPU names, and which GPUs this machine has.

mod detect;
mod names;
mod target;

pub use self::detect::{LocalGpus, VisibleGpu};
pub use self::names::GpuNames;
pub use self::target::{GpuTarget, GpuTargets, TARGET_VARIABLES};
