//! Running CMake and the build tool in one build directory.

mod configure;
mod keep;
mod toolchain_check;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::keep::Tracked;
pub use self::keep::{Keep, last_options, why_outdated};
use crate::base::failure::{Failure, FailureKind, kind_of};
use crate::base::variables::variable;
use crate::cmake::{
    CmakeOptions, Generator, HIP_COMPILER, HIP_LAUNCHER, LAUNCHER_VARIABLES, NamedInRules,
    Originals, is_compiler_cache, quiet,
};
use crate::diagnose::Circumstances;
use crate::exec::{Ended, Executor, MayChange, Rewrite, Variables, Watch};
use crate::host::{Jobs, git};
use crate::library::real_source::RealPlaces;
use crate::library::{TimedBuild, Toolchain};
use crate::reuse::launcher::journal::ActionJournal;
use crate::reuse::scripts::LauncherScripts;
use crate::reuse::summary::Stage;
use crate::rocm::gpu::GpuTargets;

/// A disk with fewer free bytes counts as full. Some files may have been deleted since it filled up.
const NEARLY_NO_SPACE: u64 = 4 << 20;

pub struct BuildTree {
    /// The summary tells a dependency's lines from the library's own by this name.
    pub name: String,
    pub cmake: &'static str,
    pub source: PathBuf,
    pub dir: PathBuf,
    pub generator: Generator,
    pub options: CmakeOptions,
    pub toolchain: Toolchain,
    /// This machine's GPUs, if the build is for them. CMake may look for them by itself, so no option need name them.
    pub(super) local_gpus: Option<GpuTargets>,
    /// The arguments that a later run may inherit.
    pub(super) chosen_options: Vec<String>,
    pub(super) tracked: RefCell<Tracked>,
    /// These are known once the tree is configured.
    pub(super) originals: RefCell<Originals>,
    scripts: Option<LauncherScripts>,
}

/// One run of the build tool.
#[derive(Clone, Copy, Default)]
pub struct BuildRequest<'a> {
    /// The summary tells a command's builds apart by this name.
    pub name: &'a str,
    /// With none, everything is built.
    pub targets: &'a [String],
    /// Without a number, the build tool decides.
    pub jobs: Option<Jobs>,
}

impl BuildTree {
    pub fn new(
        source: &Path,
        dir: &Path,
        generator: Generator,
        mut options: CmakeOptions,
        toolchain: Toolchain,
    ) -> Result<BuildTree> {
        let chosen_options = options.inheritable();
        let of_hip = options.value(HIP_COMPILER).map(|_| HIP_LAUNCHER);
        let launchers = LAUNCHER_VARIABLES.into_iter().chain(of_hip);
        let mut scripts = None;
        if toolchain.store.is_some() || toolchain.notes_inputs {
            let scripts = scripts.insert(toolchain.launcher_scripts(source, dir));
            for name in launchers {
                scripts.define_launcher(&mut options, name);
            }
            scripts.define_link_launcher(&mut options);
            toolchain.hooks.iter().try_for_each(|hook| scripts.add_hook(hook, &mut options))?;
        } else if !toolchain.is_left_to_project {
            // sccache breaks hipcc even when it reuses nothing.
            for name in launchers {
                if options.value(name).is_some_and(is_compiler_cache) {
                    options.overrule(name, "");
                }
            }
        }
        if toolchain.hip.is_some() {
            // The linker's list names clang's deleted temporary files, so every build would link again.
            options.switch("CMAKE_LINK_DEPENDS_USE_LINKER", false);
        }
        Ok(BuildTree {
            name: String::new(),
            cmake: crate::cmake::program()?,
            source: source.into(),
            dir: dir.into(),
            generator,
            options,
            toolchain,
            scripts,
            local_gpus: None,
            chosen_options,
            tracked: RefCell::default(),
            originals: RefCell::default(),
        })
    }

    /// Returns the definitions that the project never read, and what its test compiles did.
    pub(super) fn run_cmake(
        &self,
        exec: &Executor,
        own_arguments: &[String],
    ) -> (Result<Vec<String>>, ActionJournal) {
        let BuildTree { cmake, source, dir, .. } = self;
        let (generator, options) = (format!("-G{}", self.generator.name()), self.options.argv());
        let mut command =
            cmd!("{cmake} {generator} {options...} {own_arguments...} -S {source} -B {dir}");
        self.toolchain.environment.apply(&mut command).current_dir(dir);
        let (shown, rewrite) = (self.toolchain.shown(), &quiet::without_confirmations);
        let watch = Watch { shown, rewrite: Some(rewrite), ..Watch::default() };
        self.through_launcher(exec, (&self.name, Stage::Configure), |variables| {
            let run = || exec.attempt(variables.apply(&mut command), watch);
            let ended = exec.watching_downloads(dir, MayChange::Anything, run)?;
            // CMake names its files relative to the source directory.
            exec.report.locate(&ended.summary, source);
            Ok(self.checked(ended, None)?.summary.unused_definitions().to_vec())
        })
    }

    fn through_launcher<T>(
        &self,
        exec: &Executor,
        stage: (&str, Stage),
        work: impl FnOnce(&Variables) -> Result<T>,
    ) -> (Result<T>, ActionJournal) {
        match &self.scripts {
            Some(scripts) => scripts.run(exec, stage, work),
            None => (work(&Variables::default()), ActionJournal::default()),
        }
    }

    /// Builds, and reports where the time went.
    pub fn compile(&self, exec: &Executor, request: BuildRequest) -> Result<()> {
        let timed = TimedBuild {
            name: request.name,
            logs: &[".ninja_log"],
            dir: &self.dir,
            ninja: "ninja".as_ref(),
            targets: request.targets,
            toolchain: &self.toolchain,
        };
        timed.run(exec, |variables| self.run_tool(exec, request, Stage::Compile, variables))
    }

    /// Builds a target such as `install` or `package`, once everything is compiled.
    pub fn finish(&self, exec: &Executor, target: &str, request: BuildRequest) -> Result<()> {
        let request = BuildRequest { targets: &[target.to_owned()], ..request };
        self.run_tool(exec, request, Stage::Finish, &Variables::default())
    }

    /// Installs below `root` and nowhere else, whatever the prefix is.
    pub(super) fn install_below(
        &self,
        exec: &Executor,
        root: &Path,
        request: BuildRequest,
    ) -> Result<()> {
        let request = BuildRequest { targets: &["install".to_owned()], ..request };
        // With this variable CMake would install links to the tree, which a later build changes.
        self.run_tool(
            exec,
            request,
            Stage::Finish,
            Variables::default().set("DESTDIR", root).unset("CMAKE_INSTALL_MODE"),
        )
    }

    /// Calls the build tool itself: `cmake --build` would not pass on a signal.
    fn run_tool(
        &self,
        exec: &Executor,
        request: BuildRequest,
        stage: Stage,
        variables: &Variables,
    ) -> Result<()> {
        let BuildRequest { name, targets, jobs } = request;
        let jobs = self.toolchain.cluster.as_ref().map(|cluster| cluster.jobs()).or(jobs);
        let program = self.generator.program();
        let verbose_flag = if self.generator == Generator::Ninja { "-v" } else { "VERBOSE=1" };
        let verbose = self.toolchain.is_verbose.then_some(verbose_flag);
        let job_words = jobs.into_iter().flat_map(|jobs| ["-j".to_owned(), jobs.to_string()]);
        let mut command = cmd!("{program} {verbose...} {job_words...} {targets...}");
        for more in [&self.toolchain.environment, &self.toolchain.compile_environment, variables] {
            more.apply(&mut command).current_dir(&self.dir);
        }
        if self.generator == Generator::Make {
            // This keeps each command's output in one piece. A Make too old for the flag does not read this variable.
            let users = variable("GNUMAKEFLAGS").unwrap_or_default();
            command.env("GNUMAKEFLAGS", format!("--output-sync=line {users}").trim_end());
        }
        let originals = self.originals.borrow();
        let places = RealPlaces::new(&self.dir, &originals);
        let (shown, rewrite): (_, Rewrite) =
            (self.toolchain.shown(), &|output| places.rewrite(output));
        let watch = Watch { shown, rewrite: Some(rewrite), ..Watch::default() };
        let mut build = |variables: &Variables| {
            let run = || exec.attempt(variables.apply(&mut command), watch);
            let ended = exec.watching_downloads(&self.dir, MayChange::UntrackedFiles, run)?;
            exec.report.locate(&ended.summary, &self.dir);
            for package in self.checked(ended, jobs)?.summary.packages() {
                exec.report.fact("package", package);
            }
            anyhow::Ok(())
        };
        let build_whole = |variables: &Variables| {
            build(variables)?;
            if !self.must_run_ninja_again() {
                return Ok(());
            }
            exec.report.note("the build has rewritten one of its sources, so Ninja runs once more");
            build(variables)
        };
        self.build_tracked(exec, targets.is_empty(), || {
            self.through_launcher(exec, (name, stage), build_whole)
        })
    }

    /// Turns a failed run into an error whose cures fit this build.
    fn checked(&self, ended: Ended, jobs: Option<Jobs>) -> Result<Ended> {
        if ended.succeeded() {
            return Ok(ended);
        }
        let mut failure = ended.failure_in(&Circumstances {
            jobs: jobs.map(|jobs| jobs.0),
            gpu_targets: NamedInRules::of(&self.dir).ok().map(|named| named.all().count()),
            ..self.toolchain.hip.as_ref().map(|hip| hip.rocm.circumstances()).unwrap_or_default()
        });
        let is_named =
            |submodule: &String| failure.details.iter().any(|line| line.contains(submodule));
        let empty = git::empty_submodules(&self.source);
        if empty.iter().any(is_named) {
            failure.help.push(git::submodule_cure(&self.source, &empty));
        }
        if failure.help.is_empty() {
            failure = self.blaming_a_full_disk(failure);
        }
        Err(failure.into())
    }

    /// CMake 4 writes empty files on a full disk and succeeds, so no tool names the cause.
    fn blaming_a_full_disk(&self, mut failure: Failure) -> Failure {
        if crate::host::free_space(&self.dir).is_some_and(|bytes| bytes < NEARLY_NO_SPACE) {
            failure.details.push(format!("No space left on device in {}", self.dir.display()));
            failure.help.push(crate::diagnose::cure_for("No space left on device"));
        }
        failure
    }

    /// An error of our own in reading what CMake wrote may have the same cause.
    pub(super) fn explain_unreadable(&self, error: anyhow::Error) -> anyhow::Error {
        let failure =
            self.blaming_a_full_disk(Failure::new(FailureKind::Failed, format!("{error:#}")));
        if kind_of(&error).is_some() || failure.help.is_empty() { error } else { failure.into() }
    }
}
