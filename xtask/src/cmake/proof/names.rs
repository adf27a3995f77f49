//! What a file's name tells. Each list holds what is known to be safe: any other name causes more work, not less.

use std::path::Path;

const UNITS: &[&str] = &["c", "cc", "cpp", "cxx", "cu", "hip"];
/// Nobody's `#include` finds one of these by accident.
const NOT_CPP: &[&str] = &[
    "a", "bat", "cmake", "csv", "db", "deb", "gz", "jpg", "json", "md", "o", "patch", "pdf", "png",
    "py", "rpm", "rst", "sh", "so", "svg", "toml", "txt", "xml", "yaml", "yml", "zip",
];
const LITTER: &[&str] = &["log", "orig", "out", "pyc", "rej", "whl"];
/// What CMake writes for itself and for the build tool, and this tool beside them.
const BOOKKEEPING: &[&str] = &[
    "CMakeCache.txt",
    "CMakeFiles",
    "CTestTestfile.cmake",
    "Makefile",
    ".cmake",
    "build.ninja",
    "cmake_install.cmake",
    "compile_commands.json",
];

fn has_suffix(path: &str, suffixes: &[&str]) -> bool {
    name_of(path).rsplit_once('.').is_some_and(|(_, suffix)| suffixes.contains(&suffix))
}

pub fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn parent_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn is_unit(path: &str) -> bool {
    has_suffix(path, UNITS)
}

pub fn may_be_cpp(path: &str) -> bool {
    !has_suffix(path, NOT_CPP) && !is_litter(name_of(path))
}

pub fn may_be_header(path: &str) -> bool {
    may_be_cpp(path) && !is_unit(path)
}

/// What editors, tools and redirected output leave in a checkout. `path` starts at its top.
pub fn is_litter(path: &str) -> bool {
    let is_left =
        |name: &str| name.starts_with(['.', '#']) || name.ends_with('~') || name == "__pycache__";
    has_suffix(path, LITTER)
        || path.split('/').any(is_left)
        || name_of(path) == "compile_commands.json"
}

/// Python opens a module's bytecode in place of its text. Any other file stands for itself.
pub fn behind_bytecode(path: &str) -> String {
    match path.rsplit_once("__pycache__/") {
        Some((dir, name)) => format!("{dir}{}.py", name.split('.').next().unwrap_or(name)),
        None => path.to_owned(),
    }
}

/// `path` starts at the top of a build directory.
pub fn is_bookkeeping(path: &str) -> bool {
    path.split('/').any(|name| BOOKKEEPING.contains(&name)) || is_ninjas_log(path) || is_ours(path)
}

pub fn is_ninjas_log(path: &str) -> bool {
    [".ninja_log", ".ninja_deps"].contains(&path)
}

/// A record or mark of this tool's, at the top of a build directory.
pub fn is_ours(path: &str) -> bool {
    path.trim_start_matches('.').starts_with("xtask-")
}

/// FetchContent's downloads and its account of them, from the top of a build directory.
pub fn is_download(path: &str) -> bool {
    let project = path.strip_prefix("_deps/").and_then(|rest| rest.split('/').next());
    project.is_some_and(|project| !project.ends_with("-build"))
}

/// The name under which a record holds `path`: from `root` if it lies there, and else whole.
pub fn key(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned()
}
