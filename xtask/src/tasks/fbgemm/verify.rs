//! Proving, in one Python process, that the installed FBGEMM works.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use super::Build;
use super::fit::{Package, fbgemm_for};
use super::questions::QUESTIONS;
use crate::base::text::quote;
use crate::exec::Executor;
use crate::python::{Environment, Torch};

#[derive(Deserialize)]
pub struct Verified {
    pub version: String,
    #[serde(flatten)]
    pub build: Build,
    pub torch: String,
    home: PathBuf,
    operator: Option<String>,
    pub has_gpu: bool,
}

pub fn verify(
    exec: &Executor,
    environment: &Environment,
    package: &Package,
    torch: &Torch,
) -> Result<Verified> {
    let verified: Verified = environment
        .ask(exec, QUESTIONS, &["verify", package.target(), package.variant()])?
        .map_err(|mut failure| {
            failure.help.extend(explain(&failure.message, environment, torch));
            failure.message =
                format!("{} {} does not work: {}", package.name, package.version, failure.message);
            failure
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
    match &verified.operator {
        Some(operator) => exec.report.fact(
            "ran",
            format!("{operator} on the {}", if verified.has_gpu { "GPU" } else { "CPU" }),
        ),
        None => {
            exec.report.warn(format!("{build} imports, and none of its operators was run here"))
        }
    }
    Ok(verified)
}

/// A version without its label, such as `+cpu`.
fn public(version: &str) -> &str {
    version.split_once('+').map_or(version, |(public, _)| public)
}

fn explain(problem: &str, environment: &Environment, torch: &Torch) -> Option<String> {
    if problem.contains("undefined symbol") {
        let fitting = fbgemm_for(&torch.version)
            .map(|series| format!("install FBGEMM {series}, or "))
            .unwrap_or_default();
        return Some(format!(
            "an undefined symbol means that the wheel was built for another torch than {}; \
             {fitting}build one for it with `cargo xtask install fbgemm wheel --env {}`",
            torch.version,
            quote(&environment.prefix)
        ));
    }
    if problem.contains("GLIBC") {
        let cure = "the wheel was built with a newer C or C++ library than is loaded here; \
            use a conda environment with a newer libstdcxx, or build from source";
        return Some(cure.to_owned());
    }
    let library =
        problem.split_once(": cannot open shared object file")?.0.rsplit([' ', '/']).next()?;
    let is_from = |starts: &[&str]| starts.iter().any(|start| library.starts_with(start));
    Some(if is_from(&["libcuda.", "libnvidia-"]) {
        format!("{library} comes with NVIDIA's driver; install that, or use the cpu variant")
    } else if is_from(&[
        "libcu",
        "libnv",
        "libnccl",
        "libtorch_",
        "libc10_",
        "libamd",
        "libhip",
        "libroc",
        "librccl",
    ]) {
        format!(
            "{library} belongs to a GPU platform, and torch is built for {}; \
             install the torch and FBGEMM of one variant",
            torch.platform()
        )
    } else {
        format!(
            "{library} is missing; install the package that has it into the environment (libtbb is \
             conda-forge's tbb), or add its directory to LD_LIBRARY_PATH"
        )
    })
}
