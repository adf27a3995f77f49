//! A ROCm with the compiler that a build will use, and the variables that keep both in use.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Rocm;
use crate::base::text::{join, quote};
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::exec::{Executor, Variables};
use crate::rocm::gpu::GpuTarget;

/// Every HIP compiler knows this target. Without one, `hipcc` would go looking for a GPU.
const ANY_TARGET: &str = "--offload-arch=gfx900";

const HIPCC_FLAGS: &str = "HIPCC_COMPILE_FLAGS_APPEND";
const SYSTEM_INCLUDE_DIRS: [&str; 2] = ["/usr/local/include", "/usr/include"];
const SYSTEM_INCLUDE_VARIABLES: [&str; 2] = ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// This program uses the C++ library, the HIP runtime and the device libraries.
const TRIAL_PROGRAM: &str = "\
#include <cmath>
#include <hip/hip_runtime.h>
__global__ void wave(float* x) { x[threadIdx.x] = sinf(max(x[0], 1.0f)); }
int main() { wave<<<1, 1>>>(nullptr); }
";

#[derive(Clone, PartialEq)]
pub struct HipCompiler {
    pub rocm: Rocm,
    pub cxx: PathBuf,
    /// What follows the compiler's name in `CXX`.
    pub cxx_arguments: Vec<String>,
    /// Whether the project's own files hand `ROCM_PATH` to the compiler, or cannot do without it.
    pub needs_rocm_path: bool,
}

impl HipCompiler {
    pub fn new(rocm: Rocm, cxx: PathBuf) -> HipCompiler {
        HipCompiler { rocm, cxx, cxx_arguments: Vec::new(), needs_rocm_path: false }
    }

    /// A distribution's compiler knows where its parts are, and `ROCM_PATH` only misleads it.
    pub fn exports_rocm_path(&self) -> bool {
        self.needs_rocm_path || !self.rocm.is_system() || variable("ROCM_PATH").is_some()
    }

    /// The variables for CMake, the build tool and the compiler alike, on top of what they `inherit`.
    pub fn variables(
        &self,
        exec: &Executor,
        inherit: impl Fn(&str) -> Option<String>,
    ) -> Result<Variables> {
        let mut variables = self.rocm.package_variables(inherit("CMAKE_PREFIX_PATH"));
        // HIP's CMake package would ask `hipconfig`, which some ROCms lack, and which may find a CUDA.
        if inherit("HIP_PLATFORM").is_none() {
            variables.set("HIP_PLATFORM", "amd");
        }
        if self.exports_rocm_path() {
            variables.set("ROCM_PATH", &self.rocm.root);
            let are_named = inherit("HIP_DEVICE_LIB_PATH").or(inherit("DEVICE_LIB_PATH")).is_some();
            if !are_named && let Some(dir) = self.device_libraries_that_rocm_path_hides(exec)? {
                variables.set("HIP_DEVICE_LIB_PATH", dir);
            }
        }
        if self.is_hipcc() && self.sees_other_headers(&inherit) {
            let users = inherit(HIPCC_FLAGS).unwrap_or_default();
            let include = quote(self.rocm.root.join("include"));
            variables.set(HIPCC_FLAGS, format!("{users} -isystem {include}").trim());
        }
        Ok(variables)
    }

    /// The further variables for compiles. CMake must not see these: it would take ROCm's `include` for one of the
    /// compiler's own, and leave it out of the rules that a plain `make` follows.
    pub fn header_variables(&self, inherit: impl Fn(&str) -> Option<String>) -> Result<Variables> {
        // The compiler searches CPATH before any directory that we could add, apart from its own system directories.
        let first = inherit("CPATH").unwrap_or_default();
        if let Some(dir) = std::env::split_paths(&first)
            .filter(|dir| !SYSTEM_INCLUDE_DIRS.map(Path::new).contains(&dir.as_path()))
            .find(|dir| self.rocm.has_other_headers_in(dir))
        {
            refuse!(
                "CPATH names {}, whose HIP headers are not those of the ROCm at {}", dir.display(), self.rocm.root.display();
                "take it out of CPATH, or set ROCM_PATH to the ROCm that has them"
            );
        }
        let mut variables = Variables::default();
        if self.sees_other_headers(&inherit) {
            for name in SYSTEM_INCLUDE_VARIABLES {
                let own = self.rocm.root.join("include").display().to_string();
                variables.set(name, join([own].into_iter().chain(inherit(name)), ":"));
            }
        }
        Ok(variables)
    }

    /// clang searches ROCm's `include` last, so a distribution's HIP would win.
    fn sees_other_headers(&self, inherit: impl Fn(&str) -> Option<String>) -> bool {
        let listed = join(SYSTEM_INCLUDE_VARIABLES.into_iter().filter_map(inherit), ":");
        let mut dirs = std::env::split_paths(&listed).chain(SYSTEM_INCLUDE_DIRS.map(PathBuf::from));
        // As a flag, /usr/include would come before the C++ library's headers and break them.
        !self.rocm.is_system() && dirs.any(|dir| self.rocm.has_other_headers_in(&dir))
    }

    /// Given `ROCM_PATH`, clang looks for device libraries only in its `amdgcn`. Debian and AMD's wheels keep
    /// them elsewhere, where clang finds them only when left alone.
    fn device_libraries_that_rocm_path_hides(&self, exec: &Executor) -> Result<Option<PathBuf>> {
        if self.rocm.root.join("amdgcn/bitcode/ocml.bc").exists() {
            return Ok(None);
        }
        let plan = exec.probe(self.list_jobs(ANY_TARGET).env_remove("ROCM_PATH"))?.stderr;
        Ok(plan.split('"').find_map(|word| word.strip_suffix("/ocml.bc")).map(PathBuf::from))
    }

    /// A command that prints a compile's jobs, and runs none of them.
    fn list_jobs(&self, flag: &str) -> Command {
        let HipCompiler { cxx, cxx_arguments, .. } = self;
        let target = (!flag.starts_with("--offload-arch")).then_some(ANY_TARGET);
        cmd!("{cxx} {cxx_arguments...} '-###' -x hip {target...} {flag} -c /dev/null")
    }

    /// The clang that `hipcc` runs. CMake takes no `hipcc` for its HIP language, and `hipcc` takes all C++ for HIP.
    pub fn clang(&self, exec: &Executor) -> Result<PathBuf> {
        if !self.is_hipcc() {
            return Ok(self.cxx.clone());
        }
        let plan = exec.probe(self.list_jobs(ANY_TARGET))?.stderr;
        let first_job = plan.lines().find_map(|line| line.strip_prefix(" \"")?.split('"').next());
        let clang = first_job.map(|program| Path::new(program).with_file_name("clang++"));
        Ok(clang.filter(|clang| paths::is_executable(clang)).unwrap_or(self.cxx.clone()))
    }

    /// Whether it finds HIP's headers and device libraries. An old distribution's clang needs `hipcc` for that.
    pub fn finds_its_parts(&self, exec: &Executor) -> Result<bool> {
        let said =
            exec.probe(self.variables(exec, variable)?.apply(&mut self.list_jobs(ANY_TARGET)))?;
        Ok(!said.stderr.contains("error: "))
    }

    /// Whether the compiler gives an error that names the flag or its value.
    pub fn rejects(&self, exec: &Executor, flag: &str) -> Result<bool> {
        let value = flag.trim_start_matches("--offload-arch=");
        let said = exec.probe(self.list_jobs(flag))?.stderr;
        let quoted = format!("'{value}'");
        Ok(said.lines().any(|line| line.contains("error: ") && line.contains(&quoted)))
    }

    pub fn rejects_target(&self, exec: &Executor, target: &GpuTarget) -> Result<bool> {
        self.rejects(exec, &format!("--offload-arch={target}"))
    }

    pub fn is_hipcc(&self) -> bool {
        paths::name_of(&self.cxx).starts_with("hipcc")
    }

    /// Compiles and links a small program as a build would, and checks whose HIP headers it got.
    pub fn try_out(&self, exec: &Executor, target: &GpuTarget) -> Result<()> {
        let dir = exec.scratch_dir(&[("trial.cpp", TRIAL_PROGRAM)])?;
        let (cxx, target) = (&self.cxx, target.to_string());
        let (lib, lib64) = (self.rocm.root.join("lib"), self.rocm.root.join("lib64"));
        let flags = ["CXXFLAGS", "LDFLAGS"].into_iter().filter_map(variable);
        let flags = flags.flat_map(|flags| shlex::split(&flags).unwrap_or_default());
        let flags = self.cxx_arguments.iter().cloned().chain(flags);
        let mut command = cmd!(
            "{cxx} {flags...} -x hip --offload-arch={target} -MD -MF trial.d trial.cpp --hip-link -L{lib} -L{lib64} -lamdhip64"
        );
        self.variables(exec, variable)?.apply(&mut command).current_dir(dir.path());
        self.header_variables(variable)?.apply(&mut command);
        exec.read_in(&mut command, &self.rocm.circumstances())?;
        let included = files::read_or_empty(dir.path().join("trial.d"))?;
        let mut dirs =
            included.split_whitespace().filter_map(|file| file.strip_suffix("/hip/hip_runtime.h"));
        if let Some(other) = dirs.find(|dir| self.rocm.has_other_headers_in(dir.as_ref())) {
            fail!(
                "the compiler takes HIP's headers from {other}, and not from the ROCm at {}", self.rocm.root.display();
                "take that directory out of CXXFLAGS, or set ROCM_PATH to the ROCm that has them"
            );
        }
        Ok(())
    }

    /// Warns of the parts that the user took from outside the ROCm that the summary names.
    pub fn warn_of_foreign_parts(&self, exec: &Executor) {
        let root = self.rocm.root.display();
        if !self.rocm.holds(&self.cxx) {
            let cxx = self.cxx.display();
            exec.report.warn(format!("the compiler {cxx} is not part of the ROCm at {root}"));
        }
        for name in ["HIP_PATH", "HIP_CLANG_PATH"] {
            if let Some(value) = variable(name).filter(|value| !self.rocm.holds(value.as_ref())) {
                exec.report.warn(format!(
                    "{name}={value} takes the compiler outside the ROCm at {root}; unset it unless you mean that"
                ));
            }
        }
    }

    /// Adds the ROCm and the compiler to the summary.
    pub fn report(&self, exec: &Executor) {
        exec.report.fact("ROCm", self.rocm.describe());
        exec.report.fact("compiler", self.cxx.display());
    }
}
