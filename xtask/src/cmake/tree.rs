//! Configuring and building one build directory.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Cache, CmakeOptions};
use crate::base::variables::variable;
use crate::cmake::timings::Measured;
use crate::diagnose::Circumstances;
use crate::exec::{Ended, Executor, Variables, Watch};
use crate::host::{self, Jobs, git};
use crate::rocm::Toolchain;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    Make,
    Ninja,
}

impl Generator {
    pub fn named(name: &str) -> Result<Generator> {
        match name {
            "Unix Makefiles" => Ok(Generator::Make),
            "Ninja" => Ok(Generator::Ninja),
            _ => {
                refuse!("cannot build with the generator {name:?}"; "use Ninja or 'Unix Makefiles'")
            }
        }
    }

    /// The generator that an earlier run left in `build_dir`.
    pub fn of(build_dir: &Path) -> Option<Generator> {
        Generator::named(Cache::of(build_dir).value("CMAKE_GENERATOR")?).ok()
    }

    pub fn name(self) -> &'static str {
        match self {
            Generator::Make => "Unix Makefiles",
            Generator::Ninja => "Ninja",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Generator::Make => "make",
            Generator::Ninja => "ninja",
        }
    }
}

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

/// Refuses a path that CMake would split, or that its generated commands would expand.
pub fn check_path(what: &str, path: &Path) -> Result<()> {
    let Some(text) = path.to_str() else {
        refuse!("{what} {} is not valid UTF-8", path.display(); "use another path");
    };
    match text.chars().find(|c| ";\"$`\\\n".contains(*c)) {
        Some(bad) => {
            refuse!("CMake cannot work with {bad:?} in {what} {text}"; "use a path without that character")
        }
        None => Ok(()),
    }
}

pub struct BuildTree {
    pub cmake: &'static str,
    pub source: PathBuf,
    pub dir: PathBuf,
    pub generator: Generator,
    pub options: CmakeOptions,
    /// For CMake and the build tool alike.
    pub environment: Variables,
    /// For a project that is built with ROCm.
    pub hip: Option<Toolchain>,
    /// Differs whenever the old objects must not be kept, as for another compiler.
    pub toolchain: String,
}

impl BuildTree {
    pub fn arguments(&self) -> Vec<String> {
        [format!("-G{}", self.generator.name())].into_iter().chain(self.options.argv()).collect()
    }

    /// Runs CMake, and returns the definitions that the project never read.
    pub fn configure(&self, exec: &Executor) -> Result<Vec<String>> {
        let was_fresh = !Cache::file(&self.dir).exists();
        self.prepare_record(exec)?;
        let unused = self.run_cmake(exec, &self.arguments())?;
        // A cache that was not fresh may remember more than was passed, so it earns no new record.
        if was_fresh {
            self.store_record(exec, &unused)?;
        }
        Ok(unused)
    }

    pub(super) fn run_cmake(&self, exec: &Executor, arguments: &[String]) -> Result<Vec<String>> {
        let BuildTree { cmake, source, dir, .. } = self;
        let mut command = cmd!("{cmake} {arguments...} -S {source} -B {dir}");
        let ended = exec.attempt(self.in_tree(&mut command), Watch::default())?;
        // CMake names its files relative to the source directory.
        exec.report.locate(&ended.digest, source);
        Ok(self.checked(ended, None)?.digest.unused_definitions().to_vec())
    }

    /// Builds, and reports where the time went under `name`.
    pub fn compile(
        &self,
        exec: &Executor,
        name: &str,
        target: Option<&str>,
        jobs: Option<Jobs>,
        verbose: bool,
    ) -> Result<()> {
        let uses_sccache = self.options.value("CMAKE_CXX_COMPILER_LAUNCHER") == Some("sccache");
        let measured = Measured {
            name,
            logs: &[".ninja_log"],
            dir: &self.dir,
            ninja: "ninja".as_ref(),
            target,
            uses_sccache,
        };
        measured
            .run(exec, |variables| self.run_tool(exec, target, jobs, verbose, variables).map(drop))
    }

    /// For a target such as `install`, once everything is compiled.
    pub fn build(&self, exec: &Executor, target: &str, jobs: Jobs, verbose: bool) -> Result<()> {
        self.run_tool(exec, Some(target), Some(jobs), verbose, &[]).map(drop)
    }

    pub fn package(&self, exec: &Executor, jobs: Jobs) -> Result<()> {
        let ended = self.run_tool(exec, Some("package"), Some(jobs), false, &[])?;
        for package in ended.digest.packages() {
            exec.report.fact("package", package);
        }
        Ok(())
    }

    /// Calls the build tool itself: `cmake --build` would not pass on a signal.
    fn run_tool(
        &self,
        exec: &Executor,
        target: Option<&str>,
        jobs: Option<Jobs>,
        verbose: bool,
        variables: &[(&str, String)],
    ) -> Result<Ended> {
        let program = self.generator.program();
        let verbose =
            verbose.then_some(if self.generator == Generator::Ninja { "-v" } else { "VERBOSE=1" });
        let job_words = jobs.into_iter().flat_map(|jobs| ["-j".to_owned(), jobs.to_string()]);
        let mut command = cmd!("{program} {verbose...} {job_words...} {target...}");
        self.in_tree(&mut command).envs(variables.iter().cloned());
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
            gpu_targets: Some(self.targets_in_rules().all().count()),
            rocm: self.hip.as_ref().map(|hip| hip.rocm.root.as_path()),
        });
        let is_named =
            |submodule: &String| failure.details.iter().any(|line| line.contains(submodule));
        if git::empty_submodules(&self.source).iter().any(is_named) {
            failure.help.push(git::submodule_cure(&self.source));
        }
        Err(failure.into())
    }

    fn in_tree<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        git::leave_callers_repository(command);
        self.environment.apply(command).current_dir(&self.dir)
    }

    /// CMake only warns of these, which is how a renamed option goes unnoticed. The user's own
    /// always count, and ours where `matters` says so.
    pub fn warn_of_unused(
        &self,
        exec: &Executor,
        unused: &[String],
        matters: impl Fn(&str) -> bool,
    ) {
        let is_news = |name: &&String| matters(name) || self.options.users().value(name).is_some();
        let cache = Cache::of(&self.dir);
        for name in unused.iter().filter(is_news) {
            let declared = cache
                .lines()
                .map(|(name, _)| name)
                .filter(|known| !unused.iter().any(|name| name == known));
            let nearest = crate::base::text::nearest(name, declared);
            let guess = match strsim::osa_distance(&name.to_lowercase(), &nearest.to_lowercase()) {
                0..=2 => format!("did you mean {nearest}?"),
                _ => format!(
                    "`cmake -LH -N {}` lists its options",
                    crate::base::text::quote(&self.dir)
                ),
            };
            exec.report.warn(format!("this checkout never read the option {name}; {guess}"));
        }
    }
}
