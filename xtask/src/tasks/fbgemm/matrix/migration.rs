//! Brings a cell's result from the first release, which stored less, into the present form.

use super::cell::{Cell, CellResult};
use crate::base::format::date;
use crate::tasks::fbgemm::testing::{Installed, Provenance};
use crate::testing::{Counts, FileResult, TestOutcome};

/// Upgrades an old result, and fills in the fields that no release stores.
pub fn migrate(mut result: CellResult, cell: &Cell) -> CellResult {
    // The first release had no provenance, and told of a missing GPU only in these words.
    if result.provenance.is_none() && result.detail == "it ran without a GPU" {
        let versions = result.versions.clone().unwrap_or_default();
        let installed = Installed {
            fbgemm: versions.fbgemm,
            build: cell.variant.build().to_string(),
            torch: versions.torch,
            python: result.python.as_ref().unwrap_or(&cell.python.number).to_string(),
            gpu: None,
            lacks_gpu: true,
        };
        let (host, date) = ("unknown".to_owned(), date(result.ended));
        let installed = Some(installed);
        result.provenance =
            Some(Provenance { commit: None, has_changes: false, host, date, installed });
    }
    for file in &mut result.files {
        file.counts = if file.tests.is_empty() {
            counts_in_summary(file)
        } else {
            Counts::of_tests(&file.tests)
        };
    }
    // The first release also called a file flaky in which a subtest always failed.
    result.may_hide_a_failure =
        result.files.iter().any(|file| file.outcome == TestOutcome::Flaky && file.tests.is_empty());
    result
}

/// The first release stored no tests, only pytest's own line, such as `3 passed, 1 skipped`.
fn counts_in_summary(file: &FileResult) -> Counts {
    let mut counts = Counts::default();
    for (number, word) in file.summary.split(", ").filter_map(|part| part.split_once(' ')) {
        let outcome = match word {
            "passed" => TestOutcome::Passed,
            "skipped" => TestOutcome::Skipped,
            "failed" if file.outcome == TestOutcome::Flaky => TestOutcome::Flaky,
            "failed" => TestOutcome::Failed,
            _ => continue,
        };
        counts.add(outcome, number.parse::<u32>().unwrap_or(0) as usize);
    }
    counts
}

#[test]
fn an_old_result_keeps_its_counts_and_its_lack_of_a_gpu() {
    let old = r#"{"status": "passed", "inputs": "", "seconds": 1, "ended": 0,
        "detail": "it ran without a GPU", "files": [
        {"name": "a", "outcome": "passed", "seconds": 1, "summary": "3 passed, 1 skipped", "output": ""}]}"#;
    let cell = Cell { python: "3.12".parse().unwrap(), variant: "rocm".parse().unwrap() };
    let result = migrate(serde_json::from_str(old).unwrap(), &cell);
    assert_eq!(result.word(), "passed, no GPU");
    assert_eq!(Counts::of_files(&result.files).to_string(), "3 passed, 1 skipped");
}
