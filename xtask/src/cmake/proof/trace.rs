//! The files and programs that CMake's commands named, from its own trace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::names;
use crate::base::paths;

const READERS: [&str; 9] =
    ["READ", "STRINGS", "MD5", "SHA1", "SHA256", "SHA512", "SIZE", "TIMESTAMP", "COPY_FILE"];
const PRESENCE_TESTS: [&str; 3] = ["EXISTS", "IS_DIRECTORY", "IS_SYMLINK"];
const AGE_TEST: &str = "IS_NEWER_THAN";

#[derive(Debug, Default, PartialEq)]
pub struct Trace {
    /// What CMake read, or tried to.
    pub files: BTreeSet<PathBuf>,
    /// What it only asked the presence of, as RCCL does for each of its sources.
    pub sought: BTreeSet<PathBuf>,
    /// Directories that it listed or copied, or that hold a target's sources.
    pub listed: BTreeSet<PathBuf>,
    pub source_dirs: BTreeSet<PathBuf>,
    /// The words that may be files, of the commands that CMake ran and of those that the build will run.
    pub run_by_cmake: BTreeSet<PathBuf>,
    pub run_by_build: BTreeSet<PathBuf>,
    /// Programs that were left to the PATH.
    pub programs: BTreeSet<String>,
    /// The files that the build will generate, as they were written.
    pub outputs: BTreeSet<String>,
    /// Whether git was asked something that an uncommitted edit changes.
    pub asks_if_dirty: bool,
}

#[derive(Deserialize)]
struct Call {
    cmd: String,
    args: Vec<String>,
    file: PathBuf,
}

impl Trace {
    pub fn arguments(file: &Path) -> Vec<String> {
        let redirect = format!("--trace-redirect={}", file.display());
        vec!["--trace-expand".to_owned(), "--trace-format=json-v1".to_owned(), redirect]
    }

    /// `None` unless `text` is a trace. A relative path may start in any of `starts`, or beside its CMake file.
    pub fn read(text: &str, starts: &[&Path]) -> Option<Trace> {
        text.lines().next().filter(|line| line.contains("\"version\""))?;
        let mut trace = Trace::default();
        for line in text.lines().filter(|line| is_of_interest(line)) {
            trace.add(&serde_json::from_str(line).ok()?, starts);
        }
        Some(trace)
    }

    fn add(&mut self, call: &Call, starts: &[&Path]) {
        let args: Vec<&str> =
            call.args.iter().flat_map(|arg| arg.split(';')).filter(|arg| !arg.is_empty()).collect();
        let working_dir = after(&args, &["WORKING_DIRECTORY"]).map(Path::new);
        let starts: Vec<&Path> =
            starts.iter().copied().chain(call.file.parent()).chain(working_dir).collect();
        let meanings = |word: &str| {
            let paths = starts.iter().map(|start| paths::absolute_from(start, word.as_ref()));
            paths.collect::<Vec<_>>()
        };
        match (call.cmd.to_lowercase().as_str(), &args[..]) {
            ("file", [verb, file, ..]) if READERS.contains(verb) => {
                self.files.extend(meanings(file))
            }
            ("file", ["GLOB" | "GLOB_RECURSE", _, patterns @ ..]) => {
                for pattern in patterns.iter().filter(|pattern| pattern.contains('*')) {
                    let fixed = pattern.split(['*', '?']).next().unwrap_or_default();
                    self.listed.extend(meanings(names::parent_of(fixed)));
                }
            }
            ("file", ["COPY" | "INSTALL", copied @ ..]) => {
                for path in copied
                    .iter()
                    .take_while(|word| **word != "DESTINATION")
                    .flat_map(|word| meanings(word))
                {
                    if path.is_dir() {
                        self.listed.insert(path)
                    } else {
                        self.files.insert(path)
                    };
                }
            }
            ("if" | "elseif", _) => {
                self.sought.extend(after(&args, &PRESENCE_TESTS).flat_map(meanings));
                let compared = args.windows(3).filter(|words| words[1] == AGE_TEST);
                self.files
                    .extend(compared.flat_map(|words| [words[0], words[2]]).flat_map(meanings));
            }
            ("include" | "configure_file", [file, ..]) if file.contains('/') => {
                self.files.extend(meanings(file))
            }
            // A test compile's sources are no part of the build.
            ("add_library" | "add_executable" | "target_sources", [target, ..])
                if !target.starts_with("cmTC_") =>
            {
                let units = args.iter().filter(|word| names::is_unit(word));
                self.source_dirs.extend(units.flat_map(|unit| meanings(names::parent_of(unit))));
            }
            ("execute_process" | "try_compile" | "try_run", _) => {
                let words = self.add_command(&args);
                let has = |wanted: &str| words.iter().any(|word| names::name_of(word) == wanted);
                self.asks_if_dirty |=
                    has("git") && ["--dirty", "diff", "diff-index", "status"].into_iter().any(has);
                self.run_by_cmake.extend(words.into_iter().flat_map(meanings));
            }
            ("add_custom_command" | "add_custom_target", _) => {
                let words = self.add_command(&args);
                self.run_by_build.extend(words.into_iter().flat_map(meanings));
            }
            _ => {}
        }
    }

    /// Returns the words that may name what the command reads.
    fn add_command<'a>(&mut self, args: &[&'a str]) -> Vec<&'a str> {
        let mut read = Vec::new();
        let (mut keyword, mut previous) = ("", "");
        for arg in args {
            if arg.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') {
                (keyword, previous) = (arg, arg);
            } else if ["OUTPUT", "BYPRODUCTS"].contains(&keyword) {
                self.outputs.insert((*arg).to_owned());
            } else if !["OUTPUT_FILE", "ERROR_FILE", "COMMENT"].contains(&keyword) {
                // An argument may be a path with spaces in it, or a line for a shell.
                read.extend(arg.contains(' ').then_some(arg));
                for word in arg.split_whitespace().map(|word| word.trim_matches(['"', '\''])) {
                    if ["COMMAND", "-c", "&&", "||", "|"].contains(&previous) && !word.contains('/')
                    {
                        self.programs.insert(word.to_owned());
                    }
                    if !previous.ends_with('>') && previous != "-o" && !word.contains('>') {
                        read.push(word.rsplit('=').next().unwrap_or(word));
                    }
                    previous = word;
                }
            }
        }
        read
    }
}

fn after<'a>(args: &'a [&'a str], keywords: &'a [&str]) -> impl Iterator<Item = &'a str> {
    args.windows(2).filter(|pair| keywords.contains(&pair[0])).map(|pair| pair[1])
}

/// Nearly all of a trace is about variables, and is passed over without being parsed.
fn is_of_interest(line: &str) -> bool {
    let Some(at) = memchr::memmem::rfind(line.as_bytes(), b"\"cmd\":\"") else { return false };
    let command = line[at..].split('"').nth(3).unwrap_or_default().to_lowercase();
    match command.as_str() {
        "if" | "elseif" => PRESENCE_TESTS.iter().chain([&AGE_TEST]).any(|test| line.contains(test)),
        "file" | "include" | "configure_file" | "execute_process" | "target_sources" => true,
        other => other.starts_with("add_") || other.starts_with("try_"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_read_counts_and_what_is_written_does_not() {
        const LINES: &[&str] = &[
            "{\"args\":[\"READ\",\"../a b\",\"x\"],\"cmd\":\"FILE\",\"file\":\"/s/CMakeLists.txt\"}\n",
            "{\"args\":[\"NOT\",\"EXISTS\",\"/maybe\"],\"cmd\":\"if\",\"file\":\"/s/CMakeLists.txt\"}\n",
            "{\"args\":[\"COMMAND\",\"sh\",\"-c\",\"gen /in >> /out\"],\"cmd\":\"execute_process\",\"file\":\"/s/a\"}\n",
            "{\"args\":[\"APPEND\",\"/out\",\"\\\"cmd\\\":\\\"é\"],\"cmd\":\"file\",\"file\":\"/s/a\"}\n",
            "{\"args\":[\"X\",\"/out\"],\"cmd\":\"set\",\"file\":\"/s/a\"}\n",
        ];
        for text in crate::base::random::texts(LINES, 4) {
            let trace = Trace::read(&format!("{{\"version\":{{}}}}\n{text}"), &[]).unwrap();
            let is_input = |path: &str| {
                [&trace.files, &trace.sought, &trace.run_by_cmake]
                    .iter()
                    .any(|all| all.contains(Path::new(path)))
            };
            for (path, line) in ["/a b", "/maybe", "/in"].iter().zip(LINES) {
                assert_eq!(is_input(path), text.contains(line), "{text}");
            }
            assert_eq!(trace.programs.contains("gen"), text.contains(LINES[2]));
            assert!(!is_input("/out"));
            assert_eq!(Trace::read(&text, &[]), None);
        }
    }
}
