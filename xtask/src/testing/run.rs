//! One run of a build's tests: choosing among them, running them, and giving the verdict.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ctest::CtestRun;
use super::gtest::{Runner, TestProgram};
use super::{FileResult, Framework, LastFailed, Shard, TestFlags, TestReport};
use crate::base::paths;
use crate::base::text::{join, printable};
use crate::exec::{Executor, Variables};
use crate::report::Shown;

pub struct TestRun<'a> {
    /// The library's name, for JUnit.
    pub name: &'a str,
    pub build_dir: &'a Path,
    /// These flags are `resolved`.
    pub flags: &'a TestFlags,
    pub is_verbose: bool,
}

/// A test, with the index of its program.
type Test<'a> = (usize, &'a str);

impl TestRun<'_> {
    /// Runs every chosen test, even after one has failed.
    pub fn googletest(&self, exec: &Executor, programs: &[TestProgram]) -> Result<()> {
        let flags = self.flags;
        let filter = flags.filter.as_ref().map(ToString::to_string).filter(|text| !text.is_empty());
        let as_argument = filter.map(|text| format!("--gtest_filter={text}"));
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
        let names = programs
            .iter()
            .zip(&listed)
            .map(|(program, all)| (&*program.path, all.as_deref().unwrap_or_default()));
        let chosen = self.choose(exec, &Vec::from_iter(names))?;
        if flags.list {
            return list(exec, &chosen);
        }
        let runner =
            Runner { exec, flags, shown: self.shown(), done: 0.into(), total: chosen.len() };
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
        self.conclude(exec, Framework::GoogleTest, &ran, &results)
    }

    pub fn ctest(&self, exec: &Executor, variables: Variables) -> Result<()> {
        let ctest = CtestRun { exec, dir: self.build_dir, flags: self.flags, variables };
        if exec.is_dry_run() {
            return exec.run(ctest.command(&[]));
        }
        let all = ctest.list()?;
        let labelled = ctest.labelled(&all)?;
        let chosen = self.choose(exec, &[(self.build_dir, &labelled)])?;
        if self.flags.list {
            return list(exec, &chosen);
        }
        let names: Vec<&str> = chosen.iter().map(|test| test.1).collect();
        let result =
            (!names.is_empty()).then(|| ctest.run(&names, &all, self.shown())).transpose()?;
        self.conclude(exec, Framework::CTest, &[self.build_dir], result.as_slice())
    }

    fn shown(&self) -> Shown {
        if self.is_verbose { Shown::All } else { Shown::Nothing }
    }

    /// The record lies beside the tree, which a build may empty.
    fn record(&self) -> PathBuf {
        self.build_dir
            .with_file_name(format!("xtask-{}-last-failed.json", paths::name_of(self.build_dir)))
    }

    /// `listed` has each program with the names of its tests.
    fn choose<'t>(
        &self,
        exec: &Executor,
        listed: &[(&Path, &'t [String])],
    ) -> Result<Vec<Test<'t>>> {
        let (filter, last_failed) =
            (self.flags.filter.clone().unwrap_or_default(), LastFailed::read_from(&self.record())?);
        let mut matching = Vec::new();
        for (at, (_, names)) in listed.iter().enumerate() {
            matching.extend(
                names.iter().filter(|name| filter.takes(name)).map(|name| (at, name.as_str())),
            );
        }
        let shard = self.flags.shard.unwrap_or(Shard { number: 1, of: 1 });
        let mut chosen: Vec<Test> = shard.of_all(&matching).map(|(_, test)| *test).collect();
        if self.flags.last_failed {
            let failed: Vec<_> =
                listed.iter().map(|(program, _)| last_failed.tests_of(program)).collect();
            let has_failed = |(at, name): &Test| {
                failed[*at].is_some_and(|names| names.is_empty() || names.contains(*name))
            };
            if chosen.iter().any(has_failed) {
                chosen.retain(has_failed);
            } else {
                exec.report.note("none of these tests failed last time, so all of them run");
            }
        }
        Ok(chosen)
    }

    fn conclude(
        &self,
        exec: &Executor,
        framework: Framework,
        ran: &[&Path],
        results: &[FileResult],
    ) -> Result<()> {
        let record = self.record();
        LastFailed::read_from(&record)?.update(exec, &record, ran.iter().copied().zip(results));
        TestReport::new(framework, self.name, results, self.flags.junit.as_deref()).conclude(exec)
    }
}

fn list(exec: &Executor, chosen: &[Test]) -> Result<()> {
    if chosen.is_empty() {
        fail!("no test was found"; "check the filter, which may come from GTEST_FILTER, and the shard");
    }
    exec.report.document(printable(&join(chosen.iter().map(|(_, name)| name), "\n")) + "\n");
    Ok(())
}
