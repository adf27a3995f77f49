//! The programs that CMake can put before a compiler.

use crate::base::paths;

pub const LAUNCHER_VARIABLES: [&str; 2] =
    ["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"];

/// This option is defined for a project that may use CMake's HIP language.
pub const HIP_COMPILER: &str = "CMAKE_HIP_COMPILER";
pub const HIP_LAUNCHER: &str = "CMAKE_HIP_COMPILER_LAUNCHER";

/// Whether a launcher is ccache or sccache, whose keys lack some of what a HIP compile reads.
pub fn is_compiler_cache(launcher: &str) -> bool {
    ["ccache", "sccache"].contains(&paths::name_of(launcher.as_ref()).as_str())
}

pub fn is_launcher(program: &str) -> bool {
    is_compiler_cache(program)
        || ["distcc", "icecc"].contains(&paths::name_of(program.as_ref()).as_str())
}
