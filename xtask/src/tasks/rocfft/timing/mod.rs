//! `perf-compare rocfft` and `perf-bisect rocfft`, in place of `rocfft-perf autoperf`.

pub mod bisect;
pub mod compare;
mod comparison;
mod dat;
mod gpu;
mod history;
mod measure;
mod options;
mod out;
mod page;
mod plot;
mod problem;
mod program;
mod results;
mod search;
mod session;
#[cfg(test)]
mod simulation;
mod statistics;
mod suite;
mod symptom;
mod trial;
mod verdict;
