//! Routing a build's steps through this tool, which reuses those that no compiler launcher sees.
//!
//! CMake is given small scripts in the build directory. Each runs the real program unless the tool is running
//! the build, so the tree does not depend on the tool.

mod phases;
mod step_cache;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::phases::Phases;
pub use self::step_cache::StepCache;
use super::CmakeOptions;
use super::compiler_cache::{CompilerCache, STEPS_DIR};
use crate::base::fingerprint::fingerprint;
use crate::base::text::quote;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::exec::steps::{FLAG, GPU_LINK_DIR, HAND_OVER, Kind, SCRATCH, Settings};
use crate::exec::{Executor, Lock, Ours, Variables};

/// Names the tool's executable while it runs a build.
const PROGRAM_VARIABLE: &str = "XTASK_STEPS";
const LINK_LAUNCHER: &str = "CMAKE_CXX_LINKER_LAUNCHER";

/// A library's own step that can be reused.
#[derive(Clone)]
pub enum Hook {
    /// CMake's `option` gets a script in place of `program`.
    Program { option: &'static str, program: PathBuf, kind: Kind },
    /// The custom commands of the CMake project with this name.
    CustomCommands { project: &'static str, kind: Kind },
}

pub struct Steps {
    settings: Settings,
    scripts: Vec<(PathBuf, String)>,
    /// Each with its target.
    links: Vec<(PathBuf, PathBuf)>,
    cmake_files: Vec<(PathBuf, String)>,
}

impl Steps {
    /// Also tells `options` of the scripts. `cache` is a ccache.
    pub fn plan(
        source: &Path,
        build_dir: &Path,
        cache: CompilerCache,
        store: &StepCache,
        hooks: &[Hook],
        options: &mut CmakeOptions,
    ) -> Steps {
        let settings = Settings {
            dir: build_dir.join(STEPS_DIR),
            base: shared_base(source, build_dir),
            sees_links: false,
            store: store.dir.clone(),
            store_config: store.config.clone(),
            store_is_read_only: store.is_read_only,
        };
        let mut steps = Steps { settings, scripts: vec![], links: vec![], cmake_files: vec![] };
        steps.add_launchers(cache, options);
        hooks.iter().for_each(|hook| steps.add_hook(hook, options));
        steps
    }

    fn add_launchers(&mut self, cache: CompilerCache, options: &mut CmakeOptions) {
        let setting = if cache == CompilerCache::CcacheWithoutDirectMode {
            "export CCACHE_NODIRECT=1\n"
        } else {
            ""
        };
        let body = setting.to_owned() + &self.handing_over(Kind::Compile, "", "ccache ");
        let compile = self.add_script("ccache", &body);
        for name in ["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"] {
            // Any other launcher in the environment, such as distcc, is the user's choice.
            if variable(name).is_none_or(|launcher| launcher == "ccache") {
                options.path(name, &compile);
            }
        }
        let link = self.add_script("link", &self.handing_over(Kind::Link, "", ""));
        if variable(LINK_LAUNCHER).is_none() {
            options.path(LINK_LAUNCHER, &link);
        }
        let is_static = options.is_on("BUILD_STATIC")
            || (options.value("BUILD_SHARED_LIBS").is_some()
                && !options.is_on("BUILD_SHARED_LIBS"));
        self.settings.sees_links =
            !is_static && options.value(LINK_LAUNCHER).map(Path::new) == Some(&link);
        for name in ["lld", "clang-offload-bundler"] {
            let program = format!("{name} ");
            let body = self.handing_over(Kind::GpuLink, &program, &program);
            self.add_script(&format!("{GPU_LINK_DIR}/{name}"), &body);
        }
        self.add_script(HAND_OVER, "[ -e made ] && exec mv made result.o\n");
    }

    fn add_hook(&mut self, hook: &Hook, options: &mut CmakeOptions) {
        match hook {
            Hook::Program { option, program, kind } => {
                // Another program so gives other rules, which the build tool and the tree's proof notice.
                let real = paths::resolve(program);
                let dir = fingerprint([real.display().to_string(), files::stamp(program)]);
                let word = format!("{} ", quote(program));
                let name = format!("{dir}/{}", paths::name_of(program));
                let script = self.add_script(&name, &self.handing_over(*kind, &word, &word));
                options.path(option, &script);
                if *kind == Kind::KernelCompiler {
                    let link = script.with_file_name("ld.lld");
                    self.links.extend(linker_beside(&real).map(|linker| (link, linker)));
                }
            }
            Hook::CustomCommands { project, kind } => {
                let script = self.add_script("custom", &self.handing_over(*kind, "", ""));
                let file = self.settings.dir.join("custom.cmake");
                options.path(&format!("CMAKE_PROJECT_{project}_INCLUDE"), &file);
                let launcher = format!("[==[\"{}\"]==]", script.display());
                let code = format!("set_property(GLOBAL PROPERTY RULE_LAUNCH_CUSTOM {launcher})\n");
                self.cmake_files.push((file, code));
            }
        }
    }

    /// `for_tool` and `without_tool` stand before the script's own arguments.
    fn handing_over(&self, kind: Kind, for_tool: &str, without_tool: &str) -> String {
        let (dir, kind) = (quote(&self.settings.dir), kind.word());
        format!(
            "[ -x \"${PROGRAM_VARIABLE}\" ] && exec \"${PROGRAM_VARIABLE}\" {FLAG} {dir} {kind} {for_tool}\"$@\"\n\
             exec {without_tool}\"$@\"\n"
        )
    }

    fn add_script(&mut self, name: &str, body: &str) -> PathBuf {
        let path = self.settings.dir.join(name);
        self.scripts.push((path.clone(), format!("#!/bin/sh\n# Written by rocm-xtask.\n{body}")));
        path
    }

    /// Writes only what differs, so that CMake sees no change in a tree that is kept.
    pub fn write(&self, exec: &Executor) -> Result<()> {
        let dir = &self.settings.dir;
        if exec.is_dry_run() {
            return exec.create_dir(dir);
        }
        let settings = [(dir.join(Settings::FILE), serde_json::to_string(&self.settings)?)];
        for (file, text) in settings.iter().chain(&self.cmake_files) {
            if files::glance(file) != *text {
                exec.write(file, text)?;
            }
        }
        for (file, text) in &self.scripts {
            if files::glance(file) != *text || !paths::is_executable(file) {
                exec.write_script(file, text)?;
            }
        }
        for (link, target) in &self.links {
            if link.read_link().ok().as_ref() != Some(target) {
                exec.link(target, link)?;
            }
        }
        exec.discard(&dir.join(SCRATCH), Ours::Output(dir.parent().unwrap_or(dir)))
    }

    /// Keeps `cache prune` away from the store for as long as it is held.
    pub fn use_store(&self, exec: &Executor) -> Result<Option<Lock>> {
        let Some(store) = &self.settings.store else { return Ok(None) };
        // A store that cannot be used only makes each step run.
        let lock = exec.lock_shared(&store.with_extension("lock")).ok();
        // `cache` goes by the directory's time.
        let _ = exec.write(&store.join("used"), "");
        exec.check_interruption().map(|()| lock)
    }

    pub fn dir(&self) -> &Path {
        &self.settings.dir
    }

    /// For the build tool.
    pub fn variables(&self) -> Variables {
        let mut variables = Variables::default();
        if let Ok(program) = std::env::current_exe() {
            variables.set(PROGRAM_VARIABLE, program);
        }
        variables
    }

    /// For CMake, whose test compiles take their launcher only from the environment.
    pub fn variables_for_probes(&self, options: &CmakeOptions) -> Variables {
        const LAUNCHER: &str = "CMAKE_CXX_COMPILER_LAUNCHER";
        let script = self.settings.dir.join("ccache");
        if options.value(LAUNCHER).map(Path::new) != Some(&script) {
            return Variables::default();
        }
        let mut variables = self.variables();
        // What keeps the direct mode right is known only when CMake has run.
        variables.set(LAUNCHER, script).unset("CCACHE_DIRECT").set("CCACHE_NODIRECT", "1");
        variables
    }
}

/// For a build that has no steps of the tool's, even in a tree that still has the scripts.
pub fn keep_out(variables: &mut Variables) {
    variables.unset(PROGRAM_VARIABLE);
}

/// The directory that holds the sources and the build, if one is near. Through a link, a relative path and
/// its whole form could name different files.
fn shared_base(source: &Path, build_dir: &Path) -> Option<PathBuf> {
    let holds_both = |base: &&Path| source.starts_with(base) && build_dir.starts_with(base);
    let base = [source].into_iter().chain(build_dir.parent()).find(holds_both)?;
    let has_no_link = [source, build_dir].into_iter().all(|dir| paths::resolve(dir) == dir);
    (has_no_link && base.parent().is_some()).then(|| base.to_owned())
}

/// Where RCCL's kernel driver looks before the PATH. It will look beside our script instead.
fn linker_beside(clang: &Path) -> Option<PathBuf> {
    let places = ["ld.lld", "../lib/llvm/bin/ld.lld"].map(|place| clang.with_file_name(place));
    places.into_iter().find(|linker| paths::is_executable(linker))
}
