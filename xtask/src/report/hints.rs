//! The failures that ROCm users meet, recognised by the tools' own words.

use crate::header_moves::Header;

struct Rule {
    /// A line that holds any of these matches.
    signs: &'static [&'static str],
    hint: fn(line: &str) -> Option<String>,
}

const RULES: &[Rule] = &[
    Rule {
        signs: &[
            "Killed",
            "signal 9",
            "out of memory",
            "Cannot allocate memory",
            "Error 137",
            "std::bad_alloc",
            "memory exhausted",
        ],
        hint: |line| {
            (!line.contains("HIP out of") && !line.contains("CUDA out of"))
                .then(|| MEMORY_CURE.into())
        },
    },
    Rule {
        signs: &["No space left on device", "Disk quota exceeded"],
        hint: |_| {
            Some("the disk is full; `df -h` shows which, and `cargo xtask cache prune` frees this tool's caches".into())
        },
    },
    Rule { signs: &["' file not found", ": No such file or directory"], hint: moved_header },
    Rule {
        signs: &[
            "invalid target ID",
            "unsupported HIP gpu architecture",
            "Unsupported CUDA gpu architecture",
            "invalid offload arch",
        ],
        hint: |line| {
            let target = line.split([' ', '\'']).find(|word| word.starts_with("gfx"))?;
            Some(format!(
                "this compiler does not know the GPU target {target}; leave it out, or set ROCM_PATH to a newer ROCm"
            ))
        },
    },
    Rule {
        signs: &["cannot find ROCm device library"],
        hint: |_| {
            Some("the ROCm device libraries are missing; install rocm-device-libs, or set HIP_DEVICE_LIB_PATH to their bitcode directory".into())
        },
    },
    Rule {
        signs: &["or higher is required.  You are running version"],
        hint: |line| {
            let needed = crate::version::Version::find(line)?;
            Some(format!(
                "this CMake is too old; `pip install 'cmake>={needed}'` gives a newer one"
            ))
        },
    },
    Rule { signs: &["/dev/kfd read-write: Permission denied"], hint: |_| Some(KFD_CURE.into()) },
    Rule {
        signs: &["hipErrorNoBinaryForGpu"],
        hint: |_| {
            Some("the library holds no code for this GPU; `cargo xtask doctor` names the target to build for".into())
        },
    },
    Rule {
        signs: &["hipErrorNoDevice", "no ROCm-capable device"],
        hint: |_| Some("no GPU is usable here; `cargo xtask doctor` says why".into()),
    },
];

pub const MEMORY_CURE: &str = "a compiler or linker was killed or refused memory, so the machine probably ran out; run the same command with a lower -j or fewer GPU targets";
pub const KFD_CURE: &str =
    "this user may not open /dev/kfd; run `sudo usermod -aG render,video $USER` and log in again";

pub fn signs() -> impl Iterator<Item = &'static str> {
    RULES.iter().flat_map(|rule| rule.signs).copied()
}

pub fn for_line(line: &str) -> Option<String> {
    let matches = |rule: &&Rule| rule.signs.iter().any(|sign| line.contains(sign));
    RULES.iter().filter(matches).find_map(|rule| (rule.hint)(line))
}

fn moved_header(line: &str) -> Option<String> {
    let missing = line.split_once("error: ")?.1.split([':', '\'']).find(|part| !part.is_empty())?;
    let Header { moved, is_old } = Header::named(missing)?;
    if is_old {
        let (release, new) = (moved.first_without_old, moved.new);
        return Some(format!(
            "from ROCm {release} on, {missing} is only found as {new}; `cargo xtask check headers --fix` rewrites the include"
        ));
    }
    Some(format!(
        "either {} is not installed, or this ROCm still calls that header {}; `cargo xtask check headers --fix --min-rocm VERSION` guards the include",
        moved.component, moved.old
    ))
}

/// For a line of a CMake error: an optional package gets the same words in a warning.
pub fn missing_package(line: &str) -> Option<String> {
    ["configuration file provided by \"", "By not providing \"Find"]
        .iter()
        .find(|sign| line.contains(**sign))?;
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
    is_rocm.then(|| format!("CMake did not find ROCm's package {name}; install {package} or correct ROCM_PATH (`cargo xtask doctor` shows the ROCm in use)"))
}
