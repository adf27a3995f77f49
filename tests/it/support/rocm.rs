//! A ROCm for tests: the real compiler, with a stand-in only for the GPU.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{Sandbox, tool};

impl Sandbox {
    /// An RCCL-shaped checkout, and the machine's own ROCm.
    pub fn rccl() -> Sandbox {
        Sandbox::new().with_fixture("rccl", ".")
    }

    /// Sets `ROCM_PATH` to a prefix shaped like AMD's, made of links to the machine's HIP.
    pub fn with_amd_layout(self) -> Sandbox {
        let prefix = self.top.join("rocm");
        let link = |target: &Path, name: &str| {
            fs::create_dir_all(prefix.join(name).parent().unwrap()).unwrap();
            symlink(target, prefix.join(name)).unwrap();
        };
        let hipcc = tool("hipcc");
        let said = self.sh("HIPCC_VERBOSE=1 hipcc --offload-arch=gfx90a --version");
        let clang = said.lines().find_map(|line| line.strip_prefix("InstalledDir: ")).unwrap();
        let clang = said
            .split_whitespace()
            .map(|word| word.trim_matches('"'))
            .find(|word| word.contains("clang++"))
            .map_or(format!("{clang}/clang++"), str::to_owned);
        link(clang.as_ref(), "bin/amdclang++");
        link(clang.replace("clang++", "clang").as_ref(), "bin/amdclang");
        let real = hipcc.canonicalize().unwrap().ancestors().nth(2).unwrap().to_owned();
        let bitcode = self.sh(&format!(
            "find {0}/amdgcn {0}/lib -name ocml.bc -print -quit 2>/dev/null || true",
            real.display()
        ));
        link(Path::new(&bitcode).ancestors().nth(2).unwrap(), "amdgcn");
        link(&real.join("share/hip/version"), "bin/.hipVersion");
        link(&real.join("share/hip"), "share/hip");
        link(&real.join("include/hip"), "include/hip");
        self.script(
            "../rocm/bin/hipcc",
            &format!("unset ROCM_PATH\nexec {} \"$@\"", hipcc.display()),
        );
        self.write("../rocm/.info/version", "5.2.3\n").set_gpus(&[]);
        self.with("ROCM_PATH", prefix)
    }

    /// Like `with_amd_layout`, with the two GPUs that RCCL's tests need.
    pub fn with_two_gpus(self, isa: &str) -> Sandbox {
        let sandbox = self.with_amd_layout();
        sandbox.set_gpus(&[isa; 2]);
        sandbox
    }

    /// The major version of the clang of `with_amd_layout`.
    pub fn clang_release(&self) -> u32 {
        self.sh("$ROCM_PATH/bin/amdclang++ -dumpversion | cut -d. -f1").parse().unwrap()
    }

    /// Makes clang start as it does from release 23 on.
    pub fn with_new_offload_driver(self) -> Sandbox {
        self.with("CCC_OVERRIDE_OPTIONS", "# ^--offload-new-driver")
    }

    /// Makes the `rocminfo` of `with_amd_layout` report these GPUs.
    pub fn set_gpus(&self, isas: &[&str]) -> &Sandbox {
        self.report_gpus("../rocm/bin/rocminfo", isas)
    }

    /// Writes a `rocminfo` that reports these GPUs.
    pub fn report_gpus(&self, script: &str, isas: &[&str]) -> &Sandbox {
        let mut report =
            "ROCk module is loaded\nAgent 1\n  Name: A CPU\n  Device Type: CPU\n".to_owned();
        for isa in isas {
            let name = isa.split(':').next().unwrap();
            report += &format!("Agent 2\n  Name: {name}\n  Device Type: GPU\n");
            report += &format!(
                "      Name: amdgcn-amd-amdhsa--{isa}\n      Name: amdgcn-amd-amdhsa--gfx9-generic\n"
            );
        }
        self.script(script, &format!("echo '{report}*** Done ***'"))
    }

    /// The GPUs that a library holds code for.
    pub fn device_code(&self, library: &str) -> Vec<String> {
        let bytes = self.read(library);
        let is_name = |c: char| c.is_ascii_alphanumeric() || ":+-".contains(c);
        let bundles = bytes
            .split("hipv4-amdgcn-amd-amdhsa--")
            .skip(1)
            .map(|rest| rest.split(|c| !is_name(c)).next().unwrap().to_owned());
        bundles.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}
