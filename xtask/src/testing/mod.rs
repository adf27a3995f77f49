//! Running test programs, and writing down their results.

pub mod gtest;
pub mod junit;
