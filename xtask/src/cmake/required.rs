//! The files and programs that the options and variables name. CMake would miss them only after
//! the earlier build is gone.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::{CmakeOptions, is_launcher};
use crate::host;
use crate::rocm::Rocm;

const TOOLCHAIN_FILE: &str = "CMAKE_TOOLCHAIN_FILE";

/// Each compiler has a name for messages, an option, and a variable that CMake reads without that option.
const COMPILERS: [(&str, &str, &str); 3] = [
    ("the C compiler", "CMAKE_C_COMPILER", "CC"),
    ("the C++ compiler", "CMAKE_CXX_COMPILER", "CXX"),
    ("the HIP compiler", "CMAKE_HIP_COMPILER", "HIPCXX"),
];

/// CMake reads each of these both as an option and as a variable.
const LAUNCHERS: [&str; 5] = [
    "CMAKE_C_COMPILER_LAUNCHER",
    "CMAKE_CXX_COMPILER_LAUNCHER",
    "CMAKE_HIP_COMPILER_LAUNCHER",
    "CMAKE_C_LINKER_LAUNCHER",
    "CMAKE_CXX_LINKER_LAUNCHER",
];

/// Where CMake will run, which is where a relative path starts.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Tree {
        source: &'a Path,
        dir: &'a Path,
    },
    /// CMake will run in a directory that is not yet known, such as one in the tool's cache.
    Unknown,
}

impl Start<'_> {
    fn locate(self, path: &str) -> Option<PathBuf> {
        match self {
            Start::Tree { dir, .. } => Some(paths::absolute_from(dir, path.as_ref())),
            Start::Unknown => path.starts_with('/').then(|| path.into()),
        }
    }

    /// The end of a message, which for a relative name says where the search began.
    fn not_found(self, name: &str) -> String {
        match self {
            _ if name.starts_with('/') => "was not found".to_owned(),
            Start::Tree { dir, .. } => format!("was not found from {}", dir.display()),
            Start::Unknown => "was not found from the build directory".to_owned(),
        }
    }
}

/// The user's `-C` scripts and toolchain file. Refuses one that is missing.
pub fn required_files(options: &CmakeOptions, start: Start) -> Result<Vec<PathBuf>> {
    let missing = |file: &str, namer: &str| {
        refusal!(
            "{namer} names {file}, which {}", start.not_found(file);
            "give the absolute path of an existing file outside the build directory"
        )
    };
    let mut found = Vec::new();
    for script in options.users().scripts() {
        let path = start.locate(script).filter(|path| path.is_file());
        found.push(path.ok_or_else(|| missing(script, "--cmake-options"))?);
    }
    let Some((file, namer)) = toolchain_file(options) else { return Ok(found) };
    let in_source = match start {
        Start::Tree { source, .. } => Some(source.join(&file)),
        // A relative file may be among the sources, which are not yet there to look at.
        Start::Unknown if !file.starts_with('/') => return Ok(found),
        Start::Unknown => None,
    };
    let path = start.locate(&file).into_iter().chain(in_source).find(|path| path.is_file());
    found.push(path.ok_or_else(|| missing(&file, namer))?);
    Ok(found)
}

/// The toolchain file that the user named, and the option or variable that names it.
fn toolchain_file(options: &CmakeOptions) -> Option<(String, &'static str)> {
    if let Some(file) = options.users().toolchain_file() {
        return (!file.is_empty()).then(|| (file.to_owned(), "--cmake-options"));
    }
    if options.argv().iter().any(|word| word.starts_with("--toolchain=")) {
        return None;
    }
    variable(TOOLCHAIN_FILE).map(|file| (file, TOOLCHAIN_FILE))
}

/// The compilers and launchers that the user named. Refuses one that is missing.
pub fn required_programs(
    options: &CmakeOptions,
    rocm: Option<&Rocm>,
    start: Start,
) -> Result<Vec<PathBuf>> {
    let find = |program: &str| {
        if program.contains('/') {
            start.locate(program).filter(|path| paths::is_executable(path))
        } else {
            host::find(program)
        }
    };
    let launchers = LAUNCHERS.map(|name| ("the launcher", name, name));
    let mut found = Vec::new();
    for (what, option, fallback) in COMPILERS.into_iter().chain(launchers) {
        let (command, namer) = match (options.value(option), variable(fallback)) {
            (Some(defined), _) => (defined.to_owned(), option),
            (None, Some(inherited)) => (inherited, fallback),
            (None, None) => continue,
        };
        let is_compiler = option.ends_with("_COMPILER");
        // Arguments follow a semicolon. CMake expands a generator expression only later.
        let command = command.split(';').next().unwrap_or_default().trim();
        if command.is_empty() || command.contains("$<") {
            continue;
        }
        let programs =
            if find(command).is_some() { vec![command] } else { programs_in(command, is_compiler) };
        for program in programs {
            // CMake also looks for a compiler's option under CMAKE_PREFIX_PATH.
            let in_rocm = match rocm {
                Some(rocm) if is_compiler && namer == option => rocm.tool(program),
                _ => None,
            };
            let Some(path) = find(program).or(in_rocm) else {
                refuse!(
                    "{what} {program} {}", start.not_found(program);
                    "install it, give {namer} its absolute path, or unset that"
                );
            };
            found.push(path);
        }
    }
    Ok(found)
}

/// The first word, and for a compiler's command also the compiler behind any launchers.
fn programs_in(command: &str, is_compiler: bool) -> Vec<&str> {
    let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    let launchers = words.clone().take_while(|word| is_compiler && is_launcher(word)).count();
    words.take(launchers + 1).collect()
}
