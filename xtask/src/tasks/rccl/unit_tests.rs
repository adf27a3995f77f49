//! Running RCCL's test binaries.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::flags::ScriptFlags;
use super::switches::SANITIZER;
use crate::base::failure::{Failure, Kind};
use crate::base::{files, paths};
use crate::exec::{Executor, Watch};

const MAIN: &str = "rccl-UnitTests";
/// Its name before ROCm 5.5.
const OLD_MAIN: &str = "UnitTests";
const FIXTURES: &str = "rccl-UnitTestsFixtures";
const DEBUG_FIXTURES: &str = "rccl-UnitTestsFixturesDebug";

pub fn main_binary(build_dir: &Path) -> Option<PathBuf> {
    [MAIN, OLD_MAIN]
        .iter()
        .map(|name| build_dir.join("test").join(name))
        .find(|path| paths::is_executable(path))
}

pub fn run(exec: &Executor, flags: &ScriptFlags, source: &Path, build_dir: &Path) -> Result<()> {
    let filter = (!flags.run_tests_all).then_some("--gtest_filter=AllReduce.*");
    let mut failures = Vec::new();
    let mut help = Vec::new();
    for binary in binaries(exec, flags, source, build_dir)? {
        let mut command = cmd!("{binary} {filter...}");
        command
            .current_dir(build_dir)
            .envs(flags.switches.turn_on(SANITIZER).then_some(("HSA_XNACK", "1")));
        let ended = exec.attempt(command, Watch::default())?;
        let output = ended.digest.tail();
        if !ended.succeeded() {
            failures.push(ended.describe());
            let first_failure = output.lines().find(|line| line.starts_with("[  FAILED  ]"));
            let lines = first_failure
                .map_or_else(|| ended.digest.first_error(), |line| vec![line.to_owned()]);
            failures.extend(lines.iter().map(|line| format!("  {line}")));
            help.extend(ended.digest.hints(&Default::default()));
        } else if filter.is_some() && output.contains("[==========] 0 tests from 0 test") {
            failures
                .push(format!("{} has no test that matches AllReduce.*", paths::name_of(&binary)));
            help.push("use --run_tests_all".to_owned());
        }
    }
    if failures.is_empty() {
        return Ok(());
    }
    Err(Failure {
        help: crate::base::text::unique(help),
        ..Failure::new(Kind::Failed, "the unit tests did not pass").details(failures)
    }
    .into())
}

fn binaries(
    exec: &Executor,
    flags: &ScriptFlags,
    source: &Path,
    build_dir: &Path,
) -> Result<Vec<PathBuf>> {
    let dir = build_dir.join("test");
    let has_debug_fixtures = flags.is_debug()
        && files::text_of(source.join("test/CMakeLists.txt")).contains("FixturesDebug");
    let main = main_binary(build_dir).unwrap_or_else(|| dir.join(MAIN));
    let required = [Some(main.clone()), has_debug_fixtures.then(|| dir.join(DEBUG_FIXTURES))];
    let is_built = |binary: &PathBuf| exec.is_dry_run() || paths::is_executable(binary);
    if let Some(missing) = required.iter().flatten().find(|binary| !is_built(binary)) {
        fail!("{} was not built", missing.display(); "add -t, and do not turn BUILD_TESTS off in --cmake-options");
    }
    let others = [Some(FIXTURES), flags.is_debug().then_some(DEBUG_FIXTURES)];
    let others =
        others.into_iter().flatten().filter(|_| flags.run_tests_all).map(|name| dir.join(name));
    Ok(std::iter::once(main).chain(others.filter(is_built)).collect())
}
