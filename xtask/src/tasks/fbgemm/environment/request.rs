//! What an environment can be asked to have.

use serde::{Deserialize, Serialize};

use crate::base::version::Version;
use crate::tasks::fbgemm::keyword::keyword_enum;
use crate::tasks::fbgemm::{Release, Variant};

keyword_enum!(Compiler, "compiler": Gcc = "gcc", Clang = "clang", None = "none");
keyword_enum!(
    /// Where torch comes from.
    TorchInstaller, "installer": Pip = "pip", Conda = "conda"
);

/// What an environment was asked to be.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub python: Version,
    pub compiler: Compiler,
    pub variant: Variant,
    pub torch: Option<Release>,
    pub installer: TorchInstaller,
}

impl Request {
    /// The torch that was asked for, if it comes from `installer`.
    pub fn torch_from(&self, installer: TorchInstaller) -> Option<&Release> {
        if self.installer == installer { self.torch.as_ref() } else { None }
    }
}

pub fn python_version(text: &str) -> Result<Version, String> {
    let version = text.trim().to_lowercase().trim_start_matches("python").parse::<Version>().ok();
    let is_usable = |version: &Version| matches!(version.parts(), [3, (8..)] | [3, (8..), _]);
    version.filter(is_usable).ok_or_else(|| {
        format!(
            "{text:?} is no Python from 3.8 on; write one such as 3.12 (YAML reads an unquoted 3.10 as 3.1)"
        )
    })
}
