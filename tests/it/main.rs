//! Drives the real executable against real tools.

#![allow(clippy::disallowed_methods)]

mod before_a_build;
mod ci_reporters;
mod cures;
mod deletion;
mod diagnosis;
mod differential;
mod doctor;
mod false_passes;
mod fbgemm_env;
mod fbgemm_install;
mod fbgemm_mend;
mod fbgemm_python;
mod fbgemm_requirements;
mod fbgemm_test;
mod fbgemm_wheels;
mod gpu_targets;
mod headers_table;
mod hip_tpl;
mod kept_tree;
mod keys;
mod keys_traced;
mod matrix;
mod matrix_gate;
mod never_stale;
mod nothing_hidden;
mod packaging;
mod perf_bisect;
mod perf_compare;
mod perf_mishaps;
mod perf_worktree;
mod quick;
mod rccl;
mod rccl_eras;
mod remote_storage;
mod resilience;
mod rocfft;
mod rocfft_build;
mod shims;
mod steps;
mod support;
mod surface;
mod timings;
mod toolchain;
mod users_work;
