//! Parsing the command line, with the options that all commands share and the flags of `xtask.toml`.

#[cfg(test)]
mod documented;
mod parsed_line;
mod settings_file;
mod words;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::settings_file::CommandLine;
use crate::base::invocation::as_called;
use crate::base::paths;
use crate::base::settings::Trust;
use crate::exec::Executor;
use crate::report::{Color, Style, redact_text, stream};
use crate::tasks::{FLAG_VARIABLES, Task};

const AFTER_HELP: &str = "\
Examples:
  cargo xtask doctor                 what this machine has, and what each command needs
  cargo xtask build rccl --help      each command has its own help, with examples
  cargo xtask build rccl -l --dry-run

Exit codes:
  0        done
  1        a test failed or a check found something
  2        refused; nothing was changed
  128 + N  stopped by signal N
  other    a build tool's own status (Make's is 2)";

/// Build, test and check ROCm libraries
#[derive(Parser)]
#[command(name = "xtask", bin_name = "xtask", version, after_help = AFTER_HELP)]
#[command(args_override_self = true)]
pub struct Cli {
    #[command(flatten)]
    pub shared: Shared,
    #[command(subcommand)]
    command: Command,
    /// The notes that tell the user what xtask.toml has added.
    #[arg(skip)]
    notes: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command", next_display_order = 900)]
pub struct Shared {
    /// Print each command and deletion, and change nothing
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// How to report [default: chosen from the environment]
    #[arg(long, global = true, env = "XTASK_REPORTER", ignore_case = true, value_name = "STYLE")]
    pub reporter: Option<Style>,
    /// When to use colour
    #[arg(long, global = true, ignore_case = true, default_value = "auto", value_name = "WHEN")]
    pub color: Color,
    /// Write an HTML timeline and a Perfetto trace of each Ninja build [default: xtask-timings]
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, value_name = "DIR")]
    #[arg(default_missing_value = "xtask-timings")]
    pub timings: Option<PathBuf>,
    /// Ignore the checkout's xtask.toml
    #[arg(long, global = true)]
    no_settings: bool,
    /// Obey an xtask.toml that another user owns
    #[arg(long, global = true, env = "XTASK_TRUST_SETTINGS", value_parser = BoolishValueParser::new())]
    trust_settings: bool,
}

impl Shared {
    fn trust(&self) -> Trust {
        match (self.no_settings, self.trust_settings) {
            (true, _) => Trust::None,
            (false, false) => Trust::Own,
            (false, true) => Trust::Anybodys,
        }
    }
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Task(Box<Task>),
    /// Print a shell's completions for the installed `xtask`
    #[command(
        after_help = "Examples:\n  xtask completions bash > ~/.local/share/bash-completion/completions/xtask"
    )]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// A request for the help or the version also comes back as an error, as it does from clap.
pub fn parse(mut words: Vec<OsString>) -> Result<Cli, clap::Error> {
    // CI systems set a variable that has no value to the empty string, which clap would try to parse.
    for name in FLAG_VARIABLES {
        if crate::base::variables::variable(name).is_none() {
            // SAFETY: no other thread has started yet.
            unsafe { std::env::remove_var(name) };
        }
    }
    words::name_the_library(Cli::command, &mut words);
    let CommandLine { words, notes } = settings_file::apply(Cli::command, words)?;
    let mut command = Cli::command();
    let matches = words::read_words(&mut command, words)?;
    let cli = Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut command))?;
    if !cli.shared.no_settings {
        settings_file::check_named_checkout(&matches)?;
    }
    Ok(Cli { notes, ..cli })
}

/// Prints an error or the help, and returns the exit code. clap's own `exit` would not notice a failure to write.
pub fn show(message: &clap::Error) -> u8 {
    let text = |colour| match colour {
        anstream::ColorChoice::Never => message.render().to_string(),
        _ => message.render().ansi().to_string(),
    };
    if message.use_stderr() {
        // clap repeats the offending word, which may be a URL with a password in it.
        let text = redact_text(&text(anstream::AutoStream::choice(&std::io::stderr())));
        stream::to_stderr(text.as_bytes());
        return crate::base::failure::FailureKind::Refused.exit_code();
    }
    stream::to_stdout(
        as_called(&text(anstream::AutoStream::choice(&std::io::stdout()))).as_bytes(),
    );
    0
}

impl Cli {
    pub fn run(self, exec: &Executor) -> Result<()> {
        for note in &self.notes {
            exec.report.note(note);
        }
        if let Some(dir) = &self.shared.timings {
            paths::require_writable_dir(
                &paths::absolute(dir),
                "the timings directory",
                "choose another with --timings=DIR",
            )?;
        }
        match self.command {
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "xtask", &mut script);
                exec.report.document(script);
                Ok(())
            }
            Command::Task(task) => task.run(exec, self.shared.trust()),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;

    use super::*;

    /// The command lines under `Examples:`, from `xtask` on, without remarks and redirections.
    fn examples_in(help: &str) -> Vec<String> {
        let Some((_, section)) = help.split_once("Examples:\n") else { return Vec::new() };
        let section = crate::base::text::join(section.split("\\\n").map(str::trim_start), "");
        let typed = |line: &str| {
            let line = line.trim().trim_start_matches("cargo ");
            let end = ["  ", " > "].iter().filter_map(|mark| line.find(mark)).min();
            line[..end.unwrap_or(line.len())].to_owned()
        };
        section.lines().take_while(|line| !line.is_empty()).map(typed).collect()
    }

    fn complaint_about(example: &str) -> Option<ErrorKind> {
        match Cli::try_parse_from(shlex::split(example).unwrap()) {
            Err(error) if error.kind() != ErrorKind::DisplayHelp => Some(error.kind()),
            _ => None,
        }
    }

    /// Returns how many examples `command` and those under it have.
    fn parse_examples(command: &clap::Command) -> usize {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples = examples_in(&help);
        for example in &examples {
            assert!(example.starts_with("xtask "), "{example}");
            assert_eq!(complaint_about(example), None, "{example}");
        }
        examples.len() + command.get_subcommands().map(parse_examples).sum::<usize>()
    }

    #[test]
    fn every_example_in_the_help_parses() {
        assert!(parse_examples(&Cli::command()) >= 30);
    }

    #[test]
    fn a_wrong_example_is_noticed() {
        let help = "Examples:\n  \
            cargo xtask matrix fbgemm cpu nightly    one argument is missing\n  \
            cargo xtask matrix fbgemm cpu test test \\\n      --sbatch=-N1\n  \
            xtask completions dos > file";
        let complaints: Vec<_> =
            examples_in(help).iter().map(|line| complaint_about(line)).collect();
        let missing = Some(ErrorKind::MissingRequiredArgument);
        assert_eq!(complaints, [missing, missing, Some(ErrorKind::InvalidValue)]);
    }
}
