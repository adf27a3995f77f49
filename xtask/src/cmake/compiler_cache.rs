//! ccache or sccache in front of the compilers, set up so that it is right, or left out.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::paths;
use crate::base::variables::variable;
use crate::base::version::Version;
use crate::exec::{Executor, Variables};
use crate::host;
use crate::rocm::HipCompiler;

pub const LAUNCHER_VARIABLES: [&str; 2] =
    ["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"];

/// The first ccache that can keep toolchains apart.
const CCACHE_WITH_NAMESPACES: (u32, u32) = (4, 5);
/// Earlier ones record no header of a compile with `--offload-compress`, and so miss its edits.
const CCACHE_WITH_COMPRESSION: (u32, u32) = (4, 11);
/// The first sccache that was seen to be right with it.
const SCCACHE_WITH_COMPRESSION: (u32, u32) = (0, 11);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompilerCache {
    Ccache,
    /// Runs the preprocessor each time, and does not trust its own list of headers.
    CcacheWithoutDirectMode,
    Sccache,
}

impl CompilerCache {
    /// The first cache that `find` finds and that is right with `hip`. A note says why one is passed over.
    pub fn choose(
        exec: &Executor,
        find: impl Fn(&str) -> Option<PathBuf>,
        hip: Option<&HipCompiler>,
    ) -> Result<Option<CompilerCache>> {
        for cache in [CompilerCache::Ccache, CompilerCache::Sccache] {
            let Some(program) = find(cache.program()) else { continue };
            match cache.adapted(exec, &program, hip)? {
                Ok(cache) => return Ok(Some(cache)),
                Err(fault) => cache.report_unfit(exec, &fault),
            }
        }
        Ok(None)
    }

    fn report_unfit(self, exec: &Executor, fault: &str) {
        let program = self.program();
        let names_it = |name: &&str| {
            variable(name).is_some_and(|value| paths::name_of(value.as_ref()) == program)
        };
        match LAUNCHER_VARIABLES.into_iter().find(names_it) {
            Some(name) => exec.report.warn(format!(
                "{name} names {program}, which may be wrong here: {fault}, and unset it"
            )),
            None => exec.report.note(format!("{program} is not used: {fault}")),
        }
    }

    /// The inner error says why the cache cannot be made right.
    fn adapted(
        self,
        exec: &Executor,
        program: &Path,
        hip: Option<&HipCompiler>,
    ) -> Result<Result<CompilerCache, String>> {
        let Some(version) =
            host::version_line(exec, program)?.and_then(|line| Version::find(&line))
        else {
            return Ok(Err(format!("`{} --version` gives no version", program.display())));
        };
        let is_fooled_before = |first_right| match hip {
            Some(hip) if version.series() < first_right => hip.may_compress_device_code(exec),
            _ => Ok(false),
        };
        Ok(match self {
            CompilerCache::Ccache if version.series() < CCACHE_WITH_NAMESPACES => {
                Err(format!("{version} cannot keep toolchains apart; install 4.11 or later"))
            }
            CompilerCache::Ccache if is_fooled_before(CCACHE_WITH_COMPRESSION)? => {
                exec.report.note(format!(
                    "ccache {version} misses header edits behind --offload-compress, so its direct mode is off; \
                     4.11 or later is faster"
                ));
                Ok(CompilerCache::CcacheWithoutDirectMode)
            }
            CompilerCache::Sccache if hip.is_some_and(HipCompiler::is_hipcc) => {
                Err("it makes hipcc compile C++ files without their device code; install ccache"
                    .into())
            }
            CompilerCache::Sccache if is_fooled_before(SCCACHE_WITH_COMPRESSION)? => Err(format!(
                "{version} is not known to be right with --offload-compress; install ccache, or sccache 0.11 or later"
            )),
            cache => Ok(cache),
        })
    }

    pub fn program(self) -> &'static str {
        if self == CompilerCache::Sccache { "sccache" } else { "ccache" }
    }

    /// As a CMake list. The setting is part of it, so that a plain `make` in the tree is right too.
    pub fn launcher(self) -> &'static str {
        match self {
            CompilerCache::CcacheWithoutDirectMode => "env;CCACHE_NODIRECT=1;ccache",
            _ => self.program(),
        }
    }

    pub fn is_launcher(value: &str) -> bool {
        [CompilerCache::Ccache, CompilerCache::CcacheWithoutDirectMode, CompilerCache::Sccache]
            .iter()
            .any(|cache| cache.launcher() == value)
    }

    /// For a HIP build. Objects are kept apart by `toolchain`, which the cache cannot tell by itself.
    pub fn variables(self, toolchain: &str) -> Variables {
        let mut variables = Variables::default();
        let namespace = match self {
            CompilerCache::Sccache => "SCCACHE_C_CUSTOM_CACHE_BUSTER",
            _ => {
                // Depend mode trusts clang's list of headers, which lacks those of device code.
                variables.unset("CCACHE_DEPEND").set("CCACHE_NODEPEND", "1");
                "CCACHE_NAMESPACE"
            }
        };
        if self == CompilerCache::CcacheWithoutDirectMode {
            variables.unset("CCACHE_DIRECT").set("CCACHE_NODIRECT", "1");
        }
        let users = variable(namespace).unwrap_or_default();
        variables.set(namespace, format!("{users}xtask-{toolchain}"));
        variables
    }
}
