//! The rules about flags that clap cannot express. `cli` applies them to a command line and to `xtask.toml`.
//!
//! A flag is named here in lower case, with hyphens for underscores and without its dashes.

use std::ffi::OsString;

use crate::base::text::is_among;

/// The variables that clap reads in place of a flag.
pub const FLAG_VARIABLES: [&str; 4] =
    ["XTASK_REPORTER", "XTASK_TRUST_SETTINGS", "XTASK_INDEX", "BUILD_PARALLELISM"];

const RIVALS: &[&[&str]] = &[&["incremental", "no-clean", "clean"], &["suite", "problem"]];
const ADDING_UP: &[&str] = &["cmake-options", "define", "include-dir"];
/// The CMake options that flags set, apart from those in RCCL's table of switches.
const SETTING: &[(&[&str], &str)] = &[
    (&["amdgpu-targets", "gpu-targets", "local-gpu-only", "fast"], "*GPU_TARGETS"),
    (&["debug", "debug-fast"], "CMAKE_BUILD_TYPE"),
    (&["tests-build", "run-tests-all", "run-tests-quick"], "BUILD_TESTS"),
    (&["gpu-targets"], "CMAKE_HIP_ARCHITECTURES"),
];

pub(super) fn sets_option(flag: &str, option: &str) -> bool {
    SETTING.iter().any(|(flags, pattern)| flags.contains(&flag) && is_among(option, [*pattern]))
}

/// What one command adds to the rules that all commands have.
#[derive(Default)]
pub struct FlagRules {
    /// A typed flag drops the defaults that are in a group with it.
    pub(super) rivals: &'static [&'static [&'static str]],
    /// Rewrites the words after the command's name before clap reads them.
    pub expand_abbreviations: Option<fn(&mut [OsString])>,
    /// Replaces clap's message about an unknown flag. It also gets the words after the command's name.
    pub explain_unknown: Option<fn(&str, &[OsString]) -> String>,
}

impl FlagRules {
    pub fn are_rivals(&self, flag: &str, other: &str) -> bool {
        RIVALS
            .iter()
            .chain(self.rivals)
            .any(|group| group.contains(&flag) && group.contains(&other))
    }

    /// Whether the typed values of a flag that may be repeated come on top of its defaults.
    pub fn adds_up(&self, flag: &str) -> bool {
        ADDING_UP.contains(&flag)
    }
}
