//! From flags to a build that can start. Every refusal happens here.

use std::path::PathBuf;

use anyhow::Result;

use super::checkout::{RcclCheckout, VARIABLES};
use super::flags::Flags;
use super::needs::Prerequisites;
use super::rocshmem::Rocshmem;
use super::switches::{DEVICE_LINKER, ROCSHMEM, ROCSHMEM_GIN};
use super::{definitions, gpus, hooks, unit_tests};
use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::CmakeOptions;
use crate::exec::Executor;
use crate::library::{
    BuildContext, BuildDir, Dependencies, Recipe, WorkingTree, choose_compiler, refuse_certain,
};
use crate::rocm::{HipCompiler, Rocm};
use crate::testing::gpus::GpuWaiver;

/// The number of jobs that `--limit-nprocs` stands for in the old scripts.
const LIMITED_JOBS: usize = 16;

pub struct RcclBuild {
    pub working_tree: WorkingTree,
    pub rocshmem: Option<Rocshmem>,
    pub time_trace: Option<PathBuf>,
}

impl AsRef<WorkingTree> for RcclBuild {
    fn as_ref(&self) -> &WorkingTree {
        &self.working_tree
    }
}

/// With `tests_to_run`, the machine must have their GPUs.
pub fn resolve(
    exec: &Executor,
    flags: &Flags,
    checkout: &RcclCheckout,
    tests_to_run: Option<GpuWaiver>,
) -> Result<RcclBuild> {
    let script = &checkout.script;
    flags.refuse_conflicts(script)?;
    let dir =
        BuildDir { is_debug: flags.is_debug(), inherits: flags.inherits(), is_disposable: true };
    let context = BuildContext::resolve(exec, &flags.tree, &checkout.root, dir)?;

    let mut options = context.options().clone();
    definitions::define(exec, flags, checkout, context.dir(), &mut options)?;
    let keeps_tests = flags.no_clean && unit_tests::main_binary(context.dir()).is_some();
    // Before ROCm 6.2 the script always names the prefix, and packages install there.
    let names_prefix = flags.installs()
        || (script.values_of("CMAKE_INSTALL_PREFIX").any(|value| value == "$ROCM_PATH")
            && options.value("CMAKE_INSTALL_PREFIX").is_none());
    options
        .on_if("BUILD_TESTS", flags.tests_build || (flags.runs_tests() && !keeps_tests))
        .path_if("CMAKE_INSTALL_PREFIX", names_prefix.then(|| prefix(flags, context.rocm())));
    let targets = gpus::define(exec, flags, checkout, &context, &mut options)?;
    if let Some(waiver) = tests_to_run {
        let built_for = targets.asked_or(options.value(checkout.targets_variable()));
        unit_tests::require_gpus(exec, checkout, Some(context.rocm()), &built_for, waiver)?;
    }
    let mut rocshmem = None;
    if [ROCSHMEM, ROCSHMEM_GIN].iter().any(|option| options.asker_of(option).is_some()) {
        rocshmem.insert(Rocshmem::resolve(exec, checkout)?).define(&mut options);
    }
    let hip = compiler(flags, checkout, context.rocm(), &mut options)?;
    refuse_certain_lacks(exec, checkout, &hip, &context)?;
    let time_trace = flags.time_trace.then(|| checkout.time_trace_script()).transpose()?;

    let recipe = Recipe {
        hooks: hooks::of(&checkout.code, &checkout.root, &hip, &context),
        options,
        hip,
        targets,
        variables: VARIABLES,
        // In the checkouts where the device linker must be asked for, it works only with Ninja.
        needs_ninja: flags.time_trace
            || (flags.switches.turn_on(DEVICE_LINKER) && script.can_switch(DEVICE_LINKER, true)),
        job_limit: flags.limit_nprocs.then_some(LIMITED_JOBS),
        installs: flags.installs(),
        packages: flags.package_build,
        dependencies: Dependencies::default(),
    };
    Ok(RcclBuild { working_tree: WorkingTree::new(exec, &context, recipe)?, rocshmem, time_trace })
}

fn prefix(flags: &Flags, rocm: &Rocm) -> PathBuf {
    match (&flags.tree.prefix, variable("ROCM_PATH")) {
        (Some(prefix), _) => paths::absolute(prefix),
        (None, Some(named)) => paths::absolute(named.trim()),
        // Nobody asked to overwrite the distribution's files.
        (None, None) if rocm.is_system() => "/opt/rocm".into(),
        (None, None) => rocm.root.clone(),
    }
}

fn compiler(
    flags: &Flags,
    checkout: &RcclCheckout,
    rocm: &Rocm,
    options: &mut CmakeOptions,
) -> Result<HipCompiler> {
    if flags.hcc {
        let Some(hcc) = rocm.tool("hcc") else {
            refuse!("--hcc needs bin/hcc, which {} lacks", rocm.root.display(); "leave it out to use clang");
        };
        options.path("CMAKE_CXX_COMPILER", &hcc);
    }
    choose_compiler(options, rocm.clone(), checkout.compiler_rule()?)
}

fn refuse_certain_lacks(
    exec: &Executor,
    checkout: &RcclCheckout,
    hip: &HipCompiler,
    context: &BuildContext,
) -> Result<()> {
    let given = context.options().given();
    let is_set = |name: &str| {
        let remembered =
            || context.kept_cache()?.value(name).filter(|value| !value.ends_with("-NOTFOUND"));
        given.value(name).or_else(remembered).is_some_and(|value| !value.is_empty())
    };
    refuse_certain(Prerequisites { checkout, hip, is_set: &is_set }.lacks(exec)?)
}
