//! Reading other tools' output: the cause of a failure, and its cure.

mod cause;
mod digest;
pub mod header_moves;
mod hints;
mod marks;
pub mod removed_names;

pub use self::digest::Digest;
pub use self::hints::{
    Circumstances, FULL_DISK_CURE, HIPIFY_CURE, KFD_CURE, PARALLEL_JOBS_CURE, for_line,
    header_cure, memory_cure,
};
