//! What an RCCL checkout needs of the machine.

use std::path::Path;

use anyhow::Result;

use super::checkout::RcclCheckout;
use crate::base::text::{join, quote};
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::diagnose::{cure_for, header_cure, package_cure};
use crate::exec::Executor;
use crate::host::{self, git};
use crate::library::Lack;
use crate::rocm::HipCompiler;

/// The CMake packages that a checkout may look for.
const PACKAGES: [&str; 4] = ["hip", "hsa-runtime64", "rocm_smi", "rocprofiler-register"];

/// Through any of these the compiler may find a header that is not in ROCm.
const INCLUDE_VARIABLES: [&str; 4] =
    ["CPATH", "CPLUS_INCLUDE_PATH", "CXXFLAGS", "HIPCC_COMPILE_FLAGS_APPEND"];

pub struct Prerequisites<'a> {
    pub checkout: &'a RcclCheckout,
    pub hip: &'a HipCompiler,
    /// Whether CMake will have a value for an option, from the user or from a kept cache.
    pub is_set: &'a dyn Fn(&str) -> bool,
}

impl Prerequisites<'_> {
    pub fn lacks(&self, exec: &Executor) -> Result<Vec<Lack>> {
        let includer =
            files::read_or_empty(self.checkout.root.join("src/include/hip_rocm_version_info.h"))?;
        let lacks = [
            self.version_file(),
            self.version_header(&includer),
            self.hipify(),
            self.python(),
            self.submodules(),
            self.parallel_jobs(exec)?,
        ];
        Ok(lacks.into_iter().flatten().chain(self.packages()).collect())
    }

    fn version_file(&self) -> Option<Lack> {
        let Prerequisites { checkout, hip, is_set } = self;
        let file = hip.rocm.root.join(".info/version");
        let is_given = is_set("EXPLICIT_ROCM_VERSION") || is_set("ROCMCORE_PATH");
        if !checkout.code.mentions(".info/version") || file.exists() || is_given {
            return None;
        }
        let version = match hip.rocm.version() {
            Some((version, _)) if version.parts().len() > 2 => version.to_string(),
            Some((version, _)) => format!("{}.{}.0", version.series().0, version.series().1),
            None => "X.Y.Z".to_owned(),
        };
        let takes_version = checkout.code.mentions("EXPLICIT_ROCM_VERSION");
        let cure = if takes_version {
            format!("add `--cmake-options -DEXPLICIT_ROCM_VERSION={version}`")
        } else {
            let dir = quote(hip.rocm.root.join(".info"));
            format!(
                "this ROCm lacks the file that AMD's rocm-core has; as the owner of ROCm, write it with `mkdir -p {dir} && echo {version} \
                 > {}`",
                quote(&file)
            )
        };
        Some(Lack {
            name: "version file",
            problem: format!("it reads ROCm's version from {}", file.display()),
            cure,
            is_certain: takes_version || !checkout.code.tests_for(".info/version"),
        })
    }

    /// `includer` is the text of the file that would include the version header.
    fn version_header(&self, includer: &str) -> Option<Lack> {
        let Prerequisites { hip, is_set, .. } = self;
        let version = hip.rocm.version()?.0.series();
        let header = if version >= (6, 0) { "rocm-core/rocm_version.h" } else { "rocm_version.h" };
        let listed = INCLUDE_VARIABLES[..2].iter().filter_map(|name| variable(name));
        let listed = listed.flat_map(|dirs| std::env::split_paths(&dirs).collect::<Vec<_>>());
        let mut dirs =
            hip.rocm.prefixes().into_iter().map(|prefix| prefix.join("include")).chain(listed);
        if !includer.contains(&format!("<{header}>")) || dirs.any(|dir| dir.join(header).exists()) {
            return None;
        }
        let may_be_elsewhere = INCLUDE_VARIABLES.into_iter().any(|name| variable(name).is_some())
            || ["CMAKE_CXX_FLAGS", "ROCMCORE_PATH", "EXPLICIT_ROCM_VERSION"]
                .into_iter()
                .any(is_set);
        Some(Lack {
            name: "version header",
            problem: format!("it includes <{header}>"),
            cure: header_cure(header, &hip.rocm.circumstances())?,
            is_certain: !may_be_elsewhere && !includer.contains("__has_include"),
        })
    }

    fn hipify(&self) -> Option<Lack> {
        let is_wanted = self.checkout.code.has_call("find_program", &["hipify-perl_executable"]);
        let is_there = (self.is_set)("hipify-perl_executable") || self.finds("hipify-perl");
        (is_wanted && !is_there).then(|| Lack {
            name: "hipify-perl",
            problem: "it translates its sources with hipify-perl".to_owned(),
            cure: package_cure("hipify-perl"),
            is_certain: true,
        })
    }

    fn python(&self) -> Option<Lack> {
        let is_wanted = self.checkout.code.has_call("find_package", &["Python3"]);
        let is_there = (self.is_set)("Python3_EXECUTABLE") || self.finds("python3");
        (is_wanted && !is_there).then(|| Lack {
            name: "Python",
            problem: "its kernel generator runs with python3".to_owned(),
            cure: package_cure("Python3"),
            // CMake also tries names such as python3.11.
            is_certain: false,
        })
    }

    /// Only MSCCL++ needs the submodules, and in a git checkout CMake fetches them by itself.
    fn submodules(&self) -> Option<Lack> {
        let empty = git::empty_submodules(&self.checkout.root);
        (!empty.is_empty()).then(|| Lack {
            name: "submodules",
            problem: format!("nothing is in {}", join(&empty, ", ")),
            cure: git::submodule_cure(&self.checkout.root, &empty),
            is_certain: false,
        })
    }

    fn parallel_jobs(&self, exec: &Executor) -> Result<Option<Lack>> {
        let is_always_passed = self.checkout.code.has("(rccl private -parallel-jobs=")
            && !self.checkout.code.mentions("HAVE_PARALLEL_JOBS");
        let is_lacking = is_always_passed && self.hip.rejects(exec, "-parallel-jobs=1")?;
        Ok(is_lacking.then(|| Lack {
            name: "AMD's clang",
            problem: format!("it passes -parallel-jobs, which {} rejects", self.hip.cxx.display()),
            cure: cure_for("unknown argument: '-parallel-jobs'"),
            is_certain: true,
        }))
    }

    fn packages(&self) -> impl Iterator<Item = Lack> {
        let is_lacking = |name: &&str| {
            self.checkout.code.has_call("find_package", &[name])
                && !self.hip.rocm.sees_package(name)
        };
        PACKAGES.into_iter().filter(is_lacking).map(|name| Lack::of_package(name, false))
    }

    /// Whether CMake's `find_program` may find `program`.
    fn finds(&self, program: &str) -> bool {
        let is_in = |prefix: &Path| paths::is_executable(&prefix.join("bin").join(program));
        let is_steered = ["CMAKE_PREFIX_PATH", "CMAKE_PROGRAM_PATH"].into_iter().any(self.is_set);
        is_steered
            || self.hip.rocm.tool(program).or_else(|| host::find(program)).is_some()
            || self.hip.rocm.prefixes().iter().any(|prefix| is_in(prefix))
    }
}
