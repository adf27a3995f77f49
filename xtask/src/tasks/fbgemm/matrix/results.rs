//! A matrix's results as a grid, JUnit XML, Markdown and a page.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::cell::{Cell, CellResult, Status};
use super::state::{Matrix, OutDir};
use crate::base::format::{duration, table};
use crate::base::text::{join, unique};
use crate::exec::Executor;
use crate::report::junit::{self, Case, Suite, Verdict};
use crate::report::markup::{escape, escape_markdown, markdown_table};
use crate::tasks::fbgemm::environment::enter_command;
use crate::tasks::fbgemm::{FileOutcome, FileResult};

pub struct Results<'a> {
    pub matrix: &'a Matrix,
    pub out: &'a OutDir,
    pub cells: Vec<(Cell, CellResult)>,
}

impl Results<'_> {
    /// Shows and writes everything, and then fails unless something passed and nothing is bad.
    pub fn conclude(&self, exec: &Executor, junit_file: Option<&Path>) -> Result<()> {
        let grid = self.grid(|_, result| format!("{}{}", result.status.word(), result.time()));
        let data = self.cells.iter().map(|(cell, result)| json!({"name": cell.name(), "python": cell.python, "variant": cell.variant.to_string(), "result": result}));
        exec.report.result(
            &format!("{}{}", table(&grid), self.remarks()),
            &json!({"cells": data.collect::<Vec<_>>()}),
        );
        let markdown = self.markdown(&grid);
        exec.report.markdown(&markdown);

        let xml = junit::render(
            &self.cells.iter().map(|(cell, result)| suite(cell, result)).collect::<Vec<_>>(),
        );
        let page = self.out.0.join("index.html");
        exec.write(&page, self.page())?;
        exec.write(&self.out.0.join("summary.md"), markdown)?;
        [Some(self.out.0.join("junit.xml").as_path()), junit_file]
            .into_iter()
            .flatten()
            .try_for_each(|file| exec.write(file, &xml))?;
        exec.report.fact("cells", self.tally());
        exec.report.fact("report", page.display());

        exec.check_interruption()?;
        if self.cells.iter().any(|(_, result)| result.status.is_bad()) {
            fail!("the matrix did not pass: {}", self.tally(); "run the same `matrix fbgemm` command again to retry all but the passed cells");
        }
        if !self.cells.iter().any(|(_, result)| result.status == Status::Passed) {
            fail!("no cell has wheels, so nothing was tested"; "check the channels, the versions and --index");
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

    /// A heading, then a row for each Python. A cell of another shard is empty.
    fn grid(&self, show: impl Fn(&Cell, &CellResult) -> String) -> Vec<Vec<String>> {
        let shown: HashMap<_, _> = self
            .cells
            .iter()
            .map(|(cell, result)| ((&cell.python, cell.variant.to_string()), show(cell, result)))
            .collect();
        let variants = unique(self.matrix.cells.iter().map(|cell| cell.variant.to_string()));
        let row = |python| {
            let cells = variants
                .iter()
                .map(|variant| shown.get(&(python, variant.clone())).cloned().unwrap_or_default());
            [format!("{python}")].into_iter().chain(cells).collect()
        };
        let pythons = unique(self.matrix.cells.iter().map(|cell| &cell.python));
        [[vec!["Python".to_owned()], variants.clone()].concat()]
            .into_iter()
            .chain(pythons.into_iter().map(row))
            .collect()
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

    fn page(&self) -> String {
        let grid = self.grid(|cell, result| {
            let name = cell.name();
            let class = if result.status.is_bad() {
                "bad"
            } else if result.status == Status::Passed {
                "good"
            } else {
                "neutral"
            };
            let time = result.time();
            let log = if self.out.log(cell).exists() {
                format!(" <a href=\"cells/{name}/log.txt\">log</a>")
            } else {
                String::new()
            };
            let versions = result.versions.iter().flat_map(|pair| {
                [format!("torch {}", pair.torch), format!("FBGEMM {}", pair.fbgemm)]
            });
            let versions =
                result.python.iter().map(|python| format!("Python {python}")).chain(versions);
            let versions: String =
                versions.map(|version| format!("<small>{}</small>", escape(&version))).collect();
            format!(
                "<td class=\"{class}\"><a href=\"#{name}\"><b>{}</b></a>{time}{log}{versions}</td>",
                result.status.word()
            )
        });
        let element = |content: &String| match content.as_str() {
            "" => "<td></td>".to_owned(),
            cell if cell.starts_with("<td") => cell.to_owned(),
            heading => format!("<th>{heading}</th>"),
        };
        let rows: String = grid
            .iter()
            .map(|row| format!("<tr>{}</tr>\n", row.iter().map(element).collect::<String>()))
            .collect();
        let sections: String =
            self.cells.iter().map(|(cell, result)| section(cell, result)).collect();
        let sources = format!(
            "{}. Wheels from {}, torch by {}.",
            self.tally(),
            self.matrix.index,
            self.matrix.installer
        );
        crate::report::page::render(
            &self.matrix.title(),
            &format!("<p>{}</p>\n<table>\n{rows}</table>\n{sections}", escape(&sources)),
        )
    }
}

fn section(cell: &Cell, result: &CellResult) -> String {
    let preformatted = |text: &str| {
        if text.is_empty() { String::new() } else { format!("<pre>{}</pre>", escape(text)) }
    };
    let row = |file: &FileResult| {
        let class = if file.outcome.is_failure() {
            "bad"
        } else if file.outcome == FileOutcome::Passed {
            "good"
        } else {
            "neutral"
        };
        let output = if file.output.is_empty() {
            String::new()
        } else {
            format!("<details><summary>output</summary>{}</details>", preformatted(&file.output))
        };
        format!(
            "<tr><td class=\"{class}\">{}</td><td>{}</td><td>{}</td><td>{}{output}</td></tr>\n",
            file.outcome.word(),
            escape(&file.name),
            duration(file.seconds),
            escape(&file.summary)
        )
    };
    let mut files: Vec<&FileResult> = result.files.iter().collect();
    files.sort_by_key(|file| !file.outcome.is_failure());
    let open = if result.status.is_bad() { " open" } else { "" };
    let files = match files.len() {
        0 => String::new(),
        number => format!(
            "<details{open}><summary>{}</summary><table>\n{}</table></details>",
            crate::base::format::count(number, "test file"),
            files.into_iter().map(row).collect::<String>()
        ),
    };
    format!(
        "<h2 id=\"{0}\">{0}: {1}</h2>\n{2}{files}\n",
        cell.name(),
        result.status.word(),
        preformatted(&result.detail)
    )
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
