//! The files that CMake's commands read, or hand to a program. CMake lists only its own scripts as inputs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::Deserialize;

use crate::base::files::{self, Stamp};
use crate::base::paths;
use crate::base::version::Version;
use crate::exec::{Executor, Ours};
use crate::host;
use crate::library::BuildTree;

const FILE: &str = "xtask-trace.json";
/// The first CMake that traces as JSON.
const CMAKE_WITH_TRACE: (u32, u32) = (3, 17);
/// These commands read a file, or may hand one to a program.
const READERS: [&str; 3] = ["file", "execute_process", "fetchcontent_declare"];
/// These forms of `file()` read nothing.
const NOT_READING: [&str; 5] = ["RELATIVE_PATH", "REAL_PATH", "TO_CMAKE_PATH", "WRITE", "APPEND"];

#[derive(Default)]
pub struct Trace {
    /// Every file that a word of one of the `READERS` may name.
    pub files: BTreeSet<PathBuf>,
    /// Whether git was asked something that an uncommitted edit changes.
    pub asks_for_uncommitted_changes: bool,
}

#[derive(Deserialize)]
struct TracedCommand {
    args: Vec<String>,
    file: PathBuf,
}

impl Trace {
    /// The arguments that make CMake trace. A project without HIP, such as LLVM, gets none: its trace would be huge.
    pub fn arguments(exec: &Executor, tree: &BuildTree) -> Result<Vec<String>> {
        let is_taken = tree.options.argv().iter().any(|word| word.starts_with("--trace"));
        if is_taken || tree.toolchain.hip.is_none() {
            return Ok(Vec::new());
        }
        let version =
            host::version_line(exec, tree.cmake.as_ref())?.and_then(|line| Version::find(&line));
        if version.is_none_or(|version| version.series() < CMAKE_WITH_TRACE) {
            return Ok(Vec::new());
        }
        let redirect = format!("--trace-redirect={}", tree.dir.join(FILE).display());
        Ok(vec!["--trace-expand".to_owned(), "--trace-format=json-v1".to_owned(), redirect])
    }

    /// Reads and deletes the trace. Returns `None` if the run of CMake that began at `started` left no trace.
    pub fn take(exec: &Executor, tree: &BuildTree, started: SystemTime) -> Result<Option<Trace>> {
        let text = files::read(tree.dir.join(FILE))?;
        exec.discard(&tree.dir.join(FILE), Ours::Named)?;
        let Some(text) = text else { return Ok(None) };
        // A file that is newer than the run is a command's output, and one in /proc changes all the time.
        let is_input = |file: &PathBuf| {
            let is_older = file
                .metadata()
                .is_ok_and(|it| it.is_file() && Stamp::of(&it).changed_at() < started);
            is_older && !file.starts_with("/proc") && !file.starts_with("/sys")
        };
        let mut trace = Trace::read(&text, &tree.source);
        trace.files.retain(is_input);
        Ok(Some(trace))
    }

    fn read(text: &str, source: &Path) -> Trace {
        let mut trace = Trace::default();
        // Nearly all of a trace is about variables, and is passed over without being parsed.
        let is_reader = |line: &&str| {
            let command =
                line.rsplit_once("\"cmd\":\"").and_then(|(_, rest)| rest.split('"').next());
            command.is_some_and(|command| READERS.iter().any(|it| command.eq_ignore_ascii_case(it)))
        };
        for line in text.lines().filter(is_reader) {
            let Ok(call) = serde_json::from_str::<TracedCommand>(line) else { continue };
            let args: Vec<&str> = call.args.iter().flat_map(|arg| arg.split(';')).collect();
            if args.first().is_some_and(|verb| NOT_READING.contains(verb)) {
                continue;
            }
            // An argument may be a path with spaces in it, or a line for a shell.
            let words: BTreeSet<&str> = args
                .iter()
                .flat_map(|arg| arg.split([' ', '=', '"', '\'']).chain([*arg]))
                .collect();
            let working_dir = args
                .windows(2)
                .find(|pair| pair[0] == "WORKING_DIRECTORY")
                .map(|pair| Path::new(pair[1]));
            for start in [Some(source), call.file.parent(), working_dir].into_iter().flatten() {
                let meanings = words.iter().map(|word| start.join(word));
                trace.files.extend(meanings.filter(|path| path.is_file()).map(paths::absolute));
            }
            let has =
                |wanted: &str| words.iter().any(|word| word.rsplit('/').next() == Some(wanted));
            trace.asks_for_uncommitted_changes |=
                has("git") && ["--dirty", "diff", "diff-index", "status"].into_iter().any(has);
        }
        trace
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_file_counts_exactly_where_a_command_reads_it() {
        const LINES: &[&str] = &[
            "{\"args\":[\"READ\",\"../a b\",\"x\"],\"cmd\":\"FILE\",\"file\":\"TOP/s/CMakeLists.txt\"}\n",
            "{\"args\":[\"COMMAND\",\"sh\",\"-c\",\"cat TOP/in\"],\"cmd\":\"execute_process\",\"file\":\"/a\"}\n",
            "{\"args\":[\"COMMAND\",\"/bin/git;describe;--dirty\"],\"cmd\":\"execute_process\",\"file\":\"/a\"}\n",
            "{\"args\":[\"APPEND\",\"TOP/out\",\"\\\"cmd\\\":\\\"é\"],\"cmd\":\"file\",\"file\":\"/a\"}\n",
            "{\"args\":[\"X\",\"TOP/out\"],\"cmd\":\"set\",\"file\":\"/a\"}\n",
        ];
        let dir = crate::base::scratch::tree(&[
            ("s/CMakeLists.txt", ""),
            ("a b", ""),
            ("in", ""),
            ("out", ""),
        ]);
        let top = dir.path().canonicalize().unwrap();
        check(texts(LINES, 4), |text| {
            let trace = Trace::read(&text.replace("TOP", top.to_str().unwrap()), "/".as_ref());
            let is_read = |name: &str| trace.files.contains(&top.join(name));
            let found = [is_read("a b"), is_read("in"), trace.asks_for_uncommitted_changes];
            assert_eq!(found, [0, 1, 2].map(|at| text.contains(LINES[at])), "{text}");
            assert!(!is_read("out"));
        });
    }
}
