//! The quick tier is every test in a module named `quick`. Such a test needs only a compiler, CMake and git.

pub mod headers;
mod headers_own;
mod headers_warps;
mod layers;
mod limits;
mod probes;
mod rccl_needs;
pub mod rccl_parity;
mod reporting;
mod settings;
mod snapshots;
mod strangers_files;
