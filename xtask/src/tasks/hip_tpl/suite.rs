//! llvm-test-suite: updating it, and making sure that it really tests Kokkos.

use std::path::Path;

use anyhow::Result;

use super::local_work;
use crate::base::failure::no_longer_a_refusal;
use crate::base::text::quote;
use crate::base::{files, paths};
use crate::exec::{Executor, Ours};
use crate::host::git::{self, git};

/// The option that turns on the Kokkos tests, and its earlier name.
pub const KOKKOS_SWITCHES: [&str; 2] = ["ENABLE_HIP_KOKKOS_TESTS", "EXTERNAL_HIP_TESTS_KOKKOS"];
const NO_KOKKOS_CURE: &str =
    "the suite needs a ROCm in the externals' hip/ directory, such as a link hip/rocm-6.2.0";

pub fn check_updatable(exec: &Executor, suite: &Path, may_discard: bool) -> Result<()> {
    let shown = quote(suite);
    // A reset from a mere subdirectory would hit the repository around it.
    if git::top_level(exec, suite)? != Some(paths::resolve(suite)) {
        refuse!(
            "{shown} is not the top of a git checkout that this user owns";
            "give --test-suite-src a clone of llvm-test-suite"
        );
    }
    // git fails, and does not just say no, for a branch that follows nothing.
    let follows_a_branch =
        exec.try_read(git(suite, ["rev-parse", "--verify", "@{upstream}"]))?.is_some();
    if !follows_a_branch || git::commit_of(exec, suite, "origin/main")?.is_none() {
        refuse!(
            "{shown} is on no branch that follows origin/main, so it cannot be pulled";
            "run `git -C {shown} checkout main`"
        );
    }
    if !may_discard && let Some(work) = local_work::find(exec, suite)? {
        refuse!("{shown} {}", work.problem; "{}, or add --discard-local-changes", work.cure);
    }
    Ok(())
}

pub fn update(exec: &Executor, suite: &Path, may_discard: bool) -> Result<()> {
    // LLVM took hours, in which somebody may have started to edit.
    check_updatable(exec, suite, may_discard).map_err(no_longer_a_refusal)?;
    // A buildbot master ends a build with SIGKILL, and git's lock files would then stop every later one.
    let mark = local_work::updating_mark(exec, suite)?;
    if mark.exists() {
        let git_dir = mark.parent().unwrap_or(&mark);
        // The maintenance that a pull starts takes the locks under logs/ and objects/.
        let locks = [
            "*.lock",
            "refs/**/*.lock",
            "logs/**/*.lock",
            "objects/*.lock",
            "objects/info/**/*.lock",
        ];
        git::remove_stale_locks(exec, git_dir, &locks)?;
    }
    exec.write(&mark, "")?;
    let reset = exec.run(git(suite, ["reset", "--hard", "origin/main"]));
    // Maintenance in the background would outlive the mark, and a kill would leave its locks for good.
    let mut pull =
        git(suite, ["-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false", "pull"]);
    let updated = reset.and_then(|()| crate::exec::network::run(exec, &mut pull));
    // An update that was interrupted may be half done, and keeps its mark.
    exec.check_interruption()?;
    exec.discard(&mark, Ours::Named).and(updated)
}

pub fn mentions(exec: &Executor, suite: &Path, name: &str) -> Result<bool> {
    let search = ["grep", "--quiet", "--fixed-strings", name, "--", "*CMakeLists.txt", "*.cmake"];
    Ok(git::ask(exec, suite, search).map_err(no_longer_a_refusal)?.is_some())
}

/// Fails unless `test-kokkos` exists and does more than build.
pub fn require_kokkos(exec: &Executor, build_dir: &Path) -> Result<()> {
    let commands = |target: &str| exec.ask(cmd!("ninja -C {build_dir} -t commands {target}"));
    let Some(found) = exec.observe("whether Kokkos was configured", || {
        Ok(commands("build-kokkos")?.zip(commands("test-kokkos")?))
    })?
    else {
        return Ok(());
    };
    if !found.is_some_and(|(building, testing)| {
        testing.lines().any(|command| !building.lines().any(|known| known == command))
    }) {
        fail!("no Kokkos test was configured"; "{NO_KOKKOS_CURE}");
    }
    Ok(())
}

pub fn warn_of_missing_rocm(exec: &Executor, externals: &Path) {
    if !externals.join("hip").is_dir() {
        exec.report.warn(format!(
            "{} has no hip/, so Kokkos may not be configured; {NO_KOKKOS_CURE}",
            externals.display()
        ));
    }
}

pub fn remove_core_dumps(exec: &Executor, externals: &Path) -> Result<()> {
    let is_dump = |name: String| {
        name.strip_prefix("gpucore.")
            .is_some_and(|pid| !pid.is_empty() && pid.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let kokkos = externals.join("hip/managed/kokkos");
    for file in files::files_under(&kokkos)? {
        if !file.is_dir() && is_dump(paths::name_of(&file)) {
            exec.delete(&file, Ours::Listed(&kokkos))?;
        }
    }
    Ok(())
}
