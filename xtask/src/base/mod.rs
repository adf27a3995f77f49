//! What every layer needs, and that knows nothing of builds.

#[macro_use]
pub mod failure;

pub mod annotation;
pub mod bucket;
pub mod dirs;
pub mod elf;
pub mod files;
pub mod fingerprint;
pub mod format;
pub mod invocation;
pub mod limits;
pub mod parallel;
pub mod paths;
#[cfg(test)]
pub mod property;
#[cfg(test)]
pub mod scratch;
pub mod settings;
pub mod text;
pub mod variables;
pub mod version;
