//! An RCCL checkout, and how its age changes what CMake must be told.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::paths::{self, text_of};

pub const TOOLCHAIN_FILE: &str = "toolchain-linux.cmake";

pub struct Checkout {
    pub root: PathBuf,
    lists: String,
}

impl Checkout {
    pub fn open(source: Option<&Path>) -> Result<Checkout> {
        let dir = paths::resolve(&paths::absolute(source.unwrap_or(Path::new("."))));
        if !dir.is_dir() {
            refuse!("{} is not a directory", dir.display(); "give --source the top of an RCCL checkout");
        }
        for root in [dir.clone(), dir.join("projects/rccl")] {
            let lists = text_of(root.join("CMakeLists.txt"));
            if declares_rccl(&lists) {
                crate::cmake::check_path("the checkout", &root)?;
                return Ok(Checkout { root, lists });
            }
        }
        refuse!(
            "{} is not RCCL: it has no CMakeLists.txt with project(rccl)", dir.display();
            "run this at the top of an RCCL checkout, or name one with --source DIR"
        )
    }

    /// Checkouts before ROCm 6.2 have none, and want `hipcc`.
    pub fn has_toolchain_file(&self) -> bool {
        self.root.join(TOOLCHAIN_FILE).is_file()
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.lists.contains(name)
    }

    /// Older checkouts declare `AMDGPU_TARGETS`, and derive `GPU_TARGETS` from it or ignore that.
    pub fn targets_variable(&self) -> &'static str {
        let declares_old = squeezed(&self.lists).contains("set(amdgpu_targets");
        let mentions_new = self.lists.replace("AMDGPU_TARGETS", "").contains("GPU_TARGETS");
        let is_old = !self.has_toolchain_file()
            && (declares_old || (self.mentions("AMDGPU_TARGETS") && !mentions_new));
        if is_old { "AMDGPU_TARGETS" } else { "GPU_TARGETS" }
    }

    pub fn time_trace_script(&self) -> Result<PathBuf> {
        let script =
            paths::matching(&self.root, "tools/**/time-trace/rccl-TimeTrace.sh").into_iter().next();
        match script {
            Some(script) if paths::is_executable(&script) => Ok(script),
            Some(script) => {
                refuse!("--time-trace cannot run {}", script.display(); "chmod +x that file")
            }
            None => {
                refuse!("--time-trace needs tools/time-trace/rccl-TimeTrace.sh, which this checkout lacks"; "leave out --time-trace")
            }
        }
    }
}

/// CMake code in lower case, without comments, white space or quotes.
fn squeezed(lists: &str) -> String {
    let code = lists
        .lines()
        .flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    code.collect::<String>().replace('"', "").to_lowercase()
}

fn declares_rccl(lists: &str) -> bool {
    // `rccl-tests` and `rccl_plugin` are other projects.
    squeezed(lists).split("project(rccl").skip(1).any(|rest| !rest.starts_with(['-', '_']))
}
