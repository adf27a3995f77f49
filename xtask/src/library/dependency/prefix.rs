//! What a prefix holds.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::{files, paths};
use crate::rocm::package_dirs;

/// The CMake packages under `prefix`, each with its name in lower case and its directory.
pub fn packages_in(prefix: &Path) -> Vec<(String, PathBuf)> {
    let dirs =
        package_dirs(prefix, "*").into_iter().chain(files::matching(prefix, "share/*/cmake"));
    let files = dirs.flat_map(|dir| files::matching(&dir, "*onfig.cmake"));
    files.filter_map(|file| Some((package_of(&file)?, file.parent()?.to_owned()))).collect()
}

/// The name, in lower case, of the package that `file` is the top file of.
pub(super) fn package_of(file: &Path) -> Option<String> {
    let name = paths::name_of(file);
    Some(name.strip_suffix("-config.cmake").or(name.strip_suffix("Config.cmake"))?.to_lowercase())
}

/// Its static and shared libraries.
pub(super) fn libraries_in(prefix: &Path) -> Vec<PathBuf> {
    let patterns = ["lib", "lib64", "lib/*-linux-*"]
        .map(|dir| [format!("{dir}/lib*.so*"), format!("{dir}/lib*.a")]);
    patterns.iter().flatten().flat_map(|pattern| files::matching(prefix, pattern)).collect()
}

/// The top headers of its packages, as an `#include` names them. Only a stage is sure to hold no other library's.
pub(super) fn top_headers(prefix: &Path, is_stage: bool) -> Result<Vec<PathBuf>> {
    let (include, packages) = (prefix.join("include"), packages_in(prefix));
    let mut headers = Vec::new();
    for entry in files::entries(&include)? {
        if is_stage
            || packages.iter().any(|(name, _)| name.ends_with(&stem_of(&entry).to_lowercase()))
        {
            let inner = if entry.is_dir() { files::entries(&entry)? } else { vec![entry] };
            headers.extend(
                inner
                    .iter()
                    .filter(|file| file.is_file())
                    .filter_map(|file| file.strip_prefix(&include).ok())
                    .map(Path::to_owned),
            );
        }
    }
    Ok(headers)
}

/// A file's name up to its first dot, which all versions of a library share.
pub(super) fn stem_of(file: &Path) -> String {
    paths::name_of(file).split('.').next().unwrap_or_default().to_owned()
}
