//! The typed words, an alias or a list of defaults, each parsed by itself so that they can be merged.

use std::ffi::OsString;

use clap::builder::Resettable;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::words::read_words;
use crate::base::settings::plain_key;
use crate::base::text::{join, quote};
use crate::cmake::{UserOptions, definition_in};
use crate::tasks::{decides_option, flag_rules_of};

pub struct ParsedLine {
    /// The command's name, such as `build rccl`.
    pub name: String,
    pub command: Command,
    pub matches: ArgMatches,
}

/// An argument that an alias lacks may still be typed, and the other way round.
fn with_nothing_required(command: Command) -> Command {
    command.mut_args(|argument| argument.required(false)).mut_subcommands(with_nothing_required)
}

fn with_no_flag_needing_another(mut command: Command) -> Command {
    let groups: Vec<_> = command.get_groups().map(|group| group.get_id().clone()).collect();
    for group in groups {
        command = command.mut_group(group, |group| group.requires(Resettable::Reset));
    }
    command
        .mut_args(|argument| argument.requires(Resettable::Reset))
        .mut_subcommands(with_no_flag_needing_another)
}

/// Whether a flag lacks another that it requires, as `--sbatch` does without `--slurm`.
pub fn needs_another_flag(top: &Command, words: Vec<OsString>) -> bool {
    let read = read_words(&mut with_nothing_required(top.clone()), words);
    read.is_err_and(|error| error.kind() == ErrorKind::MissingRequiredArgument)
}

fn name_of(flag: &Arg) -> String {
    plain_key(flag.get_long().unwrap_or(flag.get_id().as_str()))
}

impl ParsedLine {
    pub fn of(top: &Command, words: Vec<OsString>) -> Result<ParsedLine, clap::Error> {
        let mut command = with_no_flag_needing_another(with_nothing_required(top.clone()));
        let mut matches = read_words(&mut command, words)?;
        let mut names = Vec::new();
        while let Some((name, inner)) = matches.remove_subcommand() {
            command = command.find_subcommand(&name).cloned().unwrap_or_default();
            matches = inner;
            names.push(name);
        }
        Ok(ParsedLine { name: names.join(" "), command, matches })
    }

    pub fn given(&self) -> impl Iterator<Item = &Arg> {
        self.command
            .get_arguments()
            .filter(|flag| self.source_of(flag) == Some(ValueSource::CommandLine))
    }

    /// Each given flag's name, once for each of its values.
    pub fn flags_and_values(&self) -> Vec<(String, String)> {
        let pairs = |flag| self.values_of(flag).map(|it| (name_of(flag), it.display().to_string()));
        self.given().filter(|flag| !flag.is_positional()).flat_map(pairs).collect()
    }

    fn source_of(&self, flag: &Arg) -> Option<ValueSource> {
        let id = flag.get_id().as_str();
        self.matches.ids().find(|known| *known == id).and_then(|_| self.matches.value_source(id))
    }

    /// Whether a typed flag or a variable contradicts `default`, which is then dropped.
    pub fn overrules(&self, default: &Arg) -> bool {
        let name = name_of(default);
        let rules = flag_rules_of(&self.name);
        if rules.adds_up(&name) && matches!(default.get_action(), ArgAction::Append) {
            return false;
        }
        // A flag and its opposite, such as --enable-x and --disable-x, have the same subject.
        let subject = |name: &str| {
            join(name.split('-').filter(|part| !["no", "enable", "disable"].contains(part)), "-")
        };
        let conflicts = |a: &Arg, b: &Arg| {
            self.command.get_arg_conflicts_with(a).iter().any(|other| other.get_id() == b.get_id())
        };
        let is_rival = |typed: &Arg| {
            let other = name_of(typed);
            subject(&other) == subject(&name)
                || rules.are_rivals(&name, &other)
                || conflicts(typed, default)
                || conflicts(default, typed)
        };
        self.source_of(default) == Some(ValueSource::EnvVariable) || self.given().any(is_rival)
    }

    /// Writes a flag out again. Values follow an `=`, so that the flag cannot take a typed word for its value.
    pub fn spell(&self, flag: &Arg, typed: &ParsedLine) -> Vec<OsString> {
        let name = match flag.get_long() {
            Some(long) => format!("--{long}"),
            None => format!("-{}", flag.get_short().unwrap_or_default()),
        };
        if !flag.get_action().takes_values() {
            return vec![name.into()];
        }
        let mut values: Vec<String> =
            self.values_of(flag).map(|it| it.display().to_string()).collect();
        if name == "--cmake-options" {
            values = values.iter().filter_map(|value| typed.uncontradicted(value)).collect();
        }
        values.iter().map(|value| format!("{name}={value}").into()).collect()
    }

    /// CMake's options come last and win, so those that a flag of this line decides are left out.
    fn uncontradicted(&self, options: &str) -> Option<String> {
        let UserOptions(mut words) = options.parse().ok()?;
        words.retain(|word| {
            let option = definition_in(word).map_or("", |(name, _)| name);
            !self.given().any(|flag| decides_option(&name_of(flag), option))
        });
        (!words.is_empty()).then(|| join(words.iter().map(quote), " "))
    }

    pub fn values_of(&self, argument: &Arg) -> impl Iterator<Item = OsString> {
        self.matches.get_raw(argument.get_id().as_str()).into_iter().flatten().map(OsString::from)
    }
}
