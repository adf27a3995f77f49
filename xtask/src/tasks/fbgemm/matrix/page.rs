//! A matrix's results as one HTML page.

use maud::{Markup, html};

use super::cell::{Cell, CellResult, Status};
use super::grid::Grid;
use super::state::{Matrix, OutDir};
use crate::base::format::{count, duration};
use crate::base::text::join;
use crate::testing::{Counts, FileResult, TestOutcome};

pub fn render(matrix: &Matrix, out: &OutDir, cells: &[(Cell, CellResult)], tally: &str) -> String {
    let grid = Grid::new(matrix, cells);
    let body = html! {
        p { (format!("{tally}. Index: {}. torch by {}.", matrix.index, matrix.installer)) }
        table {
            tr { @for heading in &grid.headings { th { (heading) } } }
            @for row in &grid.rows {
                tr {
                    th { (row.heading) }
                    @for cell in &row.cells {
                        @if let Some((cell, result)) = cell { (grid_cell(out, cell, result)) } @else { td {} }
                    }
                }
            }
        }
        @for (cell, result) in cells { (section(cell, result)) }
    };
    crate::report::page::render(&matrix.title(), "", body)
}

fn grid_cell(out: &OutDir, cell: &Cell, result: &CellResult) -> Markup {
    let class = match result.status {
        Status::Passed if result.doubts().is_empty() => "good",
        Status::Passed => "doubtful",
        status if status.is_bad() => "bad",
        _ => "neutral",
    };
    html! {
        td class=(class) {
            a href={ "#" (cell.name()) } { b { (result.word()) } }
            (result.time())
            @if out.log(cell).exists() { " " a href={ "cells/" (cell.name()) "/log.txt" } { "log" } }
            @if !result.files.is_empty() { small { (Counts::of_files(&result.files).with_skipped()) } }
            @if let Some(python) = &result.python { small { "Python " (python) } }
            @if let Some(pair) = &result.versions {
                small { "torch " (pair.torch) }
                small { "FBGEMM " (pair.fbgemm) }
            }
        }
    }
}

fn section(cell: &Cell, result: &CellResult) -> Markup {
    let facts = result.facts().into_iter().map(|(label, value)| format!("{label} {value}"));
    let mut files: Vec<&FileResult> = result.files.iter().collect();
    files.sort_by_key(|file| (!file.outcome.is_failure(), file.outcome != TestOutcome::Flaky));
    html! {
        h2 id=(cell.name()) { (cell.name()) ": " (result.word()) }
        p { (join(facts, " · ")) }
        @if !result.detail.is_empty() { pre { (result.detail) } }
        @if !files.is_empty() {
            details open[result.status.is_bad()] {
                summary { (count(files.len(), "test file")) }
                table { @for file in files { (file_row(file)) } }
            }
        }
    }
}

fn file_row(file: &FileResult) -> Markup {
    let class = match file.outcome {
        TestOutcome::Passed => "good",
        TestOutcome::Flaky => "doubtful",
        outcome if outcome.is_failure() => "bad",
        _ => "neutral",
    };
    let folded = |title: &str, text: &str| html! { details { summary { (title) } pre { (text) } } };
    let skipped = file.tests.iter().filter(|test| test.outcome == TestOutcome::Skipped);
    let skipped =
        join(skipped.map(|test| format!("{}: {}", file.name_of(test), test.reason)), "\n");
    html! {
        tr {
            td class=(class) { (file.outcome.word()) }
            td { (file.name) }
            td { (duration(file.seconds)) }
            td {
                (file.summary)
                @for test in &file.tests {
                    @if let Some(failure) = test.failures.first() {
                        (folded(&format!("{} {}", test.outcome.word(), test.name), &failure.output))
                    }
                }
                @if !skipped.is_empty() { (folded("skipped", &skipped)) }
                @if !file.output.is_empty() { (folded("output", &file.output)) }
            }
        }
    }
}
