//! This machine: its programs, its distribution and its capacity.

mod jobs;
mod tools;

pub use self::jobs::{Jobs, compile_jobs};
pub use self::tools::{find, find_any, install_command, require, version_line};
