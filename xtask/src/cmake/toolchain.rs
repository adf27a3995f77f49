//! Everything that a build runs with, resolved once: compiler, compiler cache and variables.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::compiler_cache::{CacheKeys, CompilerCache, LAUNCHER_VARIABLES};
use super::steps::{self, Hook, StepCache};
use super::{BuildFlags, CmakeOptions, inputs, proof};
use crate::base::variables::variable;
use crate::exec::{Executor, Variables};
use crate::host;
use crate::python::Environment;
use crate::rocm::HipCompiler;

#[derive(Clone, Default)]
pub struct Toolchain {
    /// For a project that is built with ROCm.
    pub hip: Option<HipCompiler>,
    pub cache: Option<CompilerCache>,
    /// With ccache, for the steps that are no compiles.
    pub step_cache: Option<StepCache>,
    /// The library's own such steps.
    pub hooks: Vec<Hook>,
    /// Differs whenever old objects must not be used, by the build tool or by the cache.
    pub fingerprint: String,
    /// A command may add its own.
    pub environment: Variables,
    /// Where timelines are wanted.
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
        let mut toolchain =
            Toolchain { timings_dir: flags.timings.clone(), ..Toolchain::default() };
        if let Some(hip) = &hip {
            hip.warn_of_foreign_parts(exec);
            toolchain.environment = hip.variables(exec, inherit)?;
            toolchain.fingerprint = inputs::compiler_fingerprint(hip);
        }
        if !flags.no_compiler_cache {
            toolchain.cache = CompilerCache::choose(exec, find, hip.as_ref())?;
        }
        toolchain.cache = super::cache_store::if_writable(exec, toolchain.cache, flags, find)?;
        match toolchain.cache.and_then(|cache| Some((cache, find(cache.program())?))) {
            Some((cache, program)) => {
                let settings = cache.settings(exec, &program)?;
                toolchain.environment.extend(&cache.made_safe(&settings));
                // A project that runs CMake by itself gets no steps.
                if cache != CompilerCache::Sccache && hip.is_some() && inside.is_none() {
                    toolchain.step_cache = Some(StepCache::open(exec, &settings));
                }
            }
            // It would run with the user's settings, and without what keeps it right.
            None if reaches_ccache(flags, hip.as_ref()) => {
                _ = toolchain.environment.set("CCACHE_DISABLE", "1")
            }
            None => {}
        }
        steps::keep_out(&mut toolchain.environment);
        Ok(Toolchain { hip, ..toolchain })
    }

    /// For a project whose own `settings` name its compilers and its launchers.
    pub fn left_to_project(settings: &str, timings_dir: Option<PathBuf>) -> Result<Toolchain> {
        // CMake would not notice that a launcher is missing.
        for line in settings.lines().filter(|line| line.starts_with("set(")) {
            let value = line
                .split_once("_COMPILER_LAUNCHER")
                .and_then(|(_, rest)| rest.split_whitespace().next());
            let launcher = value.map(|value| value.trim_matches('"'));
            if let Some(program) = launcher.filter(|value| CompilerCache::is_launcher(value)) {
                host::require(program)?;
            }
        }
        let fingerprint = crate::base::fingerprint::fingerprint([settings]);
        Ok(Toolchain { fingerprint, timings_dir, ..Toolchain::default() })
    }

    /// `languages` are CMake's names, such as `CXX`.
    pub fn define_launchers(&self, options: &mut CmakeOptions, languages: &[&str]) {
        let Some(cache) = self.cache else { return };
        for language in languages {
            let name = format!("CMAKE_{language}_COMPILER_LAUNCHER");
            // A launcher in the environment, such as distcc, is the user's choice.
            if variable(&name).is_none() {
                options.text(&name, cache.launcher());
            }
        }
    }

    /// For CMake and the build tool alike.
    pub fn variables(&self) -> Variables {
        self.variables_with(&CacheKeys::default())
    }

    /// For a build of `source` that runs CMake by itself. `outputs` are the directories that it writes there.
    pub fn variables_for(&self, source: &Path, outputs: &[PathBuf]) -> Variables {
        self.variables_with(&CacheKeys {
            layout: Some(proof::layout_of(source, outputs)),
            wrappers: None,
        })
    }

    pub(super) fn variables_with(&self, keys: &CacheKeys) -> Variables {
        let mut variables = self.environment.clone();
        if let Some(cache) = self.cache {
            variables.extend(&cache.variables(&self.fingerprint, keys));
        }
        variables
    }
}

/// Whether the user has put ccache before a compiler, by its name or by a link.
fn reaches_ccache(flags: &BuildFlags, hip: Option<&HipCompiler>) -> bool {
    let named = LAUNCHER_VARIABLES.into_iter().chain(["CC", "CXX"]).filter_map(variable);
    let options = flags.cmake_options.iter().flat_map(|options| options.words().to_vec());
    let linked = hip.map(|hip| crate::base::paths::resolve(&hip.cxx).display().to_string());
    let mut all = named.chain(options).chain(linked);
    all.any(|text| text.split([' ', ';', '=', '/']).any(|word| word == "ccache"))
}
