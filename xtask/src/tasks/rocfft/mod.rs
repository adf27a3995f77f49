//! rocFFT's commands.

pub mod build;
pub mod commits;
mod library;
pub mod timing;
