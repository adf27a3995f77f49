//! Drives the real executable against real tools.

#![allow(clippy::disallowed_methods)]

mod packaging;
mod rccl;
mod rccl_parity;
mod reporting;
mod rocfft;
mod support;
