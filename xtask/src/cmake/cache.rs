//! Reading what CMake has left in a build directory.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files;

pub struct Cache(String);

impl Cache {
    pub fn file(build_dir: &Path) -> PathBuf {
        build_dir.join("CMakeCache.txt")
    }

    /// A tree that was never configured has an empty cache.
    pub fn of(build_dir: &Path) -> Result<Cache> {
        files::read_or_empty(Cache::file(build_dir)).map(Cache)
    }

    /// Each entry's name, and its whole line.
    pub fn lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .lines()
            .filter(|line| !line.starts_with(['#', '/']))
            .filter_map(|line| Some((line.split_once(':')?.0, line)))
    }

    /// The entries that a user may have set, as `-D` arguments: those that `cmake -L` lists, and the compilers' flags.
    pub fn settings(&self) -> impl Iterator<Item = String> {
        let may_be_set = |(name, line): &(&str, &str)| {
            let is_cmakes =
                [":INTERNAL=", ":STATIC="].iter().any(|kind| line[name.len()..].starts_with(kind));
            let is_advanced = self.0.contains(&format!("\n{name}-ADVANCED:"));
            let has_flags = name.ends_with("_FLAGS") && !line.ends_with('=');
            !is_cmakes && (!is_advanced || has_flags) && !line.ends_with("-NOTFOUND")
        };
        self.lines()
            .filter(may_be_set)
            .map(|(_, line)| format!("-D{}", line.replacen(":UNINITIALIZED=", "=", 1)))
    }

    /// The major and minor version of the CMake that wrote the cache.
    pub fn cmake_version(&self) -> Option<(u32, u32)> {
        let part = |name| self.value(name)?.parse().ok();
        part("CMAKE_CACHE_MAJOR_VERSION").zip(part("CMAKE_CACHE_MINOR_VERSION"))
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.lines().find(|(known, _)| *known == name)?.1.split_once('=').map(|(_, value)| value)
    }

    /// The name and the value of the entry that says where the project found HIP.
    pub fn hip_package(&self) -> Option<(&'static str, &Path)> {
        let mut entries = ["hip_DIR", "HIP_DIR"]
            .into_iter()
            .filter_map(|name| Some((name, Path::new(self.value(name)?))));
        entries.find(|(_, dir)| dir.is_absolute())
    }
}

/// A fact about a language's compiler, by CMake's name for it: `COMPILER` is its path.
pub fn identified(build_dir: &Path, language: &str, fact: &str) -> Result<Option<String>> {
    let found = files::matching(build_dir, &format!("CMakeFiles/*/CMake{language}Compiler.cmake"));
    // Each version of CMake that has run here has left such a file.
    let newest =
        found.iter().max_by_key(|file| file.metadata().and_then(|file| file.modified()).ok());
    let Some(text) = newest.map(files::read_or_empty).transpose()? else { return Ok(None) };
    let start = format!("set(CMAKE_{language}_{fact} \"");
    Ok(text
        .lines()
        .find_map(|line| line.strip_prefix(&start)?.strip_suffix("\")"))
        .map(str::to_owned))
}
