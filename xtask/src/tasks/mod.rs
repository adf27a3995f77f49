//! One module per command. Each refuses what it can first, then runs named steps.

pub mod rccl;
