//! `test rccl`.

use anyhow::Result;

use super::checkout::RcclCheckout;
use super::flags::Flags;
use super::plan;
use super::switches::SANITIZER;
use super::unit_tests::{Binaries, require_gpus};
use crate::cmake::{Cache, is_true};
use crate::exec::Executor;
use crate::library::{TestCommand, WorkingTree};
use crate::rocm::Rocm;
use crate::rocm::gpu::GpuTargets;
use crate::testing::Driver;

const EXAMPLES: &str = "\
Examples:
  cargo xtask test rccl --filter AllReduce.InPlace
  cargo xtask test rccl --last-failed --verbose
  cargo xtask test rccl --shard 1/4 --timeout 20m --junit results.xml";

/// Bring RCCL's build up to date, with the options that it had, and run its unit tests
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    command: TestCommand,
}

pub fn run(Options { command }: &Options, exec: &Executor) -> Result<()> {
    let checkout = RcclCheckout::open(command.source.as_deref())?;
    let (dir, testing) = (
        command.dir(&checkout.root),
        command.testing.resolved(exec, Driver::GoogleTest { usual_filter: "" })?,
    );
    let tests_to_run = (!testing.list).then_some(testing.waiver);
    let (is_sanitized, _lock) = if command.no_build {
        let has_gpus = |cache: &Cache| {
            let Some(waiver) = tests_to_run else { return Ok(()) };
            let built_for = GpuTargets::in_definition(cache.value(checkout.targets_variable()));
            require_gpus(exec, &checkout, Rocm::find_if_usable(exec)?.as_ref(), &built_for, waiver)
        };
        let (cache, lock) = command.enter_built_tree(exec, &checkout.root, has_gpus)?;
        (cache.value(SANITIZER).is_some_and(is_true), lock)
    } else {
        let (plan, lock) = WorkingTree::enter(exec, || {
            let flags = Flags::keeping_options(command.tree_flags(exec, &checkout.root)?, true);
            plan::resolve(exec, &flags, &checkout, tests_to_run)
        })?;
        plan.working_tree.build(exec)?;
        (plan.working_tree.tree.options.is_on(SANITIZER), lock)
    };
    let binaries = Binaries { is_only_main: false, is_debug: command.debug, is_sanitized };
    binaries.run(exec, &checkout, &dir, &testing, command.build.verbose)
}
