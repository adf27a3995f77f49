//! The jobs of a compile as `-###` prints them, with every program and file that they name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use crate::base::paths;
use crate::base::text::is_among;
use crate::reuse::launcher::key::Key;
use crate::reuse::launcher::settings::LauncherSettings;
use crate::reuse::launcher::{call, programs};

/// These stand for the words that differ among compiles with the same options.
const SOURCE: &str = "\0source";
const OUTPUT: &str = "\0output";
const TEMPORARY: &str = "\0temporary";

/// With these modes, the output of clang's front end depends on nothing but its input.
pub const MODES: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];
/// These options have a value that comes from the name of the source, the output or the build directory.
const NAMING: [&str; 5] =
    ["-main-file-name", "-dumpbase", "-dumpbase-ext", "-dumpdir", "--debug-prefix-map"];
/// Prefixes of the options with which a compile reads or writes files that its jobs need not name.
const UNNAMED_FILES: [&str; 23] = [
    "--coverage",
    "--output-pch",
    "--save-temps",
    "-emit-pch",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-fcallgraph-info",
    "-fdump-",
    "-fmodule-",
    "-fmodules-cache",
    "-fmodules-ts",
    "-fprebuilt-module",
    "-fprofile-arcs",
    "-fprofile-generate",
    "-fprofile-use",
    "-fsave-optimization-record",
    "-fstack-usage",
    "-ftest-coverage",
    "-ftime-trace",
    "-gsplit-dwarf",
    "-ivfsoverlay",
    "-save-temps",
    "-traditional",
];
/// A shell, Make or the way to another machine changes these variables from one action to the next.
const VOLATILE_VARIABLES: [&str; 10] = [
    "_",
    "MAKEFLAGS",
    "MAKELEVEL",
    "MFLAGS",
    "OLDPWD",
    "PWD",
    "SHLVL",
    "SLURM*",
    "SRUN_*",
    "SSH_*",
];

#[derive(Serialize, Deserialize)]
pub struct CompilerJobs {
    /// The words of each job, starting with its program.
    jobs: Vec<Vec<String>>,
    /// The files of the compiler and of the jobs' programs.
    pub programs: BTreeSet<PathBuf>,
    /// All words that may name a file.
    pub named: BTreeSet<String>,
    /// Only the process that asked the compiler has this, and only if the compiler would run the jobs.
    #[serde(skip)]
    pub listing: Option<Listing>,
}

/// The jobs in the form in which they can run.
pub struct Listing {
    commands: Vec<Vec<String>>,
    /// What the driver itself has to say of the command.
    pub warnings: String,
    /// The directory of the files that pass from one job to the next.
    pub scratch: tempfile::TempDir,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Its words without what differs between two runs.
    keyed: &'a [String],
    pub command: &'a [String],
}

impl Job<'_> {
    pub fn has(&self, word: &str) -> bool {
        self.keyed.iter().any(|own| own == word)
    }

    pub fn reads_source(&self) -> bool {
        self.has(SOURCE)
    }

    pub fn is_for_gpu(&self) -> bool {
        self.has("-fcuda-is-device")
    }

    pub fn output(&self) -> Result<&Path> {
        let pair = self.command.windows(2).rfind(|pair| pair[0] == "-o");
        Ok(pair.context("a job names no output")?[1].as_ref())
    }

    /// Adds a front end's job in a form that does not depend on the other jobs. `programs` are those of all jobs.
    pub fn add_to(
        &self,
        key: &mut Key,
        macros: MacroUse,
        programs: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        let words = self.keyed.iter().filter(|word| !word.contains('\0')).cloned();
        let words = Vec::from_iter(words);
        match macros {
            MacroUse::Keyed => key.texts(&words),
            MacroUse::LeftToText => key.texts(without_macros(&words)),
        };
        key.variables(programs::is_read_by_tools);
        key.files_among(programs)?.files_among(named_by(&words)).map(drop)
    }
}

/// Whether `-D` options go into a key. The preprocessed text shows their effect, unless `Includes` says otherwise.
#[derive(Clone, Copy, PartialEq)]
pub enum MacroUse {
    Keyed,
    LeftToText,
}

impl CompilerJobs {
    pub fn of(settings: &LauncherSettings, arguments: &Arguments) -> Result<CompilerJobs> {
        let scratch = settings.scratch_dir()?;
        let done = call::capture(arguments.command().arg("-###").env("TMPDIR", scratch.path()))?;
        let printed = String::from_utf8_lossy(&done.stderr);
        let compiler = paths::name_of(&arguments.compiler);
        let dir = std::env::current_dir()?;
        let commands = match parse(&printed) {
            Some(commands) if done.status.success() && !commands.is_empty() => commands,
            _ => bail!("{compiler} does not list its jobs"),
        };
        let jobs = keyed(&commands, arguments, &scratch.path().to_string_lossy(), &dir);

        let is_unsafe = |word: &&String| {
            *word == "-fmodules" || UNNAMED_FILES.iter().any(|start| word.starts_with(start))
        };
        if let Some(option) = arguments.options.iter().chain(jobs.iter().flatten()).find(is_unsafe)
        {
            let name = option.split('=').next().unwrap_or(option);
            bail!("{name} uses files that the compiler does not list");
        }
        let mut all_programs =
            BTreeSet::from_iter(programs::files_of(settings, &arguments.compiler)?);
        for program in jobs.iter().flat_map(|job| programs_of(job)) {
            all_programs.extend(programs::files_of(settings, program)?);
        }
        let named = jobs.iter().flat_map(|job| named_by(job)).map(str::to_owned).collect();
        let said = || printed.split_inclusive('\n').filter(|line| !line.starts_with(' '));
        let warnings = said().filter(|line| line.contains("warning: ")).collect();
        // Before release 18, clang lists the jobs and exits with 0 even when it has an error to report.
        let can_run = !said().any(|line| line.contains("error: "));
        let listing = can_run.then_some(Listing { commands, warnings, scratch });
        Ok(CompilerJobs { jobs, programs: all_programs, named, listing })
    }

    /// The jobs of any compile with these options. They are shared, since `-###` takes longer than a cache hit does.
    pub fn of_any_source(
        settings: &LauncherSettings,
        arguments: &Arguments,
    ) -> Result<CompilerJobs> {
        let mut question = Key::new(settings, "jobs");
        let place = [&std::env::current_dir()?, &arguments.compiler];
        question.texts(place.map(|path| path.as_os_str().as_encoded_bytes()));
        // `-cuid` differs for each unit, so it would keep the answer from being shared.
        let options =
            arguments.around(arguments.suffix()).filter(|word| !word.starts_with("-cuid="));
        question.texts(options).variables(|name| !is_among(name, VOLATILE_VARIABLES));
        settings.once_per_run(question.digest(), || {
            let scratch = settings.scratch_dir()?;
            CompilerJobs::of(settings, &arguments.for_sample(scratch.path(), "")?)
        })
    }

    pub fn add_to(&self, key: &mut Key, macros: MacroUse) -> Result<()> {
        for job in &self.jobs {
            match macros {
                MacroUse::Keyed => key.texts(job),
                MacroUse::LeftToText => key.texts(without_macros(job)),
            };
        }
        key.variables(programs::is_read_by_tools);
        key.files_among(&self.programs)?.files_among(&self.named).map(drop)
    }

    /// The jobs that can run, in order.
    pub fn listed(&self) -> impl Iterator<Item = Job<'_>> {
        let commands = self.listing.iter().flat_map(|listing| &listing.commands);
        self.jobs.iter().zip(commands).map(|(keyed, command)| Job { keyed, command })
    }

    /// The program of each job, in order.
    pub fn job_programs(&self) -> impl Iterator<Item = &String> {
        self.jobs.iter().map(|job| &job[0])
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.jobs.iter().flatten().map(String::as_str)
    }

    pub fn has(&self, word: &str) -> bool {
        self.jobs.iter().flatten().any(|own| own == word)
    }

    pub fn has_sanitizer(&self) -> bool {
        self.jobs.iter().flatten().any(|word| word.starts_with("-fsanitize="))
    }

    /// What follows each `-D`.
    pub fn definitions(&self) -> impl Iterator<Item = &str> {
        self.jobs.iter().flat_map(|job| job.windows(2)).filter_map(|pair| match &*pair[0] {
            "-D" => Some(&*pair[1]),
            _ => pair[1].strip_prefix("-D"),
        })
    }

    pub fn is_hip(&self) -> bool {
        self.jobs.iter().flat_map(|job| job.windows(2)).any(|pair| pair == ["-x", "hip"])
    }

    pub fn has_device_side(&self) -> bool {
        self.has("-fcuda-is-device")
    }

    pub fn has_debug_information(&self) -> bool {
        let asks = |job: &Vec<String>| {
            let level = job.iter().rfind(|word| word.starts_with("-g"));
            (is_gcc(job) && level.is_some_and(|level| level != "-g0"))
                || job.iter().any(|word| word.starts_with("-debug-info-kind="))
        };
        self.jobs.iter().any(asks)
    }

    /// A preprocessor for the host and for each GPU. It prints the text, its includes and the search path.
    pub fn preprocessors(&self, source: &str) -> Result<Vec<Command>> {
        let mut commands = Vec::new();
        for job in self.jobs.iter().filter(|job| job.iter().any(|word| word == SOURCE)) {
            let is_clang = job.get(1).is_some_and(|word| word == "-cc1")
                && job.iter().any(|word| MODES.contains(&word.as_str()));
            let name = paths::name_of(job[0].as_ref());
            ensure!(is_clang || is_gcc(job), "{name} is no known front end");
            let mut command = Command::new(&job[0]);
            let mut words = job[1..].iter();
            while let Some(word) = words.next() {
                match word.as_str() {
                    "-o" => _ = words.next(),
                    SOURCE => _ = command.arg(source),
                    word if MODES.contains(&word) || word == "-P" => {}
                    word => _ = command.arg(word.replace('\0', "")),
                }
            }
            command.args(is_gcc(job).then_some("-fno-working-directory"));
            command.args(["-E", "-dI", "-v", "-o", "-"]).env("LC_ALL", "C");
            commands.push(command);
        }
        ensure!(!commands.is_empty(), "none of the compiler's jobs reads the source");
        Ok(commands)
    }

    /// The files that options include before the source.
    pub fn forced_includes(&self) -> impl Iterator<Item = &String> {
        let pairs = self.jobs.iter().flat_map(|job| job.windows(2));
        pairs
            .filter(|pair| ["-include", "-imacros"].contains(&pair[0].as_str()))
            .map(|pair| &pair[1])
    }
}

fn is_gcc(job: &[String]) -> bool {
    ["cc1", "cc1plus"].contains(&paths::name_of(job[0].as_ref()).as_str())
}

fn programs_of(job: &[String]) -> impl Iterator<Item = &Path> {
    let linker = job.iter().filter_map(|word| word.strip_prefix("--linker-path="));
    [job[0].as_str()].into_iter().chain(linker).map(Path::new)
}

/// The words of a job that may name a file.
fn named_by(job: &[String]) -> impl Iterator<Item = &str> {
    let words = without_macros(job.get(1..).unwrap_or_default());
    let named = words.flat_map(|word| [word].into_iter().chain(word.split(['=', ','])));
    named.filter(|word| !word.is_empty() && !word.starts_with('-') && !word.contains('\0'))
}

pub fn without_macros(words: &[String]) -> impl Iterator<Item = &str> {
    let previous = [""].into_iter().chain(words.iter().map(String::as_str));
    let is_macro = |(word, previous): &(&String, &str)| word.starts_with("-D") || *previous == "-D";
    words.iter().zip(previous).filter(move |pair| !is_macro(pair)).map(|(word, _)| word.as_str())
}

/// Parses the output of `-###`.
fn parse(printed: &str) -> Option<Vec<Vec<String>>> {
    // Without a GPU, hipcc also prints a traceback of Python's, whose lines are indented further.
    let is_job = |line: &&str| {
        line.starts_with(' ')
            && !line.starts_with("  ")
            && !["", "(in-process)"].contains(&line.trim())
    };
    printed
        .lines()
        .filter(is_job)
        .map(|line| shlex::split(line).filter(|job| !job.is_empty()))
        .collect()
}

/// The jobs less what differs between two runs. `scratch` holds their temporary files.
fn keyed(
    commands: &[Vec<String>],
    arguments: &Arguments,
    scratch: &str,
    dir: &Path,
) -> Vec<Vec<String>> {
    let mut temporaries = Vec::new();
    let mut jobs = Vec::new();
    for command in commands {
        let mut job = vec![command[0].clone()];
        let mut words = command[1..].iter().cloned();
        while let Some(word) = words.next() {
            let is_this_dir = |(flag, value): (&str, &str)| {
                flag.ends_with("-compilation-dir") && dir == Path::new(value)
            };
            if NAMING.contains(&word.as_str()) {
                words.next();
            } else if word == arguments.source {
                job.push(SOURCE.to_owned());
            } else if word.rsplit_once('=').is_some_and(|(_, value)| value == arguments.output)
                || word == arguments.output
            {
                job.push(format!("{}{OUTPUT}", &word[..word.len() - arguments.output.len()]));
            } else if !(word == "|"
                || word.starts_with("-cuid=")
                || arguments.unkeyed.contains(&word)
                || word.split_once('=').is_some_and(is_this_dir))
            {
                job.push(numbering_temporaries(&word, scratch, &mut temporaries));
            }
        }
        jobs.push(job);
    }
    jobs
}

fn numbering_temporaries(word: &str, scratch: &str, known: &mut Vec<String>) -> String {
    let mut pieces = word.split(scratch);
    let mut numbered = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_at(piece.find(',').unwrap_or(piece.len()));
        let number = known.iter().position(|other| other == name).unwrap_or_else(|| {
            known.push(name.to_owned());
            known.len() - 1
        });
        numbered += &format!("{TEMPORARY}{number}{rest}");
    }
    numbered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};
    use crate::reuse::launcher::call::ProgramCall;

    #[test]
    fn two_runs_of_a_compile_have_the_same_jobs_and_any_word_survives() {
        let call = ProgramCall {
            program: "cc".into(),
            arguments: ["a.cc", "-o", "a.o"].map(Into::into).into(),
        };
        let arguments = Arguments::parse(&call, &[]).unwrap();
        let texts = texts(&["a", " ", "\"", "\\", "$", "'", "=", ",", "é"], 6);
        check((0..2000, texts), |(run, text)| {
            let quoted = text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
            let printed = format!(
                "  File \"a.py\"\nclang version 21\n (in-process)\n \"clang\" \"-cc1\" \"-DX{quoted}\" \"-cuid={run}\" \
                 \"-fdebug-compilation-dir=/b\" \"-o\" \"/t m,p/a-{run}.bc\" \"a.cc\"\n \
                 pack \"--image=file=/t m,p/a-{run}.bc,kind=hip\" -dumpbase a{run} --output=a.o\n"
            );
            let jobs = keyed(&parse(&printed).unwrap(), &arguments, "/t m,p", "/b".as_ref());
            assert_eq!(
                jobs[0],
                ["clang", "-cc1", &format!("-DX{text}"), "-o", "\0temporary0", SOURCE]
            );
            assert_eq!(
                jobs[1],
                ["pack", "--image=file=\0temporary0,kind=hip", "--output=\0output"]
            );
        });
    }
}
