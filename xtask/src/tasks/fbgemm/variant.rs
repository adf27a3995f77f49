//! What FBGEMM is built for: its variants and build targets. A typo is never a CPU build.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Torch;
use super::keyword::{keyword_enum, unknown};
use crate::base::version::Version;

keyword_enum!(
    /// `genai` is CUDA with the GenAI package.
    Backend, "variant": Cpu = "cpu", Cuda = "cuda", Rocm = "rocm", Genai = "genai", GenaiRocm = "genai/rocm"
);
keyword_enum!(Target, "build target": Default = "default", Genai = "genai", Hstu = "hstu");
keyword_enum!(BuildVariant, "build variant": Cpu = "cpu", Cuda = "cuda", Rocm = "rocm", Docs = "docs");

impl Backend {
    pub fn uses_cuda(self) -> bool {
        matches!(self, Backend::Cuda | Backend::Genai)
    }

    pub fn uses_rocm(self) -> bool {
        matches!(self, Backend::Rocm | Backend::GenaiRocm)
    }

    /// Also takes `genai/cuda`, as a build target is written.
    pub fn from_word(word: &str) -> Result<Backend, String> {
        if word.trim().eq_ignore_ascii_case("genai/cuda") {
            Ok(Backend::Genai)
        } else {
            word.parse()
        }
    }
}

impl BuildVariant {
    pub fn uses_gpu(self) -> bool {
        matches!(self, BuildVariant::Cuda | BuildVariant::Rocm)
    }
}

/// A variant is `cpu`, or a GPU platform with its version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Variant {
    pub backend: Backend,
    pub version: Option<Version>,
}

impl Variant {
    /// A bare `cuda` or `rocm` has upstream's fallback version.
    pub fn new(backend: Backend, version: &str) -> Result<Variant, String> {
        let version = match (backend, version.trim().to_lowercase().as_str()) {
            (Backend::Cpu, "" | "none") => return Ok(Variant { backend, version: None }),
            (Backend::Cpu, _) => {
                return Err(format!("cpu takes no version such as {version:?}; write cpu"));
            }
            (_, "") if backend.uses_rocm() => "6.3".parse()?,
            (_, "") => "12.6.3".parse()?,
            (_, version) => version.parse::<Version>()?,
        };
        if !(2..=3).contains(&version.parts().len()) {
            return Err(format!(
                "{backend}/{version} needs two or three numbers, as in cuda/12.9.1 or rocm/7.0"
            ));
        }
        Ok(Variant { backend, version: Some(version) })
    }

    pub fn of_torch(torch: &Torch) -> Variant {
        let series = |text: &String| Some(Version::find(text)?.without_patch());
        match (&torch.hip, &torch.cuda) {
            (Some(_), _) => Variant { backend: Backend::Rocm, version: torch.rocm_version() },
            (None, Some(cuda)) => Variant { backend: Backend::Cuda, version: series(cuda) },
            (None, None) => Variant { backend: Backend::Cpu, version: None },
        }
    }

    pub fn loads_into(&self, torch: &Torch) -> bool {
        let major = self.version.as_ref().map(|version| version.series().0);
        torch.can_load(&self.build().variant.to_string(), major)
    }

    pub fn without_patch(&self) -> Variant {
        Variant { version: self.version.as_ref().map(Version::without_patch), ..*self }
    }

    /// Returns its name on PyTorch's index, such as `cu129`.
    pub fn label(&self) -> String {
        match (&self.version, self.backend) {
            (Some(version), backend) if backend.uses_rocm() => format!("rocm{version}"),
            (Some(version), _) => format!("cu{}{}", version.series().0, version.series().1),
            (None, _) => "cpu".to_owned(),
        }
    }

    /// Returns the target and variant that a wheel for this variant states.
    pub fn build(&self) -> BuildKind {
        let (target, variant) = match self.backend {
            Backend::Cpu => (Target::Default, BuildVariant::Cpu),
            Backend::Cuda => (Target::Default, BuildVariant::Cuda),
            Backend::Rocm => (Target::Default, BuildVariant::Rocm),
            Backend::Genai => (Target::Genai, BuildVariant::Cuda),
            Backend::GenaiRocm => (Target::Genai, BuildVariant::Rocm),
        };
        BuildKind { target, variant }
    }
}

impl FromStr for Variant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(backend) = Backend::from_word(text) {
            return Variant::new(backend, "");
        }
        let (backend, version) = text.rsplit_once('/').unwrap_or((text, ""));
        Variant::new(Backend::from_word(backend)?, version)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.backend)?;
        self.version.iter().try_for_each(|version| write!(f, "/{version}"))
    }
}

/// It is written as `[TARGET/]VARIANT`. A bare variant has the default target, and a bare target is for
/// CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct BuildKind {
    pub target: Target,
    pub variant: BuildVariant,
}

impl FromStr for BuildKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((target, variant)) = text.split_once('/') {
            return Ok(BuildKind { target: target.parse()?, variant: variant.parse()? });
        }
        let as_variant = text.parse().map(|variant| BuildKind { target: Target::Default, variant });
        let as_target =
            text.parse().map(|target| BuildKind { target, variant: BuildVariant::Cuda });
        let known = ["cpu", "cuda", "rocm", "docs", "default", "genai", "hstu"];
        as_variant.or(as_target).map_err(|_| unknown("build target or variant", text, &known))
    }
}

impl fmt::Display for BuildKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.target, self.variant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};
    use crate::tasks::fbgemm::ReleaseSpec;

    #[test]
    fn whatever_parses_prints_back_as_itself() {
        const PIECES: &[&str] = &[
            "CUDA", "rocm", "cpu", "genai", "Test", "nightly", "/", "12", ".", "9", " ", "+", "v",
            "none", ";",
        ];
        fn round_trip<T: FromStr<Err = String> + ToString + PartialEq + fmt::Debug>(text: &str) {
            if let Ok(word) = text.parse::<T>() {
                assert_eq!(word.to_string().parse(), Ok(word));
            }
        }
        check(texts(PIECES, 5), |text| {
            round_trip::<Variant>(&text);
            round_trip::<ReleaseSpec>(&text);
            round_trip::<BuildKind>(&text);
        });
    }

    #[test]
    fn variants_have_the_labels_of_pytorchs_index() {
        let labels = ["cpu/none", "cuda", "GenAI/12.9.1", "cuda/13.0.2", "rocm/7.0", "rocm/6.2.4"]
            .map(|text| text.parse::<Variant>().unwrap().label());
        assert_eq!(labels, ["cpu", "cu126", "cu129", "cu130", "rocm7.0", "rocm6.2.4"]);
    }
}
