//! Keeping the command lines of earlier releases working as flags are added.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, Command};

use crate::tasks::rccl;

/// `COMMAND FLAG` on each line. Each paragraph has what one release added.
const FLAGS: &str = include_str!("flags.txt");

/// With the abbreviations that releases and scripts have allowed.
pub fn read_words(top: &mut Command, mut words: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let unbuilt = top.clone();
    let rccl_at = words.windows(2).position(|pair| pair == ["build", "rccl"]);
    if let Some(at) = rccl_at {
        rccl::expand_abbreviations(&mut words[at + 2..]);
    }
    if words.iter().any(|word| word == "--") {
        keep_own_words(&unbuilt, &mut words);
    }
    loop {
        let error = match top
            .try_get_matches_from_mut(std::iter::once("xtask".into()).chain(words.clone()))
        {
            Err(error) if error.kind() == ErrorKind::UnknownArgument => error,
            parsed => return parsed,
        };
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        if let Some(at) = rccl_at {
            return Err(clap::Error::raw(
                error.kind(),
                rccl::explain_unknown(&flag, &words[at + 2..]),
            ));
        }
        if !expand(&unbuilt, &flag, &mut words) {
            return Err(error);
        }
    }
}

/// The command that `words` choose, with its name.
fn chosen<'a>(top: &'a Command, words: &[OsString]) -> (&'a Command, String) {
    let (mut command, mut names) = (top, Vec::new());
    for word in words {
        if let Some(inner) = command.find_subcommand(word) {
            names.push(inner.get_name());
            command = inner;
        }
    }
    (command, names.join(" "))
}

/// Writes out `typed`, if it meant one flag before newer ones came to start with it too.
pub fn expand(top: &Command, typed: &str, words: &mut [OsString]) -> bool {
    let (command, name) = chosen(top, words);
    let age = |flag: &str| {
        let line = format!("{name} {flag}");
        FLAGS
            .split("\n\n")
            .position(|added| added.lines().any(|listed| listed == line || listed == flag))
            .unwrap_or(0)
    };
    let arguments =
        command.get_arguments().chain(top.get_arguments().filter(|each| each.is_global_set()));
    let mut candidates = Vec::new();
    for argument in arguments {
        let Some(long) = argument.get_long() else { continue };
        let spellings = [long].into_iter().chain(argument.get_all_aliases().unwrap_or_default());
        let meant = spellings.map(|name| format!("--{name}")).find(|flag| flag.starts_with(typed));
        candidates.extend(meant.map(|flag| (age(&format!("--{long}")), flag)));
    }
    candidates.sort();
    let flag = match candidates.as_slice() {
        [(oldest, flag), (next, _), ..] if oldest < next && flag != typed => flag,
        _ => return false,
    };
    let mut is_changed = false;
    for word in words.iter_mut().take_while(|word| *word != "--") {
        if let Some(rest) = word.to_str().and_then(|word| word.strip_prefix(typed))
            && (rest.is_empty() || rest.starts_with('='))
        {
            *word = format!("{flag}{rest}").into();
            is_changed = true;
        }
    }
    is_changed
}

/// `--` once only ended the flags. Where it now starts another program's, the names that follow it
/// directly are still the command's own.
fn keep_own_words(top: &Command, words: &mut [OsString]) {
    let Some(dashes) = words.iter().position(|word| word == "--") else { return };
    if chosen(top, &words[..dashes]).0.get_arguments().any(clap::Arg::is_last_set) {
        let is_name = |word: &&OsString| !word.as_encoded_bytes().starts_with(b"-");
        let names = words[dashes + 1..].iter().take_while(is_name).count();
        words[dashes..=dashes + names].rotate_left(1);
    }
}
