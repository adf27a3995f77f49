//! What to ask conda-forge for, in one solve.

use std::env::consts::ARCH;

use anyhow::Result;

use super::spec::{Compiler, EnvironmentSpec, TorchInstaller};
use crate::base::variables::variable;
use crate::base::version::Version;
use crate::tasks::fbgemm::{Channel, ReleaseSpec, Variant};

const BUILD_TOOLS: &[&str] = &[
    "auditwheel",
    "bazel<=7.6.1",
    "ccache",
    "click",
    "cmake>=3.30",
    "hypothesis",
    "jinja2",
    "libxcrypt",
    "make",
    "ncurses",
    "ninja",
    "openblas",
    "parameterized",
    "patchelf",
    "pyopenssl>22.1.0",
    "python-build",
    "pyyaml",
    "rhash",
    "scikit-build",
    "tbb",
    "wheel",
    "xz",
];

const CUDA_TOOLKIT: &[&str] = &[
    "cuda-compiler",
    "cuda-cudart-dev",
    "cuda-cudart-static",
    "cuda-cupti-dev",
    "cuda-driver-dev",
    "cuda-libraries-dev",
    "cuda-nvml-dev",
    "cuda-nvrtc-dev",
    "cuda-nvtx",
    "cuda-opencl-dev",
    "cuda-profiler-api",
    "nsight-compute",
    "cudnn",
];

pub fn specs(request: &EnvironmentSpec) -> Result<Vec<String>> {
    let mut specs = request.python.conda_specs();
    specs.push("pip".to_owned());
    let mut add = |names: &[&str]| specs.extend(names.iter().map(|name| name.to_string()));

    if request.torch.is_some() {
        add(&["numpy"]);
    }
    if request.compiler != Compiler::None {
        add(BUILD_TOOLS);
    }
    // torch's wheels bring the CUDA libraries that they need.
    let needs_cuda = request.compiler != Compiler::None || request.torch.is_none();
    if needs_cuda
        && request.variant.backend.uses_cuda()
        && let Some(cuda) = &request.variant.version
    {
        if cuda.series() < (12, 0) {
            refuse!(
                "conda-forge has no toolkit for CUDA {cuda}";
                "use CUDA 12.0 or later, or --compiler none with --torch"
            );
        }
        add(if request.compiler == Compiler::None {
            &["cuda-libraries", "cudnn"]
        } else {
            CUDA_TOOLKIT
        });
        specs.push(format!("cuda-version={}", cuda.without_patch()));
    }
    specs.extend(compilers(request.compiler)?);
    if let Some(torch) = request.torch_from(TorchInstaller::Conda) {
        specs.extend(conda_torch(torch, &request.variant)?);
    }
    Ok(crate::base::text::unique(specs))
}

fn compilers(compiler: Compiler) -> Result<Vec<String>> {
    if compiler == Compiler::None {
        return Ok(Vec::new());
    }
    let version = |name: &str, default: &str| {
        let text = variable(name).unwrap_or_else(|| default.to_owned());
        text.parse::<Version>().map_err(
            |problem| refusal!("{name}: {problem}"; "correct it, or unset it to get {default}"),
        )
    };
    let platform = format!("linux-{}", if ARCH == "x86_64" { "64" } else { ARCH });
    let gcc = version("GCC_VERSION", "11.4.0")?;
    // An old sysroot keeps the wheels loadable on manylinux_2_28. clang uses GCC's headers too.
    let mut specs = vec![
        format!("gxx_{platform}={gcc}"),
        format!("sysroot_{platform}={}", version("GLIBC_VERSION", "2.28")?),
    ];
    if compiler == Compiler::Clang {
        let llvm = version("LLVM_VERSION", "16.0.6")?;
        specs
            .extend(["clangxx", "llvm-openmp", "compiler-rt"].map(|name| format!("{name}={llvm}")));
        specs.push("libcxx".to_owned());
    }
    Ok(specs)
}

pub fn conda_torch(torch: &ReleaseSpec, variant: &Variant) -> Result<Vec<String>> {
    if torch.channel != Channel::Release || variant.backend.uses_rocm() {
        refuse!(
            "conda-forge has only released torch, for the CPU and CUDA";
            "use --installer pip for {torch} on {variant}"
        );
    }
    let pin = torch.version.as_ref().map(|version| format!("={version}")).unwrap_or_default();
    Ok(match &variant.version {
        Some(cuda) => {
            vec![format!("pytorch-gpu{pin}"), format!("cuda-version={}", cuda.without_patch())]
        }
        None => vec![format!("pytorch-cpu{pin}")],
    })
}
