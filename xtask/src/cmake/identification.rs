//! Carrying CMake's identification of the compilers over a clean build.
//!
//! With `hipcc` it takes seconds, which is much of a rebuild that the compiler cache serves. Nothing
//! that the project itself finds or tests is carried over.

use anyhow::Result;

use super::reuse::Reuse;
use super::{BuildTree, Cache};
use crate::base::files;
use crate::exec::{Executor, Ours};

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

impl BuildTree {
    /// Deletes the tree and configures it again. The compilers are not identified again if nothing
    /// has changed since they were. Returns the definitions that the project never read.
    pub(super) fn configure_anew(&self, exec: &Executor) -> Result<Vec<String>> {
        // A record that cannot be read proves nothing, and is about to be deleted.
        let is_unchanged = !exec.is_dry_run() && matches!(self.reuse(), Ok(Reuse::Everything(_)));
        let identifications = files::matching(&self.dir, "CMakeFiles/[0-9]*/CMake*.cmake");
        if !is_unchanged || identifications.is_empty() {
            exec.delete(&self.dir, Ours::Output(&self.dir))?;
            return self.run_cmake_and_record(exec);
        }
        let texts: Vec<String> =
            identifications.iter().map(files::read_or_empty).collect::<Result<_>>()?;
        let entries = Cache::of(&self.dir)?.excerpt(is_identification);
        exec.delete(&self.dir, Ours::Output(&self.dir))?;
        self.prepare_record(exec)?;
        texts.iter().zip(&identifications).try_for_each(|(text, file)| exec.write(file, text))?;
        exec.write(&Cache::file(&self.dir), entries)?;
        // Given again, these would lose the form that identification gave them in the cache.
        let is_settled = |argument: &String| {
            let defined =
                argument.strip_prefix("-D").and_then(|rest| rest.split([':', '=']).next());
            argument.starts_with("--toolchain") || defined.is_some_and(is_identification)
        };
        let arguments: Vec<String> =
            self.arguments().into_iter().filter(|argument| !is_settled(argument)).collect();
        let unused = self.run_cmake(exec, &arguments)?;
        self.store_record(exec, &unused).map(|()| unused)
    }
}
