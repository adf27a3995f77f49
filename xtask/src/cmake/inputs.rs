//! What decides a build besides its sources and options: variables, and the compiler's own files.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::fingerprint::fingerprint;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::rocm::HipCompiler;

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// The compiler reads it, where neither ccache nor the build tool can see that.
    OnCompiler,
    /// CMake copies it into a new cache and never looks again. It changes what is built.
    OnResult,
    /// The same, but it changes only how.
    OnProcess,
}

use Effect::{OnCompiler, OnProcess, OnResult};

/// The order is part of the fingerprints that name users' caches.
const VARIABLES: &[(&str, Effect)] = &[
    ("HIPCC_COMPILE_FLAGS_APPEND", OnCompiler),
    ("HIPCC_LINK_FLAGS_APPEND", OnCompiler),
    ("HIP_CLANG_PATH", OnCompiler),
    ("HIP_DEVICE_LIB_PATH", OnCompiler),
    ("DEVICE_LIB_PATH", OnCompiler),
    ("HIP_PLATFORM", OnCompiler),
    ("HIP_PATH", OnCompiler),
    ("HCC_AMDGPU_TARGET", OnCompiler),
    ("CCC_OVERRIDE_OPTIONS", OnCompiler),
    ("CPATH", OnCompiler),
    ("C_INCLUDE_PATH", OnCompiler),
    ("CPLUS_INCLUDE_PATH", OnCompiler),
    ("CC", OnResult),
    ("HIPCXX", OnResult),
    ("CFLAGS", OnResult),
    ("CXXFLAGS", OnResult),
    ("HIPFLAGS", OnResult),
    ("LDFLAGS", OnResult),
    ("LIBRARY_PATH", OnResult),
    ("CMAKE_BUILD_TYPE", OnResult),
    ("CMAKE_PREFIX_PATH", OnResult),
    ("CMAKE_TOOLCHAIN_FILE", OnResult),
    ("hip_DIR", OnResult),
    ("HIP_DIR", OnResult),
    ("hip_ROOT", OnResult),
    ("HIP_ROOT", OnResult),
    ("MPI_PATH", OnResult),
    ("PKG_CONFIG_PATH", OnResult),
    // Where it counts, it shows as another compiler.
    ("CXX", OnProcess),
    ("CMAKE_COLOR_DIAGNOSTICS", OnProcess),
    ("CMAKE_EXPORT_COMPILE_COMMANDS", OnProcess),
    ("CMAKE_C_COMPILER_LAUNCHER", OnProcess),
    ("CMAKE_CXX_COMPILER_LAUNCHER", OnProcess),
    ("CMAKE_C_LINKER_LAUNCHER", OnProcess),
    ("CMAKE_CXX_LINKER_LAUNCHER", OnProcess),
];

fn names(effects: &[Effect]) -> impl Iterator<Item = &'static str> {
    VARIABLES.iter().filter(|(_, effect)| effects.contains(effect)).map(|(name, _)| *name)
}

/// An unset one is empty, so that each keeps its place.
fn values(effects: &[Effect]) -> impl Iterator<Item = String> {
    names(effects).map(|name| variable(name).unwrap_or_default())
}

/// A tree's CMake cache is good for as long as these stay.
pub fn cached_values() -> impl Iterator<Item = String> {
    values(&[OnResult, OnProcess])
}

/// A finished build is good for as long as these stay, and `compiler_fingerprint`.
pub fn result_variables() -> BTreeMap<String, String> {
    names(&[OnResult]).filter_map(|name| Some((name.to_owned(), variable(name)?))).collect()
}

/// Changes whenever the compiler might give other code for the same command line. `hipcc` and
/// `amdclang++` only start clang, so neither ccache nor Ninja would see clang being replaced.
pub fn compiler_fingerprint(hip: &HipCompiler) -> String {
    let inside = [
        "llvm/bin/clang",
        "lib/llvm/bin/clang",
        ".info/version",
        "include/hip/hip_version.h",
        "amdgcn/bitcode/ocml.bc",
    ];
    let root = &hip.rocm.root;
    let mut parts = vec![hip.cxx.clone()];
    parts.extend(inside.map(|file| root.join(file)));
    parts.extend(files::matching(&root.join("lib"), "llvm-*/bin/clang"));
    // clang takes its C++ library from the newest GCC.
    parts.extend(files::matching(Path::new("/usr/lib/gcc"), "*/*/crtbegin.o"));
    let stamps = parts
        .iter()
        .map(|file| format!("{} {}", paths::resolve(file).display(), files::stamp(file)));
    fingerprint(stamps.chain(values(&[OnCompiler])))
}
