//! Running RCCL's test binaries.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkout::{RCCL, RcclCheckout};
use crate::base::paths;
use crate::base::variables::variable;
use crate::exec::Executor;
use crate::rocm::Rocm;
use crate::rocm::gpu::GpuTargets;
use crate::testing::gpus::{GpuNeed, GpuWaiver};
use crate::testing::gtest::{self, TestProgram};
use crate::testing::{TestFlags, TestRun, test_variables};

const MAIN: &str = "rccl-UnitTests";
/// The main binary had this name before ROCm 5.5.
const OLD_MAIN: &str = "UnitTests";
const FIXTURES: &str = "rccl-UnitTestsFixtures";
const DEBUG_FIXTURES: &str = "rccl-UnitTestsFixturesDebug";

/// The tests that `-r` runs, from the main binary.
pub const QUICK_FILTER: &str = "AllReduce.*";

/// Which of RCCL's test binaries are wanted, and how they were built.
pub struct Binaries {
    pub is_only_main: bool,
    pub is_debug: bool,
    pub is_sanitized: bool,
}

pub fn main_binary(build_dir: &Path) -> Option<PathBuf> {
    [MAIN, OLD_MAIN]
        .iter()
        .map(|name| build_dir.join("test").join(name))
        .find(|path| paths::is_executable(path))
}

/// Each test loops over the numbers of GPUs from `UT_MIN_GPUS` up, and passes if there is no such number.
pub fn require_gpus(
    exec: &Executor,
    checkout: &RcclCheckout,
    rocm: Option<&Rocm>,
    built_for: &GpuTargets,
    waiver: GpuWaiver,
) -> Result<()> {
    let number = |name: &str| {
        let parse = |text: String| {
            let number = text.trim().parse::<u16>().map(usize::from);
            number.map_err(|_| refusal!("{name}={text:?} is no number"; "correct it, or unset it"))
        };
        variable(name).map(parse).transpose()
    };
    let mut count = number("UT_MIN_GPUS")?.unwrap_or(checkout.fewest_gpus_of_tests()?).max(1);
    if number("UT_POW2_GPUS")?.is_some_and(|switch| switch > 0) {
        count = count.next_power_of_two();
    }
    if let Some(most) = number("UT_MAX_GPUS")?.filter(|most| *most < count) {
        refuse!(
            "UT_MAX_GPUS={most} leaves the tests nothing to do, since they start at {count}";
            "raise it, or lower UT_MIN_GPUS"
        );
    }
    let cure = "run them where those GPUs are, or set UT_MIN_GPUS=1 to test on one; `build rccl -t` only builds them";
    GpuNeed { count, built_for, cure }.check(exec, rocm, waiver)
}

impl Binaries {
    pub fn run(
        &self,
        exec: &Executor,
        checkout: &RcclCheckout,
        build_dir: &Path,
        flags: &TestFlags,
        is_verbose: bool,
    ) -> Result<()> {
        exec.step("test", || {
            let programs = self.find(exec, checkout, build_dir)?;
            TestRun { name: RCCL.project, build_dir, flags, is_verbose }.googletest(exec, &programs)
        })
    }

    fn find(
        &self,
        exec: &Executor,
        checkout: &RcclCheckout,
        build_dir: &Path,
    ) -> Result<Vec<TestProgram>> {
        const CURE: &str = "build with -t, and do not turn BUILD_TESTS off in --cmake-options";
        let dir = build_dir.join("test");
        let mut binaries = vec![main_binary(build_dir).unwrap_or_else(|| dir.join(MAIN))];
        gtest::require_built(exec, &binaries[0], CURE)?;
        if self.is_debug && checkout.code.has("fixturesdebug") {
            gtest::require_built(exec, &dir.join(DEBUG_FIXTURES), CURE)?;
        }
        if !self.is_only_main {
            let others = if self.is_debug { &[FIXTURES, DEBUG_FIXTURES][..] } else { &[FIXTURES] };
            let others = others.iter().map(|name| dir.join(name));
            binaries
                .extend(others.filter(|other| exec.is_dry_run() || paths::is_executable(other)));
        }
        let program = |path| TestProgram {
            path,
            dir: build_dir.to_owned(),
            arguments: Vec::new(),
            variables: test_variables(self.is_sanitized),
        };
        Ok(binaries.into_iter().map(program).collect())
    }
}
