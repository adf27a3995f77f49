//! Reading `CMakeCache.txt`.

use std::path::{Path, PathBuf};

pub struct Cache(String);

impl Cache {
    pub fn file(build_dir: &Path) -> PathBuf {
        build_dir.join("CMakeCache.txt")
    }

    /// Empty for a tree that was never configured.
    pub fn of(build_dir: &Path) -> Cache {
        Cache(crate::base::files::text_of(Cache::file(build_dir)))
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
}
