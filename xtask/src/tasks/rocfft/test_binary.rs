//! Running `rocfft-test`.

use std::path::Path;

use anyhow::Result;

use super::library::{CLIENTS_DIR, ROCFFT};
use crate::base::files;
use crate::exec::Executor;
use crate::rocm::Rocm;
use crate::rocm::gpu::GpuTargets;
use crate::testing::gpus::{GpuNeed, GpuWaiver};
use crate::testing::gtest::{self, TestFlags, TestProgram, TestRun};

pub const SANITIZER: &str = "BUILD_ADDRESS_SANITIZER";
pub const USUAL_FILTER: &str = "-*multi_gpu*";
/// The program draws its tests by a random seed. The listing, each restart and each shard must draw the same ones.
const SEED: [&str; 2] = ["--seed", "1"];

pub fn require_gpu(
    exec: &Executor,
    rocm: Option<&Rocm>,
    built_for: &GpuTargets,
    waiver: GpuWaiver,
) -> Result<()> {
    let cure = "run them where there is one; `build rocfft --clients` only builds them";
    GpuNeed { count: 1, built_for, cure }.check(exec, rocm, waiver)
}

pub struct TestBinary<'a> {
    pub source: &'a Path,
    pub build_dir: &'a Path,
    pub is_sanitized: bool,
}

impl TestBinary<'_> {
    pub fn run(&self, exec: &Executor, flags: &TestFlags, is_verbose: bool) -> Result<()> {
        let TestBinary { source, build_dir, is_sanitized } = *self;
        exec.step("test", || {
            let dir = build_dir.join(CLIENTS_DIR);
            let path = dir.join("rocfft-test");
            gtest::require_built(
                exec,
                &path,
                "build with BUILD_CLIENTS_TESTS, and see what CMake prints about it",
            )?;
            let main =
                files::read_text(source.join("clients/tests/gtest_main.cpp"))?.unwrap_or_default();
            let needs_seed = main.contains("seed\"")
                && !flags.arguments.iter().any(|word| word.starts_with(SEED[0]));
            let arguments = if needs_seed { SEED.map(str::to_owned).into() } else { Vec::new() };
            let programs = vec![TestProgram { path, dir, arguments, is_sanitized }];
            TestRun { name: ROCFFT.project, build_dir, programs, flags, is_verbose }.run(exec)
        })
    }
}
