//! Where wheels come from, and what they are called there.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use super::fit::public;
use super::{Backend, Channel, ReleaseSpec, Target, Variant};
use crate::base::version::Version;
use crate::exec::Executor;
use crate::python::{PythonVersion, available_versions};
use crate::report::redact_text;

const PYTORCH: &str = "https://download.pytorch.org/whl";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Index {
    /// Wheels lie in `<base>/[<channel>/]<label>/`, with the variant as a local version.
    LikePytorchs(String),
    /// Wheels come from the index that pip is set up for, with the variant in their name.
    Pypi,
}

impl FromStr for Index {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.to_lowercase().as_str() {
            "pytorch" => Ok(Index::LikePytorchs(PYTORCH.to_owned())),
            "pypi" => Ok(Index::Pypi),
            url if matches!(url.split_once("://"), Some(("https" | "http" | "file", _))) => {
                Ok(Index::LikePytorchs(text.trim_end_matches('/').to_owned()))
            }
            word => Err(format!(
                "did you mean {}? Give pytorch, pypi, or a URL with its scheme",
                crate::base::text::nearest(word, ["pytorch", "pypi"])
            )),
        }
    }
}

/// The text has no credentials, so it may be shown and stored.
impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Index::LikePytorchs(base) if base == PYTORCH => f.write_str("pytorch"),
            Index::LikePytorchs(base) => f.write_str(&redact_text(base)),
            Index::Pypi => f.write_str("pypi"),
        }
    }
}

impl Index {
    /// Returns the value for `--index`, credentials included.
    pub fn word(&self) -> &str {
        match self {
            Index::LikePytorchs(base) => base,
            Index::Pypi => "pypi",
        }
    }

    pub fn torch(&self, release: &ReleaseSpec, variant: &Variant) -> Result<Requirement> {
        if *self == Index::Pypi
            && (release.channel == Channel::Nightly || variant.backend.uses_rocm())
        {
            refuse!("PyPI has no nightly torch and none for ROCm"; "use --index pytorch");
        }
        Ok(self.requirement("torch".to_owned(), release, Some(variant)))
    }

    pub fn fbgemm(&self, release: &ReleaseSpec, variant: &Variant) -> Requirement {
        let on_pypi = *self == Index::Pypi;
        let suffixes = [
            ("-genai", variant.build().target == Target::Genai),
            ("-nightly", on_pypi && release.channel == Channel::Nightly),
            ("-cpu", on_pypi && variant.backend == Backend::Cpu),
            ("-rocm", on_pypi && variant.backend.uses_rocm()),
        ];
        let mut name = "fbgemm-gpu".to_owned();
        name.extend(suffixes.iter().filter(|(_, applies)| *applies).map(|(suffix, _)| *suffix));
        self.requirement(name, release, Some(variant))
    }

    /// A package with no variant lies directly in its channel.
    pub fn requirement(
        &self,
        name: String,
        release: &ReleaseSpec,
        variant: Option<&Variant>,
    ) -> Requirement {
        let label = if *self == Index::Pypi { None } else { variant.map(Variant::label) };
        let previews = release.channel != Channel::Release;
        let url = match self {
            Index::LikePytorchs(base) => {
                let channel =
                    if previews { format!("{}/", release.channel) } else { String::new() };
                let label = label.as_ref().map_or(String::new(), |label| format!("{label}/"));
                Some(format!("{base}/{channel}{label}"))
            }
            Index::Pypi => None,
        };
        let version = release.version.as_ref().map(|version| match label {
            _ if version.parse::<Version>().is_ok_and(|series| series.parts().len() < 3) => {
                format!("{version}.*")
            }
            // A ROCm label may differ from its index's name: `rocm7.1` has FBGEMM's `rocm7.1.25424`.
            Some(label) if !version.contains('+') && !label.starts_with("rocm") => {
                format!("{version}+{label}")
            }
            _ => version.clone(),
        });
        Requirement { name, version, url, previews }
    }
}

pub struct Requirement {
    pub name: String,
    /// The version is exact, or a series such as `1.8.*`.
    pub version: Option<String>,
    pub url: Option<String>,
    previews: bool,
}

impl Requirement {
    /// `version` must be spelled as the index lists it.
    pub fn exactly(self, version: &str) -> Requirement {
        Requirement { version: Some(version.to_owned()), ..self }
    }

    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = if self.previews { vec!["--pre".to_owned()] } else { Vec::new() };
        arguments.extend(["--only-binary".to_owned(), self.name.clone(), self.to_string()]);
        arguments
    }

    /// Lists the matching versions that have a wheel for `python`, newest first.
    pub fn available(&self, exec: &Executor, python: &PythonVersion) -> Result<Vec<String>> {
        let url = self.url.as_deref();
        let mut versions = available_versions(exec, url, &self.name, python, self.previews)?;
        if let Some(wanted) = &self.version {
            versions.retain(|found| match wanted.strip_suffix('*') {
                Some(series) => found.starts_with(series),
                None => found == wanted || public(found) == wanted,
            });
        }
        Ok(versions)
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, "=={version}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_index_has_its_own_names() {
        for (index, release, variant, expected) in [
            (
                "pytorch",
                "test/1.3.0",
                "cuda/12.9.1",
                "fbgemm-gpu==1.3.0+cu129 https://download.pytorch.org/whl/test/cu129/",
            ),
            ("http://m/w/", "1.3", "genai/13.0.2", "fbgemm-gpu-genai==1.3.* http://m/w/cu130/"),
            ("http://m", "1.5.0", "genai/rocm/7.1", "fbgemm-gpu-genai==1.5.0 http://m/rocm7.1/"),
            ("PyPI", "nightly", "cpu", "fbgemm-gpu-nightly-cpu "),
            ("pypi", "1.3.0", "genai", "fbgemm-gpu-genai==1.3.0 "),
        ] {
            let wanted = index
                .parse::<Index>()
                .unwrap()
                .fbgemm(&release.parse().unwrap(), &variant.parse().unwrap());
            assert_eq!(format!("{wanted} {}", wanted.url.clone().unwrap_or_default()), expected);
        }
    }
}
