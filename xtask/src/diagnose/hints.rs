//! The failures that ROCm users meet, recognised by the tools' own words.

use std::env::consts::ARCH;
use std::path::Path;

use super::header_moves::{Header, MoveKind};
use super::removed_names::{Removal, RemovalKind};
use crate::base::text::quote;
use crate::base::version::Version;
use crate::base::{files, paths};

/// What is known of the failed command keeps a hint from offering a cure that cannot be applied.
#[derive(Default)]
pub struct Circumstances<'a> {
    pub jobs: Option<usize>,
    pub gpu_targets: Option<usize>,
    pub rocm: Option<&'a Path>,
}

struct HintRule {
    /// A line that holds any of these texts matches.
    needles: &'static [&'static str],
    cure: Cure,
}

enum Cure {
    Always(&'static str),
    Depending(fn(line: &str, &Circumstances) -> Option<String>),
}

use Cure::{Always, Depending};

const RULES: &[HintRule] = &[
    HintRule {
        needles: &[
            "Killed",
            "signal 9",
            "out of memory",
            "Cannot allocate memory",
            "Error 137",
            "std::bad_alloc",
            "memory exhausted",
        ],
        cure: Depending(|line, circumstances| {
            let is_on_gpu = line.contains("HIP out of") || line.contains("CUDA out of");
            (!is_on_gpu).then(|| memory_cure(circumstances))
        }),
    },
    HintRule {
        needles: &["No space left on device", "Disk quota exceeded"],
        cure: Always(FULL_DISK_CURE),
    },
    HintRule {
        needles: &[
            "'cmath' file not found",
            "'cstdlib' file not found",
            "Could not find standard C++ header",
            "cannot find -lstdc++",
            "unable to find library -lstdc++",
        ],
        cure: Depending(|_, _| Some(cxx_library_cure(Path::new("/usr/lib/gcc")))),
    },
    HintRule {
        needles: &["' file not found", ": No such file or directory"],
        cure: Depending(moved_header),
    },
    HintRule {
        needles: &[
            "undeclared",
            "unknown type name",
            " named ",
            "not declared in this scope",
            "does not name a type",
            "is not a member of",
        ],
        cure: Depending(removed_name),
    },
    HintRule {
        needles: &[
            "hipify-perl_executable-NOTFOUND",
            "hipify-perl not found",
            "hipify-perl: not found",
        ],
        cure: Always(HIPIFY_CURE),
    },
    HintRule { needles: &["unknown argument: '-parallel-jobs"], cure: Always(PARALLEL_JOBS_CURE) },
    HintRule {
        needles: &[
            "invalid target ID",
            "unsupported HIP gpu architecture",
            "Unsupported CUDA gpu architecture",
        ],
        cure: Depending(|line, _| {
            let target = line.split([' ', '\'']).find(|word| word.starts_with("gfx"))?;
            Some(format!(
                "this compiler does not know the GPU target {target}; leave it out, or set ROCM_PATH to a newer ROCm"
            ))
        }),
    },
    HintRule {
        needles: &["invalid offload arch"],
        cure: Always(
            "name each GPU either with a feature such as xnack, or without it, and not both ways",
        ),
    },
    HintRule {
        needles: &["cannot find ROCm device library"],
        cure: Always(
            "the ROCm device libraries are missing; install rocm-device-libs, \
             or set HIP_DEVICE_LIB_PATH to their bitcode directory",
        ),
    },
    HintRule {
        needles: &["or higher is required.  You are running version"],
        cure: Depending(|line, _| {
            let needed = Version::find(line)?;
            Some(format!(
                "this CMake is too old; `pip install 'cmake>={needed}'` gives a newer one"
            ))
        }),
    },
    HintRule {
        needles: &["Compatibility with CMake < 3.5 has been removed"],
        cure: Always(
            "CMake 4 refuses this old project; run `export CMAKE_POLICY_VERSION_MINIMUM=3.5` first, \
             which unlike a -D option also reaches a nested CMake",
        ),
    },
    HintRule {
        needles: &[
            "Failed to clone repository",
            "rror: downloading",
            "Each download failed",
            "-download] Error",
            "-download ",
        ],
        cure: Depending(failed_download),
    },
    HintRule { needles: &["/dev/kfd read-write: Permission denied"], cure: Always(KFD_CURE) },
    HintRule {
        needles: &["hipErrorNoBinaryForGpu"],
        cure: Always(
            "the library holds no code for this GPU; `cargo xtask doctor` names the target to build for",
        ),
    },
    HintRule {
        needles: &["hipErrorNoDevice", "no ROCm-capable device"],
        cure: Always("no GPU is usable here; `cargo xtask doctor` says why"),
    },
];

pub const FULL_DISK_CURE: &str =
    "the disk is full; `df -h` shows which, and `cargo xtask cache prune` frees this tool's caches";
pub const HIPIFY_CURE: &str =
    "install hipify-perl: AMD's package is hipify-clang, and Debian's is hipify-perl";
pub const PARALLEL_JOBS_CURE: &str = "\
    only AMD's clang has -parallel-jobs; set ROCM_PATH to AMD's ROCm, \
    or have clang drop it with `export CCC_OVERRIDE_OPTIONS='#s/-parallel-jobs=.*/-pipe/'`";
pub const KFD_CURE: &str =
    "this user may not open /dev/kfd; run `sudo usermod -aG render,video $USER` and log in again";

pub fn needles() -> impl Iterator<Item = &'static str> {
    RULES.iter().flat_map(|rule| rule.needles).copied()
}

pub fn for_line(line: &str, circumstances: &Circumstances) -> Option<String> {
    let matches = |rule: &&HintRule| rule.needles.iter().any(|needle| line.contains(needle));
    RULES.iter().filter(matches).find_map(|rule| match rule.cure {
        Always(cure) => Some(cure.to_owned()),
        Depending(cure) => cure(line, circumstances),
    })
}

pub fn memory_cure(circumstances: &Circumstances) -> String {
    let mut cures = Vec::new();
    if circumstances.jobs != Some(1) {
        cures.push("a lower -j");
    }
    if circumstances.gpu_targets.is_none_or(|targets| targets > 1) {
        cures.push("fewer GPU targets");
    }
    cures.push("more memory or swap");
    format!(
        "a compiler or linker was killed or refused memory, so the machine probably ran out; \
         run the same command with {}",
        cures.join(", or ")
    )
}

/// `gcc_dir` holds a directory for each machine, and in that one for each GCC.
fn cxx_library_cure(gcc_dir: &Path) -> String {
    let mut installed = files::matching(gcc_dir, &format!("{ARCH}-*/*/crtbegin.o"));
    installed.sort_by_key(|file| Version::find(&paths::name_of(file.parent().unwrap_or(file))));
    let dirs = || installed.iter().rev().filter_map(|file| file.parent());
    let has_library = |dir: &&Path| dir.join("libstdc++.so").exists();
    let Some(number) = dirs().next().filter(|newest| !has_library(newest)).map(paths::name_of)
    else {
        return "clang takes its C++ library from a GCC that has none; `hipcc -v` names the GCC, \
                so install libstdc++-VERSION-dev or libstdc++-devel for it"
            .to_owned();
    };
    let other_way = dirs().find(has_library).map(|whole| {
        format!(", or from clang 16 on `export CXXFLAGS=--gcc-install-dir={}`", quote(whole))
    });
    format!(
        "clang takes its C++ library from the newest GCC, and GCC {number} has none; \
         install libstdc++-{number}-dev (libstdc++-devel on other systems){}",
        other_way.unwrap_or_default()
    )
}

fn failed_download(line: &str, _: &Circumstances) -> Option<String> {
    const WITHOUT_IT: [(&str, &str); 3] = [
        ("googletest", "install GoogleTest (libgtest-dev) and leave out -d"),
        ("rocm-cmake", "install rocm-cmake"),
        ("sqlite", "install libsqlite3-dev and add --cmake-options -DSQLITE_USE_SYSTEM_PACKAGE=ON"),
    ];
    // Ninja names a download step when it succeeds too, so only its `FAILED:` line counts.
    if line.contains("-download ") && !line.starts_with("FAILED: ") {
        return None;
    }
    let offline = WITHOUT_IT.iter().find(|(name, _)| line.contains(name));
    Some(match offline {
        Some((name, cure)) => format!("the build could not fetch {name}; to do without the download, {cure}"),
        None => "a download failed; check its address and the network, and behind a proxy set https_proxy".to_owned(),
    })
}

fn moved_header(line: &str, circumstances: &Circumstances) -> Option<String> {
    let missing = line.split_once("error: ")?.1.split([':', '\'']).find(|part| !part.is_empty())?;
    header_cure(missing, circumstances.rocm)
}

/// Compilers quote the name that they miss first, and the structure or namespace beside it.
fn removed_name(line: &str, _: &Circumstances) -> Option<String> {
    let message = line.split_once("error: ")?.1.split("; did you mean").next()?;
    let mut quoted = message.split(['\'', '‘', '’']).skip(1).step_by(2);
    let (name, removal) = quoted.find_map(|name| Some((name, Removal::named(name)?)))?;
    let is_gone = !matches!(removal.kind, RemovalKind::Constant | RemovalKind::Switch);
    let is_rocms = message.contains(removal.scope) && removal.kind != RemovalKind::ComputeType;
    (is_gone && is_rocms).then(|| {
        format!(
            "from ROCm {} on, {name} is not there; use {}, and `cargo xtask check headers` finds its other uses",
            removal.gone,
            removal.replacement_for(name)
        )
    })
}

/// Gives the cure for a header that was not found, if ROCm has ever moved it.
pub fn header_cure(missing: &str, rocm: Option<&Path>) -> Option<String> {
    let Header { moved, is_old } = Header::named(missing)?;
    let (other, component) = (if is_old { moved.new } else { moved.old }, moved.component);
    let (came, gone) = (moved.first_with_new, moved.first_without_old);
    if moved.kind == MoveKind::Added {
        return Some(format!(
            "{missing} comes with {component} from ROCm {came} on; set ROCM_PATH to such a ROCm"
        ));
    } else if moved.kind == MoveKind::Removed {
        return Some(format!("ROCm {gone} removed {missing}; use what {other} has"));
    }
    let rewrite = format!(
        "from ROCm {gone} on, {missing} is only found as {other}; `cargo xtask check headers --fix` rewrites the include"
    );
    let Some(include) = rocm.map(|root| root.join("include")) else {
        let install =
            format!("{missing} comes with ROCm's {component}, and an older ROCm calls it {other}");
        return Some(if is_old { rewrite } else { install });
    };
    Some(match (is_old, include.join(other).exists()) {
        (true, true) => rewrite,
        (true, false) => format!("{rewrite}, and {component} must be installed in this ROCm too"),
        (false, true) => {
            let wanted = include.join(missing);
            format!(
                "this ROCm has that header as {}; `mkdir -p {} && ln -s {} {}` gives it the other name too",
                include.join(other).display(),
                quote(wanted.parent().unwrap_or(&include)),
                quote(include.join(other)),
                quote(&wanted)
            )
        }
        (false, false) => format!(
            "{} has neither {missing} nor {other}; install ROCm's {component}, or set ROCM_PATH to a ROCm that has it",
            include.display()
        ),
    })
}

/// `line` must be part of a CMake error.
pub fn missing_package(line: &str) -> Option<String> {
    if !line.contains("configuration file provided by \"")
        && !line.contains("By not providing \"Find")
    {
        return None;
    }
    let name = line.split('"').nth(1)?;
    let name =
        name.strip_prefix("Find").and_then(|name| name.strip_suffix(".cmake")).unwrap_or(name);
    let lower = name.to_lowercase();
    let is_rocm =
        ["hip", "roc", "hsa", "amd", "rccl", "miopen"].iter().any(|start| lower.starts_with(start));
    let package = match lower.as_str() {
        "rocm" | "rocmcmakebuildtools" => "rocm-cmake",
        "hip" => "HIP's development package",
        _ => "its development package",
    };
    is_rocm.then(|| {
        format!(
            "CMake did not find ROCm's package {name}; install {package} or correct ROCM_PATH \
         (`cargo xtask doctor` shows the ROCm in use)"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::scratch::tree;

    #[test]
    fn a_name_that_rocm_removed_is_explained_in_each_compilers_words() {
        let cure =
            |said: &str| for_line(&format!("a.cpp:1:2: error: {said}"), &Circumstances::default());
        for (said, instead) in [
            ("no member named 'gcnArch' in 'hipDeviceProp_tR0600'", "gcnArchName"),
            ("‘struct hipPointerAttribute_t’ has no member named ‘memoryType’", "use type"),
            (
                "unknown type name 'hipblasDatatype_t'; did you mean 'hipblasDiagType_t'?",
                "hipDataType",
            ),
            ("‘hipblasCgemm_v2’ was not declared in this scope", "use hipblasCgemm,"),
            ("use of undeclared identifier '__AMDGCN_WAVEFRONT_SIZE'", "warpSize"),
            ("'rocprim/detail/radix_sort.hpp' file not found", "type_traits.hpp"),
            ("'hip/hip_fp8.h' file not found", "from ROCm 6.2 on"),
        ] {
            assert!(cure(said).is_some_and(|cure| cure.contains(instead)), "{said}");
        }
        assert_eq!(cure("no member named 'memoryType' in 'Mine'"), None);
        assert_eq!(cure("use of undeclared identifier 'warpSize'"), None);
    }

    #[test]
    fn the_gcc_that_lacks_its_library_is_named_with_one_that_has_it() {
        let files = ["9/crtbegin.o", "9/libstdc++.so", "12/crtbegin.o"]
            .map(|file| format!("{ARCH}-linux/{file}"));
        let gcc = tree(&[
            (&files[0], ""),
            (&files[1], ""),
            (&files[2], ""),
            ("arm-none-eabi/13/crtbegin.o", ""),
        ]);
        let cure = cxx_library_cure(gcc.path());
        assert!(cure.contains("install libstdc++-12-dev") && cure.ends_with("-linux/9`"), "{cure}");
    }
}
