//! What a build for ROCm or CUDA must be told.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::SourceBuild;
use crate::base::files;
use crate::base::text::{join, list_items};
use crate::base::version::Version;
use crate::cmake::compiler_cache::CompilerCache;
use crate::exec::Executor;
use crate::rocm::gpu::GpuTargets;
use crate::rocm::{Rocm, Toolchain};
use crate::tasks::fbgemm::Target;
use crate::tasks::fbgemm::environment::cuda_toolkit;

impl SourceBuild<'_> {
    pub(super) fn hip(&self, exec: &Executor) -> Result<Toolchain> {
        let stored = self.site.environment.variable("ROCM_PATH").map(PathBuf::from);
        let rocm = match stored.filter(|root| root.is_dir()) {
            Some(root) => Rocm::at(root, "ROCM_PATH"),
            None => Rocm::require(exec)?,
        };
        // torch's CMake files look for ROCm only through the variable.
        let cxx = rocm.compilers()?.cxx;
        Ok(Toolchain { needs_rocm_path: true, ..Toolchain::new(rocm, cxx) })
    }

    pub(super) fn for_rocm(
        &mut self,
        exec: &Executor,
        hip: &Toolchain,
        targets: Option<&str>,
        cache: Option<CompilerCache>,
    ) -> Result<()> {
        let (environment, rocm) = (&self.site.environment, &hip.rocm);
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
        let targets: GpuTargets = targets
            .unwrap_or(upstreams)
            .parse()
            .map_err(|problem| refusal!("{problem}"; "correct --gpu-targets"))?;
        if targets.is_empty() {
            refuse!("--gpu-targets is empty"; "name a GPU, as in --gpu-targets gfx942");
        }
        targets.warn_of_unknown(exec);
        let targets = join(&targets.0, ",");
        self.options.path("HIP_ROOT_DIR", &rocm.root).text("AMDGPU_TARGETS", &targets);
        self.variables
            .extend(&hip.variables(exec, |name| environment.variable(name))?)
            .set("PYTORCH_ROCM_ARCH", targets)
            .set("BUILD_ROCM_VERSION", version.to_string());
        hip.warn_of_foreign_parts(exec);
        exec.report.fact("ROCm", rocm.describe());
        if let Some(cache) = cache {
            self.options.text("CMAKE_HIP_COMPILER_LAUNCHER", cache.launcher());
            // Files that go through hipcc pass CMake's launchers by; hipcc reads this from ROCm 7.13 on.
            if let Some(program) = environment.find(cache.program()) {
                self.variables.set("HIP_CLANG_LAUNCHER", program);
            }
            self.variables.extend(&cache.variables(&hip.fingerprint()));
        }
        Ok(())
    }

    pub(super) fn for_cuda(
        &mut self,
        exec: &Executor,
        targets: Option<&str>,
        cache: Option<CompilerCache>,
        compiler: &Path,
        is_clang: bool,
    ) -> Result<()> {
        let environment = &self.site.environment;
        let Some(nvcc) = environment.find("nvcc") else {
            refuse!("a {} build needs nvcc", self.build; "make the environment with `cargo xtask env create NAME --variant cuda/VERSION --torch release`");
        };
        let banner = exec.read(environment.command(nvcc).arg("--version"))?;
        let cuda = banner
            .split_once("release ")
            .and_then(|(_, rest)| Version::find(rest))
            .map_or((0, 0), |version| version.series());
        let upstreams = match (self.build.target, cuda) {
            (Target::Hstu, (13.., _)) => "9.0a;10.0f;12.0f",
            (Target::Hstu, (12, _)) => "9.0a;10.0a;12.0a",
            (Target::Hstu, _) => "9.0a",
            (_, (13.., _)) => "8.0;9.0a;10.0f",
            (_, (12, 8..)) => "8.0;9.0a;10.0a",
            _ => "8.0;9.0a",
        };
        let chosen = targets.map(str::to_owned).or(environment.variable("TORCH_CUDA_ARCH_LIST"));
        let architectures: Vec<&str> = list_items(chosen.as_deref().unwrap_or(upstreams)).collect();
        if architectures.is_empty()
            || (targets.is_some()
                && architectures.iter().any(|name| !name.starts_with(|c: char| c.is_ascii_digit())))
        {
            refuse!("{:?} is no list of CUDA architectures", chosen.unwrap_or_default(); "write them as in --gpu-targets 8.0,9.0a");
        }
        let standard = if cuda.0 < 12 { 17 } else { 20 };
        let silenced = [177, 181, 2908, 20012]
            .into_iter()
            .chain([20280, 20281].into_iter().filter(|_| cuda != (12, 6)));
        let flags = format!(
            "-std=c++{standard} -Xcompiler -std=c++{standard} -ccbin {} -allow-unsupported-compiler -diag-suppress {}{}",
            compiler.display(),
            join(silenced, ","),
            if is_clang { " -Xcompiler -stdlib=libstdc++" } else { "" }
        );
        self.variables
            .set("NVCC_PREPEND_FLAGS", flags)
            .set("TORCH_CUDA_ARCH_LIST", architectures.join(";"));

        let nccl = ["lib/libnccl.so*", "lib/python*/site-packages/nvidia/*/lib/libnccl.so*"]
            .iter()
            .flat_map(|pattern| files::matching(&environment.prefix, pattern))
            .next();
        self.setup_arguments
            .extend(nccl.map(|library| format!("--nccl_lib_path={}", library.display())));
        self.setup_arguments.extend(
            environment
                .variable("NVML_LIB_PATH")
                .map(|library| format!("--nvml_lib_path={library}")),
        );
        let toolkit = Some(cuda_toolkit(&environment.prefix)).filter(|dir| dir.is_dir());
        self.options
            .list("TORCH_CUDA_ARCH_LIST", &architectures)
            .text("CMAKE_CXX_STANDARD", standard.to_string())
            .path_if("CUDA_TOOLKIT_ROOT_DIR", toolkit.as_ref())
            .path_if("CUDAToolkit_ROOT", toolkit.as_ref());
        if let Some(cache) = cache {
            self.options.text("CMAKE_CUDA_COMPILER_LAUNCHER", cache.launcher());
        }
        Ok(())
    }
}
