//! Running test programs, and writing down their results.

pub mod gpus;
pub mod gtest;
pub mod junit;
