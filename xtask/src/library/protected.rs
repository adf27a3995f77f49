//! The inputs of a run that lie inside its build directory, where a clean build would delete them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::paths;
use crate::base::text::is_among;
use crate::cmake::{CmakeCode, definition_in};
use crate::host;
use crate::library::BuildTree;
use crate::reuse::scripts::is_launcher_script;

/// CMake, the compilers and the caches read these variables. A project's own are looked up in its files.
const READ_VARIABLES: &str = "CC CXX CPATH *_INCLUDE_PATH LIBRARY_PATH PKG_CONFIG_PATH *FLAGS CMAKE_* HIP* \
    DEVICE_LIB_PATH ROCM_* MPI_* CCACHE_* SCCACHE_* TMPDIR XDG_*";

/// Options and variables that name what a build makes, or where that is run from.
const OUTPUTS: &str = "CMAKE_INSTALL_* CMAKE_STAGING_PREFIX CPACK_* *_OUTPUT_DIRECTORY* *RPATH \
    FETCHCONTENT_BASE_DIR CCACHE_BASEDIR *CCACHE_*LOG* DESTDIR PATH LD_LIBRARY_PATH *PWD";

/// Flags of compilers and linkers whose value names an output, or where that is run from.
const OUTPUT_FLAGS: &str =
    "-rpath --rpath -Map --Map -f*-prefix-map -fprofile*-generate -ftime-trace";

pub struct ProtectedInput {
    pub path: PathBuf,
    /// The words that follow the path in a refusal, such as "which CXX names".
    pub role: String,
}

/// `required` are the files and programs that the build is already known to need.
pub fn inputs_inside(tree: &BuildTree, required: Vec<PathBuf>) -> Result<Vec<ProtectedInput>> {
    let dir = &tree.dir;
    if !dir.is_dir() {
        return Ok(Vec::new());
    }
    let current = paths::absolute(".");
    // An install prefix inside the tree is output, although a user's variables often name it for other projects.
    let prefix = tree.options.value("CMAKE_INSTALL_PREFIX").map(|named| dir.join(named));
    let prefix = prefix.filter(|prefix| is_inside(dir, prefix));
    let is_installed = |path: &Path| {
        prefix.as_ref().is_some_and(|top| paths::resolve(path).starts_with(paths::resolve(top)))
    };
    let inside = |value: &str| -> Vec<PathBuf> {
        let named = paths_in(value);
        let meant = named.iter().flat_map(|path| [dir.join(path), current.join(path)]);
        let meant = meant.filter(|path| path.exists());
        meant.filter(|path| is_inside(dir, path)).collect()
    };

    let mut inputs = Vec::new();
    let mut add = |role: &str, found: Vec<PathBuf>| {
        let held = found.into_iter().filter(|path| is_inside(dir, path));
        inputs.extend(held.map(|path| ProtectedInput { path, role: role.to_owned() }));
    };
    for word in tree.options.argv() {
        let Some((name, value)) = definition_in(&word) else { continue };
        if !is_among(name, OUTPUTS.split_whitespace()) && !is_launcher_script(value) {
            add(&format!("which {name} names"), inside(value));
        }
    }
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let mut found = inside(&value.to_string_lossy());
        found.retain(|path| !is_installed(path));
        if !found.is_empty()
            && !is_among(&name, OUTPUTS.split_whitespace())
            && is_read(&name, tree)?
        {
            add(&format!("which {name} names"), found);
        }
    }
    let tools = [tree.cmake, tree.generator.program()].into_iter().filter_map(host::find);
    let compiler = tree.toolchain.hip.iter().map(|hip| hip.cxx.clone());
    add("which the build needs", required.into_iter().chain(tools).chain(compiler).collect());
    if current.starts_with(paths::resolve(dir)) && !dir.is_symlink() {
        inputs.push(ProtectedInput { path: current, role: "the current directory".to_owned() });
    }
    Ok(inputs)
}

/// A path through a link into `dir` counts, and so does a link out of it. `dir` itself is output, and does not count.
fn is_inside(dir: &Path, path: &Path) -> bool {
    let real_dir = paths::resolve(dir);
    let is_entry = |step: &Path| step.parent().is_some_and(|up| paths::resolve(up) == real_dir);
    let (named, real) = (paths::absolute(path), paths::resolve(path));
    named.ancestors().chain(real.ancestors()).any(is_entry)
}

fn is_read(variable: &str, tree: &BuildTree) -> Result<bool> {
    let own = tree.toolchain.library_variables.naming_inputs.split_whitespace();
    if is_among(variable, READ_VARIABLES.split_whitespace().chain(own)) {
        return Ok(true);
    }
    let patterns = ["CMakeLists.txt", "*.cmake", "*/CMakeLists.txt", "cmake/**/*.cmake"];
    let (code, name) = (CmakeCode::read(&tree.source, &patterns)?, variable.to_lowercase());
    let package = name.strip_suffix("_dir").or(name.strip_suffix("_root"));
    Ok(code.has(&format!("env{{{name}}}"))
        || package.is_some_and(|package| code.has_call("find_package", &[package])))
}

/// Whatever may be a path in a value, a list or a row of flags.
fn paths_in(value: &str) -> Vec<String> {
    let mut found = vec![value.to_owned()];
    found.extend(value.split([';', ':']).map(str::to_owned));
    let words = shlex::split(&value.replace(';', " ")).unwrap_or_default();
    let mut is_output = false;
    for word in words.iter().filter(|word| *word != "-Xlinker") {
        for piece in word.split([',', '=']).filter(|piece| *piece != "-Wl") {
            if !is_output {
                found.extend(without_flag(piece).split(':').map(str::to_owned));
            }
            is_output = is_among(piece, OUTPUT_FLAGS.split_whitespace());
        }
    }
    // A plain word, such as `lib` or `test`, is seldom meant as a path.
    found.retain(|path| path.contains(['/', '.']) && !path.starts_with('*'));
    found
}

/// Returns `/x` for `-I/x`, `-isystem/x` or `@/x`.
fn without_flag(piece: &str) -> &str {
    match piece.strip_prefix('-') {
        Some(flag) => flag.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
        None => piece.trim_start_matches('@'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};
    use crate::base::text::quote;

    #[test]
    fn a_path_is_found_in_any_list_or_flag_but_an_outputs() {
        check(texts(&["a", " ", "/", ".", "-", "é", "'"], 6), |name| {
            let path = format!("/{name}");
            let quoted = quote(&path);
            for value in [
                path.clone(),
                format!("/a;{path};/b"),
                format!("/a:{path}"),
                format!("-O2 -I{quoted} -g"),
                format!("-include {quoted}"),
                format!("-Wl,--version-script={quoted}"),
                format!("@{quoted}"),
            ] {
                assert!(paths_in(&value).contains(&path), "{value}");
            }
            for value in
                [format!("-Wl,-rpath,{quoted}"), format!("-Xlinker -Map -Xlinker {quoted}")]
            {
                assert!(!paths_in(&value).contains(&path), "{value}");
            }
        });
    }
}
