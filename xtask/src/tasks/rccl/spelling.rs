//! Flags as people type them: getopt's abbreviations, and flags that nobody knows.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, Command};

use super::checkout::RCCL;
use super::flags::Flags;
use super::script::InstallScript;

/// Spells out each abbreviation that the checkout's getopt accepts. Only the script's flags count,
/// so `--in` is `--install` although the tool also has `--incremental`.
pub fn expand_abbreviations(words: &mut [OsString]) {
    let (known, scripts) = (known_flags(), flags_of_checkout(words));
    let mut words = words.iter_mut();
    while let Some(word) = words.next() {
        let Some((typed, value)) = long_option(word) else { continue };
        let exact = known.iter().find(|name| *name == typed);
        let Some(name) = exact.or_else(|| only_one_starting(typed, &scripts)) else { continue };
        // The value of --cmake-options may itself start with dashes.
        if name == "cmake-options" && value.is_empty() {
            words.next();
        }
        *word = format!("--{name}{value}").into();
    }
}

/// Replaces clap's message, which offers the nearest flag even when that means the opposite.
pub fn explain_unknown(flag: &str, words: &[OsString]) -> String {
    let typed = flag.trim_start_matches('-');
    let loosely = |name: &str| name.to_lowercase().replace('_', "-");
    let known = known_flags();
    let longer: Vec<_> = known.iter().filter(|name| name.starts_with(typed)).collect();
    let advice = if let Some(name) = known.iter().find(|name| loosely(name) == loosely(typed)) {
        format!("it is spelt --{name}")
    } else if flags_of_checkout(words).iter().any(|name| name == typed) {
        "this checkout's install.sh has it, and this release does not; \
         the script shows which option it defines"
            .to_owned()
    } else if flag.starts_with("--") && longer.len() > 1 {
        format!("it could be --{}", crate::base::text::join(longer, ", --"))
    } else {
        "--help lists the flags".to_owned()
    };
    format!(
        "unexpected argument '{flag}' found\nhelp: {advice}\nhelp: any CMake option can be set with --cmake-options \
         -DNAME=VALUE\n"
    )
}

fn known_flags() -> Vec<String> {
    let command = Flags::augment_args(Command::new("rccl"));
    let names = command.get_arguments().filter_map(|flag| flag.get_long_and_visible_aliases());
    names.flatten().map(str::to_owned).collect()
}

/// Splits `--name=value` into the name and the rest from `=` on.
fn long_option(word: &OsString) -> Option<(&str, &str)> {
    let option = word.to_str()?.strip_prefix("--").filter(|option| !option.is_empty())?;
    Some(option.split_at(option.find('=').unwrap_or(option.len())))
}

fn only_one_starting<'a>(typed: &str, names: &'a [String]) -> Option<&'a String> {
    match names.iter().filter(|name| name.starts_with(typed)).collect::<Vec<_>>()[..] {
        [name] => Some(name),
        _ => None,
    }
}

/// Without a checkout the usual flags are assumed, so that the refusal names the missing checkout and not a flag.
fn flags_of_checkout(words: &[OsString]) -> Vec<String> {
    let source = words.iter().enumerate().rev().find_map(|(at, word)| {
        let ("source", value) = long_option(word)? else { return None };
        value.strip_prefix('=').map(Path::new).or(words.get(at + 1).map(Path::new))
    });
    let script = RCCL.checkout(source).and_then(|root| InstallScript::of(&root));
    script.unwrap_or_else(|_| InstallScript::assumed("")).flags
}
