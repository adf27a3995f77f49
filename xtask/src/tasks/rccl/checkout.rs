//! An RCCL checkout, and how its age changes what CMake must be told.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::script::Script;
use crate::base::files::{self, text_of};
use crate::base::paths;
use crate::rocm::gpu::TARGET_VARIABLES;

pub const TOOLCHAIN_FILE: &str = "toolchain-linux.cmake";
const CMAKE_FILES: [&str; 4] =
    ["CMakeLists.txt", "src/CMakeLists.txt", "test/CMakeLists.txt", "cmake/*.cmake"];

pub struct Checkout {
    pub root: PathBuf,
    pub script: Script,
    /// Its CMake files, without their comments.
    cmake: String,
    squeezed: String,
}

impl Checkout {
    pub fn open(source: Option<&Path>) -> Result<Checkout> {
        let dir = paths::resolve(&paths::absolute(source.unwrap_or(Path::new("."))));
        if !dir.is_dir() {
            refuse!("{} is not a directory", dir.display(); "give --source the top of an RCCL checkout");
        }
        for root in [dir.clone(), dir.join("projects/rccl")] {
            if declares_rccl(&cmake_code(&root, &CMAKE_FILES[..1])) {
                crate::cmake::check_path("the checkout", &root)?;
                let cmake = cmake_code(&root, &CMAKE_FILES) + &cmake_code(&root, &[TOOLCHAIN_FILE]);
                return Ok(Checkout {
                    script: Script::of(&root),
                    squeezed: squeezed(&cmake),
                    cmake,
                    root,
                });
            }
        }
        refuse!(
            "{} is not RCCL: it has no CMakeLists.txt with project(rccl)", dir.display();
            "run this at the top of an RCCL checkout, or name one with --source DIR"
        )
    }

    /// Checkouts before ROCm 6.2 have none, and want `hipcc`.
    pub fn has_toolchain_file(&self) -> bool {
        self.root.join(TOOLCHAIN_FILE).is_file()
    }

    /// The compiler in ROCm's `bin` that the toolchain file takes: `hipcc` in ROCm 6.2.
    pub fn compiler_name(&self) -> Option<&'static str> {
        let toolchain = cmake_code(&self.root, &[TOOLCHAIN_FILE]);
        ["amdclang++", "hipcc"].into_iter().find(|name| toolchain.contains(name))
    }

    /// As a whole word: `TIMETRACE` is no mention of `TRACE`.
    pub fn mentions(&self, name: &str) -> bool {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        self.cmake.match_indices(name).any(|(at, _)| {
            !self.cmake[..at].ends_with(is_in_word)
                && !self.cmake[at + name.len()..].starts_with(is_in_word)
        })
    }

    /// `code` is in lower case, without white space or quotes.
    pub fn has_code(&self, code: &str) -> bool {
        self.squeezed.contains(code)
    }

    /// Whether it asks if a file exists, and so may do without it.
    pub fn tests_for(&self, file: &str) -> bool {
        self.cmake.lines().any(|line| line.contains("EXISTS") && line.contains(file))
    }

    /// Where `option()` states it plainly.
    pub fn default_of(&self, option: &str) -> Option<bool> {
        self.cmake.lines().find_map(|line| {
            let arguments = line.trim().strip_prefix("option")?.trim_start().strip_prefix('(')?;
            let mut words = arguments.strip_suffix(')')?.split_whitespace();
            match (words.next()? == option, words.next_back()?) {
                (true, "ON") => Some(true),
                (true, "OFF") => Some(false),
                _ => None,
            }
        })
    }

    /// Through 2024 the input is `AMDGPU_TARGETS`, and `GPU_TARGETS` is derived from it or ignored.
    pub fn targets_variable(&self) -> &'static str {
        let [new, old] = TARGET_VARIABLES;
        let is_old = self.settings_of_old_variable().any(|setting| setting.contains("cache"))
            || (self.mentions(old) && !self.mentions(new));
        let by_script = TARGET_VARIABLES.into_iter().find(|name| self.script.defines(name));
        by_script.unwrap_or(if is_old { old } else { new })
    }

    /// ROCm 5.7 and 6.0 do. The sanitizer's list is forced too, but is made from the one given.
    pub fn forces_its_targets(&self) -> bool {
        self.settings_of_old_variable()
            .any(|setting| setting.ends_with("force") && !setting.starts_with("${amdgpu_targets}"))
    }

    fn settings_of_old_variable(&self) -> impl Iterator<Item = &str> {
        self.squeezed.split("set(amdgpu_targets").skip(1).filter_map(|rest| rest.split(')').next())
    }

    pub fn adds_xnack_for_sanitizer(&self) -> bool {
        self.has_code("}:xnack+")
    }

    /// Newer checkouts hand `ROCM_PATH` to the compiler by themselves.
    pub fn exports_rocm_path(&self) -> bool {
        self.has_code("set(env{rocm_path}")
    }

    pub fn time_trace_script(&self) -> Result<PathBuf> {
        let script =
            files::matching(&self.root, "tools/**/time-trace/rccl-TimeTrace.sh").into_iter().next();
        match script {
            Some(script) if paths::is_executable(&script) => Ok(script),
            Some(script) => {
                refuse!("--time-trace cannot run {}", script.display(); "chmod +x that file")
            }
            None => {
                refuse!("--time-trace needs tools/time-trace/rccl-TimeTrace.sh, which this checkout lacks"; "leave out --time-trace")
            }
        }
    }
}

fn cmake_code(root: &Path, patterns: &[&str]) -> String {
    let files = patterns.iter().flat_map(|pattern| files::matching(root, pattern));
    let text: String = files.map(|file| text_of(file) + "\n").collect();
    text.lines().flat_map(|line| [line.split('#').next().unwrap_or_default(), "\n"]).collect()
}

/// In lower case, without white space or quotes.
fn squeezed(code: &str) -> String {
    code.split_whitespace().collect::<String>().replace('"', "").to_lowercase()
}

fn declares_rccl(code: &str) -> bool {
    // `rccl-tests` and `rccl_plugin` are other projects.
    squeezed(code).split("project(rccl").skip(1).any(|rest| !rest.starts_with(['-', '_']))
}
