//! Everything that a build runs with, resolved once: compiler, store and variables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::base::variables::variable;
use crate::cmake::{LAUNCHER_VARIABLES, is_compiler_cache};
use crate::exec::{Executor, Variables};
use crate::host;
use crate::library::{BuildFlags, LibraryVariables};
use crate::python::Environment;
use crate::report::Shown;
use crate::reuse::caches;
use crate::reuse::cluster::{Cluster, Places};
use crate::reuse::launcher::{LauncherSettings, PROGRAM_VARIABLE, Store};
use crate::reuse::manifest::Dependency;
use crate::reuse::scripts::{Hook, LauncherScripts};
use crate::rocm::HipCompiler;

#[derive(Clone, Default)]
pub struct Toolchain {
    /// This is `None` for a project that is not built with ROCm.
    pub hip: Option<HipCompiler>,
    pub store: Option<Store>,
    /// The other machines that compile.
    pub cluster: Option<Arc<Cluster>>,
    /// Whether it was the user who did not want the store.
    pub shuns_cache: bool,
    pub dependencies: Vec<Dependency>,
    /// The library's own actions that can be reused.
    pub hooks: Vec<Hook>,
    pub library_variables: LibraryVariables,
    /// Whether the actions must note what they read even without a store, for a tree that is to be kept.
    pub notes_inputs: bool,
    /// Whether the project's own settings choose its compilers and its ccache.
    pub is_left_to_project: bool,
    /// Whether the build tool prints its commands, and a terminal shows all output.
    pub is_verbose: bool,
    /// Whether shared headers may be precompiled.
    pub precompiles: bool,
    /// Whether the summary says why steps were not reused.
    pub explains: bool,
    /// CMake and the build tool both get these variables. A command may add its own.
    pub environment: Variables,
    /// Only the build tool gets these variables.
    pub compile_environment: Variables,
    /// The directory for timelines, if the user wants them.
    pub timings_dir: Option<PathBuf>,
}

impl Toolchain {
    /// `inside` is the Python environment whose programs and variables come first, if there is one.
    pub fn resolve(
        exec: &Executor,
        flags: &BuildFlags,
        hip: Option<HipCompiler>,
        inside: Option<&Environment>,
    ) -> Result<Toolchain> {
        let find = |program: &str| {
            inside.map_or_else(|| host::find(program), |python| python.find(program))
        };
        let inherit =
            |name: &str| inside.map_or_else(|| variable(name), |python| python.variable(name));
        let mut toolchain = Toolchain {
            timings_dir: flags.timings.clone(),
            is_verbose: flags.verbose,
            explains: flags.explain,
            precompiles: flags.precompile_headers,
            shuns_cache: flags.no_compiler_cache,
            ..Toolchain::default()
        };
        if let Some(hip) = &hip {
            hip.warn_of_foreign_parts(exec);
            toolchain.environment = hip.variables(exec, inherit)?;
            toolchain.compile_environment = hip.header_variables(inherit)?;
        }
        if !flags.no_compiler_cache {
            toolchain.store = caches::open_store(exec, find("ccache"))?;
        }
        // A link or a script in the compiler's place may lead to ccache or sccache, which can return old GPU code.
        toolchain.environment.set("CCACHE_DISABLE", "1").set("SCCACHE_RECACHE", "1");
        for name in LAUNCHER_VARIABLES {
            if inherit(name).is_some_and(|launcher| is_compiler_cache(&launcher)) {
                toolchain.environment.unset(name);
            }
        }
        // A toolchain file such as RCCL's would take the two words of `CXX='ccache hipcc'` for one path.
        for name in ["CC", "CXX"] {
            if let Some((cache, compiler)) =
                inherit(name).as_deref().and_then(|it| it.trim().split_once(' '))
                && is_compiler_cache(cache)
            {
                let compiler = find(compiler.trim()).unwrap_or_else(|| compiler.trim().into());
                toolchain.environment.set(name, compiler);
            }
        }
        // The progress bar reads Ninja's usual counter.
        if inherit("NINJA_STATUS").is_some() {
            toolchain.compile_environment.unset("NINJA_STATUS");
        }
        // A tree may still have the launcher scripts of an earlier run, which this variable would turn on.
        toolchain.environment.unset(PROGRAM_VARIABLE);
        Ok(Toolchain { hip, ..toolchain })
    }

    /// Gets the other machines that `flags` ask for. That can mean a long wait, so it follows the cheaper checks.
    pub fn spread(&mut self, exec: &Executor, flags: &BuildFlags, places: &Places) -> Result<()> {
        self.cluster = Cluster::open(exec, &flags.cluster, flags.jobs, places)?;
        if self.cluster.is_some() {
            self.store.get_or_insert_with(caches::store_that_reuses_nothing);
        }
        Ok(())
    }

    pub fn launcher_scripts(&self, source: &Path, dir: &Path) -> LauncherScripts {
        let wishes = LauncherSettings {
            store: self.store.clone(),
            explains: self.explains,
            precompiles: self.precompiles,
            ..LauncherSettings::default()
        };
        LauncherScripts::new(source, dir, wishes, self.cluster.clone())
    }

    pub fn shown(&self) -> Shown {
        if self.is_verbose || self.is_left_to_project { Shown::All } else { Shown::Diagnostics }
    }

    /// The toolchain of a project whose own `settings` name its compilers and its launchers.
    pub fn left_to_project(settings: &str, timings_dir: Option<PathBuf>) -> Result<Toolchain> {
        // CMake would not notice that a launcher is missing.
        for line in settings.lines().filter(|line| line.starts_with("set(")) {
            let value = line
                .split_once("_COMPILER_LAUNCHER")
                .and_then(|(_, rest)| rest.split_whitespace().next());
            let launcher = value.map(|value| value.trim_matches('"'));
            if let Some(program) = launcher.filter(|value| is_compiler_cache(value)) {
                host::require(program)?;
            }
        }
        Ok(Toolchain { is_left_to_project: true, timings_dir, ..Toolchain::default() })
    }
}
