//! The files of a build that has no record, because `build.py` made it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::text::unique;
use crate::base::{files, paths};

/// `build.py` copies these programs from `clients/staging` to the top, and CMake may install them in `bin`.
const CLIENTS: [&str; 4] =
    ["rocfft-bench", "dyna-rocfft-bench", "rocfft-rider", "dyna-rocfft-rider"];

/// rocFFT installs these files besides its libraries and clients.
const INSTALLED: &[&str] = &[
    "bin/rocfft_rtc_helper",
    "include/rocfft/rocfft.h",
    "include/rocfft/rocfft-export.h",
    "include/rocfft/rocfft-version.h",
    "lib/cmake/rocfft/rocfft-config.cmake",
    "lib/cmake/rocfft/rocfft-config-version.cmake",
    "lib/cmake/rocfft/rocfft-targets.cmake",
    "lib/cmake/rocfft/rocfft-targets-release.cmake",
    "lib/rocfft/[0-9]*/rocfft_kernel_cache.db",
    "lib/rocfft/[0-9]*/rocfft_rtc_helper",
    "lib/rocfft_kernel_cache.db",
    "share/doc/rocfft/LICENSE.md",
];

/// Lists the build's files as paths from `dir`. A directory without both the library and a client holds no such build.
pub fn files_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = files::matching(dir, "lib/librocfft.so");
    found.extend(files::matching(dir, "lib64/librocfft.so"));
    if found.is_empty() || !CLIENTS.iter().any(|client| dir.join(client).is_file()) {
        return Ok(Vec::new());
    }
    found.extend(files::matching(dir, "lib/librocfft-device-[0-9].so"));
    found = found.into_iter().flat_map(with_its_versions).collect();
    found.extend(CLIENTS.iter().flat_map(|name| [dir.join(name), dir.join("bin").join(name)]));
    found.extend(INSTALLED.iter().flat_map(|pattern| files::matching(dir, pattern)));
    found.extend(listed_by_cmake(dir)?);
    let is_file = |file: &PathBuf| file.is_symlink() || file.is_file();
    let inside = |file: PathBuf| Some(file.strip_prefix(dir).ok()?.to_owned());
    Ok(unique(found.into_iter().filter(is_file).filter_map(inside)))
}

/// `librocfft.so` leads to `librocfft.so.0`, and that to `librocfft.so.0.1`.
fn with_its_versions(library: PathBuf) -> Vec<PathBuf> {
    let next = |link: &PathBuf| {
        let target = std::fs::read_link(link).ok()?;
        let version = target.to_str()?.strip_prefix(&paths::name_of(link))?.strip_prefix('.')?;
        let is_number = version.chars().all(|c| c == '.' || c.is_ascii_digit());
        is_number.then(|| link.with_file_name(&target))
    };
    std::iter::successors(Some(library), next).collect()
}

/// `build.py` leaves its build tree in the directory that it ran in, with a list of what it installed.
fn listed_by_cmake(dir: &Path) -> Result<Vec<PathBuf>> {
    let places = unique([paths::absolute("."), paths::absolute_from(dir, "..".as_ref())]);
    let mut listed = Vec::new();
    for place in places {
        for manifest in files::matching(&place, "rocFFT-*/build/install_manifest.txt") {
            let text = files::read_or_empty(manifest)?;
            listed.extend(text.lines().map(paths::absolute));
        }
    }
    Ok(listed)
}
