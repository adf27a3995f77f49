//! CMake: assembling its options, and driving a build tree.

mod cache;
mod chosen;
pub mod compiler_cache;
mod identification;
mod options;
mod reuse;
mod targets;
pub mod timings;
mod tree;
mod user;

pub use self::cache::Cache;
pub use self::chosen::choose_rocm;
pub use self::options::CmakeOptions;
pub use self::reuse::Reuse;
pub use self::targets::TargetCheck;
pub use self::tree::{BuildTree, Generator, check_path, program};
pub use self::user::UserOptions;
