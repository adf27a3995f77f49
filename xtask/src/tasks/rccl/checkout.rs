//! An RCCL checkout, and how its age changes what CMake must be told.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::script::InstallScript;
use crate::base::{files, paths};
use crate::cmake::CmakeCode;
use crate::library::{CompilerRule, Library, LibraryVariables};
use crate::rocm::gpu::TARGET_VARIABLES;
use crate::tasks::variables::RUN_TIME_VARIABLES;

pub const RCCL: Library = Library { name: "RCCL", project: "rccl", in_monorepo: "projects/rccl" };
pub const VARIABLES: LibraryVariables =
    LibraryVariables { naming_inputs: "ROCSHMEM_*", ..RUN_TIME_VARIABLES };
pub const TOOLCHAIN_FILE: &str = "toolchain-linux.cmake";
const CMAKE_FILES: &[&str] = &[
    "CMakeLists.txt",
    "src/CMakeLists.txt",
    "test/CMakeLists.txt",
    "cmake/*.cmake",
    TOOLCHAIN_FILE,
];

pub struct RcclCheckout {
    pub root: PathBuf,
    pub script: InstallScript,
    pub code: CmakeCode,
}

impl RcclCheckout {
    pub fn open(source: Option<&Path>) -> Result<RcclCheckout> {
        let root = RCCL.checkout(source)?;
        Ok(RcclCheckout {
            script: InstallScript::of(&root)?,
            code: CmakeCode::read(&root, CMAKE_FILES)?,
            root,
        })
    }

    /// Checkouts before ROCm 6.2 have no toolchain file.
    pub fn has_toolchain_file(&self) -> bool {
        self.root.join(TOOLCHAIN_FILE).is_file()
    }

    /// The older scripts set `CXX` to `hipcc` themselves. ROCm 6.2's toolchain file also chooses `hipcc`.
    pub fn compiler_rule(&self) -> Result<CompilerRule> {
        if !self.has_toolchain_file() {
            return Ok(CompilerRule::Hipcc);
        }
        let toolchain = CmakeCode::read(&self.root, &[TOOLCHAIN_FILE])?;
        Ok(CompilerRule::ToolchainFile {
            names: ["amdclang++", "hipcc"].into_iter().find(|name| toolchain.has(name)),
            exports_rocm_path: self.code.has_call("set", &["ENV{ROCM_PATH}"]),
        })
    }

    /// Through 2024 the input is `AMDGPU_TARGETS`, and `GPU_TARGETS` is derived from it or ignored.
    pub fn targets_variable(&self) -> &'static str {
        let [new, old] = TARGET_VARIABLES;
        let is_old = self.code.calls("set", &[old]).concat().iter().any(|word| word == "CACHE")
            || (self.code.mentions(old) && !self.code.mentions(new));
        let by_script = TARGET_VARIABLES.into_iter().find(|name| self.script.defines(name));
        by_script.unwrap_or(if is_old { old } else { new })
    }

    /// Whether it overwrites the user's list of GPUs, as the checkouts of ROCm 5.7 and 6.0 do.
    /// The sanitizer's list is forced too, but does not count, since it is made from the user's.
    pub fn forces_its_targets(&self) -> bool {
        self.code.calls("set", &["AMDGPU_TARGETS"]).iter().any(|rest| {
            matches!(rest, [value, .., last]
                if last == "FORCE" && !value.to_lowercase().starts_with("${amdgpu_targets}"))
        })
    }

    /// The unit tests' own default for `UT_MIN_GPUS`, which was 2 through 2024.
    pub fn fewest_gpus_of_tests(&self) -> Result<usize> {
        let code = files::read_text(self.root.join("test/common/EnvVars.cpp"))?.unwrap_or_default();
        let default = |line: &str| {
            let rest = line.split_once("GetEnvVar(\"UT_MIN_GPUS\"")?.1;
            rest.split([',', ')']).nth(1)?.trim().parse().ok()
        };
        Ok(code.lines().find_map(default).unwrap_or(2))
    }

    pub fn adds_xnack_for_sanitizer(&self) -> bool {
        self.code.has("}:xnack+")
    }

    pub fn time_trace_script(&self) -> Result<PathBuf> {
        let found = files::matching(&self.root, "tools/**/time-trace/rccl-TimeTrace.sh");
        let Some(script) = found.into_iter().next() else {
            refuse!(
                "--time-trace needs tools/time-trace/rccl-TimeTrace.sh, which this checkout lacks";
                "leave out --time-trace"
            );
        };
        if !paths::is_executable(&script) {
            refuse!("--time-trace cannot run {}", script.display(); "chmod +x that file");
        }
        Ok(script)
    }
}
