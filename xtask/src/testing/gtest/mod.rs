//! Running a library's GoogleTest programs.

mod filter;
mod flags;
mod program;
mod transcript;

use std::path::Path;

use anyhow::Result;

pub use self::filter::TestFilter;
pub use self::flags::TestFlags;
use self::program::Runner;
pub use self::program::TestProgram;
use super::{Framework, LastFailed, Shard, TestReport};
use crate::base::paths;
use crate::base::text::{join, printable};
use crate::exec::Executor;
use crate::report::Shown;

pub struct TestRun<'a> {
    /// The library's name, for JUnit.
    pub name: &'a str,
    pub build_dir: &'a Path,
    pub programs: Vec<TestProgram>,
    /// These flags are `resolved`.
    pub flags: &'a TestFlags,
    pub is_verbose: bool,
}

/// A test, with the index of its program.
type Test<'a> = (usize, &'a str);

pub fn require_built(exec: &Executor, program: &Path, cure: &str) -> Result<()> {
    if !exec.is_dry_run() && !paths::is_executable(program) {
        fail!("{} was not built", program.display(); "{cure}");
    }
    Ok(())
}

impl TestRun<'_> {
    /// Runs every chosen test, even after one has failed.
    pub fn run(&self, exec: &Executor) -> Result<()> {
        let TestRun { programs, flags, .. } = self;
        let filter = flags.filter.clone().unwrap_or_default();
        let as_argument = Some(filter.to_string()).filter(|text| !text.is_empty());
        let as_argument = as_argument.map(|text| format!("--gtest_filter={text}"));
        if exec.is_dry_run() {
            let own = if flags.list { Some("--gtest_list_tests".to_owned()) } else { as_argument };
            return programs
                .iter()
                .try_for_each(|program| exec.run(program.command(flags, own.clone())));
        }
        let listed =
            programs.iter().map(|program| program.list(exec, flags)).collect::<Result<Vec<_>>>()?;
        if let Some(at) = listed.iter().position(Option::is_none)
            && (flags.list || flags.shard.is_some())
        {
            fail!("{} is no GoogleTest program, so its tests cannot be listed", programs[at].name(); "run it without --list and --shard");
        }
        // The record lies beside the tree, which a build may empty.
        let record = self
            .build_dir
            .with_file_name(format!("xtask-{}-last-failed.json", paths::name_of(self.build_dir)));
        let last_failed = LastFailed::read_from(&record)?;
        let chosen = self.choose(exec, &listed, &filter, &last_failed);
        if flags.list && chosen.is_empty() {
            fail!("no test was found"; "check the filter, which may come from GTEST_FILTER, and the shard");
        } else if flags.list {
            exec.report
                .document(printable(&join(chosen.iter().map(|(_, name)| name), "\n")) + "\n");
            return Ok(());
        }

        let shown = if self.is_verbose { Shown::All } else { Shown::Nothing };
        let runner = Runner { exec, flags, shown, done: 0.into(), total: chosen.len() };
        let (mut ran, mut results) = (Vec::new(), Vec::new());
        for (at, (program, all)) in programs.iter().zip(&listed).enumerate() {
            let own: Vec<&str> =
                chosen.iter().filter(|test| test.0 == at).map(|test| test.1).collect();
            results.push(match all {
                None => runner.run_unlisted(program, as_argument.clone())?,
                Some(_) if own.is_empty() => continue,
                Some(all) => runner.run(program, &own, all)?,
            });
            ran.push(program.path.as_path());
        }
        last_failed.update(exec, &record, ran.into_iter().zip(&results));
        TestReport::new(Framework::GoogleTest, self.name, &results, flags.junit.as_deref())
            .conclude(exec)
    }

    fn choose<'t>(
        &self,
        exec: &Executor,
        listed: &'t [Option<Vec<String>>],
        filter: &TestFilter,
        last_failed: &LastFailed,
    ) -> Vec<Test<'t>> {
        let mut matching = Vec::new();
        for (at, names) in listed.iter().enumerate() {
            matching.extend(
                names
                    .iter()
                    .flatten()
                    .filter(|name| filter.takes(name))
                    .map(|name| (at, name.as_str())),
            );
        }
        let shard = self.flags.shard.unwrap_or(Shard { number: 1, of: 1 });
        let mut chosen: Vec<Test> = shard.of_all(&matching).map(|(_, test)| *test).collect();
        if self.flags.last_failed {
            let failed: Vec<_> =
                self.programs.iter().map(|it| last_failed.tests_of(&it.path)).collect();
            let has_failed = |(at, name): &Test| {
                failed[*at].is_some_and(|names| names.is_empty() || names.contains(*name))
            };
            if chosen.iter().any(has_failed) {
                chosen.retain(has_failed);
            } else {
                exec.report.note("none of these tests failed last time, so all of them run");
            }
        }
        chosen
    }
}
