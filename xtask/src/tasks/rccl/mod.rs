//! `build rccl`, in place of RCCL's `install.sh`.

mod checkout;
mod flags;
mod plan;
mod rocshmem;
mod unit_tests;

use anyhow::Result;

use self::checkout::Checkout;
use self::flags::ScriptFlags;
pub use self::flags::{Flags, expand_abbreviations};
use self::plan::{Plan, Start};
use self::rocshmem::Rocshmem;
use crate::cmake::{BuildTree, Reuse};
use crate::exec::Executor;
use crate::failure::is_interruption;
use crate::paths;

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
    exec.report.fact("ROCm", plan.rocm.describe());
    exec.report.fact("build directory", tree.dir.display());

    if let Some(Rocshmem::Worktree(worktree)) = &plan.rocshmem {
        let _lock = worktree.lock(exec, &checkout.root)?;
        exec.step("rocSHMEM worktree", || worktree.set_up(exec))?;
    }
    let unused = exec.step("configure", || configure(exec, tree, *start))?;
    tree.warn_of_unused(exec, &unused, &unasked_definitions(flags));
    warn_of_dropped_targets(exec, tree);

    exec.step("compile", || tree.compile(exec, "", None, Some(*jobs), flags.verbose))?;
    if flags.installs() {
        exec.step("install", || tree.build(exec, "install", *jobs, flags.verbose))?;
        exec.report
            .fact("installed in", tree.options.value("CMAKE_INSTALL_PREFIX").unwrap_or_default());
    }
    if flags.package_build {
        exec.step("package", || tree.build(exec, "package", *jobs, false))?;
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

/// What is defined on every run, whether or not the checkout has heard of it.
fn unasked_definitions(flags: &ScriptFlags) -> Vec<&'static str> {
    let mut names = vec!["ENABLE_WARP_SPEED", "ROCM_PATH"];
    names.extend((!flags.rocshmem).then_some("ENABLE_ROCSHMEM"));
    names.extend(paths::variable("ONLY_FUNCS").is_none().then_some("ONLY_FUNCS"));
    names
}

/// Only a warning, as the script accepts it: one list often serves several ROCm releases.
fn warn_of_dropped_targets(exec: &Executor, tree: &BuildTree) {
    let requested = ["GPU_TARGETS", "AMDGPU_TARGETS"]
        .iter()
        .find_map(|name| tree.options.value(name)?.parse().ok());
    let dropped = tree.dropped_targets(&requested.unwrap_or_default());
    if !dropped.is_empty() && !exec.is_dry_run() {
        exec.report.warn(format!(
            "the checkout dropped the GPU target {dropped}, so the library will not run there; set ROCM_PATH to a ROCm whose compiler knows it"
        ));
    }
}
