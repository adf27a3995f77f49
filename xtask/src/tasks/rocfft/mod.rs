//! rocFFT's commands.

pub mod build;
mod library;
pub mod perf;
pub mod speed;
