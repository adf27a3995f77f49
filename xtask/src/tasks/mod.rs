//! One module per command. Each refuses what it can first, then runs named steps.

pub mod cache;
pub mod doctor;
pub mod fbgemm;
pub mod headers;
pub mod hip_tpl;
pub mod rccl;
pub mod rocfft;
