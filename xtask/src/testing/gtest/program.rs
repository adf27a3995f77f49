//! One GoogleTest program: listing its tests, and starting it again after each test that brings it down.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::pattern::{exactly, suite_of};
use super::transcript::{Listing, Place, Transcript};
use crate::base::failure::{Failure, FailureKind};
use crate::base::format::count;
use crate::base::text::unique;
use crate::base::variables::variable;
use crate::base::{parallel, paths};
use crate::exec::{Ended, Executor, Variables, Watch};
use crate::report::Shown;
use crate::testing::{FileResult, Shard, TestFlags, TestOutcome, TestResult};

/// Linux allows an argument 128 KiB, so a longer filter goes through a file.
const LONGEST_FILTER: usize = 100_000;
/// A program may take this long to start, on top of a test's time limit. `rocfft-test` first draws all its tests.
const START_UP: Duration = Duration::from_secs(300);
/// With these variables GoogleTest may exit with 0 and run nothing.
const SILENCING: [&str; 3] = ["GTEST_REPEAT", "GTEST_FLAGFILE", "GTEST_LIST_TESTS"];

pub struct TestProgram {
    pub path: PathBuf,
    /// It runs in this directory.
    pub dir: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Variables,
}

/// What the programs of one run share.
pub struct Runner<'a> {
    pub exec: &'a Executor,
    pub flags: &'a TestFlags,
    pub shown: Shown,
    pub done: AtomicUsize,
    pub total: usize,
}

/// What became of some tests of one program.
#[derive(Default)]
struct Batch {
    tests: Vec<TestResult>,
    /// A failure for which no test is to blame.
    stray_failure: Option<TestResult>,
    hints: Vec<String>,
}

impl TestProgram {
    pub fn name(&self) -> String {
        paths::name_of(&self.path)
    }

    pub fn command(&self, flags: &TestFlags, own: Option<String>) -> Command {
        let (TestProgram { path, dir, arguments, .. }, users) = (self, &flags.arguments);
        let mut command = cmd!("{path} {arguments...} {users...} {own...}");
        self.variables.apply(&mut command).current_dir(dir);
        command
    }

    /// Whether it links GoogleTest, statically or not. An unreadable program is assumed to.
    fn holds_googletest(&self) -> bool {
        let Ok(bytes) = std::fs::read(&self.path) else { return true };
        ["InitGoogleTest", "list_tests"]
            .iter()
            .any(|marker| memchr::memmem::find(&bytes, marker.as_bytes()).is_some())
    }

    /// The tests that are not disabled, or `None` for a program that cannot list them, such as a wrapper script.
    pub fn list(&self, exec: &Executor, flags: &TestFlags) -> Result<Option<Vec<String>>> {
        if !self.holds_googletest() {
            return Ok(None);
        }
        let listing = RefCell::new(Listing::default());
        let follow = |piece: &[u8]| {
            listing.borrow_mut().feed(piece);
            true
        };
        let watch = Watch {
            time_limit: flags.timeout,
            start_up: START_UP,
            divert_to: Some(Path::new("/dev/null")),
            follow: Some(&follow),
            ..Watch::default()
        };
        let mut command = self.command(flags, Some("--gtest_list_tests".to_owned()));
        // The user's own report would otherwise be replaced by a list.
        let ended = exec.attempt(command.env_remove("GTEST_OUTPUT"), watch)?;
        if !ended.succeeded() {
            let message = format!("the tests cannot be listed: {}", ended.describe());
            return Err(Failure { kind: FailureKind::Failed, message, ..ended.failure() }.into());
        }
        let is_disabled =
            |test: &String| test.split(['.', '/']).any(|part| part.starts_with("DISABLED_"));
        let (mut tests, runs_disabled) =
            (unique(listing.into_inner().tests), flags.runs_disabled_tests());
        tests.retain(|test| runs_disabled || !is_disabled(test));
        Ok(Some(tests))
    }
}

impl Runner<'_> {
    /// Runs the `chosen` ones of `all` the program's tests.
    pub fn run(
        &self,
        program: &TestProgram,
        chosen: &[&str],
        all: &[String],
    ) -> Result<FileResult> {
        let (started, of) =
            (Instant::now(), self.flags.test_jobs.map_or(1, |jobs| jobs.0).min(chosen.len()));
        let share = |number| Shard { number, of }.of_all(chosen).map(|(_, test)| *test).collect();
        let shares: Vec<Vec<&str>> = (1..=of).map(share).collect();
        let batches =
            parallel::map(&shares, of, |_, share| self.run_share(program, share.clone(), all));
        let result = file_result(program, started, batches.into_iter().collect::<Result<_>>()?);
        let is_filtered = chosen.len() < all.len();
        Ok(FileResult {
            is_filtered,
            chosen: chosen.iter().map(|test| (*test).to_owned()).collect(),
            ..result
        })
    }

    /// Starts a program that cannot list its tests once, with the user's `filter`.
    pub fn run_unlisted(
        &self,
        program: &TestProgram,
        filter: Option<String>,
    ) -> Result<FileResult> {
        let (started, mut batch) = (Instant::now(), Batch::default());
        let is_filtered = filter.is_some();
        let transcript = self.start(program, filter, &[], &mut batch)?;
        if batch.tests.is_empty() && batch.stray_failure.is_none() && !transcript.counts_no_pass {
            let name = program.name();
            self.exec.report.warn(format!(
                "{name} reports no GoogleTest results, so only its status was checked"
            ));
            batch.tests.push(TestResult::new(
                "",
                TestOutcome::Passed,
                started.elapsed().as_secs_f64(),
                "",
                "",
            ));
        }
        Ok(FileResult { is_filtered, ..file_result(program, started, vec![batch]) })
    }

    fn run_share(
        &self,
        program: &TestProgram,
        mut left: Vec<&str>,
        all: &[String],
    ) -> Result<Batch> {
        let mut batch = Batch::default();
        while !left.is_empty() {
            let mut filter = format!("--gtest_filter={}", exactly(&left, all));
            let mut scratch = None;
            if filter.len() > LONGEST_FILTER {
                let dir = scratch.insert(self.exec.scratch_dir(&[("flags", &filter)])?);
                filter = format!("--gtest_flagfile={}", dir.path().join("flags").display());
            }
            let (reported_before, left_before) = (batch.tests.len(), left.len());
            let mut transcript = self.start(program, Some(filter), &left, &mut batch)?;
            let reported: HashSet<&str> =
                batch.tests[reported_before..].iter().map(|test| &*test.name).collect();
            left.retain(|test| !reported.contains(test));
            if !left.is_empty() && variable("GTEST_OUTPUT").is_some() {
                batch.hints.push(
                    "use --junit: GTEST_OUTPUT lacks the tests up to the last crash".to_owned(),
                );
            }
            if left.len() == left_before {
                let problem =
                    format!("{} never started, such as {}", count(left.len(), "test"), left[0]);
                let failure = TestResult::new(
                    "",
                    TestOutcome::Crashed,
                    0.0,
                    &problem,
                    &transcript.last_output(),
                );
                batch.stray_failure.get_or_insert(failure);
                batch.hints.extend(unset_silencing_variables());
                break;
            }
        }
        Ok(batch)
    }

    /// Runs one process for the `expected` tests, and adds what became of them to `batch`.
    fn start(
        &self,
        program: &TestProgram,
        filter: Option<String>,
        expected: &[&str],
        batch: &mut Batch,
    ) -> Result<Transcript> {
        // A program that lists no tests may never say that it has started.
        let start_up = if expected.is_empty() { Duration::ZERO } else { START_UP };
        let (ended, mut transcript) = self.follow(program.command(self.flags, filter), start_up)?;
        transcript.fail_broken_suites().iter().for_each(|test| self.show_failure(test));
        let has_failed_test = transcript.finished.iter().any(|test| test.outcome.is_failure());
        batch.tests.append(&mut transcript.finished);
        if !ended.succeeded() {
            batch.hints.extend(ended.summary.hints(&Default::default()));
        }
        // A program that reports nothing is left to the caller, who knows whether it should have.
        let is_silent = !transcript.has_begun && ended.succeeded();
        let status = ended.status.code().filter(|_| !ended.timed_out);
        let is_explained = match status {
            Some(0) => has_failed_test || !transcript.counts_failure,
            Some(1) => has_failed_test,
            _ => false,
        };
        let is_at_end = transcript.place == Place::End;
        if (is_at_end && is_explained)
            || (is_silent
                && transcript.place == Place::BetweenTests
                && unset_silencing_variables().is_empty())
        {
            return Ok(transcript);
        }

        let outcome = if ended.timed_out { TestOutcome::TimedOut } else { TestOutcome::Crashed };
        let output = transcript.last_output();
        let mut problem = ended.describe();
        let blamed: Vec<&str> = match &transcript.place {
            Place::Test(name) => vec![name],
            Place::SuiteSetUp(suite) => {
                problem += " in the suite's set-up";
                expected.iter().copied().filter(|test| suite_of(test) == suite).collect()
            }
            Place::BetweenTests | Place::End => Vec::new(),
        };
        if transcript.counts_failure && !has_failed_test {
            problem = "a test failed in a suite's set-up or tear-down".to_owned();
        } else if ended.succeeded() {
            problem += " before its summary";
            batch.hints.extend(unset_silencing_variables());
        }
        if let Some(last_words) =
            output.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("[  "))
        {
            problem += &format!(", after saying: {:.200}", last_words.trim());
        }
        let failure =
            |name| TestResult::new(name, outcome, transcript.seconds_here(), &problem, &output);
        if blamed.is_empty() {
            // Its cause may lie anywhere in the output.
            let output = ended.summary.tail();
            self.exec.report.recall(&output, self.shown);
            batch.stray_failure.get_or_insert(TestResult::new("", outcome, 0.0, &problem, &output));
        } else {
            self.show_failure(&failure(blamed[0]));
        }
        self.done.fetch_add(blamed.len(), Ordering::Relaxed);
        batch.tests.extend(blamed.into_iter().map(failure));
        Ok(transcript)
    }

    fn follow(&self, command: Command, start_up: Duration) -> Result<(Ended, Transcript)> {
        let transcript = RefCell::new(Transcript::default());
        // Quick tests may all end before the first output is read, and the time left is told from their pace.
        self.exec.report.progress(self.done.load(Ordering::Relaxed), self.total, "");
        let follow = |piece: &[u8]| {
            let transcript = &mut *transcript.borrow_mut();
            let before = transcript.finished.len();
            let has_moved_on = transcript.feed(piece);
            let new = &transcript.finished[before..];
            new.iter().for_each(|test| self.show_failure(test));
            let done = self.done.fetch_add(new.len(), Ordering::Relaxed) + new.len();
            if let (true, Place::Test(name)) = (has_moved_on, &transcript.place) {
                self.exec.report.progress(done, self.total.max(done + 1), name);
            }
            has_moved_on
        };
        // Of programs that run side by side, each one's output is shown whole once it has ended.
        let is_alone = self.flags.test_jobs.is_none_or(|jobs| jobs.0 == 1);
        let scratch = if is_alone { None } else { Some(self.exec.scratch_dir(&[])?) };
        let held = scratch.as_ref().map(|dir| dir.path().join("output"));
        let watch = Watch {
            time_limit: self.flags.timeout,
            start_up,
            divert_to: held.as_deref(),
            shown: self.shown,
            follow: Some(&follow),
            ends_leftovers: true,
            ..Watch::default()
        };
        let ended = self.exec.attempt(command, watch);
        held.iter().for_each(|file| self.exec.report.replay(file, self.shown));
        Ok((ended?, transcript.into_inner()))
    }

    fn show_failure(&self, test: &TestResult) {
        self.exec.report.recall(&test.failure_text(), self.shown);
    }
}

fn unset_silencing_variables() -> Vec<String> {
    let set = SILENCING.into_iter().filter(|name| variable(name).is_some());
    set.map(|name| format!("unset {name}")).collect()
}

fn file_result(program: &TestProgram, started: Instant, mut batches: Vec<Batch>) -> FileResult {
    let tests = batches.iter_mut().flat_map(|batch| batch.tests.drain(..)).collect();
    let mut result = FileResult::of_tests(&program.name(), started.elapsed().as_secs_f64(), tests);
    if let Some(stray) = batches.iter().find_map(|batch| batch.stray_failure.as_ref()) {
        stray.failures.iter().for_each(|it| result.fail(stray.outcome, &it.message, &it.output));
    }
    FileResult { hints: batches.into_iter().flat_map(|batch| batch.hints).collect(), ..result }
}
