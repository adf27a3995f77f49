//! What decides a build besides its sources and options: variables, and the compiler's own files.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::fingerprint::fingerprint;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::rocm::HipCompiler;

#[derive(Clone, Copy, PartialEq)]
enum Affects {
    /// The compiler reads it, where neither ccache nor the build tool can see that.
    Compiler,
    /// CMake copies it into a new cache and never looks again. It changes what is built.
    Output,
    /// The same, but it changes only how.
    Process,
}

use Affects::{Compiler, Output, Process};

/// The order is part of the fingerprints that name users' caches.
const VARIABLES: &[(&str, Affects)] = &[
    ("HIPCC_COMPILE_FLAGS_APPEND", Compiler),
    ("HIPCC_LINK_FLAGS_APPEND", Compiler),
    ("HIP_CLANG_PATH", Compiler),
    ("HIP_DEVICE_LIB_PATH", Compiler),
    ("DEVICE_LIB_PATH", Compiler),
    ("HIP_PLATFORM", Compiler),
    ("HIP_PATH", Compiler),
    ("HCC_AMDGPU_TARGET", Compiler),
    ("CCC_OVERRIDE_OPTIONS", Compiler),
    ("CPATH", Compiler),
    ("C_INCLUDE_PATH", Compiler),
    ("CPLUS_INCLUDE_PATH", Compiler),
    ("CC", Output),
    ("HIPCXX", Output),
    ("CFLAGS", Output),
    ("CXXFLAGS", Output),
    ("HIPFLAGS", Output),
    ("LDFLAGS", Output),
    ("LIBRARY_PATH", Output),
    ("CMAKE_BUILD_TYPE", Output),
    ("CMAKE_PREFIX_PATH", Output),
    ("CMAKE_TOOLCHAIN_FILE", Output),
    ("hip_DIR", Output),
    ("HIP_DIR", Output),
    ("hip_ROOT", Output),
    ("HIP_ROOT", Output),
    ("MPI_PATH", Output),
    ("PKG_CONFIG_PATH", Output),
    // Where it counts, it shows as another compiler.
    ("CXX", Process),
    ("CMAKE_COLOR_DIAGNOSTICS", Process),
    ("CMAKE_EXPORT_COMPILE_COMMANDS", Process),
    ("CMAKE_C_COMPILER_LAUNCHER", Process),
    ("CMAKE_CXX_COMPILER_LAUNCHER", Process),
    ("CMAKE_C_LINKER_LAUNCHER", Process),
    ("CMAKE_CXX_LINKER_LAUNCHER", Process),
];

fn names(effects: &[Affects]) -> impl Iterator<Item = &'static str> {
    VARIABLES.iter().filter(|(_, effect)| effects.contains(effect)).map(|(name, _)| *name)
}

/// An unset one is empty, so that each keeps its place.
fn values(effects: &[Affects]) -> impl Iterator<Item = String> {
    names(effects).map(|name| variable(name).unwrap_or_default())
}

/// A tree's CMake cache is good for as long as these stay.
pub fn cached_values() -> impl Iterator<Item = String> {
    values(&[Output, Process])
}

/// The outputs in a tree are good for as long as these stay.
pub fn result_values() -> impl Iterator<Item = String> {
    values(&[Output])
}

/// Any variable may reach a program that CMake runs. These tell only of the shell, the terminal or the caller.
const PASSING: &[&str] =
    &["_", "COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL", "STY", "WINDOW", "WINDOWID"];
const PASSING_FAMILIES: &[&str] = &[
    "CARGO",
    "DBUS_",
    "GNOME_",
    "ITERM_",
    "KITTY_",
    "KONSOLE_",
    "SSH_",
    "TERM",
    "TMUX",
    "VSCODE_",
    "XDG_SESSION_",
    "XTASK_",
];

/// CMake would do the same for as long as this stays.
pub fn whole_environment() -> String {
    let counts = |name: &str| {
        !PASSING.contains(&name) && !PASSING_FAMILIES.iter().any(|start| name.starts_with(start))
    };
    let variables: BTreeMap<_, _> =
        std::env::vars_os().filter(|(name, _)| counts(&name.to_string_lossy())).collect();
    fingerprint(
        variables
            .iter()
            .flat_map(|(name, value)| [name.as_encoded_bytes(), value.as_encoded_bytes()]),
    )
}

/// A finished build is good for as long as these stay, and `compiler_fingerprint`.
pub fn result_variables() -> BTreeMap<String, String> {
    names(&[Output]).filter_map(|name| Some((name.to_owned(), variable(name)?))).collect()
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
    fingerprint(stamps.chain(values(&[Compiler])))
}
