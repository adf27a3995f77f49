//! `test rocfft`.

use anyhow::Result;

use super::build::{Flags, plan};
use super::library::ROCFFT;
use super::test_binary::{SANITIZER, TestBinary, USUAL_FILTER, require_gpu};
use crate::cmake::{Cache, is_true};
use crate::exec::Executor;
use crate::library::{TestCommand, WorkingTree};
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuTargets, TARGET_VARIABLES};

const EXAMPLES: &str = "\
Examples:
  cargo xtask test rocfft --filter 'pow2_1D*'
  cargo xtask test rocfft --last-failed
  cargo xtask test rocfft --shard 1/4 --junit results.xml -- --smoketest --seed 7";

/// Bring rocFFT's build up to date, with the options that it had, and run its tests
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    command: TestCommand,
}

pub fn run(Options { command }: &Options, exec: &Executor) -> Result<()> {
    let source = &ROCFFT.checkout(command.source.as_deref())?;
    let (build_dir, testing) =
        (&command.dir(source), command.testing.resolved(exec, USUAL_FILTER)?);
    let tests_to_run = (!testing.list).then_some(testing.waiver);
    let (is_sanitized, _lock) = if command.no_build {
        let has_gpu = |cache: &Cache| {
            let Some(waiver) = tests_to_run else { return Ok(()) };
            let built_for = GpuTargets::in_definition(
                TARGET_VARIABLES.into_iter().find_map(|name| cache.value(name)),
            );
            require_gpu(exec, Rocm::find_if_usable(exec)?.as_ref(), &built_for, waiver)
        };
        let (cache, lock) = command.enter_built_tree(exec, source, has_gpu)?;
        (cache.value(SANITIZER).is_some_and(is_true), lock)
    } else {
        let (plan, lock) = WorkingTree::enter(exec, || {
            plan(
                exec,
                &Flags::for_test_command(command.tree_flags(exec, source)?),
                source,
                tests_to_run,
            )
        })?;
        plan.build(exec)?;
        (plan.tree.options.is_on(SANITIZER), lock)
    };
    TestBinary { source, build_dir, is_sanitized }.run(exec, &testing, command.build.verbose)
}
