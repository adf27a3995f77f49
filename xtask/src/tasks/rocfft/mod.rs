//! rocFFT's commands for timing its commits. Its working tree is built from its row in `libraries`.

pub mod commits;
pub mod library;
pub mod timing;
