//! ccache or sccache in front of the compilers, set up so that it is right, or left out.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::paths;
use crate::base::variables::variable;
use crate::base::version::Version;
use crate::exec::{Executor, Variables};
use crate::host;
use crate::rocm::HipCompiler;

pub const LAUNCHER_VARIABLES: [&str; 2] =
    ["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"];

/// At the top of a build directory: the scripts that hand its steps to this tool.
pub const STEPS_DIR: &str = "xtask-steps";

pub fn is_step_script(path: impl AsRef<Path>) -> bool {
    path.as_ref().iter().any(|name| name == STEPS_DIR)
}

/// One value in the output of `ccache --show-config`.
pub fn setting<'a>(settings: &'a str, name: &str) -> Option<&'a str> {
    let start = format!(") {name} =");
    let value = settings.lines().find_map(|line| Some(line.split_once(&start)?.1))?;
    Some(value.strip_prefix(' ').unwrap_or(value))
}

/// The first ccache that can keep toolchains apart.
const CCACHE_WITH_NAMESPACES: (u32, u32) = (4, 5);
/// Earlier ones record no header of a compile with `--offload-compress`, and so miss its edits.
const CCACHE_WITH_COMPRESSION: (u32, u32) = (4, 11);
/// The first sccache that was seen to be right with it.
const SCCACHE_WITH_COMPRESSION: (u32, u32) = (0, 11);

/// ccache's settings that let it return an object which the compiler would not make: the name, the values that
/// are safe, and the variable and value that override it.
const UNSAFE_SETTINGS: [(&str, &[&str], &str, &str); 10] = [
    ("compiler", &[""], "CCACHE_COMPILER", ""),
    ("compiler_check", &["mtime", "content"], "CCACHE_COMPILERCHECK", "mtime"),
    // Trusts clang's list of headers, which lacks those of device code.
    ("depend_mode", &["false"], "CCACHE_NODEPEND", "1"),
    ("hard_link", &["false"], "CCACHE_NOHARDLINK", "1"),
    ("hash_dir", &["true"], "CCACHE_HASHDIR", "1"),
    ("ignore_headers_in_manifest", &[""], "CCACHE_IGNOREHEADERS", ""),
    ("ignore_options", &[""], "CCACHE_IGNOREOPTIONS", ""),
    ("path", &[""], "CCACHE_PATH", ""),
    ("run_second_cpp", &["true"], "CCACHE_CPP2", "1"),
    ("sloppiness", &[""], "CCACHE_SLOPPINESS", ""),
];

/// What a compiler cache cannot see by itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CacheKeys {
    /// Of the names of all files that an `#include` could find.
    pub layout: Option<String>,
    /// Of the compilers behind scripts and launchers, if there are any.
    pub wrappers: Option<String>,
}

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
            || is_step_script(value)
    }

    /// As `ccache --show-config` lists them; sccache has no such list. `program` is the cache's own.
    pub fn settings(self, exec: &Executor, program: &Path) -> Result<String> {
        match self {
            CompilerCache::Sccache => Ok(String::new()),
            _ => exec.read(cmd!("{program} --show-config")),
        }
    }

    /// Overrides those of the user's `settings` that could give a wrong object.
    pub fn made_safe(self, settings: &str) -> Variables {
        let mut variables = Variables::default();
        if self == CompilerCache::Sccache {
            // Its direct mode misses a new header that hides another.
            variables.set("SCCACHE_DIRECT", "false");
            return variables;
        }
        for (name, safe, variable, value) in UNSAFE_SETTINGS {
            if setting(settings, name).is_some_and(|value| !safe.contains(&value.trim())) {
                variables.set(variable, value);
            }
        }
        // Where a switch is both on and off, the order of the environment would decide.
        variables
            .unset("CCACHE_DEPEND")
            .unset("CCACHE_HARDLINK")
            .unset("CCACHE_NOHASHDIR")
            .unset("CCACHE_NOCPP2");
        if self == CompilerCache::CcacheWithoutDirectMode {
            variables.unset("CCACHE_DIRECT").set("CCACHE_NODIRECT", "1");
        }
        variables
    }

    /// Keeps objects apart by `toolchain` and by `keys`.
    pub fn variables(self, toolchain: &str, keys: &CacheKeys) -> Variables {
        let mut variables = Variables::default();
        let namespace = if self == CompilerCache::Sccache {
            "SCCACHE_C_CUSTOM_CACHE_BUSTER"
        } else {
            "CCACHE_NAMESPACE"
        };
        let parts: Vec<&str> = [toolchain].into_iter().chain(keys.wrappers.as_deref()).collect();
        if parts != [""] {
            let users = variable(namespace).unwrap_or_default();
            variables.set(namespace, format!("{users}xtask-{}", parts.join("-")));
        }
        // ccache's direct mode remembers the headers that were found, and so misses a new one that hides another.
        // It also keys on this variable, which only Objective-C++ reads. Under a new value it asks the
        // preprocessor once, and still finds each object that would be the same.
        if let (CompilerCache::Ccache, Some(layout)) = (self, &keys.layout) {
            variables.set("OBJCPLUS_INCLUDE_PATH", format!("/xtask-{layout}"));
        }
        variables
    }
}
