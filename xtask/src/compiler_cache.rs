//! ccache or sccache in front of the compilers.

use crate::cmake::CmakeOptions;
use crate::host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompilerCache {
    pub program: &'static str,
}

pub const LAUNCHER_VARIABLES: [&str; 2] =
    ["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"];

impl CompilerCache {
    pub fn find(turned_off: bool) -> Option<CompilerCache> {
        CompilerCache::find_with(turned_off, host::find)
    }

    pub fn find_with(
        turned_off: bool,
        find: impl Fn(&str) -> Option<std::path::PathBuf>,
    ) -> Option<CompilerCache> {
        ["ccache", "sccache"]
            .into_iter()
            .find(|program| !turned_off && find(program).is_some())
            .map(|program| CompilerCache { program })
    }

    pub fn define_launchers(self, options: &mut CmakeOptions) {
        // A launcher in the environment, such as distcc, is the user's choice.
        for name in
            LAUNCHER_VARIABLES.into_iter().filter(|name| crate::paths::variable(name).is_none())
        {
            options.text(name, self.program);
        }
    }

    /// Keeps apart the objects of toolchains that the cache cannot tell apart by itself.
    pub fn separated_by(self, toolchain: &str) -> (&'static str, String) {
        let name = if self.program == "ccache" {
            "CCACHE_NAMESPACE"
        } else {
            "SCCACHE_C_CUSTOM_CACHE_BUSTER"
        };
        (name, format!("{}xtask-{toolchain}", crate::paths::variable(name).unwrap_or_default()))
    }
}
