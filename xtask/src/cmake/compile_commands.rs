//! The compiler commands that CMake has exported.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::base::{files, paths};

#[derive(Deserialize)]
pub struct CompileCommand {
    pub directory: PathBuf,
    pub file: PathBuf,
    pub command: String,
}

impl CompileCommand {
    pub const FILE: &str = "compile_commands.json";

    /// A project that compiles nothing has none.
    pub fn all_in(build_dir: &Path) -> Result<Vec<CompileCommand>> {
        let file = build_dir.join(CompileCommand::FILE);
        let text = files::read(&file)?.unwrap_or("[]".to_owned());
        serde_json::from_str(&text).with_context(|| format!("cannot read {}", file.display()))
    }

    /// The directories that its flags add for `#include <...>`, in the compiler's order. `cpath` follows the `-I` ones.
    pub fn search_path(&self, cpath: &str) -> Vec<PathBuf> {
        let words = shlex::split(&self.command).unwrap_or_default();
        let after = |flag: &str| -> Vec<PathBuf> {
            let value = |at: usize| match words[at].strip_prefix(flag)? {
                "" => words.get(at + 1).map(String::as_str),
                joined => Some(joined),
            };
            (0..words.len())
                .filter_map(value)
                .map(|dir| paths::absolute_from(&self.directory, dir.as_ref()))
                .collect()
        };
        let system = after("-isystem");
        let plain = after("-I")
            .into_iter()
            .chain(std::env::split_paths(cpath).filter(|dir| dir.is_absolute()));
        // The compiler ignores an `-I` for a directory that is also a system one.
        let is_system = |dir: &PathBuf| system.contains(dir) || dir == Path::new("/usr/include");
        plain.filter(|dir| !is_system(dir)).chain(system.iter().cloned()).collect()
    }
}

#[test]
fn plain_directories_come_before_system_ones() {
    let command =
        "c++ -isystem '/s 1' -I/both -I inner -isystem/both -I/usr/include -c a.cc".to_owned();
    let command = CompileCommand { directory: "/b".into(), file: "a.cc".into(), command };
    assert_eq!(command.search_path("/c:"), ["/b/inner", "/c", "/s 1", "/both"].map(PathBuf::from));
}
