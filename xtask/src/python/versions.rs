//! Asking an index which wheels it has, without downloading one.

use anyhow::Result;

use super::PythonVersion;
use super::installer::only_index_for_pip;
use crate::base::failure::{Failure, FailureKind};
use crate::exec::{Executor, network};
use crate::host;

/// Lists the versions of `name` that have a wheel for `python` on this platform, newest first.
pub fn available_versions(
    exec: &Executor,
    index: Option<&str>,
    name: &str,
    python: &PythonVersion,
    previews: bool,
) -> Result<Vec<String>> {
    let pip = pip()?;
    let abi = python.is_free_threaded.then(|| format!("--abi={}", python.abi()));
    let (python, previews) = (python.number.to_string(), previews.then_some("--pre"));
    network::retrying(exec, || {
        let mut command = cmd!(
            "env {pip...} index versions {name} --python-version {python} --only-binary :all: {previews...}"
        );
        // Only -vv tells a page that is missing from one that could not be read.
        command
            .args(["-vv", "--no-input", "--disable-pip-version-check"])
            .args(&abi)
            .envs(only_index_for_pip(index));
        let answer = exec.probe(command)?;
        // PyTorch's index, for one, answers 403 for a package that it lacks.
        let absences = ["404 Client", "403 Client", "FileNotFoundError"];
        let mut trouble: Vec<&str> = answer.stdout.lines().collect();
        trouble.retain(|line| {
            line.contains("Could not fetch URL") && !absences.iter().any(|sign| line.contains(sign))
        });
        if let Some(listed) =
            answer.stdout.lines().find_map(|line| line.strip_prefix("Available versions: "))
        {
            return Ok(listed.split(", ").map(str::to_owned).collect());
        }
        if trouble.is_empty() && answer.stderr.contains("No matching distribution") {
            return Ok(Vec::new());
        }
        if trouble.is_empty() {
            trouble.extend(answer.stderr.lines().take(5));
        }
        let failure =
            Failure::new(FailureKind::Refused, format!("cannot ask the index about {name}"))
                .details(trouble.iter().map(ToString::to_string))
                .help("check --index, its credentials, and pip's proxy and certificate settings");
        Err(network::classify(failure, &trouble.join("\n")))
    })
}

fn pip() -> Result<&'static [&'static str]> {
    match host::find_any(&["pip3", "pip", "uv"]) {
        Some("pip3") => Ok(&["pip3"]),
        Some("pip") => Ok(&["pip"]),
        Some(_) => Ok(&["uv", "tool", "run", "--quiet", "pip"]),
        None => refuse!(
            "neither pip nor uv is on the PATH, so no index can be asked for its wheels";
            "{}", host::install_command("python3-pip")
        ),
    }
}
