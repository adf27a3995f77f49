//! Reading other tools' output: the cause of a failure, and its cure.

mod cause;
pub mod header_moves;
mod hints;
mod marks;
pub mod removed_names;
mod summary;

pub use self::hints::{
    Circumstances, FULL_DISK_CURE, HIPIFY_CURE, KFD_CURE, PARALLEL_JOBS_CURE, for_line,
    header_cure, memory_cure,
};
pub use self::summary::OutputSummary;
