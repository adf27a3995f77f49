//! The command tree, and the options that all commands share.

#[cfg(test)]
mod documented;
mod reading;
mod released;
mod shared_flags;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::shared_flags::{CommandLine, Mistake};
use crate::base::invocation::as_called;
use crate::exec::Executor;
use crate::report::{Color, ErrorReport, Style, redact_text, stream};
use crate::tasks::fbgemm::{self, matrix};
use crate::tasks::rocfft::timing;
use crate::tasks::{cache, doctor, headers, hip_tpl, rccl, rocfft};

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
#[command(infer_long_args = true, args_override_self = true)]
pub struct Cli {
    #[command(flatten)]
    pub shared: Shared,
    #[command(subcommand)]
    command: Command,
    /// What xtask.toml added.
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
}

#[derive(Subcommand)]
enum Command {
    /// Build a library from a checkout
    #[command(subcommand)]
    Build(Build),
    /// Build commits of a library to compare their speed
    #[command(subcommand)]
    PerfBuild(PerfBuild),
    /// Time commits of a library, and fail if one is slower
    #[command(subcommand)]
    PerfCompare(PerfCompare),
    /// Find the commit that made a library slower
    #[command(subcommand)]
    PerfBisect(PerfBisect),
    #[command(subcommand)]
    Env(fbgemm::environment::Command),
    /// Install a library into a Python environment
    #[command(subcommand)]
    Install(Install),
    /// Run a library's tests
    #[command(subcommand)]
    Test(Test),
    #[command(subcommand)]
    Matrix(matrix::Command),
    /// Run a CI job
    #[command(subcommand)]
    Ci(Ci),
    /// Check source code
    #[command(subcommand)]
    Check(Check),
    Doctor(doctor::Options),
    Cache(cache::Options),
    /// Print a shell's completions for the installed `xtask`
    #[command(
        after_help = "Examples:\n  xtask completions bash > ~/.local/share/bash-completion/completions/xtask"
    )]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum Build {
    Rccl(rccl::Flags),
    Rocfft(rocfft::build::Flags),
    Fbgemm(fbgemm::build::Options),
}

#[derive(Subcommand)]
enum PerfBuild {
    Rocfft(rocfft::commits::Options),
}

#[derive(Subcommand)]
enum PerfCompare {
    Rocfft(timing::compare::Options),
}

#[derive(Subcommand)]
enum PerfBisect {
    Rocfft(timing::bisect::Options),
}

#[derive(Subcommand)]
enum Install {
    #[command(subcommand)]
    Fbgemm(fbgemm::install::Command),
}

#[derive(Subcommand)]
enum Test {
    Fbgemm(fbgemm::testing::Options),
}

#[derive(Subcommand)]
enum Ci {
    HipTpl(hip_tpl::Options),
}

#[derive(Subcommand)]
enum Check {
    Headers(headers::Options),
}

/// To clap, the help and the version are errors too.
pub fn parse(words: Vec<OsString>) -> Result<Cli, clap::Error> {
    // CI systems set a variable that has no value to the empty string, which clap would try to parse.
    for name in ["XTASK_REPORTER", "XTASK_INDEX", "BUILD_PARALLELISM"] {
        if crate::base::variables::variable(name).is_none() {
            // SAFETY: no other thread has started yet.
            unsafe { std::env::remove_var(name) };
        }
    }
    let CommandLine { words, notes } =
        shared_flags::apply(Cli::command, words).map_err(|mistake| match mistake {
            Mistake::Typed(error) => error,
            Mistake::InFile(error) => clap::Error::raw(
                ErrorKind::InvalidValue,
                ErrorReport::from(&error).lines().join("\n") + "\n",
            ),
        })?;
    let mut command = Cli::command();
    let matches = released::read_words(&mut command, words)?;
    let cli = Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut command))?;
    Ok(Cli { notes, ..cli })
}

/// Returns the exit code. clap's own `exit` would not notice a failure to write.
pub fn show(answer: &clap::Error) -> u8 {
    let text = |colour| match colour {
        anstream::ColorChoice::Never => answer.render().to_string(),
        _ => answer.render().ansi().to_string(),
    };
    if answer.use_stderr() {
        // clap repeats the offending word, which may be a URL with a password in it.
        let text = redact_text(&text(anstream::AutoStream::choice(&std::io::stderr())));
        stream::to_stderr(text.as_bytes());
        return crate::base::failure::Kind::Refused.exit_code();
    }
    stream::to_stdout(
        as_called(&text(anstream::AutoStream::choice(&std::io::stdout()))).as_bytes(),
    );
    0
}

impl Cli {
    pub fn run(self, exec: &Executor) -> Result<()> {
        self.notes.iter().for_each(|note| exec.report.note(note));
        if let Some(dir) = &self.shared.timings {
            crate::base::paths::require_writable_dir(
                &crate::base::paths::absolute(dir),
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
            Command::Build(Build::Rccl(flags)) => rccl::run(&flags, exec),
            Command::Build(Build::Rocfft(flags)) => rocfft::build::run(&flags, exec),
            Command::Build(Build::Fbgemm(options)) => fbgemm::build::run(&options, exec),
            Command::PerfBuild(PerfBuild::Rocfft(options)) => rocfft::commits::run(&options, exec),
            Command::PerfCompare(PerfCompare::Rocfft(options)) => {
                timing::compare::run(&options, exec)
            }
            Command::PerfBisect(PerfBisect::Rocfft(options)) => timing::bisect::run(&options, exec),
            Command::Env(command) => fbgemm::environment::run(&command, exec),
            Command::Install(Install::Fbgemm(command)) => fbgemm::install::run(&command, exec),
            Command::Test(Test::Fbgemm(options)) => fbgemm::testing::run(&options, exec),
            Command::Matrix(command) => matrix::run(&command, exec),
            Command::Ci(Ci::HipTpl(options)) => hip_tpl::run(&options, exec),
            Command::Check(Check::Headers(options)) => {
                headers::run(&options, exec, !self.shared.no_settings)
            }
            Command::Doctor(options) => doctor::run(&options, exec),
            Command::Cache(options) => cache::run(&options, exec),
        }
    }
}

#[cfg(test)]
mod tests {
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
    fn an_abbreviation_keeps_the_meaning_that_it_had_in_the_release() {
        for (line, flag, meant) in [
            ("test fbgemm --r json", "--r", Some("test fbgemm --reporter json")),
            (
                "--dry-run test fbgemm --s=. --s x",
                "--s",
                Some("--dry-run test fbgemm --source=. --source x"),
            ),
            ("install fbgemm wheel --j 2", "--j", Some("install fbgemm wheel --jobs 2")),
            ("install fbgemm pip test --f", "--f", Some("install fbgemm pip test --force")),
            (
                "install fbgemm pip test --tes -- --tes",
                "--tes",
                Some("install fbgemm pip test --test -- --tes"),
            ),
            (
                "matrix fbgemm cpu test test --fail",
                "--fail",
                Some("matrix fbgemm cpu test test --fail-fast"),
            ),
            ("matrix fbgemm cpu test test --s", "--s", None),
            ("perf-build rocfft a --no", "--no", Some("perf-build rocfft a --no-compiler-cache")),
            ("test fbgemm --l", "--l", None),
        ] {
            let mut words: Vec<OsString> = line.split(' ').map(Into::into).collect();
            let is_known = released::expand(&Cli::command(), flag, &mut words);
            assert_eq!(is_known.then(|| words.join(" ".as_ref())), meant.map(Into::into), "{line}");
        }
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
