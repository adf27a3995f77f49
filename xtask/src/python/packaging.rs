//! Requirements, versions and wheel tags, as the environment's own `packaging` judges them.
//!
//! An environment may have no copy of that library. The installer is then left to decide.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::script::HELPER;
use super::{Environment, PythonInfo, Reply};
use crate::exec::Executor;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum TagFit {
    Fits,
    OtherPython,
    OtherPlatform,
    Malformed,
    Unknown,
}

impl Environment {
    /// Leaves out the requirements that are known to be met, or not to apply here.
    pub fn unmet_requirements(
        &self,
        exec: &Executor,
        requirements: &[&str],
    ) -> Result<Vec<String>> {
        if requirements.is_empty() {
            return Ok(Vec::new());
        }
        self.ask(exec, HELPER, &[&["unmet_requirements"], requirements].concat())
    }

    /// Like `unmet_requirements`, but a package that is newer than its requirement allows counts as good.
    pub fn absent_or_too_old(&self, exec: &Executor, requirements: &[&str]) -> Result<Vec<String>> {
        self.ask(exec, HELPER, &[&["absent_or_too_old"], requirements].concat())
    }

    /// Returns true only if the two spellings are known to mean one version.
    pub fn is_same_version(&self, exec: &Executor, first: &str, second: &str) -> Result<bool> {
        Ok(first == second || self.ask(exec, HELPER, &["is_same_version", first, second])?)
    }

    /// Says why a wheel of this file name cannot be installed here, if that is known.
    pub fn tag_mismatch(
        &self,
        exec: &Executor,
        python: &PythonInfo,
        file_name: &str,
    ) -> Result<Option<String>> {
        let parts: Vec<&str> = file_name.trim_end_matches(".whl").split('-').collect();
        let [_, _, .., interpreters, abis, platforms] = parts[..] else {
            let problem = "its name is not of the form NAME-VERSION-PYTHON-ABI-PLATFORM.whl";
            return Ok(Some(problem.to_owned()));
        };
        let PythonInfo { version, machine, glibc, .. } = python;
        let tags = format!("{interpreters}-{abis}-{platforms}");
        Ok(match self.ask(exec, HELPER, &["tag_fit", &tags])? {
            TagFit::Fits | TagFit::Unknown => None,
            TagFit::OtherPython => Some(format!(
                "it is for {interpreters}-{abis}, and the environment has Python {version}"
            )),
            TagFit::OtherPlatform => {
                Some(format!("it is for {platforms}, and this is {machine} with glibc {glibc}"))
            }
            TagFit::Malformed => Some(format!("{tags} are no wheel tags")),
        })
    }

    /// Returns the wheel's SHA-256, or `Raised` if a file in it differs from its RECORD.
    pub fn check_wheel(&self, exec: &Executor, wheel: &Path) -> Result<Reply<String>> {
        HELPER.ask(exec, self.python(), &["check_wheel", &wheel.to_string_lossy()])
    }
}
