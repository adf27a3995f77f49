//! Building a library's working tree: all that `build rccl` and `build rocfft` have in common.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::cmake::{
    Cache, CmakeOptions, Generator, GeneratorWish, LAUNCHER_VARIABLES, Start, UserOptions,
    check_path, required_files, required_programs,
};
use crate::exec::{Executor, Lock, Ours};
use crate::host::{self, Jobs};
use crate::library::protected::{Input, inputs_inside};
use crate::library::tree::last_options;
use crate::library::{
    BuildRequest, BuildTree, Fit, Keep, TargetCheck, Toolchain, TreeFlags, choose_rocm,
};
use crate::report::has_hidden_password;
use crate::reuse::manifest::Manifest;
use crate::reuse::scripts::{Hook, is_launcher_script};
use crate::rocm::{HipCompiler, Rocm};

/// A build that is being planned. The library adds its options, and then calls `finish`.
pub struct Draft<'a> {
    flags: &'a TreeFlags,
    source: &'a Path,
    pub dir: PathBuf,
    pub rocm: Rocm,
    pub options: CmakeOptions,
    pub keep: Keep,
    pub generator: GeneratorWish,
    pub jobs: Jobs,
    pub installs: bool,
    pub packages: bool,
    pub hooks: Vec<Hook>,
    /// The cache of a tree whose options are kept.
    inherited_cache: Option<Cache>,
}

/// A build that can start: nothing is left to refuse.
pub struct WorkingTree {
    pub tree: BuildTree,
    keep: Keep,
    targets: TargetCheck,
    jobs: Jobs,
    is_verbose: bool,
    installs_in: Option<PathBuf>,
    packages: bool,
}

pub struct BuildDir {
    /// Holds `release` and `debug`.
    pub parent: PathBuf,
    pub is_debug: bool,
    /// Whether to start from the options of the tree's last build, and keep of the tree what is safe.
    pub keeps_options: bool,
}

impl<'a> Draft<'a> {
    pub fn start(
        exec: &Executor,
        flags: &'a TreeFlags,
        source: &'a Path,
        dir: BuildDir,
        mut user: UserOptions,
    ) -> Result<Draft<'a>> {
        let BuildDir { parent, is_debug, keeps_options } = dir;
        let build_type = if is_debug { "Debug" } else { "Release" };
        let dir = parent.join(build_type.to_lowercase());
        exec.protect(source);
        check_path("the build directory", &dir)?;
        // The scripts own the checkout's `build`. Anywhere else, a folder may be called `release` by chance.
        if parent == source.join("build") {
            paths::require_writable_dir(
                &dir,
                "the build directory",
                "use a checkout that this user owns",
            )?;
        } else {
            paths::require_writable_dir(&dir, "the build directory", "choose another --build-dir")?;
            if !may_replace(&dir, source)? {
                refuse!(
                    "will not build in {}: it holds files, and is no build tree of this checkout", dir.display();
                    "choose another --build-dir, or empty it yourself"
                );
            }
        }
        let inherited =
            if keeps_options { inherited_options(&dir)? } else { UserOptions::default() };
        let inherited_cache =
            (!inherited.words().is_empty()).then(|| Cache::of(&dir)).transpose()?;
        if let (None, Some(root)) = (user.value("ROCM_PATH"), inherited.value("ROCM_PATH")) {
            user.0.insert(0, format!("-DROCM_PATH={root}"));
        }
        let rocm = choose_rocm(exec, &mut user)?;
        let mut options = CmakeOptions::new();
        options.inherit(inherited).user(&user).default_value("CMAKE_BUILD_TYPE", build_type);
        let keep = if flags.incremental || inherited_cache.is_some() {
            Keep::WhatIsSafe
        } else {
            Keep::Nothing
        };
        Ok(Draft {
            flags,
            source,
            dir,
            rocm,
            options,
            keep,
            generator: if flags.ninja { GeneratorWish::NinjaIfThere } else { GeneratorWish::Usual },
            jobs: host::compile_jobs(exec, flags.build.jobs)?,
            installs: false,
            packages: false,
            hooks: Vec::new(),
            inherited_cache,
        })
    }

    /// CMake's cache from an earlier run, if that is to stay as it is.
    pub fn kept_cache(&self) -> Result<Option<Cache>> {
        let is_kept = self.keep == Keep::Everything && Cache::file(&self.dir).exists();
        is_kept.then(|| Cache::of(&self.dir)).transpose()
    }

    pub fn finish(
        mut self,
        exec: &Executor,
        hip: HipCompiler,
        targets: TargetCheck,
    ) -> Result<WorkingTree> {
        let installs_in = self.installs.then(|| self.checked_destination()).transpose()?;
        let start = Start::Tree { source: self.source, dir: &self.dir };
        let mut required = required_files(&self.options, start)?;
        // A cache that stays has its programs already, whatever the variables say.
        if self.kept_cache()?.is_none() {
            required.extend(required_programs(&self.options, Some(&self.rocm), start)?);
        }
        let mut toolchain = Toolchain::resolve(exec, &self.flags.build, Some(hip), None)?;
        toolchain.hooks = std::mem::take(&mut self.hooks);
        toolchain.notes_inputs = self.keep == Keep::WhatIsSafe;
        let kept = self.kept_cache()?;
        if let (Some(kept), None) = (&kept, &toolchain.store) {
            // An earlier run's launcher would otherwise outlive `--no-compiler-cache`.
            let is_ours = |name: &&str| kept.value(name).is_some_and(is_launcher_script);
            for name in LAUNCHER_VARIABLES.into_iter().filter(is_ours) {
                self.options.text(name, "");
            }
        }
        let asks_for_generator =
            self.generator != GeneratorWish::Usual || self.options.users().generator().is_some();
        let kept = kept.or(self.inherited_cache.take().filter(|_| !asks_for_generator));
        let generator =
            Generator::choose(exec, self.options.users(), self.generator, kept.as_ref())?;
        let mut tree = BuildTree::new(self.source, &self.dir, generator, self.options, toolchain)?;
        tree.local_gpus = (targets.fit == Fit::LocalGpu).then(|| targets.asked.clone());
        protect_inputs(exec, &tree, required, self.keep)?;
        Ok(WorkingTree {
            tree,
            keep: self.keep,
            targets,
            jobs: self.jobs,
            is_verbose: self.flags.verbose,
            installs_in,
            packages: self.packages,
        })
    }

    /// Where the files will be installed, once that is known to be possible.
    fn checked_destination(&self) -> Result<PathBuf> {
        let named = self.options.value("CMAKE_INSTALL_PREFIX").unwrap_or(".");
        let prefix = paths::absolute_from(&self.dir, named.as_ref());
        check_path("the prefix", &prefix)?;
        let destination = match variable("DESTDIR") {
            Some(staging) => {
                paths::absolute_from(&self.dir, format!("{staging}{}", prefix.display()).as_ref())
            }
            None => prefix,
        };
        paths::require_writable_dir(
            &destination,
            "the prefix",
            "choose another with --prefix DIR",
        )?;
        Ok(destination)
    }
}

fn inherited_options(dir: &Path) -> Result<UserOptions> {
    let words = last_options(dir, Manifest::of(dir)?.as_ref())?;
    if let Some(word) = words.iter().find(|word| has_hidden_password(word)) {
        refuse!(
            "the last build in {} had {word}, and its password is no longer known", dir.display();
            "give the options again, with -t"
        );
    }
    Ok(UserOptions(words))
}

/// Whether `dir` is empty, or a tree that was configured from `source`.
fn may_replace(dir: &Path, source: &Path) -> Result<bool> {
    if files::entries(dir)?.is_empty() {
        return Ok(true);
    }
    let configured_from = match Cache::of(dir)?.value("CMAKE_HOME_DIRECTORY") {
        Some(home) => Some(PathBuf::from(home)),
        None => Manifest::of(dir)?.map(|manifest| manifest.source),
    };
    let is_ours =
        configured_from.is_some_and(|from| paths::resolve(&from) == paths::resolve(source));
    Ok(is_ours && !dir.join(".git").exists())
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
    for Input { path, .. } in &inputs {
        exec.protect(path);
        // A link out of the tree would go with it too.
        if !paths::resolve(path).starts_with(paths::resolve(dir)) {
            exec.protect(dir);
        }
    }
    let may_stay =
        keep == Keep::Everything || (keep == Keep::WhatIsSafe && Cache::file(dir).exists());
    if may_stay {
        return Ok(());
    }
    if let Some(Input { path, role }) = inputs.first() {
        refuse!(
            "will not delete {} for a clean build: it holds {}, {role}", dir.display(), path.display();
            "use a place outside the build directory for that"
        );
    }
    exec.check_deletable(dir, Ours::Output(dir))
}

impl AsRef<WorkingTree> for WorkingTree {
    fn as_ref(&self) -> &WorkingTree {
        self
    }
}

impl WorkingTree {
    /// Plans, takes the directory's lock, and starts its log.
    pub fn enter<P: AsRef<WorkingTree>>(
        exec: &Executor,
        resolve: impl Fn() -> Result<P>,
    ) -> Result<(P, Lock)> {
        let mut plan = resolve()?;
        let dir = plan.as_ref().tree.dir.clone();
        let name = paths::name_of(&dir);
        let lock_file = dir.with_file_name(format!(".xtask-{name}.lock"));
        let lock = match exec.try_lock(&lock_file)? {
            Some(lock) => lock,
            None => {
                let lock = exec.lock(&lock_file)?;
                // The run that we waited for has changed the tree that the plan rests on.
                plan = resolve()?;
                lock
            }
        };
        exec.log_to(&dir.with_file_name(format!("xtask-{name}.log")));
        plan.as_ref().tree.toolchain.hip.iter().for_each(|hip| hip.report(exec));
        exec.report.fact("build directory", dir.display());
        Ok((plan, lock))
    }

    pub fn build(&self, exec: &Executor) -> Result<()> {
        let tree = &self.tree;
        let all = BuildRequest {
            jobs: Some(self.jobs),
            is_verbose: self.is_verbose,
            ..BuildRequest::default()
        };
        exec.step("configure", || tree.configure(exec, self.keep, Some(&self.targets)))?;
        exec.step("compile", || tree.compile(exec, all))?;
        if let Some(destination) = &self.installs_in {
            exec.step("install", || {
                tree.finish(exec, BuildRequest { target: Some("install"), ..all })
            })?;
            if tree.options.value("CMAKE_INSTALL_PREFIX").is_some() {
                exec.report.fact("installed in", destination.display());
            }
        }
        if self.packages {
            let package = BuildRequest { target: Some("package"), is_verbose: false, ..all };
            exec.step("package", || tree.finish(exec, package))?;
        }
        Ok(())
    }
}
