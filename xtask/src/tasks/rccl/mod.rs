//! `build rccl`, in place of RCCL's `install.sh`, and `test rccl`.

mod checkout;
mod definitions;
mod flags;
mod gpus;
pub mod hooks;
mod needs;
mod plan;
mod rocshmem;
mod script;
mod spelling;
mod switches;
pub mod test;
mod unit_tests;

use std::path::Path;

use anyhow::Result;

pub use self::checkout::RCCL;
use self::checkout::RcclCheckout;
pub use self::flags::Flags;
use self::needs::Prerequisites;
use self::rocshmem::Rocshmem;
use self::switches::SANITIZER;
use self::unit_tests::{Binaries, QUICK_FILTER};
use crate::base::failure::is_interruption;
use crate::base::paths;
use crate::base::settings::plain_key;
use crate::cmake::CmakeOptions;
use crate::exec::Executor;
use crate::library::{Lack, TreeFlags, WorkingTree, choose_compiler};
use crate::rocm::{HipCompiler, Rocm};
use crate::tasks::flag_rules::FlagRules;
use crate::testing::{Driver, TestFlags};

/// `flag` is spelt as `FlagRules` spells it.
pub fn switch_named(flag: &str) -> Option<&'static switches::Switch> {
    switches::SWITCHES.iter().find(|switch| plain_key(switch.long) == flag)
}

pub const FLAG_RULES: FlagRules = FlagRules {
    rivals: &[
        &["amdgpu-targets", "local-gpu-only", "fast"],
        &["debug", "debug-fast"],
        &["jobs", "limit-nprocs", "max-jobs"],
        &["hcc", "hip-clang"],
        &["rocshmem", "rocshmem-gin"],
        &["no-device-linker", "rocshmem-gin"],
        &["disable-sym-kernels", "generate-sym-kernels"],
        &["run-tests-all", "run-tests-quick"],
    ],
    expand_abbreviations: Some(spelling::expand_abbreviations),
    explain_unknown: Some(spelling::explain_unknown),
};

pub fn run(flags: &Flags, exec: &Executor) -> Result<()> {
    let checkout = RcclCheckout::open(flags.tree.source.as_deref())?;
    let usual_filter = if flags.run_tests_all { "" } else { QUICK_FILTER };
    let testing = flags
        .runs_tests()
        .then(|| TestFlags::default().resolved(exec, Driver::GoogleTest { usual_filter }))
        .transpose()?;
    let waiver = flags.runs_tests().then_some(flags.waiver);
    let (plan, _lock) = WorkingTree::enter(exec, || plan::resolve(exec, flags, &checkout, waiver))?;

    if let Some(Rocshmem::Worktree(worktree)) = &plan.rocshmem {
        let _lock = worktree.lock(exec, &checkout.root)?;
        exec.step("rocSHMEM worktree", || worktree.set_up(exec))?;
    }
    plan.working_tree.build(exec)?;
    let mut tested = Ok(());
    if let Some(testing) = &testing {
        let tree = &plan.working_tree.tree;
        let is_sanitized = tree.options.is_on(SANITIZER);
        let binaries = Binaries {
            is_only_main: !flags.run_tests_all,
            is_debug: flags.is_debug(),
            is_sanitized,
        };
        tested = binaries.run(exec, &checkout, &tree.dir, testing, flags.tree.build.verbose);
    }
    match &plan.time_trace {
        // The trace is of the build, so a failed test does not spoil it.
        Some(script) if !tested.as_ref().is_err_and(is_interruption) => {
            let dir = script.parent().unwrap_or(script);
            tested.and(exec.step("time trace", || exec.run(cmd!("{script}").current_dir(dir))))
        }
        _ => tested,
    }
}

/// The build of a checkout that `--with` names.
pub fn plan_dependency(exec: &Executor, tree: TreeFlags, source: &Path) -> Result<WorkingTree> {
    let checkout = RcclCheckout::open(Some(source))?;
    Ok(plan::resolve(exec, &Flags::keeping_options(tree, false), &checkout, None)?.working_tree)
}

/// Returns the compiler that a plain build would use, and what it would miss, if the current directory is a checkout.
pub fn survey(exec: &Executor, rocm: &Rocm) -> Result<Option<(HipCompiler, Vec<Lack>)>> {
    let Some(root) = RCCL.find_in(&paths::absolute("."))? else { return Ok(None) };
    let checkout = RcclCheckout::open(Some(&root))?;
    let hip = choose_compiler(&mut CmakeOptions::new(), rocm.clone(), checkout.compiler_rule()?)?;
    let lacks = Prerequisites { checkout: &checkout, hip: &hip, is_set: &|_| false }.lacks(exec)?;
    Ok(Some((hip, lacks)))
}
