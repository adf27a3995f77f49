//! Carrying CMake's identification of the compilers over a clean build.
//!
//! With `hipcc` it takes seconds, which is much of a rebuild that the compiler cache serves. Nothing
//! that the project itself finds or tests is carried over.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cache::{Cache, languages};
use crate::base::files;
use crate::exec::Executor;

/// Identifying any other, such as HIP, also sets entries of its own and looks at the machine's GPUs.
const LANGUAGES: [&str; 2] = ["C", "CXX"];

/// After `CMAKE_`: the cache entries that only identification makes.
const ENTRIES: &[&str] = &[
    "ADDR2LINE",
    "AR",
    "DLLTOOL",
    "EXECUTABLE_FORMAT",
    "LINKER",
    "NM",
    "OBJCOPY",
    "OBJDUMP",
    "PLATFORM_INFO_INITIALIZED",
    "RANLIB",
    "READELF",
    "STRIP",
    "TAPI",
    "TOOLCHAIN_FILE",
    "UNAME",
];
const PER_LANGUAGE: &[&str] = &[
    "_COMPILER",
    "_COMPILER_AR",
    "_COMPILER_ARG1",
    "_COMPILER_RANLIB",
    "_COMPILER_CLANG_SCAN_DEPS",
];

fn is_identification(name: &str) -> bool {
    let Some(name) = name.trim_end_matches("-ADVANCED").strip_prefix("CMAKE_") else {
        return false;
    };
    ENTRIES.contains(&name) || PER_LANGUAGE.iter().any(|ending| name.ends_with(ending))
}

pub struct Identification {
    files: Vec<(PathBuf, String)>,
    entries: String,
}

impl Identification {
    /// `None` where it cannot be carried over.
    pub fn of(dir: &Path) -> Result<Option<Identification>> {
        let found = files::matching(dir, "CMakeFiles/[0-9]*/CMake*.cmake");
        if found.is_empty()
            || languages(dir).iter().any(|language| !LANGUAGES.contains(&language.as_str()))
        {
            return Ok(None);
        }
        let with_text = |file: PathBuf| files::read_or_empty(&file).map(|text| (file, text));
        Ok(Some(Identification {
            files: found.into_iter().map(with_text).collect::<Result<_>>()?,
            entries: Cache::of(dir)?.excerpt(is_identification),
        }))
    }

    /// Writes it into the emptied `dir`, and returns those of CMake's `arguments` that are still to be given.
    pub fn restore(
        &self,
        exec: &Executor,
        dir: &Path,
        arguments: Vec<String>,
    ) -> Result<Vec<String>> {
        self.files.iter().try_for_each(|(file, text)| exec.write(file, text))?;
        exec.write(&Cache::file(dir), &self.entries)?;
        // Given again, these would lose the form that identification gave them in the cache.
        let is_settled = |argument: &String| {
            let defined =
                argument.strip_prefix("-D").and_then(|rest| rest.split([':', '=']).next());
            let is_carried =
                |name: &str| self.entries.lines().any(|line| line.starts_with(&format!("{name}:")));
            argument.starts_with("--toolchain") || defined.is_some_and(is_carried)
        };
        Ok(arguments.into_iter().filter(|argument| !is_settled(argument)).collect())
    }
}
