//! Putting the aliases and defaults of `xtask.toml` into a command line.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgMatches, Command};

use super::parsed_line::{ParsedLine, needs_another_flag};
use super::words::NamedCommand;
use crate::base::paths;
use crate::base::settings::{self, FILE, Setting, SettingsFile, Trust, Value, plain_key};
use crate::base::text::{join, nearest, printable, quote};
use crate::report::ErrorReport;
use crate::tasks::{check_harmless, check_place, names_a_program};

pub struct CommandLine {
    pub words: Vec<OsString>,
    /// The notes that tell the user what the file has added.
    pub notes: Vec<String>,
}

/// `top` builds the command tree. It is a function, so that a run without the file does not pay for that.
pub fn apply(top: fn() -> Command, words: Vec<OsString>) -> Result<CommandLine, clap::Error> {
    let mut line = CommandLine { words: words.clone(), notes: Vec::new() };
    let Some(file) = settings::find(&paths::absolute(".")) else { return Ok(line) };
    let (top, is_ignored) = (&top(), line.words.contains(&"--no-settings".into()));
    let settings = match ParsedLine::of(top, line.words.clone()) {
        Err(error) if error.kind() == ErrorKind::InvalidSubcommand && !is_ignored => {
            let settings = SettingsFile::read(&file).map_err(as_usage_error)?;
            line.expand_alias(top, error, &settings)?;
            settings
        }
        Err(error) => return Err(error),
        // A hidden command is the tool calling itself, and a shell asks for completions wherever it starts.
        Ok(typed)
            if typed.matches.get_flag("no_settings")
                || typed.command.is_hide_set()
                || typed.name == "completions" =>
        {
            return Ok(line);
        }
        Ok(_) => SettingsFile::read(&file).map_err(as_usage_error)?,
    };
    // The entries of other commands are checked too, so that whoever makes a mistake sees it at once.
    for alias in &settings.aliases {
        read_alias(top, alias, &settings).map_err(as_usage_error)?;
    }
    let running = NamedCommand::find(top, &line.words).name;
    for entry in &settings.defaults {
        let defaults = read_defaults(top, entry, &settings, &running).map_err(as_usage_error)?;
        let added = line.add_flags(top, &defaults)?;
        if !added.is_empty() {
            line.notes.push(format!("{FILE} adds: {}", shown(&added)));
        }
    }
    if line.words != words {
        // The file's own words never count here: `check_harmless` and `read_alias` refuse that flag.
        let is_trusted =
            ParsedLine::of(top, line.words.clone())?.matches.get_flag("trust_settings");
        let trust = if is_trusted { Trust::Anybodys } else { Trust::Own };
        settings.check_owner(trust).map_err(as_usage_error)?;
    }
    Ok(line)
}

/// Obeys the `required-version` of the checkout that `--source` names. Its flags are not used.
pub fn check_named_checkout(matches: &ArgMatches) -> Result<(), clap::Error> {
    let last = std::iter::successors(Some(matches), |outer| Some(outer.subcommand()?.1)).last();
    let source = last.and_then(|last| last.try_get_one::<PathBuf>("source").ok()?);
    let file = source.and_then(|dir| settings::find(&paths::resolve(&paths::absolute(dir))));
    file.map_or(Ok(()), |file| SettingsFile::read(&file).map(drop).map_err(as_usage_error))
}

fn as_usage_error(error: anyhow::Error) -> clap::Error {
    let text = printable(&ErrorReport::from(&error).lines().join("\n"));
    clap::Error::raw(ErrorKind::InvalidValue, text + "\n")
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
        settings: &SettingsFile,
    ) -> Result<(), clap::Error> {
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
                error.insert(
                    ContextKind::Suggested,
                    ContextValue::StyledStrs(vec![printable(&tip).into()]),
                );
            }
            return Err(error);
        };
        let meaning = read_alias(top, alias, settings).map_err(as_usage_error)?;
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
        let whole = ParsedLine::of(top, self.words.clone())?;
        let only_looks = whole.matches.get_flag("dry_run") || whole.name == "doctor";
        let mut flags = meaning.flags_and_values().into_iter();
        if only_looks
            && let Some((name, value)) = flags.find(|(name, value)| names_a_program(name, value))
        {
            let problem =
                format!("--{name} {} names a program, which this would run", quote(value));
            let cure = "type the command with that flag if you mean it";
            return Err(as_usage_error(settings.refusal(alias.line, &problem, cure)));
        }
        let words = words_of(alias, settings).map_err(as_usage_error)?;
        self.notes.push(format!("in {FILE}, {unknown} is: {}", shown(&words)));
        Ok(())
    }

    /// Adds the `offered` flags if they are for this command and nothing typed contradicts them. Returns those added.
    fn add_flags(
        &mut self,
        top: &Command,
        offered: &ParsedLine,
    ) -> Result<Vec<OsString>, clap::Error> {
        let typed = ParsedLine::of(top, self.words.clone())?;
        if typed.name != offered.name {
            return Ok(Vec::new());
        }
        let at = NamedCommand::find(top, &self.words).end;
        let with = |flags: &[OsString]| [&self.words[..at], flags, &self.words[at..]].concat();
        let wanted = offered.given().filter(|flag| !flag.is_positional() && !typed.overrules(flag));
        let flags: Vec<Vec<OsString>> = wanted.map(|flag| offered.spell(flag, &typed)).collect();
        let mut added = flags.concat();
        if needs_another_flag(top, with(&added)) {
            // A flag stays if it is valid by itself, or together with one other flag.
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

fn read_alias(top: &Command, alias: &Setting, settings: &SettingsFile) -> Result<ParsedLine> {
    let refusal = |problem: String, cure: &str| settings.refusal(alias.line, &problem, cure);
    let name = &alias.key;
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
        let meaning =
            ParsedLine::of(top, words).map_err(|error| rejected(alias, &error, settings))?;
        if meaning.given().any(|flag| flag.get_id() == "trust_settings") {
            return Err(refusal(
                "a file cannot vouch for itself".to_owned(),
                "drop --trust-settings",
            ));
        }
        Ok(meaning)
    }
}

/// `running` is the name of the command that is to run.
fn read_defaults(
    top: &Command,
    entry: &Setting,
    settings: &SettingsFile,
    running: &str,
) -> Result<ParsedLine> {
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
        ParsedLine::of(top, words.collect()).map_err(|error| rejected(entry, &error, settings))?;
    if defaults.name != entry.key || defaults.given().any(Arg::is_positional) {
        return Err(refusal(
            "a default must be a flag".to_owned(),
            "put a whole command line under [aliases]",
        ));
    }
    let checkout = settings.path.parent().unwrap_or(&settings.path);
    for (name, value) in defaults.flags_and_values() {
        let mut checked = check_harmless(&entry.key, &name, &value);
        if entry.key == running {
            checked = checked.and_then(|()| check_place(&name, &value, checkout));
        }
        if let Err(why) = checked {
            let problem = format!("--{name} cannot be a default, since it {why}");
            return Err(refusal(problem, "type it when you mean it, or put it in an alias"));
        }
    }
    Ok(defaults)
}

fn words_of(entry: &Setting, settings: &SettingsFile) -> Result<Vec<OsString>> {
    let words = match &entry.value {
        Value::List(words) => Some(words.clone()),
        Value::One(line) => shlex::split(line),
    };
    let words = words.ok_or_else(|| {
        settings.refusal(entry.line, "a quote is not closed", "write the words as a list")
    })?;
    Ok(words.into_iter().map(OsString::from).collect())
}

fn rejected(entry: &Setting, error: &clap::Error, settings: &SettingsFile) -> anyhow::Error {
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

/// The whole names, such as `build rccl`, of all the commands that can run.
fn names_under(command: &Command) -> Vec<String> {
    let mut names = Vec::new();
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        if !inner.is_subcommand_required_set() {
            names.push(inner.get_name().to_owned());
        }
        names
            .extend(names_under(inner).iter().map(|below| format!("{} {below}", inner.get_name())));
    }
    names
}
