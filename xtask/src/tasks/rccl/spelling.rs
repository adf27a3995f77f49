//! Flags as people type them: getopt's abbreviations, and flags that nobody knows.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, Command};

use super::checkout::RCCL;
use super::flags::Flags;
use super::script::{FIRST_RELEASED_FLAGS, Script};

/// The tool's first release had these beside the script's.
const FIRST_RELEASED_EXTRAS: &str =
    "color dry-run help incremental no-compiler-cache reporter source timings";

/// Spells out each abbreviation that the checkout's script accepts, or that an earlier release did,
/// so that no other flag can make it ambiguous: `--in` stays `--install` beside `--incremental`.
pub fn expand_abbreviations(words: &mut [OsString]) {
    let checkouts = flags_of_checkout(words);
    let released_script: Vec<&str> = FIRST_RELEASED_FLAGS.split(' ').collect();
    let vocabularies = [
        checkouts.iter().map(String::as_str).collect(),
        released_script.clone(),
        released_script.into_iter().chain(FIRST_RELEASED_EXTRAS.split(' ')).collect(),
    ];
    let known = known_flags();
    let mut is_cmake_value = false;
    for word in words {
        if std::mem::take(&mut is_cmake_value) {
            continue;
        }
        let Some((typed, value)) = long_option(word) else { continue };
        let name = match known.iter().find(|name| *name == typed) {
            Some(name) => Some(name.as_str()),
            None => vocabularies.iter().find_map(|names| only_one_starting(typed, names)),
        };
        if let Some(name) = name {
            is_cmake_value = name == "cmake-options" && value.is_empty();
            *word = format!("--{name}{value}").into();
        }
    }
}

/// In place of clap's message, which offers the nearest flag even when that means the opposite.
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

/// The name, and the rest from `=` on.
fn long_option(word: &OsString) -> Option<(&str, &str)> {
    let option = word.to_str()?.strip_prefix("--").filter(|option| !option.is_empty())?;
    Some(option.split_at(option.find('=').unwrap_or(option.len())))
}

fn only_one_starting<'a>(typed: &str, names: &[&'a str]) -> Option<&'a str> {
    match names.iter().filter(|name| name.starts_with(typed)).collect::<Vec<_>>()[..] {
        [name] => Some(name),
        _ => None,
    }
}

/// None where there is no checkout, which is refused once the command line has been read.
fn flags_of_checkout(words: &[OsString]) -> Vec<String> {
    let source = words.iter().enumerate().rev().find_map(|(at, word)| {
        let (_, value) = long_option(word)
            .filter(|(typed, _)| typed.len() > 1 && "source".starts_with(typed))?;
        value.strip_prefix('=').map(Path::new).or(words.get(at + 1).map(Path::new))
    });
    let script = RCCL.checkout(source).and_then(|root| Script::of(&root));
    script.map(|script| script.flags).unwrap_or_default()
}
