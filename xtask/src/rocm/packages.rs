//! ROCm's CMake packages: leading CMake to them, and telling them from another ROCm's.

use std::path::{Path, PathBuf};

use super::Rocm;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::exec::Variables;

const HIP_HEADER: &str = "include/hip/hip_version.h";

/// Where the package `name` is under `prefix`, in any layout.
pub fn package_dirs(prefix: &Path, name: &str) -> Vec<PathBuf> {
    let parents =
        ["lib/cmake", "lib64/cmake", "lib/*-linux-*/cmake", "share/cmake", "hip/lib/cmake"];
    parents.iter().flat_map(|parent| files::matching(prefix, &format!("{parent}/{name}"))).collect()
}

fn split(prefix_path: Option<String>) -> Vec<PathBuf> {
    prefix_path.iter().flat_map(std::env::split_paths).collect()
}

impl Rocm {
    /// Without these variables, CMake takes the packages of whichever ROCm is on the PATH.
    pub(super) fn package_variables(&self, prefix_path: Option<String>) -> Variables {
        let mut variables = Variables::default();
        // CMake tries `hip_DIR` before CMAKE_PREFIX_PATH. Projects spell the name both ways.
        for name in ["hip_DIR", "HIP_DIR"].into_iter().filter(|name| variable(name).is_none()) {
            variables.set(name, &self.root);
        }
        // As a prefix, /usr would also put its programs before those on the PATH.
        if !self.is_system() {
            // The user's own builds of a library still win, and another whole ROCm does not.
            let mut prefixes = split(prefix_path);
            let other_rocm = prefixes.iter().position(|dir| !package_dirs(dir, "hip").is_empty());
            prefixes.insert(other_rocm.unwrap_or(prefixes.len()), self.root.clone());
            if let Ok(joined) = std::env::join_paths(prefixes) {
                variables.set("CMAKE_PREFIX_PATH", joined);
            }
        }
        variables
    }

    /// Whether CMake will find the package in this ROCm, the user's prefixes, beside the PATH or in the system.
    pub fn sees_package(&self, name: &str) -> bool {
        let beside_path = split(variable("PATH")).into_iter().map(|dir| dir.with_file_name(""));
        // Before ROCm 5.2 each package had a prefix of its own.
        let mut prefixes =
            self.prefixes().into_iter().chain(beside_path).chain([self.root.join(name)]);
        prefixes.any(|prefix| !package_dirs(&prefix, name).is_empty())
    }

    /// Where CMake looks for programs, headers and packages.
    pub fn prefixes(&self) -> Vec<PathBuf> {
        let own_and_system = [self.root.clone(), "/usr/local".into(), "/usr".into()];
        split(variable("CMAKE_PREFIX_PATH")).into_iter().chain(own_and_system).collect()
    }

    /// Whether `dir` has other HIP headers than this ROCm's, which has some.
    pub(super) fn has_other_headers_in(&self, dir: &Path) -> bool {
        let [own, other] = [&self.root.join("include"), dir]
            .map(|dir| dir.join("hip/hip_runtime.h").canonicalize());
        dir.is_absolute() && own.is_ok_and(|own| other.is_ok_and(|other| other != own))
    }

    /// Whether the HIP package in `dir` is this ROCm's. A root made of links may have only its headers.
    pub fn owns_hip_package(&self, dir: &Path) -> bool {
        let dir = paths::resolve(dir);
        let header = paths::resolve(&self.root.join(HIP_HEADER));
        let header_beside =
            dir.ancestors().map(|top| top.join(HIP_HEADER)).find(|file| file.exists());
        package_dirs(&self.root, "hip").iter().any(|own| paths::resolve(own) == dir)
            || header_beside.is_some_and(|file| paths::resolve(&file) == header)
    }
}
