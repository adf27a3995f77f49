//! From flags to a build that can start. Every refusal happens here.

use std::path::PathBuf;

use anyhow::Result;

use super::checkout::Checkout;
use super::flags::Flags;
use super::needs::Survey;
use super::rocshmem::Rocshmem;
use super::switches::{DEVICE_LINKER, ROCSHMEM, ROCSHMEM_GIN};
use super::{definitions, gpus, hooks, unit_tests};
use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::{GeneratorWish, UserOptions};
use crate::exec::Executor;
use crate::host::Jobs;
use crate::library::{BuildDir, Draft, Keep, WorkingTree};
use crate::rocm::{HipCompiler, Rocm};
use crate::testing::gtest;

/// What `--limit-nprocs` meant.
const LIMITED_JOBS: usize = 16;

pub struct Plan {
    pub working_tree: WorkingTree,
    pub rocshmem: Option<Rocshmem>,
    pub time_trace: Option<PathBuf>,
}

impl AsRef<WorkingTree> for Plan {
    fn as_ref(&self) -> &WorkingTree {
        &self.working_tree
    }
}

pub fn resolve(exec: &Executor, flags: &Flags, checkout: &Checkout) -> Result<Plan> {
    let script = &checkout.script;
    flags.refuse_conflicts(script)?;
    let keeps_options =
        flags.runs_tests() && !(flags.tests_build || flags.no_clean || flags.tree.incremental);
    let dir =
        BuildDir { parent: checkout.root.join("build"), is_debug: flags.is_debug(), keeps_options };
    let mut draft =
        Draft::start(exec, &flags.tree, &checkout.root, dir, last_cmake_options(exec, flags))?;
    (draft.installs, draft.packages) = (flags.installs(), flags.package_build);
    let has_tests = unit_tests::main_binary(&draft.dir).is_some();
    if flags.no_clean {
        draft.keep = Keep::Everything;
    }
    // While the device linker had to be asked for, it worked only with Ninja.
    if flags.time_trace
        || (flags.switches.turn_on(DEVICE_LINKER) && script.can_switch(DEVICE_LINKER, true))
    {
        draft.generator = GeneratorWish::Ninja;
    }
    if flags.limit_nprocs && flags.tree.build.jobs.is_none() {
        draft.jobs = Jobs(draft.jobs.0.min(LIMITED_JOBS));
    }
    if flags.runs_tests() {
        gtest::warn_without_gpu(exec, &draft.rocm)?;
    }

    definitions::define(exec, flags, checkout, &draft.dir, &mut draft.options);
    let keeps_tests = has_tests && draft.keep == Keep::Everything;
    // Before ROCm 6.2 the script always names the prefix, and packages install there.
    let names_prefix = flags.installs()
        || (script.values_of("CMAKE_INSTALL_PREFIX").any(|value| value == "$ROCM_PATH")
            && draft.options.value("CMAKE_INSTALL_PREFIX").is_none());
    draft
        .options
        .on_if("BUILD_TESTS", flags.tests_build || (flags.runs_tests() && !keeps_tests))
        .path_if("CMAKE_INSTALL_PREFIX", names_prefix.then(|| prefix(flags, &draft.rocm)));
    let targets = gpus::define(exec, flags, checkout, &mut draft)?;
    let needs_rocshmem =
        [ROCSHMEM, ROCSHMEM_GIN].iter().any(|option| draft.options.asker_of(option).is_some());
    let rocshmem = needs_rocshmem.then(|| Rocshmem::resolve(exec, checkout)).transpose()?;
    if let Some(rocshmem) = &rocshmem {
        rocshmem.define(&mut draft.options);
    }

    let hip = compiler(flags, checkout, &mut draft)?;
    refuse_certain_lacks(exec, checkout, &hip, &draft)?;
    draft.hooks = hooks::of(checkout, &hip, &draft)?;
    let time_trace = flags.time_trace.then(|| checkout.time_trace_script()).transpose()?;
    Ok(Plan { working_tree: draft.finish(exec, hip, targets)?, rocshmem, time_trace })
}

fn last_cmake_options(exec: &Executor, flags: &Flags) -> UserOptions {
    let given = &flags.tree.build.cmake_options;
    if given.len() > 1 {
        exec.report
            .warn("only the last --cmake-options counts, as in install.sh; put them all in one");
    }
    given.last().cloned().unwrap_or_default()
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

fn compiler(flags: &Flags, checkout: &Checkout, draft: &mut Draft) -> Result<HipCompiler> {
    if flags.hcc {
        let Some(hcc) = draft.rocm.tool("hcc") else {
            refuse!("--hcc needs bin/hcc, which {} lacks", draft.rocm.root.display(); "leave it out to use clang");
        };
        draft.options.path("CMAKE_CXX_COMPILER", &hcc);
    }
    crate::library::choose_compiler(
        &mut draft.options,
        draft.rocm.clone(),
        checkout.compiler_rule()?,
    )
}

fn refuse_certain_lacks(
    exec: &Executor,
    checkout: &Checkout,
    hip: &HipCompiler,
    draft: &Draft,
) -> Result<()> {
    let kept = draft.kept_cache()?;
    let given = draft.options.given();
    let is_set = |name: &str| {
        let remembered =
            || kept.as_ref()?.value(name).filter(|value| !value.ends_with("-NOTFOUND"));
        given.value(name).or_else(remembered).is_some_and(|value| !value.is_empty())
    };
    Survey { checkout, hip, is_set: &is_set }.refuse_certain_lacks(exec)
}
