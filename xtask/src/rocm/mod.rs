//! Finding ROCm: its root, its version and its compilers.

mod compiler;
pub mod gpu;
mod packages;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::compiler::HipCompiler;
pub use self::packages::package_dirs;
use crate::base::failure::{Failure, FailureKind};
use crate::base::variables::variable;
use crate::base::version::Version;
use crate::base::{files, paths};
use crate::diagnose::Circumstances;
use crate::exec::Executor;
use crate::host;
use crate::report::ErrorReport;

/// A guessed root must hold one of these.
const SIGNS: &[&str] = &[
    ".info/version",
    ".info/version-rocm",
    "include/hip/hip_version.h",
    "include/rocm-core/rocm_version.h",
    "bin/amdclang++",
];

#[derive(Clone, PartialEq)]
pub struct Rocm {
    pub root: PathBuf,
    /// What named the root.
    pub origin: &'static str,
    version: Option<(Version, &'static str)>,
}

impl Rocm {
    /// In AMD's newer layout the top has only links to the tools. The version is in `core`, which
    /// links to one `core-X.Y` where the package manager has made that link.
    pub fn at(named: PathBuf, origin: &'static str) -> Result<Rocm> {
        let mut cores = files::matching(&named, "core-[0-9]*");
        cores.sort_by_key(|core| std::cmp::Reverse(Version::find(&paths::name_of(core))));
        // With several releases side by side, the links say which one is meant.
        let linked = paths::resolve(&named.join("bin"));
        cores.sort_by_key(|core| !linked.starts_with(paths::resolve(core)));
        let mut roots = [named.clone(), named.join("core")].into_iter().chain(cores);
        let has_version = |root: &PathBuf| !files::matching(root, ".info/version*").is_empty();
        let root = roots.find(has_version).unwrap_or(named);
        Ok(Rocm { version: read_version(&root)?, root, origin })
    }

    pub fn find(exec: &Executor) -> Result<Option<Rocm>> {
        for name in ["ROCM_PATH", "ROCM_HOME"] {
            if let Some(value) = variable(name) {
                let root = paths::absolute(value.trim());
                if !root.is_dir() {
                    refuse!(
                        "{name}={value} is not a directory";
                        "set it to ROCm's root, or unset it to have ROCm found"
                    );
                }
                return Rocm::at(root, name).map(Some);
            }
        }
        let from_sdk = host::find("rocm-sdk").map(|sdk| exec.read(cmd!("{sdk} path --root")));
        exec.check_interruption()?;
        let from_sdk = match from_sdk.transpose() {
            Ok(root) => root,
            Err(error) => return Rocm::in_place_of_sdk(exec, &error).map(Some),
        };
        let beside_hipconfig = host::find("hipconfig")
            .and_then(|tool| Some(paths::resolve(&tool).parent()?.parent()?.to_owned()));
        let conda = variable("CONDA_PREFIX").map(PathBuf::from);
        guess(Path::new("/"), from_sdk.map(PathBuf::from), beside_hipconfig, conda)
    }

    /// `rocm-sdk` fails where only ROCm's runtime wheels are installed. The programs on the PATH are then theirs too,
    /// and would lead to a root that cannot build.
    fn in_place_of_sdk(exec: &Executor, error: &anyhow::Error) -> Result<Rocm> {
        let ErrorReport { message, details, .. } = error.into();
        let standard = Rocm::at("/opt/rocm".into(), "the standard location")?;
        if is_rocm(&standard.root) {
            exec.report.note(format!("/opt/rocm is used, since {message}: {}", details.join(" ")));
            return Ok(standard);
        }
        let failure = Failure::new(FailureKind::Refused, format!("cannot find ROCm: {message}"));
        let cure = "add the development wheel with `pip install 'rocm[devel]'`, from the index that the others came from; \
                    or set ROCM_PATH to another ROCm";
        Err(failure.details(details).help(cure).into())
    }

    /// For a caller that only wants one of ROCm's tools or its version, and can do without.
    pub fn find_if_usable(exec: &Executor) -> Result<Option<Rocm>> {
        let found = Rocm::find(exec);
        exec.check_interruption().map(|()| found.ok().flatten())
    }

    /// What a cure needs to know of it.
    pub fn circumstances(&self) -> Circumstances<'_> {
        let rocm_version = self.version().map(|(version, _)| version);
        Circumstances { rocm: Some(&self.root), rocm_version, ..Circumstances::default() }
    }

    pub fn require(exec: &Executor) -> Result<Rocm> {
        Rocm::find(exec)?.ok_or_else(|| {
            refusal!(
                "no ROCm was found";
                "set ROCM_PATH to its root, or install HIP: {}", host::install_command("hipcc")
            )
        })
    }

    /// The version, and the file that gave it.
    pub fn version(&self) -> Option<(Version, &'static str)> {
        self.version.clone()
    }

    /// HIP's version differs from ROCm's after 7: ROCm 10.0 has HIP 7.15.
    pub fn hip_version(&self) -> Result<Option<Version>> {
        for file in ["include/hip/hip_version.h", "share/hip/version"] {
            let text = files::read_or_empty(self.root.join(file))?;
            if let Some(version) = defined_version(&text, "HIP", 2) {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    pub fn tool(&self, name: &str) -> Option<PathBuf> {
        let dirs = ["bin", "llvm/bin", "lib/llvm/bin", "hip/bin"];
        dirs.iter()
            .map(|dir| self.root.join(dir).join(name))
            .find(|path| paths::is_executable(path))
    }

    /// `amdclang++`, or `hipcc` in a ROCm that has none.
    pub fn compiler(&self) -> Result<PathBuf> {
        self.tool("amdclang++").or_else(|| self.tool("hipcc")).ok_or_else(|| {
            refusal!(
                "{} (from {}) has neither bin/amdclang++ nor bin/hipcc", self.root.display(), self.origin;
                "set ROCM_PATH to a ROCm with a compiler, or install one: {}", host::install_command("hipcc")
            )
        })
    }

    /// Whether it is a distribution's, spread over `/usr`.
    pub fn is_system(&self) -> bool {
        paths::resolve(&self.root) == Path::new("/usr")
    }

    /// Whether a program or directory is in this ROCm, or is what one of its links leads to.
    pub fn holds(&self, path: &Path) -> bool {
        let real = paths::resolve(path);
        let is_linked = |inside: &str| real.starts_with(paths::resolve(&self.root.join(inside)));
        path.starts_with(&self.root)
            || ["", "llvm", "bin/hipcc", "bin/amdclang++"].into_iter().any(is_linked)
            || paths::resolve(&path.join("bin")) == paths::resolve(&self.root.join("bin"))
    }

    pub fn describe(&self) -> String {
        let version = self.version.as_ref().map(|(version, _)| version.to_string());
        let version = version.as_deref().unwrap_or("of unknown version");
        format!("{version} at {} (from {})", self.root.display(), self.origin)
    }
}

fn is_rocm(root: &Path) -> bool {
    SIGNS.iter().any(|sign| root.join(sign).exists())
}

/// `/opt/rocm` comes before `hipconfig`, as in the scripts: a distribution's HIP may be installed too.
fn guess(
    system: &Path,
    sdk: Option<PathBuf>,
    beside_hipconfig: Option<PathBuf>,
    conda: Option<PathBuf>,
) -> Result<Option<Rocm>> {
    let opt = system.join("opt");
    let newest = files::matching(&opt, "rocm-[0-9]*")
        .into_iter()
        .filter(|root| is_rocm(root))
        .max_by_key(|root| Version::find(&paths::name_of(root)));
    let usr = system.join("usr");
    let candidates = [
        (sdk, "rocm-sdk"),
        (Some(opt.join("rocm")), "the standard location"),
        (beside_hipconfig.filter(|root| *root != usr), "hipconfig on the PATH"),
        (newest, "the newest /opt/rocm-*"),
        (conda, "CONDA_PREFIX"),
        (Some(usr), "the distribution's packages"),
    ];
    for (root, origin) in candidates {
        let rocm = root.map(|root| Rocm::at(root, origin)).transpose()?;
        if rocm.as_ref().is_some_and(|rocm| is_rocm(&rocm.root)) {
            return Ok(rocm);
        }
    }
    Ok(None)
}

fn read_version(root: &Path) -> Result<Option<(Version, &'static str)>> {
    for file in [".info/version", ".info/version-rocm", ".info/version-dev"] {
        if let Some(version) = Version::find(&files::read_or_empty(root.join(file))?) {
            return Ok(Some((version, file)));
        }
    }
    // HIP's third number is a build counter, not ROCm's patch level.
    for (file, prefix, parts) in [
        ("include/rocm-core/rocm_version.h", "ROCM", 3),
        ("include/rocm_version.h", "ROCM", 3),
        ("include/hip/hip_version.h", "HIP", 2),
        ("share/hip/version", "HIP", 2),
    ] {
        let text = files::read_or_empty(root.join(file))?;
        if let Some(version) = defined_version(&text, prefix, parts) {
            return Ok(Some((version, file)));
        }
    }
    let name = paths::name_of(&paths::resolve(root));
    let version = name.strip_prefix("rocm-").or(name.strip_prefix("core-")).and_then(Version::find);
    Ok(version.map(|version| (version, "the directory's name")))
}

/// Reads `#define HIP_VERSION_MAJOR 5` and `HIP_VERSION_MAJOR=5` alike.
fn defined_version(text: &str, prefix: &str, parts: usize) -> Option<Version> {
    let part = |name: &&str| {
        let name = format!("{prefix}_VERSION_{name}");
        text.lines().find_map(|line| {
            line.split_once(&name)?.1.trim_matches([' ', '\t', '=', '\r']).parse::<u32>().ok()
        })
    };
    let numbers = ["MAJOR", "MINOR", "PATCH"][..parts].iter().map_while(part);
    crate::base::text::join(numbers, ".").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::scratch::tree;

    const HIP_HEADER: &str = "#define HIP_VERSION_MAJOR 5\n#define HIP_VERSION_MINOR 7\n#define HIP_VERSION_PATCH \
        31921\n";

    fn found(files: &[(&str, &str)]) -> Option<String> {
        let system = tree(files);
        let rocm = guess(system.path(), None, None, Some(system.path().join("conda"))).unwrap()?;
        let root = rocm.root.strip_prefix(system.path()).unwrap();
        Some(format!("{} {}", root.display(), rocm.version()?.0))
    }

    #[test]
    fn each_layout_gives_its_root_and_version() {
        let debian = ("usr/include/hip/hip_version.h", HIP_HEADER);
        let fedora = (
            "usr/include/rocm_version.h",
            "#define ROCM_VERSION_MAJOR   6\n#define ROCM_VERSION_MINOR   3\n#define ROCM_VERSION_PATCH   3\n",
        );
        let cases: [(&[_], _); 8] = [
            (
                &[
                    ("opt/rocm/core-7.9/.info/version", "7.9.0"),
                    ("opt/rocm/core-7.15/.info/version", "7.15.0"),
                ],
                "opt/rocm/core-7.15 7.15.0",
            ),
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
