//! A matrix's results as a grid, JUnit XML and Markdown, and the verdict on them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::cell::{Cell, CellResult, Status};
use super::grid::Grid;
use super::page;
use super::state::{Matrix, OutDir};
use crate::base::format::table;
use crate::base::text::join;
use crate::exec::Executor;
use crate::report::junit::{self, Case, Suite, Verdict};
use crate::report::markup::{escape_markdown, markdown_table};
use crate::tasks::fbgemm::FileResult;
use crate::tasks::fbgemm::environment::enter_command;

pub struct Results<'a> {
    pub matrix: &'a Matrix,
    pub out: &'a OutDir,
    pub cells: Vec<(Cell, CellResult)>,
}

impl Results<'_> {
    /// Shows and writes everything, and then fails unless something passed and nothing is bad.
    pub fn conclude(&self, exec: &Executor, junit_file: Option<&Path>) -> Result<()> {
        let grid = Grid::new(self.matrix, &self.cells).as_text();
        exec.report.result(&format!("{}{}", table(&grid), self.remarks()), &self.json());
        let markdown = self.markdown(&grid);
        exec.report.markdown(&markdown);

        let page_file = self.out.0.join("index.html");
        exec.write(&page_file, page::render(self.matrix, self.out, &self.cells, &self.tally()))?;
        exec.write(&self.out.0.join("summary.md"), markdown)?;
        let suites: Vec<_> = self.cells.iter().map(|(cell, result)| suite(cell, result)).collect();
        let xml = junit::render(&suites);
        exec.write(&self.out.0.join("junit.xml"), &xml)?;
        if let Some(file) = junit_file {
            exec.write_users_file(file, &xml)?;
        }
        exec.report.fact("cells", self.tally());
        exec.report.fact("report", page_file.display());

        exec.check_interruption()?;
        if self.cells.iter().any(|(_, result)| result.status.is_bad()) {
            fail!(
                "the matrix did not pass: {}", self.tally();
                "run the same `matrix fbgemm` command again to retry all but the passed cells"
            );
        }
        if !self.cells.iter().any(|(_, result)| result.status == Status::Passed) {
            fail!(
                "no cell has wheels, so nothing was tested";
                "check the channels, the versions and --index"
            );
        }
        Ok(())
    }

    fn tally(&self) -> String {
        let mut counts = BTreeMap::new();
        self.cells.iter().for_each(|(_, result)| *counts.entry(result.status).or_insert(0) += 1);
        join(
            counts
                .into_iter()
                .map(|(status, count)| format!("{count} {}", status.word().to_lowercase())),
            ", ",
        )
    }

    fn json(&self) -> Value {
        let entry = |(cell, result): &(Cell, CellResult)| {
            json!({
                "name": cell.name(),
                "python": cell.python,
                "variant": cell.variant.to_string(),
                "result": result,
            })
        };
        json!({"cells": self.cells.iter().map(entry).collect::<Vec<_>>()})
    }

    fn notable(&self) -> impl Iterator<Item = &(Cell, CellResult)> {
        self.cells.iter().filter(|(_, result)| !result.detail.is_empty())
    }

    fn remarks(&self) -> String {
        let mut text = String::new();
        for (cell, result) in self.notable() {
            text += &format!(
                "\n{} {}: {}\n",
                cell.name(),
                result.status.word(),
                result.detail.replace('\n', "\n  ")
            );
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

    fn markdown(&self, grid: &[Vec<String>]) -> String {
        let remark = |(cell, result): &(Cell, CellResult)| {
            format!(
                "- {}\n",
                escape_markdown(&format!(
                    "{}: {}",
                    cell.name(),
                    result.detail.lines().next().unwrap_or_default()
                ))
            )
        };
        let remarks: String = self.notable().map(remark).collect();
        format!(
            "## {}\n\n{}\n\n{}\n{remarks}",
            escape_markdown(&self.matrix.title()),
            self.tally(),
            markdown_table(grid)
        )
    }
}

fn suite(cell: &Cell, result: &CellResult) -> Suite {
    let mut cases: Vec<Case> = result.files.iter().map(FileResult::as_junit).collect();
    // A cell can go wrong with no test file to blame.
    if result.status != Status::Passed && !result.files.iter().any(|file| file.outcome.is_failure())
    {
        let verdict = match result.status {
            Status::Unavailable => Verdict::Skipped,
            Status::Failed => Verdict::Failed,
            _ => Verdict::Broken,
        };
        cases.push(Case {
            name: "cell".to_owned(),
            verdict,
            seconds: result.seconds,
            message: result.status.word().to_lowercase(),
            output: result.detail.clone(),
        });
    }
    Suite { name: cell.name(), cases }
}
