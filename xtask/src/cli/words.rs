//! Giving the words of a command line to clap, by the rules of the command that they name.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgMatches, Command};

use crate::tasks::flag_rules_of;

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

pub fn read_words(top: &mut Command, mut words: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let NamedCommand { command, name, end } = NamedCommand::find(top, &words);
    let rules = flag_rules_of(&name);
    if let Some(expand) = rules.expand_abbreviations {
        expand(&mut words[end..]);
    }
    if command.get_arguments().any(Arg::is_last_set) {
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

/// Another program's arguments start at the first option after `--`. The names before it are the command's own.
fn move_dashes_to_first_option(words: &mut [OsString]) {
    let Some(dashes) = words.iter().position(|word| word == "--") else { return };
    let is_name = |word: &&OsString| !word.as_encoded_bytes().starts_with(b"-");
    let names = words[dashes + 1..].iter().take_while(is_name).count();
    words[dashes..=dashes + names].rotate_left(1);
}
