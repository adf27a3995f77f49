//! What the dynamic loader's errors mean for a wheel, and their cures.

use super::Torch;
use super::fit::{Package, fbgemm_for, series};
use super::questions::QUESTIONS;
use crate::base::text::quote;
use crate::exec::Executor;
use crate::python::Environment;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    Torch,
    Tbb,
    CxxLibrary,
    OpenMp,
    Python,
    /// The symbol belongs to a GPU runtime, and the text is `CUDA` or `ROCm`.
    Platform(&'static str),
    Fbgemm,
    Unknown,
}

const C_PREFIXES: &[(&[&str], Owner)] = &[
    (&["__cxa_", "__gxx_", "__once_"], Owner::CxxLibrary),
    (&["GOMP_", "omp_", "__kmpc_"], Owner::OpenMp),
    (&["Py", "_Py"], Owner::Python),
    (&["aoti_torch_", "torch_"], Owner::Torch),
    (&["cu", "__cuda", "nv"], Owner::Platform("CUDA")),
    (&["hip", "__hip", "roc", "rsmi_", "amdsmi_"], Owner::Platform("ROCm")),
];

fn has_prefix(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

pub fn explain(
    exec: &Executor,
    problem: &str,
    environment: &Environment,
    package: &Package,
    torch: &Torch,
) -> Option<String> {
    let Some((_, rest)) = problem.split_once("undefined symbol: ") else {
        return explain_library(problem, torch);
    };
    let symbol = rest.split([',', ' ', '\n']).next()?;
    let demangled = environment.ask::<String>(exec, QUESTIONS, &["demangle", symbol]);
    let build = format!(
        "build one with `cargo xtask install fbgemm wheel --env {}`",
        quote(&environment.prefix)
    );
    let cure = match owner(symbol) {
        Owner::Torch => {
            let other =
                fbgemm_for(&torch.version).filter(|fitting| *fitting != series(&package.version));
            let install = other.map(|series| format!("install FBGEMM {series}, or "));
            format!(
                "belongs to torch, so the wheel was built for another torch than this {}; {}{build}",
                torch.version,
                install.unwrap_or_default()
            )
        }
        Owner::Tbb => {
            "belongs to TBB; install conda-forge's tbb, or a newer one, into the environment. \
            If the wheel was linked without it, name its libtbb.so.12 in LD_PRELOAD"
                .to_owned()
        }
        Owner::CxxLibrary => format!(
            "belongs to libstdc++, and the one that is loaded is too old; \
             use a conda environment with a newer libstdcxx, or {build}"
        ),
        Owner::OpenMp => format!(
            "belongs to OpenMP's runtime; install a newer libgomp or llvm-openmp, or {build}"
        ),
        Owner::Python => format!("belongs to Python; take the wheel for this Python, or {build}"),
        Owner::Platform(platform) => format!(
            "belongs to {platform}, and torch is built for {}; take the wheel for exactly that, or {build}",
            torch.platform()
        ),
        Owner::Fbgemm => {
            format!("is FBGEMM's own, so this wheel is incomplete; take another, or {build}")
        }
        Owner::Unknown => format!("is in no library that is loaded; {build}"),
    };
    Some(format!("{} {cure}", demangled.as_deref().unwrap_or(symbol)))
}

/// Only a C++ symbol's outermost name counts, since its arguments may be another library's types.
fn owner(symbol: &str) -> Owner {
    let Some(mangled) = symbol.strip_prefix("_Z") else {
        let known = C_PREFIXES.iter().find(|(prefixes, _)| has_prefix(symbol, prefixes));
        return known.map_or(Owner::Unknown, |(_, owner)| *owner);
    };
    // Before the name come marks for a vtable, a nested name and the like; `S` begins one in `std`.
    let name = mangled.trim_start_matches(|c: char| c.is_ascii_uppercase() && c != 'S');
    if name.starts_with('S') {
        return Owner::CxxLibrary;
    }
    let rest = name.trim_start_matches(|c: char| c.is_ascii_digit());
    let length = name[..name.len() - rest.len()].parse().unwrap_or(0);
    match rest.get(..length).unwrap_or_default() {
        "at" | "c10" | "c10d" | "caffe2" | "torch" => Owner::Torch,
        "tbb" => Owner::Tbb,
        "__cxxabiv1" | "__gnu_cxx" => Owner::CxxLibrary,
        "asmjit" | "fbgemm" | "fbgemm_gpu" => Owner::Fbgemm,
        _ => Owner::Unknown,
    }
}

fn explain_library(problem: &str, torch: &Torch) -> Option<String> {
    if problem.contains("GLIBC") {
        let cure = "the wheel was built with a newer C or C++ library than is loaded here; \
            use a conda environment with a newer libstdcxx, or build from source";
        return Some(cure.to_owned());
    }
    let library =
        problem.split_once(": cannot open shared object file")?.0.rsplit([' ', '/']).next()?;
    let runtimes = ["libcu", "libnv", "libnccl", "libamd", "libhip", "libroc", "librccl"];
    Some(if has_prefix(library, &["libcuda.", "libnvidia-"]) {
        format!("{library} comes with NVIDIA's driver; install that, or use the cpu variant")
    } else if has_prefix(library, &runtimes) || has_prefix(library, &["libtorch_", "libc10_"]) {
        format!(
            "{library} belongs to a GPU platform, and torch is built for {}; \
             install the torch and FBGEMM of one variant",
            torch.platform()
        )
    } else {
        format!(
            "{library} is missing; install the package that has it into the environment (libtbb is \
             conda-forge's tbb), or add its directory to LD_LIBRARY_PATH"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_symbol_belongs_to_its_outermost_name() {
        for (symbol, expected) in [
            ("_ZN3tbb6detail2r18allocateERPNS0_2d117small_object_poolEm", Owner::Tbb),
            ("_ZSt28__throw_bad_array_new_lengthv", Owner::CxxLibrary),
            ("_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv", Owner::CxxLibrary),
            ("_ZN3c106detail14torchCheckFailEPKcS2_jRKSs", Owner::Torch),
            ("_ZTIN5torch8autograd4NodeE", Owner::Torch),
            ("_ZNK2at6Tensor4itemEv", Owner::Torch),
            ("_ZN10fbgemm_gpu3sumERKN2at6TensorE", Owner::Fbgemm),
            ("cudaGetDriverEntryPointByVersion", Owner::Platform("CUDA")),
            ("_ZN5atlas3runEv", Owner::Unknown),
        ] {
            assert_eq!(owner(symbol), expected, "{symbol}");
        }
    }

    #[test]
    fn no_name_is_taken_for_tbbs_without_it() {
        check(texts(&["_Z", "N", "3", "tbb", "S", "é", "99999999999"], 6), |symbol| {
            assert!(owner(&symbol) != Owner::Tbb || symbol.contains("3tbb"), "{symbol}");
        });
    }
}
