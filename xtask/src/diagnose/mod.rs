//! Reading other tools' output: the cause of a failure, and its cure.

mod cause;
pub mod header_moves;
mod hints;
mod marks;
mod packages;
mod pattern;
pub mod removed_names;
mod summary;

pub use self::hints::{Circumstances, cure_for, for_line, header_cure, memory_cure};
pub use self::packages::{known_cure, package_cure};
pub use self::summary::OutputSummary;
