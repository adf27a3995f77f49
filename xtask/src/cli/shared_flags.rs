//! Putting the aliases and defaults of `xtask.toml` into a command line.

use std::ffi::OsString;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory};

use super::{Cli, read_words};
use crate::base::paths;
use crate::base::settings::{self, Entry, FILE, Settings, Value, plain_key};
use crate::base::text::{join, nearest, quote};

/// Whoever runs a command must have typed these, or an alias for them.
const NO_DEFAULTS: [(&str, &str); 9] = [
    ("clean", "deletes files"),
    ("discard-local-changes", "discards work"),
    ("force", "replaces an environment"),
    ("unsafe-fixes", "may break your sources"),
    ("install", "overwrites a library in ROCm"),
    ("install-rocm", "runs as root"),
    ("dry-run", "would make a run pass that did nothing"),
    ("list", "would make a run pass that did nothing"),
    ("no-settings", "ignores this file"),
];
/// A flag that is typed drops the defaults in its group, as it does its own opposite.
const RIVALS: [&[&str]; 4] = [
    &["amdgpu-targets", "local-gpu-only", "fast"],
    &["incremental", "no-clean", "clean"],
    &["suite", "problem"],
    &["run-tests-all", "run-tests-quick"],
];
/// Where these may be repeated, the typed ones come on top of the defaults.
const ADDING_UP: [&str; 3] = ["cmake-options", "define", "include-dir"];

pub enum Mistake {
    /// To clap, the help and the version are errors too.
    Typed(clap::Error),
    InFile(anyhow::Error),
}

/// A command, and its flags as clap has read them.
struct Reading {
    name: String,
    command: Command,
    matches: ArgMatches,
}

/// Returns the command line with what the file adds, and notes that say what that was.
pub fn apply(mut words: Vec<OsString>) -> Result<(Vec<OsString>, Vec<String>), Mistake> {
    let load =
        || settings::find(&paths::absolute(".")).map(|file| Settings::read(&file)).transpose();
    if settings::find(&paths::absolute(".")).is_none() {
        return Ok((words, Vec::new()));
    }
    let mut notes = Vec::new();
    let typed = match Reading::of(words.clone()) {
        Err(error)
            if error.kind() == ErrorKind::InvalidSubcommand
                && !words.contains(&"--no-settings".into()) =>
        {
            let unknown = error
                .get(ContextKind::InvalidSubcommand)
                .map(ToString::to_string)
                .unwrap_or_default();
            let settings = load().map_err(Mistake::InFile)?.unwrap_or_default();
            let alias = settings.aliases.iter().find(|alias| alias.key == plain_key(&unknown));
            let (Some(alias), Some(at)) = (alias, words.iter().position(|word| *word == *unknown))
            else {
                return Err(Mistake::Typed(with_aliases(error, &settings)));
            };
            let meaning = meaning_of(alias, &settings).map_err(Mistake::InFile)?;
            notes
                .push(format!("in {FILE}, {unknown} is: {}", join(meaning.iter().map(quote), " ")));
            words.splice(at..=at, meaning);
            Reading::of(words.clone())
        }
        typed => typed,
    };
    let typed = typed.map_err(Mistake::Typed)?;
    // A hidden command is the tool calling itself, with all that it needs.
    if typed.matches.get_flag("no_settings") || typed.command.is_hide_set() {
        return Ok((words, notes));
    }
    let settings = load().map_err(Mistake::InFile)?.unwrap_or_default();
    let added = defaults_for(&typed, &settings).map_err(Mistake::InFile)?;
    if !added.is_empty() {
        notes.push(format!("{FILE} adds: {}", join(added.iter().map(quote), " ")));
        let mut after_name = 0;
        for name in typed.name.split(' ') {
            after_name +=
                words[after_name..].iter().position(|word| word == name).map_or(0, |at| at + 1);
        }
        words.splice(after_name..after_name, added);
    }
    Ok((words, notes))
}

fn with_aliases(mut error: clap::Error, settings: &Settings) -> clap::Error {
    if !settings.aliases.is_empty() {
        let tip = format!(
            "{FILE} has these aliases: {}",
            join(settings.aliases.iter().map(|alias| &alias.key), ", ")
        );
        error.insert(
            ContextKind::Suggested,
            clap::error::ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}

/// Every entry is judged, so that a mistake is found by whoever makes it.
fn defaults_for(typed: &Reading, settings: &Settings) -> Result<Vec<OsString>> {
    settings.aliases.iter().try_for_each(|alias| meaning_of(alias, settings).map(drop))?;
    let mut added = Vec::new();
    for entry in &settings.defaults {
        let defaults = read_defaults(entry, settings)?;
        if defaults.name == typed.name {
            let kept = defaults.given().filter(|flag| !typed.overrules(flag));
            added.extend(kept.flat_map(|flag| defaults.spell(flag)));
        }
    }
    Ok(added)
}

fn meaning_of(alias: &Entry, settings: &Settings) -> Result<Vec<OsString>> {
    let top = Cli::command();
    if alias.key == "help" || top.find_subcommand(&alias.key).is_some() {
        return Err(settings.refusal(
            alias.line,
            &format!("{} is a command", alias.key),
            "give the alias another name",
        ));
    } else if alias.key.is_empty() || alias.key.starts_with('-') || alias.key.contains(' ') {
        return Err(settings.refusal(
            alias.line,
            &format!("{:?} cannot be typed as a command", alias.key),
            "name the alias with one word",
        ));
    }
    let words = words_of(alias, settings)?;
    Reading::of(words.clone()).map_err(|error| rejected(alias, &error, settings))?;
    Ok(words)
}

fn read_defaults(entry: &Entry, settings: &Settings) -> Result<Reading> {
    let refusal = |problem: String, cure: &str| settings.refusal(entry.line, &problem, cure);
    let commands = names_under(&Cli::command());
    if !commands.contains(&entry.key) {
        let cure = format!(
            "did you mean \"{}\"?",
            nearest(&entry.key, commands.iter().map(String::as_str))
        );
        return Err(refusal(format!("{:?} is no command", entry.key), &cure));
    }
    let words = entry.key.split(' ').map(OsString::from).chain(words_of(entry, settings)?);
    let defaults =
        Reading::of(words.collect()).map_err(|error| rejected(entry, &error, settings))?;
    if defaults.name != entry.key || defaults.given().any(Arg::is_positional) {
        return Err(refusal(
            "a default must be a flag".to_owned(),
            "put a whole command line under [aliases]",
        ));
    }
    let forbidden = defaults
        .given()
        .find_map(|flag| NO_DEFAULTS.iter().find(|(name, _)| *name == name_of(flag)));
    match forbidden {
        Some((name, why)) => Err(refusal(
            format!("--{name} cannot be a default, since it {why}"),
            "type it when you mean it",
        )),
        None => Ok(defaults),
    }
}

fn words_of(entry: &Entry, settings: &Settings) -> Result<Vec<OsString>> {
    let words = match &entry.value {
        Value::List(words) => Some(words.clone()),
        Value::One(line) => shlex::split(line),
    };
    let words = words.ok_or_else(|| {
        settings.refusal(entry.line, "a quote is not closed", "write the words as a list")
    })?;
    Ok(words.into_iter().map(OsString::from).collect())
}

fn rejected(entry: &Entry, error: &clap::Error, settings: &Settings) -> anyhow::Error {
    let said = error.render().to_string();
    let problem = match said.strip_prefix("error: ") {
        Some(problem) => problem.lines().next().unwrap_or_default(),
        None => "this runs no command",
    };
    let tip = said
        .lines()
        .find_map(|line| line.trim().strip_prefix("tip: ").or(line.strip_prefix("help: ")));
    settings.refusal(
        entry.line,
        problem,
        tip.unwrap_or("write each word as it is typed; --help lists them"),
    )
}

/// `build rccl` and all the others that can run.
fn names_under(command: &Command) -> Vec<String> {
    let mut names = Vec::new();
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        names.extend((!inner.is_subcommand_required_set()).then(|| inner.get_name().to_owned()));
        names
            .extend(names_under(inner).iter().map(|below| format!("{} {below}", inner.get_name())));
    }
    names
}

/// The file or the command line may still give what is missing.
fn with_nothing_required(command: Command) -> Command {
    command.mut_args(|argument| argument.required(false)).mut_subcommands(with_nothing_required)
}

fn name_of(flag: &Arg) -> String {
    plain_key(flag.get_long().unwrap_or(flag.get_id().as_str()))
}

impl Reading {
    fn of(words: Vec<OsString>) -> Result<Reading, clap::Error> {
        let mut command = with_nothing_required(Cli::command());
        let mut matches = read_words(&mut command, words)?;
        let mut names = Vec::new();
        while let Some((name, inner)) = matches.remove_subcommand() {
            command = command.find_subcommand(&name).cloned().unwrap_or_default();
            matches = inner;
            names.push(name);
        }
        Ok(Reading { name: names.join(" "), command, matches })
    }

    fn given(&self) -> impl Iterator<Item = &Arg> {
        self.command
            .get_arguments()
            .filter(|flag| self.source_of(flag) == Some(ValueSource::CommandLine))
    }

    fn source_of(&self, flag: &Arg) -> Option<ValueSource> {
        let id = flag.get_id().as_str();
        self.matches.ids().find(|known| *known == id).and_then(|_| self.matches.value_source(id))
    }

    /// A variable wins over the file too.
    fn overrules(&self, default: &Arg) -> bool {
        let name = name_of(default);
        if ADDING_UP.contains(&name.as_str()) && matches!(default.get_action(), ArgAction::Append) {
            return false;
        }
        let subject = |name: &str| {
            join(name.split('-').filter(|part| !["no", "enable", "disable"].contains(part)), "-")
        };
        let conflicts = |a: &Arg, b: &Arg| {
            self.command.get_arg_conflicts_with(a).iter().any(|other| other.get_id() == b.get_id())
        };
        let is_rival = |typed: &Arg| {
            let other = name_of(typed);
            subject(&other) == subject(&name)
                || RIVALS
                    .iter()
                    .any(|group| group.contains(&name.as_str()) && group.contains(&other.as_str()))
                || conflicts(typed, default)
                || conflicts(default, typed)
        };
        self.source_of(default) == Some(ValueSource::EnvVariable) || self.given().any(is_rival)
    }

    /// With `=`, so that no flag takes a word of the command line for its value.
    fn spell(&self, flag: &Arg) -> Vec<OsString> {
        let name = match flag.get_long() {
            Some(long) => format!("--{long}"),
            None => format!("-{}", flag.get_short().unwrap_or_default()),
        };
        if !flag.get_action().takes_values() {
            return vec![name.into()];
        }
        let values = self.matches.get_raw(flag.get_id().as_str()).into_iter().flatten();
        values.map(|value| format!("{name}={}", value.display()).into()).collect()
    }
}
