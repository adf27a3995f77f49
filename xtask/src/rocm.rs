//! Finding ROCm: its root, its version and its compilers.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::exec::Executor;
use crate::host;
use crate::paths::{self, text_of, variable};
use crate::version::Version;

/// A guessed root must hold one of these.
const SIGNS: &[&str] = &[
    ".info/version",
    ".info/version-rocm",
    "include/hip/hip_version.h",
    "include/rocm-core/rocm_version.h",
    "bin/amdclang++",
];

pub struct Rocm {
    pub root: PathBuf,
    /// What named the root.
    pub origin: &'static str,
}

pub struct Compilers {
    pub cxx: PathBuf,
    /// Absent with `hipcc`, which compiles C as HIP.
    pub c: Option<PathBuf>,
}

impl Rocm {
    pub fn find(exec: &Executor) -> Result<Option<Rocm>> {
        for name in ["ROCM_PATH", "ROCM_HOME"] {
            if let Some(value) = variable(name) {
                let root = paths::absolute(value.trim());
                if !root.is_dir() {
                    refuse!("{name}={value} is not a directory"; "set it to ROCm's root, or unset it to have ROCm found");
                }
                return Ok(Some(Rocm { root, origin: name }));
            }
        }
        let from_sdk = host::find("rocm-sdk").and_then(|_| exec.ask(cmd!("rocm-sdk path --root")));
        let beside_hipconfig = host::find("hipconfig")
            .and_then(|tool| Some(paths::resolve(&tool).parent()?.parent()?.to_owned()));
        let conda = variable("CONDA_PREFIX").map(PathBuf::from);
        Ok(guess(Path::new("/"), from_sdk.map(PathBuf::from), beside_hipconfig, conda))
    }

    pub fn require(exec: &Executor) -> Result<Rocm> {
        Rocm::find(exec)?.ok_or_else(|| {
            refusal!("no ROCm was found"; "set ROCM_PATH to its root, or install HIP: {}", host::install_command("hipcc"))
        })
    }

    /// The version, and the file that gave it.
    pub fn version(&self) -> Option<(Version, String)> {
        let plain = [".info/version", ".info/version-rocm", ".info/version-dev"];
        let plain = plain
            .into_iter()
            .find_map(|file| Some((Version::find(&text_of(self.root.join(file)))?, file)));
        // HIP's third number is a build counter, not ROCm's patch level.
        let defined = [
            ("include/rocm-core/rocm_version.h", "ROCM", 3),
            ("include/rocm_version.h", "ROCM", 3),
            ("include/hip/hip_version.h", "HIP", 2),
            ("share/hip/version", "HIP", 2),
        ];
        let read = |(file, prefix, parts)| {
            Some((defined_version(&text_of(self.root.join(file)), prefix, parts)?, file))
        };
        let named = || {
            let name = paths::name_of(&paths::resolve(&self.root));
            Some((
                Version::find(name.strip_prefix("rocm-").or(name.strip_prefix("core-"))?)?,
                "the directory's name",
            ))
        };
        plain
            .or_else(|| defined.into_iter().find_map(read))
            .or_else(named)
            .map(|(version, from)| (version, from.to_owned()))
    }

    pub fn tool(&self, name: &str) -> Option<PathBuf> {
        let dirs = ["bin", "llvm/bin", "lib/llvm/bin", "hip/bin"];
        dirs.iter()
            .map(|dir| self.root.join(dir).join(name))
            .find(|path| paths::is_executable(path))
    }

    pub fn hipcc(&self) -> Option<Compilers> {
        self.tool("hipcc").map(|cxx| Compilers { cxx, c: None })
    }

    /// amdclang, or `hipcc` in a ROCm that has none.
    pub fn compilers(&self) -> Result<Compilers> {
        let amdclang =
            self.tool("amdclang++").map(|cxx| Compilers { cxx, c: self.tool("amdclang") });
        amdclang.or_else(|| self.hipcc()).ok_or_else(|| {
            refusal!(
                "{} (from {}) has neither bin/amdclang++ nor bin/hipcc", self.root.display(), self.origin;
                "set ROCM_PATH to a ROCm with a compiler, or install one: {}", host::install_command("hipcc")
            )
        })
    }

    /// Changes whenever `compiler` might give other code for the same command line. `hipcc` and
    /// `amdclang++` only start clang, so neither ccache nor Ninja would see clang being replaced.
    pub fn toolchain_fingerprint(&self, compiler: &Path) -> String {
        let inside = [
            "llvm/bin/clang",
            "lib/llvm/bin/clang",
            ".info/version",
            "include/hip/hip_version.h",
            "amdgcn/bitcode/ocml.bc",
        ];
        let mut files = vec![compiler.to_owned()];
        files.extend(inside.map(|file| self.root.join(file)));
        files.extend(paths::matching(&self.root.join("lib"), "llvm-*/bin/clang"));
        // clang takes its C++ library from the newest GCC.
        files.extend(paths::matching("/usr/lib/gcc".as_ref(), "*/*/crtbegin.o"));
        let hidden_flags = [
            "HIPCC_COMPILE_FLAGS_APPEND",
            "HIPCC_LINK_FLAGS_APPEND",
            "HIP_CLANG_PATH",
            "HIP_DEVICE_LIB_PATH",
            "DEVICE_LIB_PATH",
            "HIP_PLATFORM",
            "HIP_PATH",
            "HCC_AMDGPU_TARGET",
            "CCC_OVERRIDE_OPTIONS",
            "CPATH",
            "C_INCLUDE_PATH",
            "CPLUS_INCLUDE_PATH",
        ];
        let files = files
            .iter()
            .map(|file| format!("{} {}", paths::resolve(file).display(), paths::stamp(file)));
        crate::text::fingerprint(
            files.chain(hidden_flags.map(|name| variable(name).unwrap_or_default())),
        )
    }

    pub fn describe(&self) -> String {
        let version = self
            .version()
            .map_or("of unknown version".to_owned(), |(version, _)| version.to_string());
        format!("{version} at {} (from {})", self.root.display(), self.origin)
    }
}

/// `/opt/rocm` comes before `hipconfig`, as in the scripts: a distribution's HIP may be installed too.
fn guess(
    system: &Path,
    sdk: Option<PathBuf>,
    beside_hipconfig: Option<PathBuf>,
    conda: Option<PathBuf>,
) -> Option<Rocm> {
    let opt = system.join("opt");
    let is_rocm = |root: &PathBuf| SIGNS.iter().any(|sign| root.join(sign).exists());
    let newest = paths::matching(&opt, "rocm-[0-9]*")
        .into_iter()
        .filter(is_rocm)
        .max_by_key(|root| Version::find(&paths::name_of(root)));
    let usr = system.join("usr");
    // TheRock's /opt/rocm has links to the tools, but only /opt/rocm/core knows its version.
    let core = opt.join("rocm/core");
    let candidates = [
        (sdk, "rocm-sdk"),
        (Some(core).filter(|_| !opt.join("rocm/.info").exists()), "the standard location"),
        (Some(opt.join("rocm")), "the standard location"),
        (beside_hipconfig.filter(|root| *root != usr), "hipconfig on the PATH"),
        (newest, "the newest /opt/rocm-*"),
        (conda, "CONDA_PREFIX"),
        (Some(usr), "the distribution's packages"),
    ];
    candidates
        .into_iter()
        .find_map(|(root, origin)| Some(Rocm { root: root.filter(is_rocm)?, origin }))
}

/// Reads `#define HIP_VERSION_MAJOR 5` and `HIP_VERSION_MAJOR=5` alike.
fn defined_version(text: &str, prefix: &str, parts: usize) -> Option<Version> {
    let part = |name: &&str| {
        let name = format!("{prefix}_VERSION_{name}");
        text.lines().find_map(|line| {
            line.split_once(&name)?.1.trim_matches([' ', '\t', '=', '\r']).parse::<u32>().ok()
        })
    };
    crate::text::join(["MAJOR", "MINOR", "PATCH"][..parts].iter().map_while(part), ".").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::paths::scratch::tree;

    const HIP_HEADER: &str = "#define HIP_VERSION_MAJOR 5\n#define HIP_VERSION_MINOR 7\n#define HIP_VERSION_PATCH 31921\n";

    fn found(files: &[(&str, &str)]) -> Option<String> {
        let system = tree(files);
        let rocm = guess(system.path(), None, None, Some(system.path().join("conda")))?;
        Some(format!(
            "{} {}",
            rocm.root.strip_prefix(system.path()).unwrap().display(),
            rocm.version()?.0
        ))
    }

    #[test]
    fn each_layout_gives_its_root_and_version() {
        let debian = ("usr/include/hip/hip_version.h", HIP_HEADER);
        let fedora = (
            "usr/include/rocm_version.h",
            "#define ROCM_VERSION_MAJOR   6\n#define ROCM_VERSION_MINOR   3\n#define ROCM_VERSION_PATCH   3\n",
        );
        let cases: [(&[_], _); 7] = [
            (&[("opt/rocm/.info/version", "6.2.0-66\n"), debian], "opt/rocm 6.2.0"),
            (
                &[("opt/rocm/bin/amdclang++", ""), ("opt/rocm/core/.info/version", "7.15.0\n")],
                "opt/rocm/core 7.15.0",
            ),
            (
                &[
                    ("opt/rocm-7.2.0/.info/version", "7.2.0"),
                    ("opt/rocm-7.12.0/.info/version", "7.12.0"),
                ],
                "opt/rocm-7.12.0 7.12.0",
            ),
            (&[("opt/rocm-6.0.0-12969/bin/amdclang++", "")], "opt/rocm-6.0.0-12969 6.0.0"),
            (&[("conda/include/hip/hip_version.h", HIP_HEADER), debian], "conda 5.7"),
            (&[("opt/rocm/README", ""), debian], "usr 5.7"),
            (&[debian, fedora], "usr 6.3.3"),
        ];
        for (files, expected) in cases {
            assert_eq!(found(files).as_deref(), Some(expected));
        }
        assert_eq!(found(&[("usr/bin/cc", "")]), None);
    }
}
