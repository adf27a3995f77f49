//! What a build for ROCm or CUDA must be told.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;

use crate::base::files;
use crate::base::text::{join, list_items};
use crate::base::version::Version;
use crate::cmake::{CmakeOptions, UserOptions};
use crate::exec::Executor;
use crate::library::{Fit, MustBuild, TargetCheck, Toolchain, Unnamed, WantedTargets, choose_rocm};
use crate::python::Environment;
use crate::reuse::scripts::LauncherScripts;
use crate::rocm::gpu::GpuNames;
use crate::rocm::{HipCompiler, Rocm};
use crate::tasks::fbgemm::environment::cuda_toolkit;
use crate::tasks::fbgemm::{BuildKind, Site, Target};

#[derive(Clone)]
pub enum GpuArchitectures {
    Amd(GpuNames),
    /// Each is a compute capability such as `9.0a`.
    Nvidia(Vec<String>),
}

impl FromStr for GpuArchitectures {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names: Vec<String> = list_items(text).map(str::to_owned).collect();
        if names.is_empty() {
            Err("--gpu-targets is empty; name a GPU, as in gfx942 or 9.0a".to_owned())
        } else if names.iter().all(|name| name.starts_with(|c: char| c.is_ascii_digit())) {
            Ok(GpuArchitectures::Nvidia(names))
        } else {
            let parsed =
                text.parse().map_err(|problem| format!("{problem}; for CUDA, as in 8.0,9.0a"));
            parsed.map(GpuArchitectures::Amd)
        }
    }
}

pub fn hip_compiler(
    exec: &Executor,
    environment: &Environment,
    user: &mut UserOptions,
) -> Result<HipCompiler> {
    let stored = environment.variable("ROCM_PATH").map(PathBuf::from);
    let rocm = match stored.filter(|root| root.is_dir()) {
        Some(root) if user.value("ROCM_PATH").is_none() => Rocm::at(root, "ROCM_PATH")?,
        _ => choose_rocm(exec, user)?,
    };
    let cxx = rocm.compiler()?;
    // torch's CMake files look for ROCm only through the variable.
    Ok(HipCompiler { needs_rocm_path: true, ..HipCompiler::new(rocm, cxx) })
}

/// `setup.py` pads the major version on the right to two digits, so it would make 10000 of 10.0, and 70100 of 7.1.
fn for_setup(version: &Version, setup_py: &str) -> String {
    match version.series() {
        (major @ 10.., minor) if setup_py.contains("[0]:<02}") => format!("{major}0.{minor}"),
        _ => version.to_string(),
    }
}

/// Borrows the parts of a build that its GPU platform adds to.
pub struct GpuBuild<'a> {
    pub site: &'a Site,
    pub build: BuildKind,
    pub allow_mismatch: bool,
    pub allow_dropped_gpus: bool,
    pub setup_py: &'a str,
    pub named: Option<&'a GpuArchitectures>,
    pub setup_arguments: &'a mut Vec<String>,
    pub options: &'a mut CmakeOptions,
    pub toolchain: &'a mut Toolchain,
    pub scripts: Option<&'a mut LauncherScripts>,
}

impl GpuBuild<'_> {
    /// A wheel for another major version needs a runtime that torch does not load.
    fn check_fit(
        &self,
        exec: &Executor,
        tool: &str,
        own: Option<Version>,
        torchs: Option<&str>,
    ) -> Result<()> {
        let (Some(own), Some(torchs)) = (own, torchs.and_then(Version::find)) else {
            return Ok(());
        };
        let (own, torchs) = (own.without_patch(), torchs.without_patch());
        let problem =
            format!("{tool} {own}, and torch {} was built with {torchs}", self.site.torch.version);
        if own.series().0 != torchs.series().0 && !self.allow_mismatch {
            refuse!(
                "{problem}";
                "use a toolkit and a torch of one version; --allow-mismatch builds anyway"
            );
        }
        if own != torchs {
            exec.report.warn(problem);
        }
        Ok(())
    }

    pub fn for_rocm(
        self,
        exec: &Executor,
        hip: &HipCompiler,
        user: &UserOptions,
    ) -> Result<TargetCheck> {
        let (environment, rocm) = (&self.site.environment, &hip.rocm);
        let tool = format!("the ROCm at {} has HIP", rocm.root.display());
        self.check_fit(exec, &tool, rocm.hip_version()?, self.site.torch.hip.as_deref())?;
        let version = environment
            .variable("BUILD_ROCM_VERSION")
            .and_then(|text| Version::find(&text))
            .or(rocm.version().map(|found| found.0));
        let Some(version) = version else {
            refuse!("the version of the ROCm at {} is unknown", rocm.root.display(); "set BUILD_ROCM_VERSION")
        };
        let upstreams = if version.series().0 >= 7 {
            "gfx908,gfx90a,gfx942,gfx950"
        } else {
            "gfx908,gfx90a,gfx942"
        };
        let named = match self.named {
            Some(GpuArchitectures::Amd(names)) => Some(names.resolve(exec, rocm)?),
            Some(GpuArchitectures::Nvidia(names)) => {
                refuse!("{:?} is not a GPU target for ROCm", names[0]; "write them as in --gpu-targets gfx90a,gfx942")
            }
            None => environment.variable("PYTORCH_ROCM_ARCH").map(|list| list.parse()).transpose().map_err(
                |problem| refusal!("PYTORCH_ROCM_ARCH: {problem}"; "correct it, or give --gpu-targets"),
            )?,
        };
        let mut targets =
            WantedTargets::choose(exec, named.as_ref(), user, rocm, Unnamed::ProjectsList)?.list;
        // Nobody has asked for each GPU of upstream's list.
        let must_build = MustBuild::all_unless(self.allow_dropped_gpus || targets.is_empty());
        if targets.is_empty() {
            targets = upstreams.parse().map_err(anyhow::Error::msg)?;
        }
        // With commas, FBGEMM's CMake sees one GPU, and leaves out the code for the other wave size.
        let list = join(&targets.0, ";");
        self.options.path("HIP_ROOT_DIR", &rocm.root).text("AMDGPU_TARGETS", &list);
        let variables = &mut self.toolchain.environment;
        variables
            .set("PYTORCH_ROCM_ARCH", list)
            .set("BUILD_ROCM_VERSION", for_setup(&version, self.setup_py));
        // hipcc bypasses CMake's launchers, and reads HIP_CLANG_LAUNCHER from ROCm 7.13 on.
        if let Some(scripts) = self.scripts {
            scripts.define_launcher(self.options, "CMAKE_HIP_COMPILER_LAUNCHER");
            variables.set("HIP_CLANG_LAUNCHER", scripts.compile_launcher());
        }
        hip.report(exec);
        Ok(TargetCheck {
            asked: targets,
            fit: Fit::EveryMode,
            must_build,
            may_build_elsewhere: true,
            may_have_no_kernels: false,
            projects_reason: "FBGEMM's or torch's CMake files change the list".to_owned(),
        })
    }

    pub fn for_cuda(self, exec: &Executor, compiler: &Path, is_clang: bool) -> Result<()> {
        let environment = &self.site.environment;
        let Some(nvcc) = environment.find("nvcc") else {
            refuse!(
                "a {} build needs nvcc", self.build;
                "make the environment with `cargo xtask env create NAME --variant cuda/VERSION --torch release`"
            );
        };
        let banner = exec.read(environment.command(nvcc).arg("--version"))?;
        let cuda = banner.split_once("release ").and_then(|(_, rest)| Version::find(rest));
        self.check_fit(exec, "nvcc is from CUDA", cuda.clone(), self.site.torch.cuda.as_deref())?;
        let cuda = cuda.map_or((0, 0), |version| version.series());
        let upstreams = match (self.build.target, cuda) {
            (Target::Hstu, (13.., _)) => "9.0a;10.0f;12.0f",
            (Target::Hstu, (12, _)) => "9.0a;10.0a;12.0a",
            (Target::Hstu, _) => "9.0a",
            (_, (13.., _)) => "8.0;9.0a;10.0f",
            (_, (12, 8..)) => "8.0;9.0a;10.0a",
            _ => "8.0;9.0a",
        };
        let inherited = environment.variable("TORCH_CUDA_ARCH_LIST");
        let architectures: Vec<&str> = match self.named {
            Some(GpuArchitectures::Nvidia(names)) => names.iter().map(String::as_str).collect(),
            Some(GpuArchitectures::Amd(targets)) => {
                refuse!("{targets} is no list of CUDA architectures"; "write them as in --gpu-targets 8.0,9.0a")
            }
            None => list_items(inherited.as_deref().unwrap_or(upstreams)).collect(),
        };
        if architectures.is_empty() {
            refuse!("TORCH_CUDA_ARCH_LIST is no list of CUDA architectures"; "write it as 8.0;9.0a, or unset it");
        }
        let standard = if cuda.0 < 12 { 17 } else { 20 };
        let mut silenced = vec![177, 181, 2908, 20012];
        if cuda != (12, 6) {
            silenced.extend([20280, 20281]);
        }
        let flags = format!(
            "-std=c++{standard} -Xcompiler -std=c++{standard} -ccbin {} -allow-unsupported-compiler -diag-suppress \
             {}{}",
            compiler.display(),
            join(silenced, ","),
            if is_clang { " -Xcompiler -stdlib=libstdc++" } else { "" }
        );
        self.toolchain
            .environment
            .set("NVCC_PREPEND_FLAGS", flags)
            .set("TORCH_CUDA_ARCH_LIST", architectures.join(";"));

        let nccl = ["lib/libnccl.so*", "lib/python*/site-packages/nvidia/*/lib/libnccl.so*"]
            .iter()
            .flat_map(|pattern| files::matching(&environment.prefix, pattern))
            .next();
        let nvml = environment.variable("NVML_LIB_PATH");
        self.setup_arguments.extend(nccl.map(|path| format!("--nccl_lib_path={}", path.display())));
        self.setup_arguments.extend(nvml.map(|path| format!("--nvml_lib_path={path}")));
        let toolkit = Some(cuda_toolkit(&environment.prefix)).filter(|dir| dir.is_dir());
        self.options
            .list("TORCH_CUDA_ARCH_LIST", &architectures)
            .text("CMAKE_CXX_STANDARD", standard.to_string())
            .path_if("CUDA_TOOLKIT_ROOT_DIR", toolkit.as_ref())
            .path_if("CUDAToolkit_ROOT", toolkit.as_ref());
        if let Some(scripts) = self.scripts {
            scripts.define_launcher(self.options, "CMAKE_CUDA_COMPILER_LAUNCHER");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setup_py_that_pads_on_the_right_still_puts_rocm_10_after_7() {
        let given = |version, setup_py| for_setup(&Version::find(version).unwrap(), setup_py);
        let padding = r#"f"{version[0]:<02}{version[1]:<02}""#;
        assert_eq!([given("10.0.1", padding), given("7.1.1", padding)], ["100.0", "7.1.1"]);
        assert_eq!(given("10.0.1", ""), "10.0.1");
    }
}
