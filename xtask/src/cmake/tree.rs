//! Running CMake and the build tool in one build directory.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::proof::{self, Outside, Place, Proof};
use super::rules::NamedInRules;
use super::steps::{Phases, Steps};
use super::{CmakeOptions, Generator, Measured, Toolchain};
use crate::base::paths;
use crate::base::variables::variable;
use crate::diagnose::Circumstances;
use crate::exec::{Ended, Executor, Watch};
use crate::host::{self, Jobs, git};

/// In bytes. It leaves room for what was deleted since the disk filled up.
const NEARLY_NO_SPACE: u64 = 4 << 20;

/// RHEL and CentOS 7 call a usable CMake `cmake3`.
pub fn program() -> Result<&'static str> {
    match host::find_any(&["cmake", "cmake3"]) {
        Some(_) if host::find("cmake3").is_some() && Path::new("/etc/redhat-release").exists() => {
            Ok("cmake3")
        }
        Some(program) => Ok(program),
        None => host::require("cmake").map(|_| "cmake"),
    }
}

pub struct BuildTree {
    pub cmake: &'static str,
    pub source: PathBuf,
    pub dir: PathBuf,
    pub generator: Generator,
    pub options: CmakeOptions,
    pub toolchain: Toolchain,
    /// Once a HIP project is configured.
    pub(super) proof: RefCell<Option<Proof>>,
    steps: Option<Steps>,
    /// For the summary, once CMake has run.
    configure_time: RefCell<Option<String>>,
}

/// One run of the build tool.
#[derive(Clone, Copy, Default)]
pub struct Compile<'a> {
    /// Tells it from the command's other builds in the summary.
    pub name: &'a str,
    pub target: Option<&'a str>,
    /// Without it the tool decides.
    pub jobs: Option<Jobs>,
    pub is_verbose: bool,
}

impl BuildTree {
    pub fn new(
        source: &Path,
        dir: &Path,
        generator: Generator,
        mut options: CmakeOptions,
        toolchain: Toolchain,
    ) -> Result<BuildTree> {
        toolchain.define_launchers(&mut options, &["C", "CXX"]);
        let steps = toolchain.cache.zip(toolchain.step_cache.as_ref()).map(|(cache, store)| {
            Steps::plan(source, dir, cache, store, &toolchain.hooks, &mut options)
        });
        if toolchain.hip.is_some() {
            // The linker's list names clang's deleted temporary files, so every build would link again.
            options.switch("CMAKE_LINK_DEPENDS_USE_LINKER", false);
        }
        Ok(BuildTree {
            cmake: program()?,
            source: source.into(),
            dir: dir.into(),
            generator,
            options,
            toolchain,
            steps,
            proof: RefCell::default(),
            configure_time: RefCell::default(),
        })
    }

    pub fn arguments(&self) -> Vec<String> {
        [format!("-G{}", self.generator.name())].into_iter().chain(self.options.argv()).collect()
    }

    /// `None` for a project with no HIP.
    pub(super) fn place(&self) -> Option<Place> {
        let rocm = self.toolchain.hip.as_ref()?.rocm.root.clone();
        let prefix = self.options.value("CMAKE_INSTALL_PREFIX");
        let prefix = prefix.map(|prefix| paths::absolute_from(&self.dir, prefix.as_ref()));
        let timings = self.toolchain.timings_dir.as_ref().map(paths::absolute);
        // The parent also holds the other build type, and the logs.
        let written = [self.dir.clone()]
            .into_iter()
            .chain(self.dir.parent().map(Path::to_owned))
            .chain(prefix)
            .chain(timings);
        let holds_sources =
            |dir: &PathBuf| self.source.starts_with(dir) || dir.join("CMakeLists.txt").exists();
        let outputs = written.filter(|dir| dir.starts_with(&self.source) && !holds_sources(dir));
        let outputs = outputs.chain([self.dir.clone()]).flat_map(|dir| [paths::resolve(&dir), dir]);
        Some(Place {
            source: self.source.clone(),
            dir: self.dir.clone(),
            rocm,
            outputs: crate::base::text::unique(outputs),
            arguments: self.arguments(),
        })
    }

    /// What the configured tree takes from outside its sources.
    pub fn outside_inputs(&self) -> Outside {
        self.proof.borrow().as_ref().map(|proof| proof.outside().clone()).unwrap_or_default()
    }

    /// Returns the definitions that the project never read.
    pub(super) fn run_cmake(&self, exec: &Executor, arguments: &[String]) -> Result<Vec<String>> {
        let BuildTree { cmake, source, dir, .. } = self;
        let mut command = cmd!("{cmake} {arguments...} -S {source} -B {dir}");
        self.in_tree(&mut command);
        let phases = self.start_steps(exec)?;
        if let (Some(steps), Some(hip), Some(_)) = (&self.steps, &self.toolchain.hip, &phases)
            // What is behind any other compiler's name is known only when CMake has run.
            && hip.cxx.starts_with(&hip.rocm.root)
        {
            steps.variables_for_probes(&self.options).apply(&mut command);
        }
        let ended = exec.attempt(&mut command, Watch::default())?;
        self.configure_time.replace(phases.map(|phases| phases.of_cmake(exec)).transpose()?);
        // CMake names its files relative to the source directory.
        exec.report.locate(&ended.digest, source);
        Ok(self.checked(ended, None)?.digest.unused_definitions().to_vec())
    }

    /// Puts the scripts in place. `None` where nothing will go through them.
    fn start_steps(&self, exec: &Executor) -> Result<Option<Phases<'_>>> {
        let Some(steps) = &self.steps else { return Ok(None) };
        steps.write(exec)?;
        (!exec.is_dry_run()).then(|| Phases::start(exec, steps.dir())).transpose()
    }

    /// Builds, and reports where the time went.
    pub fn compile(&self, exec: &Executor, compile: Compile) -> Result<()> {
        let phases = if exec.is_dry_run() { None } else { self.start_steps(exec)? };
        let _in_use = match (&self.steps, &phases) {
            (Some(steps), Some(_)) => steps.use_store(exec)?,
            _ => None,
        };
        let built = self.compile_measured(exec, compile);
        // Also after a failure, but never in its place.
        let lines = phases.and_then(|phases| phases.of_build(exec).ok()).unwrap_or_default();
        let configured = self.configure_time.take().map(|time| ("configure", time));
        for (label, value) in configured.into_iter().chain(lines) {
            exec.report.fact(format!("{} {label}", compile.name).trim(), value);
        }
        built
    }

    fn compile_measured(&self, exec: &Executor, compile: Compile) -> Result<()> {
        let measured = Measured {
            name: compile.name,
            logs: &[".ninja_log"],
            dir: &self.dir,
            ninja: "ninja".as_ref(),
            target: compile.target,
            options: &self.options,
            toolchain: &self.toolchain,
        };
        measured.run(exec, |variables| {
            let build = || self.run_tool(exec, compile, variables).map(drop);
            let proof = self.proof.borrow().clone();
            let (Some(place), Some(mut proof), false) = (self.place(), proof, exec.is_dry_run())
            else {
                return build();
            };
            let has_rewritten_an_input = proof::watch_build(exec, &place, &mut proof, build)?;
            // Ninja looks at its inputs only when it starts.
            if has_rewritten_an_input && self.generator == Generator::Ninja {
                exec.report
                    .note("the build has rewritten one of its sources, so Ninja runs once more");
                proof::watch_build(exec, &place, &mut proof, build)?;
            }
            self.proof.replace(Some(proof));
            Ok(())
        })
    }

    /// For a target such as `install` or `package`, once everything is compiled.
    pub fn finish(&self, exec: &Executor, compile: Compile) -> Result<()> {
        for package in self.run_tool(exec, compile, &[])?.digest.packages() {
            exec.report.fact("package", package);
        }
        Ok(())
    }

    /// Calls the build tool itself: `cmake --build` would not pass on a signal.
    fn run_tool(
        &self,
        exec: &Executor,
        compile: Compile,
        variables: &[(&str, String)],
    ) -> Result<Ended> {
        let Compile { target, jobs, is_verbose, .. } = compile;
        let program = self.generator.program();
        let verbose = is_verbose.then_some(if self.generator == Generator::Ninja {
            "-v"
        } else {
            "VERBOSE=1"
        });
        let job_words = jobs.into_iter().flat_map(|jobs| ["-j".to_owned(), jobs.to_string()]);
        let mut command = cmd!("{program} {verbose...} {job_words...} {target...}");
        self.in_tree(&mut command).envs(variables.iter().cloned());
        if let Some(steps) = &self.steps {
            steps.variables().apply(&mut command);
        }
        if self.generator == Generator::Make {
            // Keeps each command's output in one piece. A Make too old for that does not read this variable.
            let users = variable("GNUMAKEFLAGS").unwrap_or_default();
            command.env("GNUMAKEFLAGS", format!("--output-sync=line {users}").trim_end());
        }
        let ended =
            self.while_marked_busy(exec, || exec.attempt(&mut command, Watch::default()))?;
        exec.report.locate(&ended.digest, &self.dir);
        self.checked(ended, jobs)
    }

    /// A failure's cures fit this build.
    fn checked(&self, ended: Ended, jobs: Option<Jobs>) -> Result<Ended> {
        if ended.succeeded() {
            return Ok(ended);
        }
        let mut failure = ended.failure_in(&Circumstances {
            jobs: jobs.map(|jobs| jobs.0),
            gpu_targets: NamedInRules::of(&self.dir).ok().map(|named| named.all().count()),
            rocm: self.toolchain.hip.as_ref().map(|hip| hip.rocm.root.as_path()),
        });
        let is_named =
            |submodule: &String| failure.details.iter().any(|line| line.contains(submodule));
        if git::empty_submodules(&self.source).iter().any(is_named) {
            failure.help.push(git::submodule_cure(&self.source));
        }
        // CMake 4 writes empty files on a full disk and succeeds, so no tool names the cause.
        if failure.help.is_empty()
            && crate::host::free_space(&self.dir).is_some_and(|bytes| bytes < NEARLY_NO_SPACE)
        {
            failure.details.push(format!("No space left on device in {}", self.dir.display()));
            failure.help.push(crate::diagnose::FULL_DISK_CURE.to_owned());
        }
        Err(failure.into())
    }

    fn in_tree<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let keys =
            self.proof.borrow().as_ref().map(|proof| proof.keys().clone()).unwrap_or_default();
        self.toolchain.variables_with(&keys).apply(command).current_dir(&self.dir)
    }
}
