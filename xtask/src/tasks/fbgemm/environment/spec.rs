//! What an environment can be asked to have.

use serde::{Deserialize, Serialize};

use crate::python::PythonVersion;
use crate::tasks::fbgemm::keyword::keyword_enum;
use crate::tasks::fbgemm::{ReleaseSpec, Variant};

keyword_enum!(Compiler, "compiler": Gcc = "gcc", Clang = "clang", None = "none");
keyword_enum!(TorchInstaller, "installer": Pip = "pip", Conda = "conda");

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EnvironmentSpec {
    pub python: PythonVersion,
    pub compiler: Compiler,
    pub variant: Variant,
    pub torch: Option<ReleaseSpec>,
    pub installer: TorchInstaller,
}

impl EnvironmentSpec {
    /// Returns the torch that was asked for, if it comes from `installer`.
    pub fn torch_from(&self, installer: TorchInstaller) -> Option<&ReleaseSpec> {
        if self.installer == installer { self.torch.as_ref() } else { None }
    }
}
