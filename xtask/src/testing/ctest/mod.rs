//! Listing the tests that CTest knows in a build tree, and running some of them.

mod output;

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

pub use self::output::follow;
use super::{FileResult, TestFlags, TestOutcome};
use crate::base::format::count;
use crate::base::text::{join, unique};
use crate::exec::{Executor, Variables};
use crate::report::Shown;

pub(super) struct CtestRun<'a> {
    pub exec: &'a Executor,
    pub dir: &'a Path,
    pub flags: &'a TestFlags,
    pub variables: Variables,
}

#[derive(Deserialize)]
struct Listing {
    tests: Vec<ListedTest>,
}

#[derive(Deserialize)]
pub(super) struct ListedTest {
    name: String,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

impl ListedTest {
    fn property(&self, name: &str) -> &Value {
        self.properties.iter().find(|it| it.name == name).map_or(&Value::Null, |it| &it.value)
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        self.property("LABELS").as_array().into_iter().flatten().filter_map(Value::as_str)
    }
}

impl CtestRun<'_> {
    fn ctest(&self, arguments: &[String]) -> Command {
        let mut command = cmd!("ctest {arguments...}");
        self.variables.apply(&mut command).current_dir(self.dir);
        command
    }

    pub fn command(&self, selection: &[String]) -> Command {
        let TestFlags { timeout, test_jobs, arguments, .. } = self.flags;
        let mut own = vec!["-j".to_owned(), test_jobs.map_or(1, |jobs| jobs.0).to_string()];
        own.extend(
            timeout
                .iter()
                .flat_map(|limit| ["--timeout".to_owned(), limit.as_secs_f64().to_string()]),
        );
        self.ctest(&[&own, selection, arguments].concat())
    }

    /// All the tests, in the order of their numbers.
    pub fn list(&self) -> Result<Vec<ListedTest>> {
        let said = self.exec.read(self.ctest(&["--show-only=json-v1".to_owned()]))?;
        // A project's own test scripts may print something first.
        let json = said.find("{\n").map_or("", |start| &said[start..]);
        Ok(serde_json::from_str::<Listing>(json)
            .context("cannot read CTest's list of tests")?
            .tests)
    }

    /// The names of the tests that are not disabled and have one of the labels that were asked for.
    pub fn labelled(&self, all: &[ListedTest]) -> Result<Vec<String>> {
        let wanted = &self.flags.labels;
        let has = |test: &ListedTest, label: &str| {
            test.labels().any(|own| own.eq_ignore_ascii_case(label))
        };
        if let Some(label) = wanted.iter().find(|label| !all.iter().any(|test| has(test, label))) {
            let known = unique(all.iter().flat_map(ListedTest::labels));
            let known = if known.is_empty() { "none".to_owned() } else { join(known, ", ") };
            fail!("no test has the label {label}"; "this build's labels are: {known}");
        }
        let is_wanted = |test: &&ListedTest| {
            *test.property("DISABLED") != true
                && (wanted.is_empty() || wanted.iter().any(|label| has(test, label)))
        };
        Ok(unique(all.iter().filter(is_wanted).map(|test| test.name.clone())))
    }

    /// CTest adds the tests that set up the chosen ones' fixtures.
    pub fn run(&self, chosen: &[&str], all: &[ListedTest], shown: Shown) -> Result<FileResult> {
        let is_chosen: HashSet<&str> = chosen.iter().copied().collect();
        let numbers = (1..).zip(all).filter(|(_, test)| is_chosen.contains(&*test.name));
        // The three zeros are an empty range, after which single numbers follow. CTest drops the file's last byte.
        let numbers = format!("0,0,0,{}\n", join(numbers.map(|(number, _)| number), ","));
        let scratch = self.exec.scratch_dir(&[("numbers", &numbers)])?;
        let selection = ["-I".to_owned(), scratch.path().join("numbers").display().to_string()];
        let mut result = follow(self.exec, "ctest", self.command(&selection), shown)?;
        let reported: HashSet<&str> = result.tests.iter().map(|test| &*test.name).collect();
        let left: Vec<_> = chosen.iter().filter(|test| !reported.contains(*test)).collect();
        if let (Some(first), false) = (left.first(), result.is_cut_short) {
            let problem = format!("{} never started, such as {first}", count(left.len(), "test"));
            result.fail(TestOutcome::Crashed, &problem, "");
        }
        let chosen: Vec<String> = chosen.iter().map(|test| (*test).to_owned()).collect();
        Ok(FileResult { is_filtered: chosen.len() < all.len(), chosen, ..result })
    }
}
