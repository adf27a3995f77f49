//! Routing a build's actions through this tool, which reuses them and notes what they read.
//!
//! CMake is given small scripts in the build directory. Each runs the real program unless the tool is running
//! the build, so the tree does not depend on the tool.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::cluster::Cluster;
use super::explanation;
use super::summary::{self, Stage};
use crate::base::fingerprint::fingerprint;
use crate::base::text::quote;
use crate::base::variables::variable;
use crate::base::{bucket, files, paths};
use crate::cmake::{Cache, CmakeOptions, HIP_COMPILER, Originals, is_compiler_cache};
use crate::exec::{Executor, Lock, Ours, Variables};
use crate::reuse::launcher::journal::{self, ActionJournal, Reuse};
use crate::reuse::launcher::{
    ActionKind, FLAG, GPU_LINK_DIR, HAND_OVER, KernelGenerator, LauncherSettings, PROGRAM_VARIABLE,
    remote_failure,
};

/// The directory of the scripts, at the top of a build directory.
pub const SCRIPTS_DIR: &str = "xtask-steps";
const LINK_LAUNCHER: &str = "CMAKE_CXX_LINKER_LAUNCHER";
/// The first CMake that has a launcher for links.
const CMAKE_WITH_LINK_LAUNCHER: (u32, u32) = (3, 21);
/// Prefixes of the tools that a project may look for beside its clang.
const BESIDE_CLANG: [&str; 4] = ["clang-", "ld.lld", "lld", "llvm-"];

pub fn is_launcher_script(path: impl AsRef<Path>) -> bool {
    path.as_ref().iter().any(|name| name == SCRIPTS_DIR)
}

/// A library's own action that can be reused.
#[derive(Clone)]
pub enum Hook {
    /// CMake's `option` gets a script in place of `program`.
    Program { option: &'static str, program: PathBuf, kind: ActionKind },
    /// A custom command of the CMake `project` runs this generator.
    KernelGenerator { project: &'static str, generator: KernelGenerator },
}

pub struct LauncherScripts {
    source: PathBuf,
    settings: LauncherSettings,
    scripts: Vec<(PathBuf, String)>,
    /// The path of each link, and what it points to.
    links: Vec<(PathBuf, PathBuf)>,
    cmake_files: Vec<(PathBuf, String)>,
    /// The variables that give CMake's test compiles their launcher, which no option does.
    launcher_variables: Variables,
    /// Whether this run has cleared away what the last one's actions told each other.
    has_started: Cell<bool>,
    cluster: Option<Arc<Cluster>>,
}

impl LauncherScripts {
    /// `wishes` has the settings that come from the user. The others are filled in here, and as scripts are added.
    pub fn new(
        source: &Path,
        build_dir: &Path,
        wishes: LauncherSettings,
        cluster: Option<Arc<Cluster>>,
    ) -> LauncherScripts {
        let (dir, base) = (build_dir.join(SCRIPTS_DIR), shared_base(source, build_dir));
        let fleet = cluster.as_ref().map(|cluster| cluster.fleet.clone());
        let mut scripts = LauncherScripts {
            source: source.to_owned(),
            settings: LauncherSettings { dir, base, fleet, ..wishes },
            scripts: Vec::new(),
            links: Vec::new(),
            cmake_files: Vec::new(),
            launcher_variables: Variables::default(),
            has_started: Cell::new(false),
            cluster,
        };
        scripts.add_script(HAND_OVER, "[ -e made ] && exec mv made result.o\n");
        scripts.add_launcher(ActionKind::Compile.word(), ActionKind::Compile, "");
        scripts
    }

    /// The script that takes a compiler and its arguments.
    pub fn compile_launcher(&self) -> PathBuf {
        self.settings.dir.join(ActionKind::Compile.word())
    }

    /// `name` is an option such as `CMAKE_CXX_COMPILER_LAUNCHER`. A launcher of the user's, such as distcc, still
    /// runs for every compile.
    pub fn define_launcher(&mut self, options: &mut CmakeOptions, name: &'static str) {
        let users = options.value(name).map(str::to_owned).or(variable(name));
        let launcher = match users.filter(|users| !users.is_empty() && !is_compiler_cache(users)) {
            None => self.compile_launcher().display().to_string(),
            Some(users) => {
                self.settings.users_launchers.push(users.split(';').map(str::to_owned).collect());
                let kind = ActionKind::UsersLauncher;
                let script = self.add_launcher(kind.word(), kind, "");
                format!("{};{users}", script.display())
            }
        };
        self.launcher_variables.set(name, &launcher);
        options.overrule(name, &launcher);
    }

    pub fn define_link_launcher(&mut self, options: &mut CmakeOptions) {
        let script = self.add_launcher(ActionKind::Link.word(), ActionKind::Link, "");
        let users = options.value(LINK_LAUNCHER).map(str::to_owned).or(variable(LINK_LAUNCHER));
        let launchers =
            [script.display().to_string()].into_iter().chain(users.filter(|it| !it.is_empty()));
        options.overrule(LINK_LAUNCHER, &Vec::from_iter(launchers).join(";"));
        let is_static = options.is_on("BUILD_STATIC")
            || (options.value("BUILD_SHARED_LIBS").is_some()
                && !options.is_on("BUILD_SHARED_LIBS"));
        // CMake links what is in its HIP language without this launcher.
        self.settings.sees_links = !is_static && options.value(HIP_COMPILER).is_none();
        for name in ["lld", "ld.lld", "clang-offload-bundler"] {
            self.add_launcher(&format!("{GPU_LINK_DIR}/{name}"), ActionKind::GpuLink, name);
        }
    }

    pub fn add_hook(&mut self, hook: &Hook, options: &mut CmakeOptions) -> Result<()> {
        match hook {
            Hook::Program { option, program, kind } => {
                // The script's path holds the program's, so that the build tool and the manifest notice another one.
                let real = paths::resolve(program);
                let dir = fingerprint([real.as_os_str().as_encoded_bytes()]);
                let name = format!("{dir}/{}", paths::name_of(program));
                let script = self.add_launcher(&name, *kind, &quote(program));
                options.path(option, &script);
                if *kind == ActionKind::KernelCompiler {
                    let link = |tool: PathBuf| (script.with_file_name(paths::name_of(&tool)), tool);
                    self.links.extend(tools_beside(&real)?.into_iter().map(link));
                }
            }
            Hook::KernelGenerator { project, generator } => {
                self.settings.kernel_generator = Some(generator.clone());
                let script = self.add_launcher("custom", ActionKind::KernelGenerator, "");
                let file = self.settings.dir.join("custom.cmake");
                options.path(&format!("CMAKE_PROJECT_{project}_INCLUDE"), &file);
                let launcher = format!("[==[\"{}\"]==]", script.display());
                let code = format!("set_property(GLOBAL PROPERTY RULE_LAUNCH_CUSTOM {launcher})\n");
                self.cmake_files.push((file, code));
            }
        }
        Ok(())
    }

    /// Adds a script that hands its call to the launcher. `program` is quoted for a shell, and precedes the arguments.
    fn add_launcher(&mut self, name: &str, kind: ActionKind, program: &str) -> PathBuf {
        let (tool, dir, kind) =
            (format!("\"${PROGRAM_VARIABLE}\""), quote(&self.settings.dir), kind.word());
        let body = format!(
            "[ -x {tool} ] && exec {tool} {FLAG} {dir} {kind} {program} \"$@\"\nexec {program} \"$@\"\n"
        );
        self.add_script(name, &body)
    }

    fn add_script(&mut self, name: &str, body: &str) -> PathBuf {
        let path = self.settings.dir.join(name);
        self.scripts.push((path.clone(), format!("#!/bin/sh\n# Written by rocm-xtask.\n{body}")));
        path
    }

    /// Writes only what differs, so that CMake sees no change in a tree that is kept.
    fn write(&self, exec: &Executor) -> Result<()> {
        let (dir, build_dir) = (&self.settings.dir, self.settings.build_dir());
        let version = Cache::of(build_dir)?.cmake_version();
        let sees_links = self.settings.sees_links && version >= Some(CMAKE_WITH_LINK_LAUNCHER);
        let settings =
            serde_json::to_string(&LauncherSettings { sees_links, ..self.settings.clone() })?;
        for (file, text) in
            [(dir.join(LauncherSettings::FILE), settings)].iter().chain(&self.cmake_files)
        {
            if files::read_best_effort(file) != *text {
                exec.write(file, text)?;
            }
        }
        if self.has_started.replace(true) {
            return exec.discard(&journal::file_in(&self.settings), Ours::Output(build_dir));
        }
        for (file, text) in &self.scripts {
            if files::read_best_effort(file) != *text || !paths::is_executable(file) {
                exec.write_script(file, text)?;
            }
        }
        for (link, target) in &self.links {
            if link.read_link().ok().as_ref() != Some(target) {
                exec.link(target, link)?;
            }
        }
        exec.discard(&self.settings.run_dir(), Ours::Output(build_dir))
    }

    /// Runs `work`, which must pass on the variables, and adds its account to the summary under `name`.
    pub fn run<T>(
        &self,
        exec: &Executor,
        (name, stage): (&str, Stage),
        work: impl FnOnce(&Variables) -> Result<T>,
    ) -> (Result<T>, ActionJournal) {
        let mut variables = match stage {
            Stage::Configure => self.launcher_variables.clone(),
            Stage::Compile | Stage::Finish => Variables::default(),
        };
        if let Ok(program) = std::env::current_exe() {
            variables.set(PROGRAM_VARIABLE, program);
        }
        if exec.is_dry_run() {
            return (work(&variables), ActionJournal::default());
        }
        let _in_use = match self.write(exec).and_then(|()| self.use_store(exec)) {
            Ok(lock) => lock,
            Err(error) => return (Err(error), ActionJournal::default()),
        };
        let (had_failed, cpu_before) =
            (remote_failure(&self.settings).is_some(), journal::cpu_seconds());
        let result = work(&variables);
        if let Some(cluster) = self.cluster.as_ref().filter(|_| result.is_err()) {
            cluster.cancel_steps(exec);
        }
        // The next run clears them away in any case.
        let _ =
            exec.discard(&self.settings.precompiled_dir(), Ours::Output(self.settings.build_dir()));
        let journal = match ActionJournal::of(&self.settings) {
            Ok(journal) => journal,
            Err(error) => return (result.and(Err(error)), ActionJournal::default()),
        };
        if let Some(store) = &self.settings.store {
            summary::report(exec, (name, stage), &journal, journal::cpu_seconds() - cpu_before);
            if self.settings.explains && stage == Stage::Compile {
                // Without the rules, a cause only names a copy in place of its original.
                let originals = Originals::of(self.settings.build_dir()).unwrap_or_default();
                for line in explanation::lines(&journal, &self.source, &originals) {
                    exec.report.fact(format!("{name} not reused").trim(), line);
                }
            }
            if !had_failed && let Some(reason) = remote_failure(&self.settings) {
                exec.report.warn(format!(
                    "the remote storage is given up for this run: {reason}; `ccache --show-config` names it"
                ));
            }
            let may_have_grown =
                store.ccache.is_some() || journal.lines.iter().any(|it| it.reuse == Reuse::Made);
            if store.writes && may_have_grown && stage == Stage::Compile {
                store.trim();
            }
        }
        (result, journal)
    }

    /// Keeps `cache prune` away from the store for as long as it is held.
    fn use_store(&self, exec: &Executor) -> Result<Option<Lock>> {
        let Some(store) = &self.settings.store else { return Ok(None) };
        // A store that cannot be used only makes each action run.
        let lock = exec.lock_shared(&bucket::use_lock_of(&store.dir)).ok();
        let _ = exec.write(&store.use_marker(), "");
        exec.check_interruption().map(|()| lock)
    }
}

/// The directory that holds the sources and the build, if one is near. Through a link, a relative path and
/// its absolute form could name different files.
fn shared_base(source: &Path, build_dir: &Path) -> Option<PathBuf> {
    let holds_both = |base: &&Path| source.starts_with(base) && build_dir.starts_with(base);
    let base = [source].into_iter().chain(build_dir.parent()).find(holds_both)?;
    let has_no_link = [source, build_dir].into_iter().all(|dir| paths::resolve(dir) == dir);
    (has_no_link && base.parent().is_some()).then(|| base.to_owned())
}

/// A project may look for its linker and its bundler beside the real path of its clang, which will be our script.
fn tools_beside(clang: &Path) -> Result<Vec<PathBuf>> {
    let mut tools = std::collections::BTreeMap::new();
    for dir in ["../lib/llvm/bin", "."].map(|dir| paths::resolve(&clang.with_file_name(dir))) {
        tools.extend(files::entries(&dir)?.into_iter().map(|tool| (paths::name_of(&tool), tool)));
    }
    tools.retain(|name, _| BESIDE_CLANG.iter().any(|start| name.starts_with(start)));
    Ok(tools.into_values().collect())
}
