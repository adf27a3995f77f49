//! Starting pytest, and hearing from `plugin.py` what became of each test.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use serde::Deserialize;

use super::selection::TestFile;
use crate::base::files;
use crate::base::text::join;
use crate::exec::{Ended, Executor, Ours, Watch};
use crate::python::Environment;
use crate::testing::TestResult;

const PLUGIN: &str = "xtask_results";
const UPSTREAMS_ARGUMENTS: &[&str] = &[
    "-v",
    "-rsxfE",
    "-s",
    "-W",
    "ignore::pytest.PytestCollectionWarning",
    "-W",
    "ignore::DeprecationWarning",
];

pub struct Pytest<'a> {
    environment: &'a Environment,
    variables: Vec<(&'static str, String)>,
    users_arguments: &'a [String],
    pub scratch: PathBuf,
    started: AtomicUsize,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum PluginEvent {
    Uncollected(TestResult),
    FoundIn(PathBuf),
    ErrorIn(PathBuf),
    Selected { file: PathBuf, name: String },
    Started(String),
    Finished(TestResult),
    Noticed(Notice),
    Ended { selected: usize },
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    /// pytest blames the last test of a class or a file, whichever test was the cause.
    FailedTeardown,
    /// An option such as `-k` left tests out.
    Filter,
}

/// A session is what one pytest process did.
#[derive(Default)]
pub struct Session {
    pub process: Ended,
    /// These files and classes skipped themselves, or could not be imported.
    pub uncollected: Vec<TestResult>,
    /// These files have tests, whether or not any was selected.
    pub with_tests: BTreeSet<PathBuf>,
    pub with_errors: BTreeSet<PathBuf>,
    pub selected: Vec<(PathBuf, String)>,
    pub finished: Vec<TestResult>,
    pub unfinished: Vec<String>,
    pub notices: BTreeSet<Notice>,
    /// pytest meant to run this many tests. It is `None` if pytest did not reach its end.
    pub planned: Option<usize>,
}

impl Session {
    /// A line that was cut short is passed over, and the session then lacks its end.
    fn read(process: Ended, events: &str) -> Session {
        let mut session = Session { process, ..Session::default() };
        for event in events.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match event {
                PluginEvent::Uncollected(result) => session.uncollected.push(result),
                PluginEvent::FoundIn(file) => drop(session.with_tests.insert(file)),
                PluginEvent::ErrorIn(file) => drop(session.with_errors.insert(file)),
                PluginEvent::Selected { file, name } => session.selected.push((file, name)),
                PluginEvent::Started(name) => session.unfinished.push(name),
                PluginEvent::Finished(result) => {
                    session.unfinished.retain(|name| *name != result.name);
                    session.finished.push(result);
                }
                PluginEvent::Noticed(notice) => drop(session.notices.insert(notice)),
                PluginEvent::Ended { selected } => session.planned = Some(selected),
            }
        }
        session
    }

    /// Checks that every selected test ran, and that the process then ended by itself.
    pub fn is_complete(&self) -> bool {
        self.planned.is_some_and(|planned| self.finished.len() >= planned)
            && matches!(self.process.status.code(), Some(0 | 1 | 5))
            && !self.process.timed_out
    }
}

impl<'a> Pytest<'a> {
    pub fn prepare(
        exec: &Executor,
        environment: &'a Environment,
        variables: &[(&'static str, &str)],
        users_arguments: &'a [String],
    ) -> Result<Self> {
        let scratch = environment.prefix.join(".xtask-tests");
        exec.discard(&scratch, Ours::Named)?;
        exec.write(&scratch.join(format!("{PLUGIN}.py")), include_str!("plugin.py"))?;
        let mut variables: Vec<_> =
            variables.iter().map(|(name, value)| (*name, value.to_string())).collect();
        let path = environment.variable("PYTHONPATH").into_iter();
        variables.push(("PYTHONPATH", join(path.chain([scratch.display().to_string()]), ":")));
        let started = AtomicUsize::new(0);
        Ok(Pytest { environment, variables, users_arguments, scratch, started })
    }

    /// Runs the tests of `file` that are in `only`, or all of them if `only` is empty.
    pub fn run(
        &self,
        exec: &Executor,
        file: &TestFile,
        only: &[String],
        watch: Watch,
    ) -> Result<Session> {
        let mut arguments = file.arguments();
        if !only.is_empty() {
            let listing = self.new_name("json");
            exec.write(&listing, serde_json::to_string(only)?)?;
            arguments.push(format!("--xtask-only={}", listing.display()).into());
        }
        self.start(exec, &file.dir, arguments, watch)
    }

    /// Finds the tests of `files`, which share a directory, and runs none.
    pub fn collect(&self, exec: &Executor, files: &[&TestFile], watch: Watch) -> Result<Session> {
        let mut arguments = vec!["--collect-only".into()];
        arguments.extend(files.iter().flat_map(|file| file.arguments()));
        self.start(exec, &files[0].dir, arguments, watch)
    }

    /// Each name is new, so that no process reads what an earlier one left.
    pub fn new_name(&self, ending: &str) -> PathBuf {
        self.scratch.join(format!("{}.{ending}", self.started.fetch_add(1, Ordering::Relaxed)))
    }

    fn start(
        &self,
        exec: &Executor,
        dir: &Path,
        arguments: Vec<OsString>,
        watch: Watch,
    ) -> Result<Session> {
        let events = self.new_name("jsonl");
        let mut command = self.environment.python();
        command
            .current_dir(dir)
            .envs(self.variables.iter().cloned())
            .args(["-m", "pytest", "-p", PLUGIN])
            .args(UPSTREAMS_ARGUMENTS)
            .arg(format!("--xtask-events={}", events.display()))
            .args(["-o", &format!("cache_dir={}", events.with_extension("cache").display())])
            .args(arguments)
            .args(self.users_arguments);
        let process = exec.attempt(command, watch)?;
        Ok(Session::read(process, &files::read_or_empty(&events)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_session_is_complete_only_with_its_end_and_all_its_tests() {
        const FINISHED: &str =
            "{\"finished\": {\"name\": \"a\", \"outcome\": \"passed\", \"seconds\": 0}}\n";
        const ENDED: &str = "{\"ended\": {\"selected\": 2}}\n";
        const PIECES: &[&str] =
            &[FINISHED, ENDED, "{\"started\": \"a\"}\n", "{\"ended\": {\"sel\n", "\n"];
        check(texts(PIECES, 6), |events| {
            assert_eq!(
                Session::read(Ended::default(), &events).is_complete(),
                events.contains(ENDED) && events.matches(FINISHED).count() >= 2
            );
        });
    }
}
