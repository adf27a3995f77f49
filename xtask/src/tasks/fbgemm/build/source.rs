//! Building FBGEMM's wheel from a checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::gpu::{self, GpuBuild};
use super::options::WheelOptions;
use crate::base::failure::no_longer_a_refusal;
use crate::base::text::{join, quote};
use crate::base::variables::variable;
use crate::base::{bucket, files, paths};
use crate::cmake::{self, CmakeOptions, Start, UserOptions};
use crate::exec::{Executor, Lock, MayChange, Ours, Variables, network};
use crate::host::git::{self, git};
use crate::host::{self, Jobs};
use crate::library::{TargetCheck, TimedBuild, Toolchain};
use crate::python::Installer;
use crate::reuse::cluster::Places;
use crate::reuse::scripts::LauncherScripts;
use crate::reuse::summary::Stage;
use crate::tasks::fbgemm::{
    BuildKind, BuildVariant, Channel, Expected, FbgemmCheckout, Index, Site, Target, Variant,
};

/// scikit-build works in `_skbuild` before its 1.0, and in `build` since.
const BUILD_DIRS: &[&str] =
    &["_skbuild", "build/temp.*linux*", "build/lib.*linux*", "build/bdist.*linux*"];
const CMAKE_DIRS: [&str; 2] = ["_skbuild/*/cmake-build", "build/temp.*/_skbuild"];

pub struct SourceBuild<'a> {
    site: &'a Site,
    checkout: &'a FbgemmCheckout,
    pub build: BuildKind,
    allow_mismatch: bool,
    setup_arguments: Vec<String>,
    options: CmakeOptions,
    toolchain: Toolchain,
    scripts: Option<LauncherScripts>,
    targets: Option<TargetCheck>,
}

/// Only scikit-build uses the names in `BUILD_DIRS`, so they are its output even where `build` is a link.
fn earlier_output(package_dir: &Path) -> Result<Vec<PathBuf>> {
    let found = BUILD_DIRS.iter().map(|pattern| files::every_match(package_dir, pattern));
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

/// With a damaged `.git`, git would update the submodules of a repository around the checkout.
fn is_repository(exec: &Executor, root: &Path) -> Result<bool> {
    Ok(root.join(".git").exists()
        && git::top_level(exec, root).map_err(no_longer_a_refusal)? == Some(paths::resolve(root)))
}

/// Returns the text of `setup.py`.
fn check_buildable(checkout: &FbgemmCheckout, build: BuildKind) -> Result<String> {
    // FBGEMM's CMakeLists.txt rejects these combinations.
    match (build.target, build.variant) {
        (Target::Genai, BuildVariant::Cpu) => {
            refuse!("FBGEMM has no GenAI build for the CPU"; "use --target genai/cuda or genai/rocm")
        }
        (Target::Hstu, variant) if variant != BuildVariant::Cuda => {
            refuse!("FBGEMM builds HSTU only for CUDA"; "use --target hstu/cuda")
        }
        _ => {}
    }
    let dir = checkout.package_dir();
    let Some(setup) = files::read_text(dir.join("setup.py"))? else {
        refuse!("{} has no setup.py", dir.display(); "give --source a whole FBGEMM checkout");
    };
    if setup.contains("--package_variant") && !setup.contains("--build-variant") {
        refuse!(
            "the setup.py in {} is from before FBGEMM 1.3, and takes other options", dir.display();
            "check out v1.3.0 or later, or build it with its own scripts and install the wheel"
        );
    }
    Ok(setup)
}

impl<'a> SourceBuild<'a> {
    pub fn resolve(
        exec: &Executor,
        asked: &WheelOptions,
        site: &'a Site,
        checkout: &'a FbgemmCheckout,
        allow_mismatch: bool,
    ) -> Result<Self> {
        let Site { environment, python, torch } = site;
        let build = asked.target.unwrap_or_else(|| Variant::of_torch(torch).build());
        let setup_py = check_buildable(checkout, build)?;
        if !torch.can_load(&build.variant.to_string(), None) {
            refuse!("a {build} build needs a torch for {}, \
                and torch {} is built for {}", build.variant, torch.version, torch.platform();
                "use --target cpu, or `cargo xtask env create NAME --variant {}/VERSION --torch \
                 release`", build.variant);
        }
        exec.protect(&checkout.package_dir());
        exec.protect(&environment.prefix);
        let mut user = UserOptions::joined(&asked.shared.cmake_options);
        if let Some(other) = user.words().iter().find(|word| !word.starts_with("-D")) {
            refuse!(
                "FBGEMM's setup.py passes only -D options to CMake, not {other}";
                "leave it out of --cmake-options"
            );
        }
        let Some(compiler) = environment.find("c++") else {
            refuse!(
                "there is no c++ compiler";
                "create the environment with --compiler gcc, or {}", host::install_command("c++")
            );
        };
        let is_clang =
            exec.read(environment.command(&compiler).arg("--version"))?.contains("clang");

        let channel = asked.channel.unwrap_or(Channel::Nightly);
        let (major, minor) = python.version.series();
        let is_on = |name| variable(name).as_deref() == Some("1");
        let mut setup_arguments = vec![
            "--verbose".to_owned(),
            format!("--build-target={}", build.target),
            format!("--build-variant={}", build.variant),
            format!("--package_channel={channel}"),
            format!("--python-tag=py{major}{minor}"),
            format!("--plat-name=manylinux_2_28_{}", python.machine),
        ];
        if channel != Channel::Release || is_on("BUILD_DEBUG") {
            setup_arguments.push("--debug=1".to_owned());
        }
        if is_on("BUILD_INCLUDE_FB_ONLY") {
            setup_arguments.push("--use_fb_only".to_owned());
        }
        if is_clang && let Some(prefix) = compiler.ancestors().nth(2) {
            setup_arguments.push(format!("--cxxprefix={}", prefix.display()));
        }
        let hip = match build.variant {
            BuildVariant::Rocm => Some(gpu::hip_compiler(exec, environment, &mut user)?),
            _ => None,
        };
        let mut toolchain =
            Toolchain::resolve(exec, &asked.shared, hip.clone(), Some(environment))?;
        let mut options = CmakeOptions::new();
        options.user(&user);
        let build_dir = checkout.package_dir().join("_skbuild");
        let cxx = hip.as_ref().map_or(&compiler, |hip| &hip.cxx);
        let places = Places { checkout: &checkout.root, build_dir: &build_dir, compiler: cxx };
        toolchain.spread(exec, &asked.shared, &places)?;
        let jobs = match &toolchain.cluster {
            Some(cluster) => cluster.jobs(),
            None => asked.shared.local_jobs(exec)?,
        };
        let mut scripts = toolchain
            .store
            .is_some()
            .then(|| toolchain.launcher_scripts(&checkout.root, &build_dir));
        if let Some(scripts) = &mut scripts {
            scripts.define_launcher(&mut options, "CMAKE_C_COMPILER_LAUNCHER");
            scripts.define_launcher(&mut options, "CMAKE_CXX_COMPILER_LAUNCHER");
        }
        let gpu = GpuBuild {
            site,
            build,
            allow_mismatch,
            allow_dropped_gpus: asked.allow_dropped_gpus,
            setup_py: &setup_py,
            named: asked.gpu_targets.as_ref(),
            setup_arguments: &mut setup_arguments,
            options: &mut options,
            toolchain: &mut toolchain,
            scripts: scripts.as_mut(),
        };
        let mut targets = None;
        match (build.variant, &hip) {
            (_, Some(hip)) => targets = Some(gpu.for_rocm(exec, hip, &user)?),
            (BuildVariant::Cuda, _) => gpu.for_cuda(exec, &compiler, is_clang)?,
            _ if asked.gpu_targets.is_some() => {
                refuse!("--gpu-targets means nothing for {build}"; "leave it out, or choose a GPU with --target")
            }
            _ => {}
        }
        let mut planned = SourceBuild {
            site,
            checkout,
            build,
            allow_mismatch,
            setup_arguments,
            options,
            toolchain,
            scripts,
            targets,
        };
        for file in cmake::required_files(&planned.options, Start::Unknown)? {
            exec.protect(&file);
        }
        for old in earlier_output(&checkout.package_dir())? {
            exec.check_deletable(&old, Ours::Listed(&old))?;
        }
        planned.tell_scikit_build(jobs);
        Ok(planned)
    }

    /// Uses variables, since scikit-build 1.0 takes neither -D nor -j on setup.py's command line, and
    /// setup.py overwrites CMAKE_BUILD_PARALLEL_LEVEL.
    fn tell_scikit_build(&mut self, jobs: Jobs) {
        let environment = &self.site.environment;
        // SKBUILD_CONFIGURE_OPTIONS hides CMAKE_ARGS, in which conda's compilers have their settings.
        let inherited = ["SKBUILD_CONFIGURE_OPTIONS", "CMAKE_ARGS"]
            .into_iter()
            .find_map(|name| shlex::split(&environment.variable(name)?));
        let mut configuring = inherited.unwrap_or_default();
        configuring.retain(|word| !word.contains("CMAKE_INSTALL_PREFIX"));
        configuring.extend(self.options.argv());
        let building =
            environment.variable("SKBUILD_BUILD_OPTIONS").into_iter().chain([format!("-j{jobs}")]);
        let variables = &mut self.toolchain.environment;
        variables.set("SKBUILD_CONFIGURE_OPTIONS", join(configuring.iter().map(quote), " "));
        variables.set("SKBUILD_BUILD_OPTIONS", join(building, " "));
    }

    pub fn expected(&self) -> Expected {
        Expected {
            build: Some(self.build),
            allow_mismatch: self.allow_mismatch,
            is_built_here: true,
        }
    }

    /// Returns the new wheel in `fbgemm_gpu/dist`, or `None` in a dry run. The log is named after
    /// `command`, and the caller keeps the checkout locked while it needs the wheel.
    pub fn run_as(
        &self,
        exec: &Executor,
        command: &str,
        index: &Index,
    ) -> Result<(Option<PathBuf>, Lock)> {
        let lock = exec.lock(&bucket::lock_file_for(&self.checkout.root))?;
        exec.log_as(command);
        exec.step("prepare build", || self.prepare(exec, index))?;
        let staging = self.checkout.package_dir().join("dist/.xtask-new");
        let (dir, build) = (self.checkout.package_dir(), || self.build_wheel(exec, &staging));
        exec.step("build wheel", || exec.watching_downloads(&dir, MayChange::Anything, build))?;
        let wheel = exec.step("check wheel", || {
            exec.observe("which wheel was built", || self.accept_wheel(exec, &staging))
        })?;
        if let Some(wheel) = &wheel {
            self.site.check_wheel(exec, wheel, self.expected()).map_err(no_longer_a_refusal)?;
        }
        Ok((wheel, lock))
    }

    fn build_wheel(&self, exec: &Executor, staging: &Path) -> Result<()> {
        let dir = self.checkout.package_dir();
        // scikit-build would keep old options and old installed files. The caches keep the objects.
        for old in earlier_output(&dir)? {
            exec.delete(&old, Ours::Listed(&old))?;
        }
        exec.discard(staging, Ours::Named)?;
        // The package reads the first target file that it finds, and setup.py removes none.
        for stale in files::every_match(&dir, "fbgemm_gpu/docs/target.*.json.py")? {
            exec.delete(&stale, Ours::Listed(&dir))?;
        }
        let mut command = self.site.environment.python();
        command.current_dir(&dir);
        command.args(["-m", "build", "--wheel", "--no-isolation", "--outdir"]).arg(staging);
        for argument in &self.setup_arguments {
            command.arg(format!("--config-setting=--build-option={argument}"));
        }
        self.toolchain.environment.apply(&mut command);
        self.toolchain.compile_environment.apply(&mut command);
        let ninja = self.site.environment.find("ninja").unwrap_or_default();
        let logs = CMAKE_DIRS.map(|dir| format!("{dir}/.ninja_log"));
        let timed = TimedBuild {
            name: "",
            logs: &logs.each_ref().map(String::as_str),
            dir: &dir,
            ninja: &ninja,
            targets: &[],
            toolchain: &self.toolchain,
        };
        let mut run = |variables: &Variables| {
            exec.run_showing(variables.apply(&mut command), self.toolchain.shown())
        };
        timed.run(exec, |_| match &self.scripts {
            Some(scripts) => scripts.run(exec, ("", Stage::Compile), run).0,
            None => run(&Variables::default()),
        })
    }

    /// Checks the build, and moves its wheel from `staging` to `dist`.
    fn accept_wheel(&self, exec: &Executor, staging: &Path) -> Result<PathBuf> {
        let (dir, environment) = (self.checkout.package_dir(), &self.site.environment);
        let [made] = &files::matching(staging, "*.whl")[..] else {
            fail!("the build succeeded, and did not leave one wheel in {}", staging.display())
        };
        self.check_symbols(exec)?;
        // setup.py configures and compiles in one step, so the build rules can only be read now.
        if let Some(targets) = &self.targets {
            for tree in CMAKE_DIRS.iter().flat_map(|pattern| files::matching(&dir, pattern)) {
                targets.run(exec, &tree, self.toolchain.hip.as_ref())?;
            }
        }
        let wheel = dir.join("dist").join(paths::name_of(made));
        exec.rename(made, &wheel)?;
        exec.discard(staging, Ours::Named)?;
        if let Some(auditwheel) = environment.find("auditwheel") {
            // auditwheel's status is ignored, since it fails for want of torch's libraries.
            let mut command = environment.command(auditwheel);
            exec.attempt(command.arg("show").arg(&wheel), Default::default())?;
        }
        Ok(wheel)
    }

    fn prepare(&self, exec: &Executor, index: &Index) -> Result<()> {
        let root = &self.checkout.root;
        if root.join(".gitmodules").exists() && is_repository(exec, root)? {
            exec.run(git(root, ["submodule", "sync"]))?;
            network::run(exec, &mut git(root, ["submodule", "update", "--init", "--recursive"]))?;
        }
        self.site.install_beside_torch(exec, self.checkout.requirements(), &["build"])?;
        // A GPU torch from a wheel brings the Triton that fits it, which must stay.
        let has_triton = self.site.python.distributions.keys().any(|name| name.contains("triton"));
        let name = match self.build.variant {
            BuildVariant::Cuda if !has_triton => "pytorch-triton",
            BuildVariant::Rocm if !has_triton => "pytorch-triton-rocm",
            _ => return Ok(()),
        };
        match self.checkout.triton_pin()? {
            Some(pin) if *index != Index::Pypi => {
                let triton = index.requirement(name.to_owned(), &pin, None);
                let installer = Installer::find(&self.site.environment)?;
                installer.install(exec, triton.url.as_deref(), &triton.arguments())
            }
            _ => self.site.install_beside_torch(exec, None, &["triton"]),
        }
    }

    /// A build whose source list lost a file still links.
    fn check_symbols(&self, exec: &Executor) -> Result<()> {
        let mut missing = match (self.build.target, self.build.variant) {
            (_, BuildVariant::Docs) => vec![],
            (Target::Default, BuildVariant::Cpu) => {
                vec!["asynchronous_inclusive_cumsum_cpu", "jagged_2d_to_dense"]
            }
            (Target::Default, _) => vec![
                "asynchronous_inclusive_cumsum_cpu",
                "jagged_2d_to_dense",
                "asynchronous_inclusive_cumsum_gpu",
                "merge_pooled_embeddings",
            ],
            (Target::Genai, BuildVariant::Cuda) => vec!["per_tensor_quantize_i8", "car_init"],
            (Target::Genai, _) => vec!["per_tensor_quantize_i8"],
            (Target::Hstu, _) => vec!["hstu::set_params_fprop"],
        };
        let environment = &self.site.environment;
        let chosen = environment.variable("NM").and_then(|nm| environment.find(&nm));
        let nm = chosen.map_or_else(|| host::require("nm"), Ok)?;
        let dir = self.checkout.package_dir();
        let libraries_in = |pattern| files::matching(&dir, &format!("{pattern}/**/*.so"));
        for library in BUILD_DIRS.iter().flat_map(libraries_in) {
            let exported = exec.read(cmd!("{nm} --dynamic --demangle --defined-only {library}"))?;
            missing.retain(|symbol| !exported.contains(&format!("fbgemm_gpu::{symbol}")));
        }
        if !missing.is_empty() {
            fail!(
                "no library of the build exports fbgemm_gpu::{}", join(missing, " or ");
                "check that --target fits this checkout"
            );
        }
        Ok(())
    }
}
