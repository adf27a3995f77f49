//! The verdict on a matrix, and the switches that make it stricter.

use std::collections::BTreeSet;

use anyhow::Result;

use super::cell::{Cell, CellResult, Status};
use super::state::Matrix;
use crate::base::format::count;
use crate::base::text::{join, unique};
use crate::tasks::fbgemm::fit::public;
use crate::tasks::fbgemm::testing::GpuFlags;
use crate::testing::{TestOutcome, flaky_tests, some_of};

#[derive(clap::Args, Clone, Copy)]
pub struct Gate {
    #[command(flatten)]
    pub gpu: GpuFlags,
    /// Fail if a cell has no wheel
    #[arg(long)]
    fail_on_unavailable: bool,
    /// Fail if a test passed only on a retry
    #[arg(long)]
    fail_on_flaky: bool,
}

impl Gate {
    /// Decides whether an earlier pass with the same inputs spares its cell another run.
    pub fn keeps(self, pass: &CellResult, may_have_gpu: bool) -> bool {
        let is_too_flaky =
            self.fail_on_flaky && pass.files.iter().any(|file| file.outcome == TestOutcome::Flaky);
        let wants_gpu = pass.lacks_gpu() && (may_have_gpu || !self.gpu.is_waived());
        !pass.may_hide_a_failure && !is_too_flaky && !wants_gpu
    }

    /// Fails unless something passed and nothing is bad. `tally` counts the cells.
    pub fn check(self, matrix: &Matrix, cells: &[(Cell, CellResult)], tally: &str) -> Result<()> {
        let named = |is_meant: &dyn Fn(&Cell, &CellResult) -> bool| -> Vec<String> {
            let meant = cells.iter().filter(|(cell, result)| is_meant(cell, result));
            meant.map(|(cell, _)| cell.name()).collect()
        };
        if cells.iter().any(|(_, result)| result.status.is_bad()) {
            fail!(
                "the matrix did not pass: {tally}";
                "run the same `matrix fbgemm` command again to retry all but the passed cells"
            );
        }
        if !cells.iter().any(|(_, result)| result.status == Status::Passed) {
            fail!("no cell has wheels, so nothing was tested"; "check the channels, the versions and --index");
        }
        let versions = cells.iter().filter_map(|(_, result)| result.versions.as_ref());
        let releases = unique(versions.map(|pair| public(&pair.fbgemm)));
        if releases.len() > 1 {
            fail!(
                "the cells did not test one release, but FBGEMM {}", join(releases, " and ");
                "run the shards again, with the version in the command"
            );
        }
        let wheels = cells.iter().filter_map(|(_, result)| result.wheel.as_ref());
        let wheels: BTreeSet<_> = wheels.map(|wheel| (&wheel.name, &wheel.digest)).collect();
        if let Some(((name, _), _)) =
            wheels.iter().zip(wheels.iter().skip(1)).find(|(one, next)| one.0 == next.0)
        {
            fail!("the cells tested two different builds of {name}"; "run the shards again, all with the same wheels");
        }
        let doubtful = named(&|_, result| result.may_hide_a_failure);
        if !doubtful.is_empty() {
            fail!(
                "an earlier release called a file of {} flaky, which may hide a failure", some_of(&doubtful);
                "run the same `matrix fbgemm` command again, which repeats only such cells"
            );
        }
        let unavailable = named(&|_, result| result.status == Status::Unavailable);
        if self.fail_on_unavailable && !unavailable.is_empty() {
            fail!(
                "there is no wheel for {}", some_of(&unavailable);
                "publish it, or leave the cell out with --exclude"
            );
        }
        // A shard cannot tell whether another has tested a version.
        let is_whole = cells.len() == matrix.cells.len();
        let is_tested = |version: &&String| {
            let mut passed = cells.iter().filter(|(_, result)| result.status == Status::Passed);
            passed.any(|(cell, _)| cell.versions().contains(version))
        };
        if is_whole && let Some(version) = matrix.named.iter().find(|it| !is_tested(it)) {
            fail!(
                "{version} was asked for, and none of its cells has wheels";
                "publish them, or leave that version out"
            );
        }
        let without_gpu = named(&|cell, result| {
            let is_cpu = !cell.variant.build().variant.uses_gpu();
            result.status == Status::Passed
                && (result.lacks_gpu() || (is_cpu && self.gpu.insister().is_some()))
        });
        if !self.gpu.is_waived() && !without_gpu.is_empty() {
            fail!(
                "a GPU is required, and there was none in {}", some_of(&without_gpu);
                "run the same `matrix fbgemm` command where there is one; --allow-missing-gpus accepts such cells"
            );
        }
        let flaky = unique(cells.iter().flat_map(|(_, result)| flaky_tests(&result.files)));
        if self.fail_on_flaky && !flaky.is_empty() {
            fail!("{} passed only on a retry: {}", count(flaky.len(), "test"), some_of(&flaky));
        }
        Ok(())
    }
}
