//! The torch that an environment has, and the GPU platform that it was built for.

use anyhow::Result;
use serde::Deserialize;

use crate::base::version::Version;
use crate::exec::Executor;
use crate::python::{Environment, PythonInfo};

/// The fields are the variables of `torch/version.py`.
#[derive(Deserialize)]
pub struct Torch {
    #[serde(rename = "__version__")]
    pub version: String,
    pub cuda: Option<String>,
    pub hip: Option<String>,
    /// Newer releases state ROCm's version, since it no longer equals HIP's.
    rocm: Option<String>,
}

/// Describes the environment's Python, and its torch if it has one.
pub fn python_and_torch(
    exec: &Executor,
    environment: &Environment,
) -> Result<(PythonInfo, Option<Torch>)> {
    let python = environment.describe(exec, "torch")?;
    let torch = python.version_file.as_ref().map(Torch::deserialize).transpose()?;
    Ok((python, torch))
}

impl Torch {
    /// A CPU build of FBGEMM loads on any torch. For ROCm, `major` may be HIP's, as in FBGEMM's
    /// labels, or ROCm's own.
    pub fn can_load(&self, variant: &str, major: Option<u32>) -> bool {
        let version = |text: &Option<String>| text.as_deref().and_then(Version::find);
        let own = match variant {
            "cuda" => [version(&self.cuda), None],
            "rocm" => [version(&self.hip), self.rocm_version()],
            _ => return true,
        };
        own.iter().flatten().any(|own| major.is_none_or(|major| major == own.series().0))
    }

    /// Prefers the version in torch's label, after which its index is named. HIP's third number counts
    /// builds.
    pub fn rocm_version(&self) -> Option<Version> {
        let hip = Version::find(self.hip.as_deref()?)?.without_patch();
        let label = self.version.split_once("+rocm").map(|(_, label)| label);
        let own = label.or(self.rocm.as_deref()).and_then(Version::find);
        Some(own.filter(|own| (2..=3).contains(&own.parts().len())).unwrap_or(hip))
    }

    pub fn platform(&self) -> String {
        match (self.rocm_version(), &self.cuda) {
            (Some(rocm), _) => format!("ROCm {rocm}"),
            (None, Some(cuda)) => format!("CUDA {cuda}"),
            (None, None) => "the CPU only".to_owned(),
        }
    }
}
