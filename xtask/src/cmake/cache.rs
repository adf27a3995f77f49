//! Reading what CMake has left in a build directory.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files;

pub struct Cache(String);

impl Cache {
    pub fn file(build_dir: &Path) -> PathBuf {
        build_dir.join("CMakeCache.txt")
    }

    /// Empty for a tree that was never configured.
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

    /// The text of a cache with only the wanted entries, each with its comment.
    pub fn excerpt(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let lines: Vec<&str> = self.0.lines().collect();
        let entries = lines.split_inclusive(|line| !line.starts_with("//"));
        let wanted = entries.filter(|entry| {
            entry[entry.len() - 1].split_once(':').is_some_and(|(name, _)| is_wanted(name))
        });
        wanted.flatten().map(|line| format!("{line}\n")).collect()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.lines().find(|(known, _)| *known == name)?.1.split_once('=').map(|(_, value)| value)
    }

    /// Where the project found HIP, and the entry that says so.
    pub fn hip_package(&self) -> Option<(&'static str, &Path)> {
        let mut entries = ["hip_DIR", "HIP_DIR"]
            .into_iter()
            .filter_map(|name| Some((name, Path::new(self.value(name)?))));
        entries.find(|(_, dir)| dir.is_absolute())
    }
}

/// CMake's names for the languages that it has found a compiler for.
pub fn languages(build_dir: &Path) -> Vec<String> {
    let files = files::matching(build_dir, "CMakeFiles/[0-9]*/CMake*Compiler.cmake");
    let language = |file: &PathBuf| {
        Some(
            file.file_name()?
                .to_str()?
                .strip_prefix("CMake")?
                .strip_suffix("Compiler.cmake")?
                .to_owned(),
        )
    };
    crate::base::text::unique(files.iter().filter_map(language))
}

/// A fact about a language's compiler, by CMake's name for it: `COMPILER` is its path.
pub fn identified(build_dir: &Path, language: &str, fact: &str) -> Result<Option<String>> {
    let found = files::matching(build_dir, &format!("CMakeFiles/*/CMake{language}Compiler.cmake"));
    // Each CMake that ever ran here has left one.
    let newest =
        found.iter().max_by_key(|file| file.metadata().and_then(|file| file.modified()).ok());
    let Some(text) = newest.map(files::read_or_empty).transpose()? else { return Ok(None) };
    let start = format!("set(CMAKE_{language}_{fact} \"");
    Ok(text
        .lines()
        .find_map(|line| line.strip_prefix(&start)?.strip_suffix("\")"))
        .map(str::to_owned))
}
