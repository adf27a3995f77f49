//! rocFFT's commands.

pub mod build;
pub mod commits;
pub mod library;
pub mod test;
mod test_binary;
pub mod timing;
