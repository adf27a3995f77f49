//! From a row and its flags to a build that can start. Every refusal happens here.

use std::path::Path;

use anyhow::Result;

use super::definitions::Definitions;
use super::flags::Flags;
use super::needs::lacks;
use super::row::Row;
use crate::base::text::join;
use crate::base::variables::variable;
use crate::cmake::{CmakeCode, CmakeOptions, HIP_COMPILER};
use crate::exec::Executor;
use crate::library::{
    BuildContext, BuildDir, CompilerRule, Dependencies, Fit, Inherit, Recipe, TargetCheck,
    TestCommand, Unnamed, WantedTargets, WorkingTree, choose_compiler, for_sanitizer,
    refuse_certain,
};
use crate::rocm::gpu::{GpuTargets, TARGET_VARIABLES};
use crate::rocm::{HipCompiler, Rocm};
use crate::tasks::variables::RUN_TIME_VARIABLES;
use crate::tasks::{rccl, rocfft};
use crate::testing::gpus::{GpuNeed, GpuWaiver};

/// Where ROCm's libraries keep their CMake code. A wider search would also read build trees.
const CMAKE_FILES: &[&str] = &[
    "CMakeLists.txt",
    "cmake/*.cmake",
    "src/CMakeLists.txt",
    "clients/CMakeLists.txt",
    "clients/cmake/*.cmake",
    "clients/*/CMakeLists.txt",
    "library/CMakeLists.txt",
    "library/src/**/CMakeLists.txt",
    "library/src/**/*.cmake",
];
const HIP_ARCHITECTURES: &str = "CMAKE_HIP_ARCHITECTURES";

/// What `--with` brings to one build.
#[derive(Default)]
pub struct Supplied {
    pub dependencies: Dependencies,
    /// The names of their CMake packages.
    pub packages: Vec<String>,
}

pub struct Request<'a> {
    pub row: &'a Row,
    pub flags: &'a Flags,
    pub source: &'a Path,
    /// The GPUs that were named for a library of `--with`.
    pub dependencys_gpus: Option<GpuTargets>,
}

pub fn require_gpu(
    exec: &Executor,
    row: &Row,
    rocm: Option<&Rocm>,
    built_for: &GpuTargets,
    waiver: GpuWaiver,
) -> Result<()> {
    let cure = format!(
        "run them where there is one; `build {} --build-tests` only builds them",
        row.library.project
    );
    GpuNeed { count: 1, built_for, cure: &cure }.check(exec, rocm, waiver)
}

impl Request<'_> {
    /// With `tests_to_run`, the machine must have their GPU. `supply` gets the GPUs that the build is for.
    pub fn plan(
        &self,
        exec: &Executor,
        tests_to_run: Option<GpuWaiver>,
        supply: impl FnOnce(&BuildContext, &GpuTargets) -> Result<Supplied>,
    ) -> Result<WorkingTree> {
        let Request { row, flags, source, .. } = *self;
        let inherits = if flags.keeps_options { TestCommand::INHERITS } else { Inherit::Nothing };
        let dir =
            BuildDir { is_debug: flags.tree.debug, inherits, is_disposable: !row.is_any_project() };
        let context = BuildContext::resolve(exec, &flags.tree, source, dir)?;
        let (rocm, code) = (context.rocm(), &CmakeCode::read(source, CMAKE_FILES)?);
        let may_use_hip_language =
            row.is_any_project() || code.has_call("enable_language", &["HIP"]);

        let mut options = context.options().clone();
        let targets = self.define_targets(exec, &context, &mut options, may_use_hip_language)?;
        let built_for =
            targets.asked_or(TARGET_VARIABLES.into_iter().find_map(|name| options.value(name)));
        if let Some(waiver) = tests_to_run {
            require_gpu(exec, row, Some(rocm), &built_for, waiver)?;
        }
        let hip = self.define_compilers(exec, rocm, &mut options, may_use_hip_language)?;
        Definitions { exec, row, flags, code, options: &mut options }
            .define(context.dir(), &rocm.root)?;
        let Supplied { dependencies, packages } = supply(&context, &built_for)?;
        refuse_certain(lacks(row, code, &options, rocm, &packages))?;
        let wants_install = flags.tree.prefix.is_some() || row.installs_in.is_some();
        // A run that keeps the options may still empty the tree, and with it an installed copy.
        let had_install =
            row.installs_in.map(|inner| context.dir().join(inner)).is_some_and(|dir| {
                dir.is_dir()
                    && options.value("CMAKE_INSTALL_PREFIX").is_some_and(|it| dir == Path::new(it))
            });
        let takes_all_for_hip = row.is_any_project() && hip.is_hipcc() && !built_for.is_empty();
        let recipe = Recipe {
            // Each hook is taken only if the checkout has its action.
            hooks: [rccl::hooks::of(code, source, &hip, &context), rocfft::library::hooks(source)?]
                .concat(),
            options,
            hip,
            targets,
            variables: RUN_TIME_VARIABLES,
            needs_ninja: false,
            job_limit: None,
            installs: wants_install
                && flags.tree.builds_all()
                && (!flags.keeps_options || had_install),
            packages: flags.package,
            dependencies,
        };
        let mut planned = WorkingTree::new(exec, &context, recipe)?;
        if takes_all_for_hip {
            // hipcc takes this list for a compile that names no GPU, and would else choose one itself.
            planned.tree.toolchain.environment.set("HCC_AMDGPU_TARGET", join(&built_for.0, ","));
        }
        Ok(planned)
    }

    fn define_targets(
        &self,
        exec: &Executor,
        context: &BuildContext,
        options: &mut CmakeOptions,
        may_use_hip_language: bool,
    ) -> Result<TargetCheck> {
        let mut named = context.named_gpus(exec)?;
        if named.is_none() && TARGET_VARIABLES.iter().all(|name| options.value(name).is_none()) {
            named = self.dependencys_gpus.clone();
        }
        if self.flags.address_sanitizer {
            // The libraries add `xnack+` only to their own lists.
            named = named.as_ref().map(for_sanitizer).transpose()?;
        }
        let targets = WantedTargets::choose(
            exec,
            named.as_ref(),
            options.users(),
            context.rocm(),
            Unnamed::ProjectsList,
        )?
        .list;
        rocfft::library::define(options, &targets, None);
        if may_use_hip_language {
            options.list(HIP_ARCHITECTURES, &targets.0);
        }
        let fit = if self.flags.address_sanitizer { Fit::Exact } else { Fit::EveryMode };
        Ok(TargetCheck {
            may_have_no_kernels: !self.row.has_kernels,
            ..rocfft::library::target_check(&targets, fit)
        })
    }

    /// The libraries' toolchain files are not used: they only name the compiler, and fail on a ROCm that has no amdclang++.
    fn define_compilers(
        &self,
        exec: &Executor,
        rocm: &Rocm,
        options: &mut CmakeOptions,
        may_use_hip_language: bool,
    ) -> Result<HipCompiler> {
        if may_use_hip_language {
            let clang = HipCompiler::new(
                rocm.clone(),
                HipCompiler::new(rocm.clone(), rocm.compiler()?).clang(exec)?,
            );
            let path = clang.cxx.display().to_string();
            if self.row.is_any_project()
                && variable("CXX").is_none()
                && clang.finds_its_parts(exec)?
            {
                options.default_value("CMAKE_CXX_COMPILER", &path);
            }
            options.default_value(HIP_COMPILER, variable("HIPCXX").unwrap_or(path));
        }
        choose_compiler(options, rocm.clone(), CompilerRule::Environment)
    }
}
