//! The links and variables that FBGEMM's build expects of an environment, beyond its packages.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::spec::{Compiler, EnvironmentSpec};
use crate::base::text::{join, quote};
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::exec::Executor;

struct Finishing<'a> {
    exec: &'a Executor,
    prefix: &'a Path,
    variables: BTreeMap<&'static str, String>,
    library_path: Vec<PathBuf>,
}

pub fn finish(
    exec: &Executor,
    prefix: &Path,
    request: &EnvironmentSpec,
    rocm_root: Option<&Path>,
) -> Result<()> {
    let mut finishing =
        Finishing { exec, prefix, variables: BTreeMap::new(), library_path: Vec::new() };
    if let Some(version) = &request.variant.version {
        let uses_rocm = request.variant.backend.uses_rocm();
        let name = if uses_rocm { "BUILD_ROCM_VERSION" } else { "BUILD_CUDA_VERSION" };
        finishing.variables.insert(name, version.to_string());
    }
    // With ROCM_PATH=/usr, a distribution's hipcc no longer finds its device libraries.
    if let Some(root) = rocm_root.filter(|root| *root != Path::new("/usr")) {
        finishing.set_path("ROCM_PATH", root);
    }
    if request.compiler != Compiler::None {
        finishing.compilers(request)?;
        if request.variant.backend.uses_cuda() {
            finishing.cuda(request.compiler)?;
        }
    }
    if !finishing.library_path.is_empty() {
        finishing.extend_library_path()?;
    }
    // `conda env config vars set` writes the same file.
    let state = prefix.join("conda-meta/state");
    exec.write(&state, json!({"env_vars": finishing.variables}).to_string())
}

impl Finishing<'_> {
    fn set_path(&mut self, name: &'static str, path: &Path) {
        self.variables.insert(name, path.to_string_lossy().into_owned());
    }

    /// Uses activation scripts, since a variable that conda stores would replace the user's.
    fn extend_library_path(&self) -> Result<()> {
        let ours = quote(join(self.library_path.iter().map(|dir| dir.display()), ":"));
        let on_entering = format!(
            "export CONDA_BACKUP_XTASK_LIBRARY_PATH=\"${{LD_LIBRARY_PATH-}}\"\n\
             export LD_LIBRARY_PATH={ours}\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"\n"
        );
        let on_leaving = "export LD_LIBRARY_PATH=\"${CONDA_BACKUP_XTASK_LIBRARY_PATH-}\"\n\
            [ -n \"$LD_LIBRARY_PATH\" ] || unset LD_LIBRARY_PATH\n\
            unset CONDA_BACKUP_XTASK_LIBRARY_PATH\n";
        let script = |when| self.prefix.join(format!("etc/conda/{when}.d/xtask-library-path.sh"));
        self.exec.write(&script("activate"), on_entering)?;
        self.exec.write(&script("deactivate"), on_leaving)
    }

    /// Adds a name for a file that some releases of its package leave without one.
    fn link_if_missing(&self, target: &Path, link: &Path) -> Result<()> {
        if target.exists() && !link.exists() { self.exec.link(target, link) } else { Ok(()) }
    }

    fn compilers(&mut self, request: &EnvironmentSpec) -> Result<()> {
        let (bin, lib) = (self.prefix.join("bin"), self.prefix.join("lib"));
        let [c, cxx] = match request.compiler {
            Compiler::Clang => ["clang", "clang++"].map(|name| bin.join(name)),
            _ => ["cc", "c++"].map(|name| bin.join(format!("{ARCH}-conda-linux-gnu-{name}"))),
        };
        for (name, compiler) in [("cc", &c), ("gcc", &c), ("c++", &cxx), ("g++", &cxx)] {
            self.exec.link(compiler, &bin.join(name))?;
        }
        if request.compiler == Compiler::Clang {
            // The name sorts after GCC's script, which also sets CC and CXX, and restores them on leaving.
            let script = format!("export CC={} CXX={}\n", quote(&c), quote(&cxx));
            self.exec.write(&self.prefix.join("etc/conda/activate.d/zz-xtask-clang.sh"), script)?;
            self.library_path.push(lib.clone());
        }
        if variable("SET_GLIBCXX_PRELOAD").as_deref() == Some("1") {
            self.set_path("LD_PRELOAD", &lib.join("libstdc++.so.6"));
        }
        self.link_if_missing(&lib.join("librhash.so"), &lib.join("librhash.so.0"))?;
        self.link_if_missing(&lib.join("libtbb.so.12"), &lib.join("libtbb.so"))?;
        let (series, suffix) = (request.python.number.without_patch(), request.python.suffix());
        let python_headers = self.prefix.join(format!("include/python{series}{suffix}"));
        self.link_if_missing(&self.prefix.join("include/crypt.h"), &python_headers.join("crypt.h"))
    }

    fn cuda(&mut self, compiler: Compiler) -> Result<()> {
        let prefix = self.prefix;
        let toolkit = cuda_toolkit(prefix);
        let stubs = toolkit.join("lib/stubs");
        let nvml = stubs.join("libnvidia-ml.so");
        for root in [prefix, &toolkit] {
            let lib = root.join("lib");
            self.link_if_missing(&lib.join("libnvToolsExt.so.1"), &lib.join("libnvToolsExt.so"))?;
            for header in files::matching(prefix, "nsight-compute*/host/*/nvtx/include/nvtx3/*") {
                self.link_if_missing(&header, &root.join("include").join(paths::name_of(&header)))?;
            }
        }
        // On a machine with no driver, the stubs are all that can be loaded.
        if variable("ADD_LIBCUDA_SYMLINK").as_deref() == Some("1") {
            self.link_if_missing(&stubs.join("libcuda.so"), &stubs.join("libcuda.so.1"))?;
            self.link_if_missing(&nvml, &prefix.join("lib/libnvidia-ml.so.1"))?;
        }
        self.set_path("CUDNN_INCLUDE_DIR", &prefix.join("include"));
        self.set_path("CUDNN_LIBRARY", &prefix.join("lib"));
        self.set_path("NVML_LIB_PATH", &nvml);
        let includes = format!("{}/include/:{}/include/", prefix.display(), toolkit.display());
        self.variables.insert("CUDA_INCLUDE_DIRS", includes);
        let mut flags = "-allow-unsupported-compiler".to_owned();
        if compiler == Compiler::Clang {
            flags += &format!(" -Xcompiler -stdlib=libstdc++ -ccbin {}/bin/c++", prefix.display());
        }
        self.variables.insert("NVCC_PREPEND_FLAGS", flags);
        self.library_path.push(stubs);
        Ok(())
    }
}

pub fn cuda_toolkit(prefix: &Path) -> PathBuf {
    let machine = if ARCH == "aarch64" { "sbsa" } else { ARCH };
    prefix.join(format!("targets/{machine}-linux"))
}
