//! micromamba, mamba or conda, and where they keep environments.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::base::failure::{Failure, Kind};
use crate::base::variables::variable;
use crate::base::{dirs, paths};
use crate::exec::{Executor, network};
use crate::host;

pub const HOW_TO_GET: &str = "install micromamba (https://mamba.readthedocs.io) or Miniforge (https://conda-forge.org/download)";

pub struct Conda {
    pub program: PathBuf,
}

impl Conda {
    /// Fastest first. A shell that has run `conda init` has only a function, and a variable.
    fn all() -> Vec<Conda> {
        let names = ["micromamba", "mamba"]
            .map(str::to_owned)
            .into_iter()
            .chain(variable("MAMBA_EXE"))
            .chain(["conda".to_owned()])
            .chain(variable("CONDA_EXE"));
        crate::base::text::unique(names.filter_map(|name| host::find(&name)))
            .into_iter()
            .map(|program| Conda { program })
            .collect()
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
        // All three read .condarc and the proxy variables, but not OpenSSL's variable.
        if ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"].iter().all(|name| variable(name).is_none()) {
            command.envs(variable("SSL_CERT_FILE").map(|file| ("REQUESTS_CA_BUNDLE", file)));
        }
        command
    }

    /// Installs into a prefix that has a `conda-meta/history`.
    pub fn install(&self, exec: &Executor, prefix: &Path, specs: &[String]) -> Result<()> {
        // Runs side by side would unpack the same packages into one cache.
        let _lock = exec.lock(&dirs::lock_file_for("conda".as_ref()))?;
        network::run(exec, &mut self.command("install", prefix, specs))
    }

    /// The version of `package` that `specs` would give; `None` if they cannot be met.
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
            if linked.is_some() || (is_unsolvable && !network::is_passing_trouble(&said)) {
                return Ok(linked.and_then(|entry| entry["version"].as_str()).map(str::to_owned));
            }
            let details = answer.stderr.lines().take(5).map(str::to_owned);
            Err(network::classify(
                Failure::new(Kind::Refused, "cannot read conda-forge").details(details),
                &said,
            ))
        })
    }
}

/// Where named environments live. conda's own places come first, so that `conda activate NAME`
/// finds what micromamba made.
pub fn environment_dirs(exec: &Executor) -> impl Iterator<Item = PathBuf> {
    Conda::all().into_iter().rev().flat_map(|Conda { program }| {
        let info: Value = exec
            .ask_blindly(cmd!("{program} info --json"))
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        let dirs = info["envs_dirs"]
            .as_array()
            .or(info["envs directories"].as_array())
            .into_iter()
            .flatten();
        dirs.filter_map(Value::as_str).map(PathBuf::from).collect::<Vec<_>>()
    })
}

/// conda pastes the prefix into Python's own source files, between quotes.
pub fn check_prefix(prefix: &Path) -> Result<()> {
    match prefix.to_string_lossy().chars().find(|c| "'\"\\:\n".contains(*c)) {
        Some(bad) => {
            refuse!("a conda environment does not work with {bad:?} in its path, {}", prefix.display(); "choose a path without that character")
        }
        None => Ok(()),
    }
}

/// The prefix that a name or a path means, whether or not it exists.
pub fn prefix_of(exec: &Executor, name_or_path: &str) -> Result<PathBuf> {
    let word = name_or_path.trim();
    if word.contains('/') || word.starts_with(['.', '~']) {
        return Ok(paths::resolve(&paths::absolute(word)));
    }
    if word.is_empty() || word.contains([' ', ':', '#']) || ["base", "root"].contains(&word) {
        refuse!("conda allows no environment of its own called {word:?}"; "choose another name, or give a path such as ./env");
    }
    let mut first_writable = None;
    for prefix in environment_dirs(exec).map(|dir| paths::resolve(&dir.join(word))) {
        if prefix.exists() {
            return Ok(prefix);
        }
        first_writable = first_writable
            .or(paths::require_writable_dir(&prefix, "", "").is_ok().then_some(prefix));
    }
    first_writable.ok_or_else(|| refusal!("no conda is here to say where the environment {word} belongs"; "give a path such as ./{word}, or {HOW_TO_GET}"))
}
