//! `build rccl`, in place of RCCL's `install.sh`.

mod checkout;
mod compiler;
mod definitions;
mod flags;
mod gpus;
mod needs;
mod plan;
mod rocshmem;
mod script;
mod spelling;
mod switches;
mod unit_tests;

use anyhow::Result;

use self::checkout::Checkout;
pub use self::flags::Flags;
pub use self::needs::Lack;
use self::needs::Survey;
use self::plan::{Plan, Start};
use self::rocshmem::Rocshmem;
pub use self::spelling::{expand_abbreviations, explain_unknown};
use crate::base::failure::is_interruption;
use crate::base::paths;
use crate::cmake::{BuildTree, CmakeOptions, Reuse};
use crate::exec::Executor;
use crate::rocm::gpu::TARGET_VARIABLES;
use crate::rocm::{Rocm, Toolchain};

pub fn run(all: &Flags, exec: &Executor) -> Result<()> {
    let flags = &all.script;
    let checkout = Checkout::open(all.source.as_deref())?;
    exec.protect(&checkout.root);
    let mut plan = plan::resolve(exec, all, &checkout)?;
    let name = paths::name_of(&plan.tree.dir);
    let lock_file = plan.tree.dir.with_file_name(format!(".xtask-{name}.lock"));
    let _lock = match exec.try_lock(&lock_file)? {
        Some(lock) => lock,
        None => {
            let lock = exec.lock(&lock_file)?;
            // The run that we waited for has changed the tree that the plan rests on.
            plan = plan::resolve(exec, all, &checkout)?;
            lock
        }
    };
    let Plan { tree, start, jobs, .. } = &plan;
    exec.log_to(&tree.dir.with_file_name(format!("xtask-{name}.log")));
    exec.report.fact("ROCm", plan.hip.rocm.describe());
    exec.report.fact("compiler", plan.hip.cxx.display());
    exec.report.fact("build directory", tree.dir.display());

    if let Some(Rocshmem::Worktree(worktree)) = &plan.rocshmem {
        let _lock = worktree.lock(exec, &checkout.root)?;
        exec.step("rocSHMEM worktree", || worktree.set_up(exec))?;
    }
    exec.step("configure", || {
        let unused = configure(exec, tree, *start)?;
        warn_of_unused(exec, &plan, unused);
        tree.check_toolchain(exec)?;
        tree.check_targets(exec, &plan.targets)
    })?;

    exec.step("compile", || tree.compile(exec, "", None, Some(*jobs), flags.verbose))?;
    if flags.installs() {
        exec.step("install", || tree.build(exec, "install", *jobs, flags.verbose))?;
        exec.report
            .fact("installed in", tree.options.value("CMAKE_INSTALL_PREFIX").unwrap_or_default());
    }
    if flags.package_build {
        exec.step("package", || tree.package(exec, *jobs))?;
    }
    let mut tested = Ok(());
    if flags.runs_tests() {
        tested = exec.step("test", || unit_tests::run(exec, flags, &checkout.root, &tree.dir));
    }
    // The trace is of the build, so a failed test does not spoil it.
    if let Some(script) =
        plan.time_trace.as_ref().filter(|_| !tested.as_ref().is_err_and(is_interruption))
    {
        let traced = exec.step("time trace", || {
            exec.run(cmd!("{script}").current_dir(script.parent().unwrap_or(script)))
        });
        return tested.and(traced);
    }
    tested
}

/// Returns the definitions that the checkout never read.
fn configure(exec: &Executor, tree: &BuildTree, start: Start) -> Result<Vec<String>> {
    match start {
        Start::Clean => return tree.configure_anew(exec),
        Start::CleanWithoutCaches => exec.delete(&tree.dir)?,
        Start::AsItIs => {}
        Start::Incremental => match tree.reuse()? {
            Reuse::Everything(unused) => return Ok(unused),
            Reuse::Objects(reason) => {
                exec.report.note(format!("configuring from a fresh cache: {reason}"));
                tree.drop_cache(exec)?;
            }
            Reuse::Nothing(reason) if tree.dir.exists() => {
                exec.report.note(format!("the build directory cannot be kept: {reason}"));
                exec.delete(&tree.dir)?;
            }
            Reuse::Nothing(_) => {}
        },
    }
    tree.configure(exec)
}

/// What the script defines with no flag is no news, whether or not the checkout has heard of it.
fn warn_of_unused(exec: &Executor, plan: &Plan, unused: Vec<String>) {
    for name in &unused {
        if let Some(asker) = plan.asked_by.get(name.as_str()) {
            exec.report
                .warn(format!("{asker} has no effect: this checkout never read the option {name}"));
        }
    }
    plan.tree.warn_of_unused(exec, &unused, |name| TARGET_VARIABLES.contains(&name));
}

/// For the checkout in the current directory, if there is one: the toolchain that a plain build
/// would use, and what it would miss.
pub fn survey(exec: &Executor, rocm: &Rocm) -> Result<Option<(Toolchain, Vec<Lack>)>> {
    let Ok(checkout) = Checkout::open(None) else { return Ok(None) };
    let hip = compiler::choose(&mut CmakeOptions::new(), &checkout, rocm.clone())?;
    let lacks = Survey { checkout: &checkout, hip: &hip, is_set: &|_| false }.lacks(exec)?;
    Ok(Some((hip, lacks)))
}
