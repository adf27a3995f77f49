//! Putting the aliases and defaults of `xtask.toml` into a command line.

use std::ffi::OsString;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command};

use super::reading::{Reading, name_of, needs_another_flag};
use crate::base::paths;
use crate::base::settings::{self, FILE, Setting, Settings, Value, plain_key};
use crate::base::text::{join, nearest, quote};

/// Whoever runs a command must have typed these, or an alias for them.
const NO_DEFAULTS: [(&str, &str); 11] = [
    ("clean", "deletes files"),
    ("discard-local-changes", "discards work"),
    ("force", "replaces an environment"),
    ("fix", "rewrites sources, so a check would pass"),
    ("unsafe-fixes", "may break your sources"),
    ("install", "overwrites a library in ROCm"),
    ("install-rocm", "runs as root"),
    ("dry-run", "would make a run pass that did nothing"),
    ("list", "would make a run pass that did nothing"),
    ("diff", "would make --fix do nothing"),
    ("no-settings", "ignores this file"),
];

pub enum Mistake {
    /// To clap, the help and the version are errors too.
    Typed(clap::Error),
    InFile(anyhow::Error),
}

impl From<clap::Error> for Mistake {
    fn from(error: clap::Error) -> Self {
        Mistake::Typed(error)
    }
}

impl From<anyhow::Error> for Mistake {
    fn from(error: anyhow::Error) -> Self {
        Mistake::InFile(error)
    }
}

pub struct CommandLine {
    pub words: Vec<OsString>,
    /// They say what the file added.
    pub notes: Vec<String>,
}

/// `top` gives the command tree, which most runs need only once.
pub fn apply(top: fn() -> Command, words: Vec<OsString>) -> Result<CommandLine, Mistake> {
    let mut line = CommandLine { words, notes: Vec::new() };
    let Some(file) = settings::find(&paths::absolute(".")) else { return Ok(line) };
    let (top, is_ignored) = (&top(), line.words.contains(&"--no-settings".into()));
    let settings = match Reading::of(top, line.words.clone()) {
        Err(error) if error.kind() == ErrorKind::InvalidSubcommand && !is_ignored => {
            let settings = Settings::read(&file)?;
            line.expand_alias(top, error, &settings)?;
            settings
        }
        Err(error) => return Err(error.into()),
        // A hidden command is the tool calling itself, and a shell asks for completions wherever it starts.
        Ok(typed)
            if typed.matches.get_flag("no_settings")
                || typed.command.is_hide_set()
                || typed.name == "completions" =>
        {
            return Ok(line);
        }
        Ok(_) => Settings::read(&file)?,
    };
    // Every entry is judged, so that a mistake is found by whoever makes it.
    for alias in &settings.aliases {
        read_alias(top, alias, &settings)?;
    }
    for entry in &settings.defaults {
        let added = line.add_flags(top, &read_defaults(top, entry, &settings)?)?;
        line.notes.extend((!added.is_empty()).then(|| format!("{FILE} adds: {}", shown(&added))));
    }
    Ok(line)
}

fn shown(words: &[OsString]) -> String {
    join(words.iter().map(quote), " ")
}

impl CommandLine {
    /// `error` names the word that is no command.
    fn expand_alias(
        &mut self,
        top: &Command,
        mut error: clap::Error,
        settings: &Settings,
    ) -> Result<(), Mistake> {
        let unknown =
            error.get(ContextKind::InvalidSubcommand).map(ToString::to_string).unwrap_or_default();
        let at = self
            .words
            .iter()
            .take_while(|word| top.find_subcommand(word).is_none())
            .position(|word| *word == *unknown);
        let (Some(at), Some(alias)) =
            (at, settings.aliases.iter().find(|alias| alias.key == plain_key(&unknown)))
        else {
            if at.is_some() && !settings.aliases.is_empty() {
                let tip = format!(
                    "{FILE} has these aliases: {}",
                    join(settings.aliases.iter().map(|alias| &alias.key), ", ")
                );
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            return Err(error.into());
        };
        let meaning = read_alias(top, alias, settings)?;
        let values = |is_last: bool| {
            let positionals =
                meaning.given().filter(move |it| it.is_positional() && it.is_last_set() == is_last);
            positionals.flat_map(|argument| meaning.values_of(argument)).collect::<Vec<_>>()
        };
        self.words
            .splice(at..=at, meaning.name.split(' ').map(OsString::from).chain(values(false)));
        if !values(true).is_empty() {
            let dashes = self.words.iter().position(|word| word == "--");
            let replaced = dashes.map_or(self.words.len()..self.words.len(), |at| at..at + 1);
            self.words.splice(replaced, std::iter::once("--".into()).chain(values(true)));
        }
        self.add_flags(top, &meaning)?;
        self.notes.push(format!("in {FILE}, {unknown} is: {}", shown(&words_of(alias, settings)?)));
        Ok(())
    }

    /// Adds those that are for this command and that the line leaves room for, and returns them.
    fn add_flags(
        &mut self,
        top: &Command,
        offered: &Reading,
    ) -> Result<Vec<OsString>, clap::Error> {
        let typed = Reading::of(top, self.words.clone())?;
        if typed.name != offered.name {
            return Ok(Vec::new());
        }
        let mut at = 0;
        for name in typed.name.split(' ') {
            at +=
                self.words[at..].iter().position(|word| word == name).map_or(0, |found| found + 1);
        }
        let with = |flags: &[OsString]| [&self.words[..at], flags, &self.words[at..]].concat();
        let wanted = offered.given().filter(|flag| !flag.is_positional() && !typed.overrules(flag));
        let flags: Vec<Vec<OsString>> = wanted.map(|flag| offered.spell(flag)).collect();
        let mut added = flags.concat();
        if needs_another_flag(top, with(&added)) {
            let stands = |flag: &&Vec<OsString>| {
                flags
                    .iter()
                    .any(|other| !needs_another_flag(top, with(&[&flag[..], other].concat())))
            };
            added = flags.iter().filter(stands).flatten().cloned().collect();
        }
        self.words = with(&added);
        Ok(added)
    }
}

fn read_alias(top: &Command, alias: &Setting, settings: &Settings) -> Result<Reading> {
    let (refusal, name) =
        (|problem: String, cure: &str| settings.refusal(alias.line, &problem, cure), &alias.key);
    let words = words_of(alias, settings)?;
    if name == "help" || top.find_subcommand(name).is_some() {
        Err(refusal(format!("{name} is a command"), "give the alias another name"))
    } else if name.is_empty() || name.starts_with('-') || name.contains(' ') {
        Err(refusal(
            format!("{name:?} cannot be typed as a command"),
            "name the alias with one word",
        ))
    } else if settings.aliases.iter().any(|other| {
        words.first().is_some_and(|first| *first == *other.key)
            && top.find_subcommand(&other.key).is_none()
    }) {
        Err(refusal("an alias cannot call an alias".to_owned(), "write out the command"))
    } else {
        Reading::of(top, words).map_err(|error| rejected(alias, &error, settings))
    }
}

fn read_defaults(top: &Command, entry: &Setting, settings: &Settings) -> Result<Reading> {
    let refusal = |problem: String, cure: &str| settings.refusal(entry.line, &problem, cure);
    let commands = names_under(top);
    if !commands.contains(&entry.key) {
        let cure = format!(
            "did you mean \"{}\"?",
            nearest(&entry.key, commands.iter().map(String::as_str))
        );
        return Err(refusal(format!("{:?} is no command", entry.key), &cure));
    }
    let words = entry.key.split(' ').map(OsString::from).chain(words_of(entry, settings)?);
    let defaults =
        Reading::of(top, words.collect()).map_err(|error| rejected(entry, &error, settings))?;
    if defaults.name != entry.key || defaults.given().any(Arg::is_positional) {
        return Err(refusal(
            "a default must be a flag".to_owned(),
            "put a whole command line under [aliases]",
        ));
    }
    if entry.key == "build rccl" && defaults.given().any(|flag| name_of(flag) == "prefix") {
        return Err(refusal(
            "--prefix cannot be a default, since it installs".to_owned(),
            "type it when you mean it",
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

fn words_of(entry: &Setting, settings: &Settings) -> Result<Vec<OsString>> {
    let words = match &entry.value {
        Value::List(words) => Some(words.clone()),
        Value::One(line) => shlex::split(line),
    };
    let words = words.ok_or_else(|| {
        settings.refusal(entry.line, "a quote is not closed", "write the words as a list")
    })?;
    Ok(words.into_iter().map(OsString::from).collect())
}

fn rejected(entry: &Setting, error: &clap::Error, settings: &Settings) -> anyhow::Error {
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
