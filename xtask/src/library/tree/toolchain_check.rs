//! Checking that CMake has chosen the ROCm that the summary names.

use std::path::Path;

use anyhow::Result;

use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::{Cache, identified, is_launcher};
use crate::exec::Executor;
use crate::host;
use crate::library::BuildTree;
use crate::rocm::HipCompiler;

const KEPT_TREE: &str = "a kept build directory remembers its first choice, so build clean";

impl BuildTree {
    /// Fails for a compiler or a HIP package from elsewhere, unless the user's own options led there.
    pub(super) fn check_toolchain(&self, exec: &Executor) -> Result<()> {
        let Some(hip) = &self.toolchain.hip else { return Ok(()) };
        self.check_compilers(exec, hip)?;
        self.check_hip_package(exec, hip)
    }

    fn check_compilers(&self, exec: &Executor, hip: &HipCompiler) -> Result<()> {
        for (language, naming_variable) in [("CXX", "CXX"), ("HIP", "HIPCXX")] {
            let Some(mut chosen) = identified(&self.dir, language, "COMPILER")? else { continue };
            if is_launcher(&chosen) {
                let arguments =
                    identified(&self.dir, language, "COMPILER_ARG1")?.unwrap_or_default();
                let behind = arguments
                    .split_whitespace()
                    .find(|word| !is_launcher(word))
                    .and_then(host::find);
                chosen = behind.map_or(chosen, |compiler| compiler.display().to_string());
            }
            let path = Path::new(&chosen);
            if hip.rocm.holds(path) || paths::resolve(path) == paths::resolve(&hip.cxx) {
                continue;
            }
            let problem = format!(
                "CMake chose the compiler {chosen}, which is not part of the ROCm at {}",
                hip.rocm.root.display()
            );
            let is_named = variable(naming_variable).and_then(|name| host::find(&name));
            let option = format!("CMAKE_{language}_COMPILER");
            if is_named.as_deref() != Some(path) && !self.user_steers(&[&option]) {
                fail!("{problem}"; "{KEPT_TREE}; or if you mean that compiler, name it in {naming_variable}");
            }
            exec.report.warn(problem);
        }
        Ok(())
    }

    fn check_hip_package(&self, exec: &Executor, hip: &HipCompiler) -> Result<()> {
        let cache = Cache::of(&self.dir)?;
        let foreign = cache.hip_package().filter(|(_, dir)| !hip.rocm.owns_hip_package(dir));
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
            fail!(
                "{problem}";
                "install HIP's development files in {root}, or set ROCM_PATH to the ROCm that has them; \
                 {KEPT_TREE}; or if you mean that HIP, add --cmake-options -D{name}={dir}"
            );
        }
        exec.report.warn(problem);
        Ok(())
    }

    /// Whether the user may have set one of `options`. A script or a toolchain file of theirs may set any.
    fn user_steers(&self, options: &[&str]) -> bool {
        let user = self.options.given();
        let mut options = options.iter().chain(&["CMAKE_TOOLCHAIN_FILE"]);
        user.files().next().is_some() || options.any(|name| user.value(name).is_some())
    }
}
