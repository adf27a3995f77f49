//! The rules about flags that clap cannot express. `cli` applies them to a command line and to `xtask.toml`.
//!
//! A flag is named here in lower case, with hyphens for underscores and without its dashes.

use std::ffi::OsString;

/// The variables that clap reads in place of a flag.
pub const FLAG_VARIABLES: [&str; 3] = ["XTASK_REPORTER", "XTASK_INDEX", "BUILD_PARALLELISM"];

const RIVALS: &[&[&str]] = &[&["incremental", "no-clean", "clean"], &["suite", "problem"]];
const ADDING_UP: &[&str] = &["cmake-options", "define", "include-dir"];
const NO_DEFAULTS: &[(&str, &str)] = &[
    ("clean", "deletes files"),
    ("discard-local-changes", "discards work"),
    ("force", "replaces an environment"),
    ("fix", "rewrites sources, so a check would pass"),
    ("unsafe-fixes", "may break your sources"),
    ("install-rocm", "runs as root"),
    ("dry-run", "would make a run pass that did nothing"),
    ("list", "would make a run pass that did nothing"),
    ("diff", "would make --fix do nothing"),
    ("no-settings", "ignores this file"),
];

/// What one command adds to the rules that all commands have.
#[derive(Default)]
pub struct FlagRules {
    /// A typed flag drops the defaults that are in a group with it.
    pub(super) rivals: &'static [&'static [&'static str]],
    /// Of these flags only the last value counts, although other commands add their values up.
    pub(super) last_wins: &'static [&'static str],
    /// These flags must be typed, each for the reason beside it.
    pub(super) no_defaults: &'static [(&'static str, &'static str)],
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
        ADDING_UP.contains(&flag) && !self.last_wins.contains(&flag)
    }

    /// The reason why `xtask.toml` may not make this flag a default.
    pub fn why_no_default(&self, flag: &str) -> Option<&'static str> {
        let mut all = NO_DEFAULTS.iter().chain(self.no_defaults);
        all.find(|(name, _)| *name == flag).map(|(_, reason)| *reason)
    }
}
