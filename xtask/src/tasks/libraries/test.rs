//! Running the tests of a library that is a row.

use std::path::Path;

use anyhow::Result;

use super::row::{Row, Tests};
use crate::base::files;
use crate::exec::Executor;
use crate::testing::gtest::{self, TestProgram};
use crate::testing::{Driver, TestFlags, TestRun, test_variables};

/// Such a program draws its tests by a random seed. The listing, each restart and each shard must draw the same ones.
const SEED: [&str; 2] = ["--seed", "1"];

pub struct RowTests<'a> {
    row: &'a Row,
    source: &'a Path,
    pub flags: TestFlags,
    /// The GoogleTest program's path in the tree. Without one, CTest runs the tests.
    program: Option<&'static str>,
}

impl<'a> RowTests<'a> {
    pub fn resolve(
        exec: &Executor,
        row: &'a Row,
        source: &'a Path,
        flags: &TestFlags,
    ) -> Result<RowTests<'a>> {
        let (program, driver) = match row.tested_by {
            // Only CTest knows the labels.
            Tests::GoogleTest { program, usual_filter } if flags.labels.is_empty() => {
                (Some(program), Driver::GoogleTest { usual_filter })
            }
            _ => (None, Driver::CTest),
        };
        Ok(RowTests { row, source, flags: flags.resolved(exec, driver)?, program })
    }

    pub fn run(
        &self,
        exec: &Executor,
        build_dir: &Path,
        is_sanitized: bool,
        is_verbose: bool,
    ) -> Result<()> {
        let RowTests { row, source, flags, program } = self;
        let (run, variables) = (
            TestRun { name: row.library.project, build_dir, flags, is_verbose },
            test_variables(is_sanitized),
        );
        exec.step("test", || {
            let Some(path) = program.map(|program| build_dir.join(program)) else {
                return run.ctest(exec, variables);
            };
            gtest::require_built(
                exec,
                &path,
                "build with --build-tests, and see what CMake prints about them",
            )?;
            let main =
                files::read_text(source.join("clients/tests/gtest_main.cpp"))?.unwrap_or_default();
            let needs_seed = main.contains("seed\"")
                && !flags.arguments.iter().any(|word| word.starts_with(SEED[0]));
            let arguments = if needs_seed { SEED.map(str::to_owned).into() } else { Vec::new() };
            let dir = path.parent().unwrap_or(build_dir).to_owned();
            run.googletest(exec, &[TestProgram { path, dir, arguments, variables }])
        })
    }
}
