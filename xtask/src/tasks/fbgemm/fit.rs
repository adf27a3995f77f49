//! Whether a build of FBGEMM fits a Python and its torch.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::Torch;
use super::questions::QUESTIONS;
use crate::base::version::Version;
use crate::exec::Executor;
use crate::python::{Environment, Reply};

/// FBGEMM needs the torch series that it was built against.
const PAIRS: &[(&str, &str)] = &[
    ("0.4", "2.0"),
    ("0.5", "2.1"),
    ("0.6", "2.2"),
    ("0.7", "2.3"),
    ("0.8", "2.4"),
    ("1.0", "2.5"),
    ("1.1", "2.6"),
    ("1.2", "2.7"),
    ("1.3", "2.8"),
    ("1.4", "2.9"),
    ("1.5", "2.10"),
    ("1.6", "2.11"),
    ("1.7", "2.12"),
    ("1.8", "2.13"),
    ("1.9", "2.14"),
];

pub fn series(version: &str) -> String {
    Version::find(version).map(|version| version.without_patch().to_string()).unwrap_or_default()
}

/// Returns the torch series that an FBGEMM needs, or `None` for a nightly or a version past the table.
pub fn torch_for(fbgemm: &str) -> Option<&'static str> {
    PAIRS.iter().find(|pair| pair.0 == series(fbgemm)).map(|pair| pair.1)
}

/// Returns the FBGEMM series for a torch. Past the table, the two are taken to go on in step.
pub fn fbgemm_for(torch: &str) -> Option<String> {
    let known = PAIRS.iter().find(|pair| pair.1 == series(torch)).map(|pair| pair.0.to_owned());
    known.or(match Version::find(torch)?.series() {
        (2, minor @ 5..) => Some(format!("1.{}", minor - 5)),
        _ => None,
    })
}

/// Returns the torch series for an FBGEMM. Past the table, the two are taken to go on in step.
pub fn torch_in_step_with(fbgemm: &str) -> Option<String> {
    torch_for(fbgemm).map(str::to_owned).or(match Version::find(fbgemm)?.series() {
        (1, minor) => Some(format!("2.{}", minor.saturating_add(5))),
        _ => None,
    })
}

/// Drops a local label such as `+cpu`, which leaves what PEP 440 calls the public version.
pub fn public(version: &str) -> &str {
    version.split_once('+').map_or(version, |(public, _)| public)
}

/// Returns `None` when the table cannot tell.
pub fn versions_fit(fbgemm: &str, torch: &str) -> Option<bool> {
    torch_for(fbgemm).map(|needed| needed == series(torch))
}

/// A package is any distribution with files in `fbgemm_gpu/`, in a wheel or on disk.
#[derive(Default, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub requires: Vec<String>,
    target: Option<String>,
    variant: Option<String>,
    pub files: Vec<String>,
}

impl Package {
    /// Makes a package from the name and version in a wheel's file name. Its other fields are empty.
    pub fn named(name: &str, version: &str) -> Package {
        Package { name: name.to_lowercase(), version: version.to_owned(), ..Package::default() }
    }

    /// `dir` is a site-packages, or is laid out like one.
    pub fn all_in(exec: &Executor, environment: &Environment, dir: &Path) -> Result<Vec<Package>> {
        environment.ask(exec, QUESTIONS, &["owners", &dir.to_string_lossy()])
    }

    /// The reply is `Raised` if the wheel is damaged.
    pub fn in_wheel(
        exec: &Executor,
        environment: &Environment,
        wheel: &Path,
    ) -> Result<Reply<Package>> {
        QUESTIONS.ask(exec, environment.python(), &["package_in_wheel", &wheel.to_string_lossy()])
    }

    /// Returns `TARGET/VARIANT` as text, since a package may state one that this tool does not know.
    pub fn build_name(&self) -> String {
        format!("{}/{}", self.target(), self.variant())
    }

    /// Older FBGEMM releases state their target only in their name.
    pub fn target(&self) -> &str {
        self.target.as_deref().unwrap_or_else(|| {
            ["genai", "hstu"].into_iter().find(|word| self.name.contains(word)).unwrap_or("default")
        })
    }

    pub fn variant(&self) -> &str {
        let is_marked = |word: &&str| self.name.ends_with(word) || self.label().starts_with(word);
        self.variant.as_deref().unwrap_or_else(|| {
            ["cpu", "rocm", "docs"].into_iter().find(is_marked).unwrap_or("cuda")
        })
    }

    pub fn label(&self) -> &str {
        self.version.split_once('+').map_or("", |(_, label)| label)
    }

    /// Says why its GPU code cannot load into `torch`, if it cannot.
    pub fn variant_mismatch(&self, torch: &Torch) -> Option<String> {
        let (label, variant) = (self.label(), self.variant());
        let major = match label.strip_prefix("cu") {
            Some(digits) => digits.parse::<u32>().ok().map(|number| number / 10),
            None => label.strip_prefix("rocm").and_then(Version::find).map(|hip| hip.series().0),
        };
        if torch.can_load(variant, major) {
            return None;
        }
        let (Package { name, version, .. }, platform) = (self, torch.platform());
        Some(format!(
            "{name} {version} is a {variant} build, and torch {} is built for {platform}",
            torch.version
        ))
    }

    pub fn version_mismatch(&self, torch: &Torch) -> Option<String> {
        let needed = torch_for(&self.version).filter(|needed| *needed != series(&torch.version))?;
        Some(format!(
            "{} {} needs torch {needed}, and torch {} is installed",
            self.name, self.version, torch.version
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_are_compared_as_numbers() {
        assert_eq!(versions_fit("0.5.0", "2.13.0"), Some(false));
        assert_eq!(versions_fit("1.8.0+cpu", "2.13.1.dev20260101+cu129"), Some(true));
        assert_eq!(versions_fit("2026.10.16", "2.13.0"), None);
        assert_eq!(
            [fbgemm_for("2.4.1"), fbgemm_for("2.16.0"), fbgemm_for("1.13")],
            [Some("0.8".into()), Some("1.11".into()), None]
        );
    }
}
