//! Building a library's working tree from a recipe: configure, compile, install and package.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::{
    Cache, CmakeOptions, Generator, GeneratorWish, LAUNCHER_VARIABLES, Start, check_path,
    required_files, required_programs,
};
use crate::exec::{Executor, Lock, Ours};
use crate::host::Jobs;
use crate::library::dependency::{check, stage};
use crate::library::protected::{ProtectedInput, inputs_inside};
use crate::library::real_source::{Copies, write_compile_commands};
use crate::library::{
    BuildContext, BuildRequest, BuildTree, Fit, Keep, LibraryVariables, TargetCheck, Toolchain,
};
use crate::reuse::cluster::Places;
use crate::reuse::manifest::Dependency;
use crate::reuse::scripts::{Hook, is_launcher_script};
use crate::rocm::HipCompiler;

/// All that a library decides about one build.
pub struct Recipe {
    /// The context's options, with the library's own added.
    pub options: CmakeOptions,
    pub hip: HipCompiler,
    pub targets: TargetCheck,
    pub hooks: Vec<Hook>,
    pub variables: LibraryVariables,
    pub needs_ninja: bool,
    /// The most compilers to run at once if the user names no number.
    pub job_limit: Option<usize>,
    pub installs: bool,
    pub packages: bool,
    pub dependencies: Dependencies,
}

/// What `--with` adds to a build.
#[derive(Default)]
pub struct Dependencies {
    /// These are brought up to date and staged first, in this order.
    pub trees: Vec<WorkingTree>,
    pub taken: Vec<Dependency>,
}

/// A build that can start, since nothing is left to refuse.
pub struct WorkingTree {
    pub tree: BuildTree,
    keep: Keep,
    copies: Copies,
    targets: TargetCheck,
    jobs: Jobs,
    /// CMake's targets that are to be built. With none, all are.
    chosen: Vec<String>,
    configures_only: bool,
    installs_in: Option<PathBuf>,
    packages: bool,
    dependencies: Vec<WorkingTree>,
}

impl AsRef<WorkingTree> for WorkingTree {
    fn as_ref(&self) -> &WorkingTree {
        self
    }
}

impl WorkingTree {
    pub fn new(exec: &Executor, context: &BuildContext, recipe: Recipe) -> Result<WorkingTree> {
        let BuildContext { flags, source, dir, keep, jobs, .. } = context;
        let Recipe { mut options, targets, dependencies, .. } = recipe;
        let installs_in =
            recipe.installs.then(|| checked_destination(dir, &options)).transpose()?;
        let copies = Copies::of(dir)?;
        copies.refuse_edits()?;
        options.default_value("CMAKE_EXPORT_COMPILE_COMMANDS", "ON");
        let start = Start::Tree { source, dir };
        let mut required = required_files(&options, start)?;
        // A cache that stays has its programs already, whatever the variables say.
        if context.kept_cache().is_none() {
            required.extend(required_programs(&options, Some(context.rocm()), start)?);
        }
        let compiler = recipe.hip.cxx.clone();
        let mut toolchain = Toolchain {
            hooks: recipe.hooks,
            library_variables: recipe.variables,
            notes_inputs: *keep == Keep::WhatIsSafe,
            dependencies: dependencies.taken,
            ..Toolchain::resolve(exec, &context.build_flags, Some(recipe.hip), None)?
        };
        for (name, value) in &context.presets_variables {
            toolchain.compile_environment.set(name, value);
        }
        if let (Some(kept), None) = (context.kept_cache(), &toolchain.store) {
            // An earlier run's launcher would otherwise outlive `--no-compiler-cache`.
            for name in LAUNCHER_VARIABLES {
                if kept.value(name).is_some_and(is_launcher_script) {
                    options.text(name, "");
                }
            }
        }
        options.must_be_read = !flags.allow_unused_flags;
        if options.must_be_read && context.kept_cache().is_some() {
            options.uncache_demands();
        }
        // Only Ninja keeps the log from which a timeline is made.
        let needs_ninja = recipe.needs_ninja || flags.build.timings.is_some();
        let generator = choose_generator(exec, context, needs_ninja)?;
        let places = Places { checkout: source, build_dir: dir, compiler: &compiler };
        toolchain.spread(exec, &context.build_flags, &places)?;
        let mut tree = BuildTree::new(source, dir, generator, options, toolchain)?;
        tree.local_gpus = (targets.fit == Fit::LocalGpu).then(|| targets.asked.clone());
        protect_inputs(exec, &tree, required, *keep)?;
        let jobs = match (flags.build.jobs, recipe.job_limit) {
            (None, Some(limit)) => Jobs(jobs.0.min(limit)),
            _ => *jobs,
        };
        Ok(WorkingTree {
            tree,
            keep: *keep,
            copies,
            targets,
            jobs,
            chosen: flags.target.clone(),
            configures_only: flags.configure_only,
            installs_in,
            packages: recipe.packages,
            dependencies: dependencies.trees,
        })
    }

    /// Plans, takes the directory's lock, and starts its log.
    pub fn enter<P: AsRef<WorkingTree>>(
        exec: &Executor,
        resolve: impl Fn() -> Result<P>,
    ) -> Result<(P, Lock)> {
        let mut plan = resolve()?;
        let dir = plan.as_ref().tree.dir.clone();
        let lock_file = lock_file_of(&dir);
        let lock = match exec.try_lock(&lock_file)? {
            Some(lock) => lock,
            None => {
                let lock = exec.lock(&lock_file)?;
                // The run that we waited for has changed the tree that the plan rests on.
                plan = resolve()?;
                lock
            }
        };
        plan.as_ref().tree.toolchain.hip.iter().for_each(|hip| hip.report(exec));
        start_log(exec, &dir);
        Ok((plan, lock))
    }

    pub fn build(&self, exec: &Executor) -> Result<()> {
        self.build_for(exec, self.installs_in.is_some())
    }

    fn build_for(&self, exec: &Executor, will_install: bool) -> Result<()> {
        self.dependencies.iter().try_for_each(|dependency| dependency.build_and_stage(exec))?;
        let (tree, all) = (&self.tree, self.request());
        for Dependency { named, .. } in &tree.toolchain.dependencies {
            exec.report.fact(format!("{} with", tree.name).trim(), named.display());
        }
        let configure = || {
            self.copies.discard_changed(exec, &tree.dir)?;
            tree.configure(exec, self.keep, Some(&self.targets))?;
            Copies::discard_unknown(exec, &tree.dir, &tree.originals.borrow())?;
            tree.require_targets(exec, &self.chosen)?;
            if will_install {
                tree.require_step(exec, "install", "install()")?;
            }
            if self.packages {
                tree.require_step(exec, "package", "include(CPack)")?;
            }
            self.serve_editors(exec, false)
        };
        let explain = |error| tree.explain_unreadable(error);
        exec.step(&self.step_name("configure"), || configure().map_err(explain))?;
        if self.configures_only {
            return Ok(());
        }
        exec.step(&self.step_name("compile"), || {
            let compiled = tree.compile(exec, all);
            let has_new_copies = Copies::update(exec, &tree.dir, &tree.originals.borrow());
            compiled.and(has_new_copies.and_then(|are_new| self.serve_editors(exec, are_new)))?;
            if exec.is_dry_run() {
                return Ok(());
            }
            check::loading(exec, &tree.dir, &tree.tracked.borrow().manifest)
        })?;
        if let Some(destination) = &self.installs_in {
            exec.step(&self.step_name("install"), || tree.finish(exec, "install", all))?;
            if tree.options.value("CMAKE_INSTALL_PREFIX").is_some() {
                exec.report.fact("installed in", destination.display());
            }
        }
        if self.packages {
            exec.step("package", || tree.finish(exec, "package", all))?;
        }
        Ok(())
    }

    /// Where another build finds this library once it is staged.
    pub fn stage(&self) -> PathBuf {
        stage::stage_of(&self.tree.dir)
    }

    fn build_and_stage(&self, exec: &Executor) -> Result<()> {
        let dir = &self.tree.dir;
        let _lock = exec.lock(&lock_file_of(dir))?;
        self.build_for(exec, true)?;
        let install = |root: &Path| self.tree.install_below(exec, root, self.request());
        exec.step(&self.step_name("stage"), || stage::update(exec, dir, install))
    }

    fn request(&self) -> BuildRequest<'_> {
        BuildRequest { jobs: Some(self.jobs), targets: &self.chosen, name: &self.tree.name }
    }

    fn step_name(&self, verb: &str) -> String {
        format!("{verb} {}", self.tree.name).trim_end().to_owned()
    }

    fn serve_editors(&self, exec: &Executor, has_new_copies: bool) -> Result<()> {
        let BuildTree { source, dir, originals, .. } = &self.tree;
        if exec.is_dry_run() {
            return Ok(());
        }
        write_compile_commands(exec, source, dir, &originals.borrow(), has_new_copies)
    }
}

pub fn lock_file_of(dir: &Path) -> PathBuf {
    dir.with_file_name(format!(".xtask-{}.lock", paths::name_of(dir)))
}

pub(super) fn start_log(exec: &Executor, dir: &Path) {
    exec.log_to(&dir.with_file_name(format!("xtask-{}.log", paths::name_of(dir))));
    exec.report.fact("build directory", dir.display());
}

/// Returns where the files will be installed. Refuses a place that cannot be written.
fn checked_destination(dir: &Path, options: &CmakeOptions) -> Result<PathBuf> {
    let named = options.value("CMAKE_INSTALL_PREFIX").unwrap_or(".");
    let prefix = paths::absolute_from(dir, named.as_ref());
    check_path("the prefix", &prefix)?;
    let destination = match variable("DESTDIR") {
        Some(staging) => {
            paths::absolute_from(dir, format!("{staging}{}", prefix.display()).as_ref())
        }
        None => prefix,
    };
    paths::require_writable_dir(&destination, "the prefix", "choose another with --prefix DIR")?;
    Ok(destination)
}

fn choose_generator(
    exec: &Executor,
    context: &BuildContext,
    needs_ninja: bool,
) -> Result<Generator> {
    let wish = match (needs_ninja, context.flags.ninja) {
        (true, _) => GeneratorWish::Ninja,
        (false, true) => GeneratorWish::NinjaIfThere,
        (false, false) => GeneratorWish::Usual,
    };
    let user = context.options.users();
    // A build that inherits its options also inherits its generator, unless it asks for one.
    let is_asked_for = wish != GeneratorWish::Usual || user.generator().is_some();
    let earlier = if is_asked_for { context.kept_cache() } else { context.earlier_cache.as_ref() };
    Generator::choose(exec, user, wish, earlier)
}

/// Refuses now if the tree is certain to be deleted. Where that is decided later, the deletion
/// itself refuses, so that a build with nothing to do does not pay for a walk through the tree.
fn protect_inputs(
    exec: &Executor,
    tree: &BuildTree,
    required: Vec<PathBuf>,
    keep: Keep,
) -> Result<()> {
    let dir = &tree.dir;
    let inputs = inputs_inside(tree, required)?;
    for ProtectedInput { path, .. } in &inputs {
        exec.protect(path);
        // An input may be a link that leads out of the tree, and deleting the tree would delete the link.
        if !paths::resolve(path).starts_with(paths::resolve(dir)) {
            exec.protect(dir);
        }
    }
    let may_stay =
        keep == Keep::Everything || (keep == Keep::WhatIsSafe && Cache::file(dir).exists());
    if may_stay {
        return Ok(());
    }
    if let Some(ProtectedInput { path, role }) = inputs.first() {
        refuse!(
            "will not delete {} for a clean build: it holds {}, {role}", dir.display(), path.display();
            "use a place outside the build directory for that"
        );
    }
    exec.check_deletable(dir, Ours::Output(dir))
}
