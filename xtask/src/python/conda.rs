//! micromamba, mamba or conda, and where they keep environments.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::base::failure::{Failure, FailureKind};
use crate::base::text::unique;
use crate::base::variables::variable;
use crate::base::{bucket, files, paths};
use crate::exec::{Executor, network};
use crate::host;

pub const HOW_TO_GET: &str = "install micromamba (https://mamba.readthedocs.io) \
    or Miniforge (https://conda-forge.org/download)";

pub struct Conda {
    pub program: PathBuf,
}

impl Conda {
    /// Lists the fastest first. After `conda init`, a shell has a function and a variable, but no program.
    fn all() -> Vec<Conda> {
        let named = |name: &str| Some(name.to_owned());
        let (mamba_exe, conda_exe) = (variable("MAMBA_EXE"), variable("CONDA_EXE"));
        let names = [named("micromamba"), named("mamba"), mamba_exe, named("conda"), conda_exe];
        let programs = unique(names.iter().flatten().filter_map(|name| host::find(name)));
        programs.into_iter().map(|program| Conda { program }).collect()
    }

    pub fn find() -> Option<Conda> {
        Conda::all().into_iter().next()
    }

    pub fn require() -> Result<Conda> {
        Conda::find().ok_or_else(
            || refusal!("none of micromamba, mamba and conda is on the PATH"; "{HOW_TO_GET}"),
        )
    }

    fn command(&self, verb: &str, prefix: &Path, specs: &[String]) -> Command {
        let program = &self.program;
        let mut command = cmd!(
            "{program} {verb} --yes --prefix {prefix} --override-channels --channel conda-forge {specs...}"
        );
        // micromamba, mamba and conda read .condarc and the proxy variables, but not SSL_CERT_FILE.
        if ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"].iter().all(|name| variable(name).is_none()) {
            command.envs(variable("SSL_CERT_FILE").map(|file| ("REQUESTS_CA_BUNDLE", file)));
        }
        // Without CONDA_OVERRIDE_CUDA, CUDA packages are unsolvable on a machine with no driver.
        if variable("CONDA_OVERRIDE_CUDA").is_none() {
            let cuda = specs.iter().find_map(|spec| spec.strip_prefix("cuda-version="));
            command.envs(cuda.map(|version| ("CONDA_OVERRIDE_CUDA", version)));
        }
        command
    }

    fn environment_dirs(&self, exec: &Executor) -> Result<Vec<PathBuf>> {
        #[derive(Deserialize)]
        struct Info {
            #[serde(default)]
            envs_dirs: Vec<PathBuf>,
            /// This is micromamba's name for `envs_dirs`.
            #[serde(default, rename = "envs directories")]
            envs_directories: Vec<PathBuf>,
        }
        let program = &self.program;
        let said = exec.read(cmd!("{program} info --json"));
        exec.check_interruption()?;
        match said.and_then(|text| Ok(serde_json::from_str::<Info>(&text)?)) {
            Ok(info) if info.envs_dirs.is_empty() => Ok(info.envs_directories),
            Ok(info) => Ok(info.envs_dirs),
            Err(error) => refuse!(
                "{} cannot say where its environments are: {error}", program.display();
                "repair it, or give the environment's path in place of its name"
            ),
        }
    }

    /// The prefix must already have a `conda-meta/history`.
    pub fn install(&self, exec: &Executor, prefix: &Path, specs: &[String]) -> Result<()> {
        // Concurrent runs would unpack the same packages into one cache.
        let _lock = exec.lock(&bucket::lock_file_for("conda".as_ref()))?;
        network::run(exec, &mut self.command("install", prefix, specs))
    }

    /// Returns the version of `package` that `specs` would give, or `None` if they cannot be met.
    pub fn solve(
        &self,
        exec: &Executor,
        specs: &[String],
        package: &str,
    ) -> Result<Option<String>> {
        let nowhere = std::env::temp_dir().join(format!("xtask-never-made-{}", std::process::id()));
        network::retrying(exec, || {
            let answer =
                exec.probe(self.command("create", &nowhere, specs).args(["--dry-run", "--json"]))?;
            let plan: Value = serde_json::from_str(&answer.stdout).unwrap_or_default();
            let linked = plan["actions"]["LINK"]
                .as_array()
                .and_then(|linked| linked.iter().find(|entry| entry["name"] == package));
            let said = format!("{}\n{}", answer.stdout, answer.stderr);
            let is_unsolvable =
                ["solver_problems", "Could not solve", "PackagesNotFound", "Unsatisfiable"]
                    .iter()
                    .any(|sign| said.contains(sign));
            if linked.is_some() || (is_unsolvable && !network::is_transient(&said)) {
                return Ok(linked.and_then(|entry| entry["version"].as_str()).map(str::to_owned));
            }
            let details = answer.stderr.lines().take(5).map(str::to_owned);
            Err(network::classify(
                Failure::new(FailureKind::Refused, "cannot read conda-forge").details(details),
                &said,
            ))
        })
    }
}

/// Lazily asks each conda where its named environments live. conda's own directories come first, so that
/// `conda activate NAME` finds what micromamba made.
pub fn environment_dirs(exec: &Executor) -> impl Iterator<Item = Result<Vec<PathBuf>>> {
    Conda::all().into_iter().rev().map(|conda| conda.environment_dirs(exec))
}

/// Reads what `conda env config vars set` has stored in an environment.
pub(super) fn stored_variables(prefix: &Path) -> Result<BTreeMap<String, String>> {
    #[derive(Deserialize)]
    struct CondaState {
        #[serde(default)]
        env_vars: BTreeMap<String, Value>,
    }
    let file = prefix.join("conda-meta/state");
    let text = files::read_or_empty(&file)?;
    if text.trim().is_empty() {
        return Ok(BTreeMap::new());
    }
    let state: CondaState = match serde_json::from_str(&text) {
        Ok(state) => state,
        Err(error) => {
            refuse!("{} is damaged: {error}", file.display(); "correct it, or create the environment again")
        }
    };
    let mut variables = BTreeMap::new();
    for (name, value) in state.env_vars {
        if let Value::String(value) = value
            && value != "***unset***"
        {
            variables.insert(name, value);
        }
    }
    Ok(variables)
}

/// conda pastes the prefix into Python's own source files, between quotes.
pub fn check_prefix(prefix: &Path) -> Result<()> {
    if let Some(bad) = prefix.to_string_lossy().chars().find(|c| "'\"\\:\n".contains(*c)) {
        refuse!(
            "a conda environment does not work with {bad:?} in its path, {}", prefix.display();
            "choose a path without that character"
        );
    }
    Ok(())
}

/// The prefix need not exist yet.
pub fn prefix_of(exec: &Executor, name_or_path: &str) -> Result<PathBuf> {
    let word = name_or_path.trim();
    if word.contains('/') || word.starts_with(['.', '~']) {
        return Ok(paths::resolve(&paths::absolute(word)));
    }
    if word.is_empty() || word.contains([' ', ':', '#']) || ["base", "root"].contains(&word) {
        refuse!(
            "conda allows no environment of its own called {word:?}";
            "choose another name, or give a path such as ./env"
        );
    }
    let mut first_writable = None;
    for dirs in environment_dirs(exec) {
        for dir in dirs? {
            let prefix = paths::resolve(&dir.join(word));
            if prefix.exists() {
                return Ok(prefix);
            }
            if first_writable.is_none() && is_writable(&prefix) {
                first_writable = Some(prefix);
            }
        }
    }
    let Some(prefix) = first_writable else {
        refuse!(
            "no conda is here to say where the environment {word} belongs";
            "give a path such as ./{word}, or {HOW_TO_GET}"
        );
    };
    Ok(prefix)
}

fn is_writable(prefix: &Path) -> bool {
    paths::require_writable_dir(prefix, "the environment", "give another path").is_ok()
}
