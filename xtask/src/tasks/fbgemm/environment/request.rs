//! What an environment can be asked to have.

use serde::{Deserialize, Serialize};

use crate::python::PythonVersion;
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
    pub python: PythonVersion,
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
