//! Proving, in one Python process, that the installed FBGEMM works.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use super::fit::{Package, public};
use super::questions::QUESTIONS;
use super::{BuildKind, Torch, loader};
use crate::exec::Executor;
use crate::python::Environment;

#[derive(Deserialize)]
pub struct Verified {
    pub version: String,
    #[serde(flatten)]
    pub build: BuildKind,
    pub torch: String,
    home: PathBuf,
    operator: Option<String>,
    /// This names the GPU that the check ran on.
    pub gpu: Option<String>,
}

impl Verified {
    pub fn lacks_gpu(&self) -> bool {
        self.build.variant.uses_gpu() && self.gpu.is_none()
    }
}

pub fn sees_gpu(exec: &Executor, environment: &Environment) -> Result<bool> {
    environment.ask(exec, QUESTIONS, &["sees_gpu"])
}

pub fn verify(
    exec: &Executor,
    environment: &Environment,
    package: &Package,
    torch: &Torch,
) -> Result<Verified> {
    let question = ["verify", package.target(), package.variant()];
    let reply = QUESTIONS.ask(exec, environment.python(), &question)?;
    let verified: Verified = reply.or_fail(|mut failure| {
        let problem = &failure.message;
        failure.help.extend(loader::explain(exec, problem, environment, package, torch));
        failure.message = format!("{} {} does not work: {problem}", package.name, package.version);
        failure.into()
    })?;
    let Verified { version, build, home, .. } = &verified;
    let is_the_package =
        environment.is_same_version(exec, public(version), public(&package.version))?
            && build.to_string() == package.build_name();
    if !is_the_package {
        fail!(
            "{} {} is installed, and Python imports {version} ({build}) from {}",
            package.name, package.version, home.display();
            "remove that copy, or the .pth file that points to it"
        );
    }
    exec.report.fact("FBGEMM", format!("{version} ({build}), on torch {}", verified.torch));
    if let Some(operator) = &verified.operator {
        let device = if verified.gpu.is_some() { "GPU" } else { "CPU" };
        exec.report.fact("ran", format!("{operator} on the {device}"));
    } else {
        exec.report.warn(format!("{build} imports, and none of its operators was run here"));
    }
    // The module's `__version__` may lack the local label, which the distribution's version always has.
    Ok(Verified { version: package.version.clone(), ..verified })
}
