//! A matrix's results as a grid, JUnit XML and Markdown, and the verdict on them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::cell::{Cell, CellResult, Status};
use super::gate::Gate;
use super::grid::Grid;
use super::page;
use super::state::{Matrix, OutDir};
use crate::base::format::table;
use crate::base::text::join;
use crate::exec::Executor;
use crate::report::markup::{escape_markdown, markdown_table};
use crate::tasks::fbgemm::environment::enter_command;
use crate::testing::junit::{self, JunitSuite};
use crate::testing::{Counts, FileResult, TestOutcome, flaky_tests, some_of};

pub struct MatrixReport<'a> {
    pub matrix: &'a Matrix,
    pub out: &'a OutDir,
    pub cells: Vec<(Cell, CellResult)>,
}

impl MatrixReport<'_> {
    /// Shows and writes everything, and then gives the verdict.
    pub fn conclude(&self, exec: &Executor, gate: Gate, junit_file: Option<&Path>) -> Result<()> {
        let grid = Grid::new(self.matrix, &self.cells).as_text();
        let details = self.details();
        let text = format!("{}\n{}{}", table(&grid), table(&details), self.remarks());
        exec.report.result(&text, &self.json());
        let markdown = self.markdown(&grid, &details);
        exec.report.markdown(&markdown);

        let page_file = self.out.0.join("index.html");
        exec.write(&page_file, page::render(self.matrix, self.out, &self.cells, &self.tally()))?;
        exec.write(&self.out.0.join("summary.md"), markdown)?;
        let files: Vec<_> = self.cells.iter().map(|(_, result)| files_of(result)).collect();
        let suites = self.cells.iter().zip(&files).map(|((cell, result), files)| JunitSuite {
            name: cell.name(),
            properties: result.facts(),
            files,
        });
        let suites: Vec<_> = suites.collect();
        let xml = junit::render(&suites)?;
        exec.write(&self.out.0.join("junit.xml"), &xml)?;
        if let Some(file) = junit_file {
            exec.write_users_file(file, &xml)?;
        }
        exec.report.fact("cells", self.tally());
        exec.report.fact("report", page_file.display());

        exec.check_interruption()?;
        gate.check(self.matrix, &self.cells, &self.tally())
    }

    fn tally(&self) -> String {
        let mut counts = BTreeMap::new();
        for (_, result) in &self.cells {
            *counts.entry((result.status, result.doubts())).or_insert(0) += 1;
        }
        let part = |((status, doubts), count): ((Status, Vec<&str>), usize)| {
            let doubts =
                if doubts.is_empty() { String::new() } else { format!(" ({})", doubts.join(", ")) };
            format!("{count} {}{doubts}", status.word().to_lowercase())
        };
        join(counts.into_iter().map(part), ", ")
    }

    /// A row for each cell, and a column for each fact that one of them has.
    fn details(&self) -> Vec<Vec<String>> {
        let facts: Vec<BTreeMap<_, _>> =
            self.cells.iter().map(|(_, result)| result.facts().into_iter().collect()).collect();
        let mut labels = vec!["FBGEMM", "torch", "Python", "GPU", "commit", "host", "date"];
        labels.retain(|label| facts.iter().any(|known| known.contains_key(label)));
        let mut rows =
            vec![["cell", "tests"].iter().chain(&labels).map(ToString::to_string).collect()];
        for ((cell, result), known) in self.cells.iter().zip(&facts) {
            let mut row = vec![cell.name(), Counts::of_files(&result.files).with_skipped()];
            row.extend(labels.iter().map(|label| known.get(label).cloned().unwrap_or_default()));
            rows.push(row);
        }
        rows
    }

    fn json(&self) -> Value {
        let entry = |(cell, result): &(Cell, CellResult)| {
            json!({
                "name": cell.name(),
                "python": cell.python,
                "variant": cell.variant.to_string(),
                "tests": Counts::of_files(&result.files),
                "lacks_gpu": result.lacks_gpu(),
                "result": result,
            })
        };
        json!({"cells": self.cells.iter().map(entry).collect::<Vec<_>>()})
    }

    /// Lists the cells that have details or flaky tests, each with that text.
    fn notable(&self) -> impl Iterator<Item = (&Cell, &CellResult, String)> {
        self.cells.iter().filter_map(|(cell, result)| {
            let mut lines: Vec<String> = result.detail.lines().map(str::to_owned).collect();
            let flaky = flaky_tests(&result.files);
            if !flaky.is_empty() {
                lines.push(format!("flaky: {}", some_of(&flaky)));
            }
            let said = lines.join("\n");
            (!said.is_empty()).then_some((cell, result, said))
        })
    }

    fn remarks(&self) -> String {
        let mut text = String::new();
        for (cell, result, said) in self.notable() {
            let said = said.replace('\n', "\n  ");
            text += &format!("\n{} {}: {said}\n", cell.name(), result.status.word());
            let (log, environment) = (self.out.log(cell), self.out.environment(cell));
            if result.status.is_bad() && log.exists() {
                text += &format!("  log: {}\n", log.display());
            }
            if environment.exists() {
                text += &format!("  to enter it: {}\n", enter_command(&environment));
            }
        }
        text
    }

    fn markdown(&self, grid: &[Vec<String>], details: &[Vec<String>]) -> String {
        let remark = |(cell, _, said): (&Cell, _, String)| {
            let first = said.lines().next().unwrap_or_default();
            format!("- {}\n", escape_markdown(&format!("{}: {first}", cell.name())))
        };
        let remarks: String = self.notable().map(remark).collect();
        format!(
            "## {}\n\n{}\n\n{}\n{}\n{remarks}",
            escape_markdown(&self.matrix.title()),
            self.tally(),
            markdown_table(grid),
            markdown_table(details)
        )
    }
}

/// A cell can go wrong with no test file to blame, and then counts as one more.
fn files_of(result: &CellResult) -> Vec<FileResult> {
    let mut files = result.files.clone();
    if result.status != Status::Passed && !files.iter().any(|file| file.outcome.is_failure()) {
        let outcome = match result.status {
            Status::Unavailable => TestOutcome::Skipped,
            Status::Failed => TestOutcome::Failed,
            _ => TestOutcome::Crashed,
        };
        let (summary, output) = (result.status.word().to_lowercase(), result.detail.clone());
        files.push(FileResult {
            outcome,
            summary,
            output,
            ..FileResult::of_tests("cell", result.seconds, Vec::new())
        });
    }
    files
}
