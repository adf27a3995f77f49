//! Choosing the ROCm that the summary names, and checking that CMake has chosen the same.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{BuildTree, Cache, UserOptions};
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::exec::Executor;
use crate::rocm::{Rocm, Toolchain};

const HIP_PACKAGE: [&str; 2] = ["hip_DIR", "HIP_DIR"];
const KEPT_TREE: &str = "a kept build directory remembers its first choice, so build clean";

/// A `ROCM_PATH` in the user's options has the last word, and is corrected there if the root lies below it.
pub fn choose_rocm(exec: &Executor, user: &mut UserOptions) -> Result<Rocm> {
    let defined = user.value("ROCM_PATH").map(PathBuf::from);
    let Some(named) = defined.filter(|root| root.is_absolute() && root.is_dir()) else {
        return Rocm::require(exec);
    };
    let rocm = Rocm::at(named.clone(), "--cmake-options");
    if rocm.root != named {
        user.redefine("ROCM_PATH", &rocm.root.to_string_lossy());
    }
    Ok(rocm)
}

impl BuildTree {
    /// Fails for a compiler or a HIP package from elsewhere, unless the user's own options led there.
    pub fn check_toolchain(&self, exec: &Executor) -> Result<()> {
        let Some(hip) = self.hip.as_ref().filter(|_| !exec.is_dry_run()) else { return Ok(()) };
        self.check_compilers(exec, hip)?;
        self.check_hip_package(exec, hip)
    }

    fn check_compilers(&self, exec: &Executor, hip: &Toolchain) -> Result<()> {
        for (language, naming_variable) in [("CXX", "CXX"), ("HIP", "HIPCXX")] {
            let Some(chosen) = self.identified(language, "") else { continue };
            let path = Path::new(&chosen);
            if hip.rocm.holds(path) || paths::resolve(path) == paths::resolve(&hip.cxx) {
                continue;
            }
            let problem = format!(
                "CMake chose the compiler {chosen}, which is not part of the ROCm at {}",
                hip.rocm.root.display()
            );
            let is_named = variable(naming_variable).and_then(|name| crate::host::find(&name));
            let option = format!("CMAKE_{language}_COMPILER");
            if is_named.as_deref() != Some(path) && !self.user_steers(&[&option]) {
                fail!("{problem}"; "{KEPT_TREE}; or if you mean that compiler, name it in {naming_variable}");
            }
            exec.report.warn(problem);
        }
        Ok(())
    }

    fn check_hip_package(&self, exec: &Executor, hip: &Toolchain) -> Result<()> {
        let foreign = self.hip_package().filter(|(_, dir)| !hip.rocm.owns_hip_package(dir));
        let Some((name, dir)) = foreign else { return Ok(()) };
        let naming = [name, "hip_ROOT", "HIP_ROOT", "CMAKE_PREFIX_PATH"];
        let mut values = naming.into_iter().filter_map(variable);
        let is_exported = values.any(|dirs| {
            std::env::split_paths(&dirs)
                .any(|prefix| prefix.is_absolute() && dir.starts_with(prefix))
        });
        let (dir, root) = (dir.display(), hip.rocm.root.display());
        let problem = format!("CMake took HIP from {dir}, which is not part of the ROCm at {root}");
        if !is_exported && !self.user_steers(&naming) {
            fail!("{problem}";
                "install HIP's development files in {root}, or set ROCM_PATH to the ROCm that has them; {KEPT_TREE}; or if you mean that HIP, add --cmake-options -D{name}={dir}");
        }
        exec.report.warn(problem);
        Ok(())
    }

    /// Where the project found HIP, and the cache entry that says so.
    pub(super) fn hip_package(&self) -> Option<(&'static str, PathBuf)> {
        let cache = Cache::of(&self.dir);
        let mut entries = HIP_PACKAGE
            .into_iter()
            .filter_map(|name| Some((name, PathBuf::from(cache.value(name)?))));
        entries.find(|(_, dir)| dir.is_absolute())
    }

    /// A file of the user's may set anything.
    fn user_steers(&self, options: &[&str]) -> bool {
        let user = self.options.users();
        let mut options = options.iter().chain(&["CMAKE_TOOLCHAIN_FILE"]);
        user.files().next().is_some() || options.any(|name| user.value(name).is_some())
    }

    /// What CMake found out about a language's compiler: its path, or with `_ID` or `_VERSION` those.
    pub fn identified(&self, language: &str, property: &str) -> Option<String> {
        let files =
            files::matching(&self.dir, &format!("CMakeFiles/*/CMake{language}Compiler.cmake"));
        // Each CMake that ever ran here has left one.
        let newest = files
            .iter()
            .max_by_key(|file| file.metadata().and_then(|file| file.modified()).ok())?;
        let start = format!("set(CMAKE_{language}_COMPILER{property} \"");
        let text = files::text_of(newest);
        text.lines()
            .find_map(|line| line.strip_prefix(&start)?.strip_suffix("\")"))
            .map(str::to_owned)
    }
}
