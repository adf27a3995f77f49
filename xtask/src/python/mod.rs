//! A Python environment: finding it, entering it, and asking it questions.

pub mod conda;
mod damage;
mod dist_info;
mod installer;
mod journal;
mod mend;
mod packaging;
mod pip_settings;
mod python_version;
mod script;
mod site_packages;
mod stash;
mod uv_settings;
mod versions;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::dist_info::required_name;
pub use self::installer::Installer;
pub use self::mend::Mend;
pub use self::python_version::PythonVersion;
use self::script::HELPER;
pub use self::script::{PythonScript, Reply};
pub use self::versions::available_versions;
use crate::base::variables::variable;
use crate::base::version::Version;
use crate::base::{files, paths};
use crate::exec::Executor;

pub struct Environment {
    pub prefix: PathBuf,
    /// Activating the environment would set these.
    variables: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct PythonInfo {
    pub version: Version,
    is_free_threaded: bool,
    pub machine: String,
    pub glibc: String,
    pub site: PathBuf,
    /// The string variables in the `version.py` of the package that was named, if it is installed.
    pub version_file: Option<serde_json::Value>,
    pub distributions: BTreeMap<String, String>,
}

impl PythonInfo {
    pub fn python_version(&self) -> PythonVersion {
        PythonVersion { number: self.version.clone(), is_free_threaded: self.is_free_threaded }
    }
}

pub fn is_environment(prefix: &Path) -> bool {
    prefix.join("conda-meta").is_dir() || prefix.join("pyvenv.cfg").is_file()
}

/// conda's base does not count, since it is active without anybody having chosen it.
pub fn active_prefix() -> Option<PathBuf> {
    let is_base = variable("CONDA_DEFAULT_ENV").as_deref() == Some("base");
    let conda = if is_base { None } else { variable("CONDA_PREFIX") };
    variable("VIRTUAL_ENV").or(conda).map(|prefix| paths::resolve(&paths::absolute(prefix)))
}

impl Environment {
    /// `chosen` is the value of `--env`.
    pub fn choose(exec: &Executor, chosen: Option<&str>) -> Result<Environment> {
        let prefix = match chosen {
            Some(dir) if is_environment(&paths::absolute(dir)) => {
                paths::resolve(&paths::absolute(dir))
            }
            Some(name) => conda::prefix_of(exec, name)?,
            None => match active_prefix() {
                Some(active) => active,
                None => refuse!(
                    "no environment is active";
                    "activate one, or name one with --env; `cargo xtask env create` makes one"
                ),
            },
        };
        if !paths::is_executable(&prefix.join("bin/python")) {
            refuse!(
                "{} is no Python environment: it has no bin/python", prefix.display();
                "`cargo xtask env list` shows those that are here"
            );
        }
        Environment::enter(exec, prefix)
    }

    pub fn enter(exec: &Executor, prefix: PathBuf) -> Result<Environment> {
        let path =
            format!("{}:{}", prefix.join("bin").display(), variable("PATH").unwrap_or_default());
        let mut environment =
            Environment { variables: BTreeMap::from([("PATH".to_owned(), path)]), prefix };
        if environment.prefix.join("conda-meta").is_dir()
            && active_prefix().as_ref() != Some(&environment.prefix)
        {
            environment.activate_conda(exec)?;
        }
        Ok(environment)
    }

    /// Does what `conda run` does, without starting conda for each command.
    fn activate_conda(&mut self, exec: &Executor) -> Result<()> {
        for (name, mut value) in conda::stored_variables(&self.prefix)? {
            // conda would replace the user's value, and lose the directory of a cluster's driver or MPI.
            if ["LD_LIBRARY_PATH", "LD_PRELOAD"].contains(&name.as_str())
                && let Some(users) = variable(&name)
            {
                value = format!("{value}:{users}");
            }
            self.variables.insert(name, value);
        }
        self.variables
            .insert("CONDA_PREFIX".to_owned(), self.prefix.to_string_lossy().into_owned());

        let scripts = files::every_match(&self.prefix, "etc/conda/activate.d/*.sh")?;
        let source_all = r#"scripts=("$@"); set --; for script in "${scripts[@]}"; do . "$script" >&2; done; env -0"#;
        let dump =
            exec.read(cmd!("bash -c {source_all} activate {scripts...}").envs(&self.variables))?;
        for (name, value) in dump.split('\0').filter_map(|pair| pair.split_once('=')) {
            let is_incidental = ["_", "SHLVL", "PWD", "OLDPWD"].contains(&name)
                || name.starts_with("CONDA_BACKUP_");
            let is_new = std::env::var_os(name).is_none_or(|old| old.to_string_lossy() != value);
            if is_new && !is_incidental {
                self.variables.insert(name.to_owned(), value.to_owned());
            }
        }
        Ok(())
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned().or_else(|| variable(name))
    }

    /// Prefers the environment's program to the machine's.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        Some(self.prefix.join("bin").join(program))
            .filter(|path| paths::is_executable(path))
            .or_else(|| crate::host::find(program))
    }

    pub fn interpreter(&self) -> PathBuf {
        self.prefix.join("bin/python")
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = cmd!("{program}");
        command.envs(&self.variables);
        command
    }

    pub fn python(&self) -> Command {
        self.command(self.interpreter())
    }

    /// Also reads the `version.py` of `package`, which saves starting Python a second time.
    pub fn describe(&self, exec: &Executor, package: &str) -> Result<PythonInfo> {
        self.ask(exec, HELPER, &["describe", package])
    }

    /// Calls a function of `script` in this environment's Python. An exception is an error.
    pub fn ask<T: DeserializeOwned>(
        &self,
        exec: &Executor,
        script: PythonScript,
        question: &[&str],
    ) -> Result<T> {
        script.ask(exec, self.python(), question)?.or_fail(Into::into)
    }
}
