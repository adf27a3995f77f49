//! Giving the words of a command line to clap, by the rules of the command that they name.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgMatches, Command};

use crate::base::paths;
use crate::base::text::quote;
use crate::tasks::{flag_rules_of, library_in};

/// The command that a line names, as found before clap has read the line.
pub struct NamedCommand<'a> {
    command: &'a Command,
    pub name: String,
    /// The position of the first word after the name.
    pub end: usize,
}

impl NamedCommand<'_> {
    pub fn find<'a>(top: &'a Command, words: &[OsString]) -> NamedCommand<'a> {
        let (mut command, mut names, mut end) = (top, Vec::new(), 0);
        for (at, word) in words.iter().enumerate().take_while(|(_, word)| *word != "--") {
            if let Some(inner) = command.find_subcommand(word) {
                names.push(inner.get_name());
                (command, end) = (inner, at + 1);
            }
        }
        NamedCommand { command, name: names.join(" "), end }
    }
}

/// Puts the checkout's library after a `build` or a `test` that names none.
pub fn name_the_library(top: fn() -> Command, words: &mut Vec<OsString>) {
    let takes_value = |word: &OsString| *word == "--reporter" || *word == "--color";
    let is_name = |at: &usize| {
        !words[*at].as_encoded_bytes().starts_with(b"-")
            && !words[..*at].last().is_some_and(takes_value)
    };
    let Some(verb) =
        (0..words.len()).find(is_name).filter(|at| words[*at] == "build" || words[*at] == "test")
    else {
        return;
    };
    let top = top();
    let is_global = |at: &usize| {
        let long = words[*at].to_str().and_then(|word| word.strip_prefix("--")?.split('=').next());
        takes_value(&words[*at - 1])
            || top.get_arguments().any(|flag| flag.get_long().is_some_and(|own| long == Some(own)))
    };
    let next = (verb + 1..words.len()).find(|at| !is_global(at));
    if next.is_some_and(|at| is_name(&at) || words[at] == "--help" || words[at] == "-h") {
        return;
    }
    let source = words.iter().enumerate().rev().find_map(|(at, word)| match word.to_str()? {
        "--source" => words.get(at + 1).map(PathBuf::from),
        word => word.strip_prefix("--source=").map(PathBuf::from),
    });
    if let Some(name) = library_in(&paths::absolute(source.unwrap_or(".".into()))) {
        words.insert(verb + 1, name.into());
    }
}

pub fn read_words(top: &mut Command, mut words: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let NamedCommand { command, name, end } = NamedCommand::find(top, &words);
    let rules = flag_rules_of(&name);
    if let Some(expand) = rules.expand_abbreviations {
        expand(&mut words[end..]);
    }
    if command.get_arguments().any(|flag| flag.get_long() == Some("cmake-options")) {
        let typed = words.split_off(end);
        words.extend(with_definitions_as_options(command, typed));
    }
    if command.get_arguments().any(Arg::is_last_set) && command.get_positionals().count() > 1 {
        move_dashes_to_first_option(&mut words);
    }
    let line = std::iter::once("xtask".into()).chain(words.clone());
    match (top.try_get_matches_from_mut(line), rules.explain_unknown) {
        (Err(error), Some(explain)) if error.kind() == ErrorKind::UnknownArgument => {
            let flag =
                error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
            Err(clap::Error::raw(error.kind(), explain(&flag, &words[end..])))
        }
        (parsed, _) => parsed,
    }
}

/// Puts each `-DNAME=VALUE` into a `--cmake-options` of its own, so that the two keep their order and share their rules.
fn with_definitions_as_options(command: &Command, typed: Vec<OsString>) -> Vec<OsString> {
    let takes_any_value = |word: &str| {
        let mut flags = command.get_arguments().filter(|flag| flag.is_allow_hyphen_values_set());
        flags.any(|flag| flag.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long)))
    };
    let (mut typed, mut words) = (typed.into_iter(), Vec::new());
    while let Some(word) = typed.next() {
        let text = word.to_str().unwrap_or_default();
        if text.starts_with("-D") {
            let value = if text == "-D" { typed.next().unwrap_or_default() } else { "".into() };
            let definition = format!("{text}{}", value.display());
            words.push(format!("--cmake-options={}", quote(definition)).into());
        } else {
            let untouched = if text == "--" { usize::MAX } else { takes_any_value(text).into() };
            words.push(word);
            words.extend(typed.by_ref().take(untouched));
        }
    }
    words
}

/// Another program's arguments start at the first option after `--`. The names before it are the command's own.
fn move_dashes_to_first_option(words: &mut [OsString]) {
    let Some(dashes) = words.iter().position(|word| word == "--") else { return };
    let is_name = |word: &&OsString| !word.as_encoded_bytes().starts_with(b"-");
    let names = words[dashes + 1..].iter().take_while(is_name).count();
    words[dashes..=dashes + names].rotate_left(1);
}
