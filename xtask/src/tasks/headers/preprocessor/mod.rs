//! As much of the C preprocessor as it takes to tell on which releases a line is compiled.

pub mod branches;
pub mod condition;
pub mod include;
pub mod scanner;
