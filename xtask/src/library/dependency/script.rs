//! Leading CMake, the compiler and the loader to the dependencies.

use std::path::Path;

use anyhow::Result;

use super::prefix::{libraries_in, packages_in};
use crate::base::paths;
use crate::base::text::unique;
use crate::cmake::CmakeOptions;
use crate::exec::Executor;
use crate::reuse::manifest::Dependency;
use crate::reuse::scripts::SCRIPTS_DIR;

const HOOK: &str = "CMAKE_PROJECT_INCLUDE";

/// Writes a script that CMake runs after the first `project()`, and returns the argument that names it.
pub fn write(
    exec: &Executor,
    dir: &Path,
    dependencies: &[Dependency],
    options: &CmakeOptions,
) -> Result<Option<String>> {
    if dependencies.is_empty() {
        return Ok(None);
    }
    let text = |path: &Path| format!("[==[{}]==]", path.display());
    let users = options.value(HOOK).into_iter().flat_map(|list| list.split_terminator(';'));
    let mut lines = Vec::from_iter(users.map(|file| format!("include({})", text(file.as_ref()))));
    lines.push("include_guard(GLOBAL)".to_owned());
    // A RUNPATH would yield to an LD_LIBRARY_PATH that names ROCm, and would not reach the libraries' own libraries.
    lines.push("add_link_options(LINKER:--disable-new-dtags)".to_owned());
    // Each comes before those above it, so the first one named wins.
    for Dependency { prefix, .. } in dependencies.iter().rev() {
        lines.push(format!("list(INSERT CMAKE_PREFIX_PATH 0 {})", text(prefix)));
        for (name, package_dir) in packages_in(prefix) {
            // Some projects search with NO_CMAKE_PATH. Any search tries this variable first.
            for spelling in unique([name.to_uppercase(), name, paths::name_of(&package_dir)]) {
                lines.push(format!(
                    "set({} {})",
                    text(format!("{spelling}_DIR").as_ref()),
                    text(&package_dir)
                ));
            }
        }
        // HIP's own package brings ROCm's `include`, which has the same headers.
        lines.push(format!("include_directories(BEFORE SYSTEM {})", text(&prefix.join("include"))));
        let libraries = libraries_in(prefix);
        let dirs = unique(libraries.iter().filter_map(|library| library.parent()));
        lines.extend(dirs.into_iter().map(|dir| format!("link_directories(BEFORE {})", text(dir))));
    }
    let file = dir.join(SCRIPTS_DIR).join("dependencies.cmake");
    exec.write(&file, lines.join("\n") + "\n")?;
    Ok(Some(format!("-D{HOOK}={}", file.display())))
}
