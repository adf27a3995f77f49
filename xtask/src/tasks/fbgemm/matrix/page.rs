//! A matrix's results as one HTML page.

use super::cell::{Cell, CellResult, Status};
use super::grid::Grid;
use super::state::{Matrix, OutDir};
use crate::base::format::{count, duration};
use crate::base::text::join;
use crate::report::markup::escape;
use crate::tasks::fbgemm::testing::{Counts, FileResult, Outcome};

pub fn render(matrix: &Matrix, out: &OutDir, cells: &[(Cell, CellResult)], tally: &str) -> String {
    let sources = format!("{tally}. Index: {}. torch by {}.", matrix.index, matrix.installer);
    let sections: String = cells.iter().map(|(cell, result)| section(cell, result)).collect();
    let body = format!(
        "<p>{}</p>\n{}{sections}",
        escape(&sources),
        grid_table(&Grid::new(matrix, cells), out)
    );
    crate::report::page::render(&matrix.title(), &body)
}

fn grid_table(grid: &Grid, out: &OutDir) -> String {
    let heading = |text: &String| format!("<th>{}</th>", escape(text));
    let headings: String = grid.headings.iter().map(heading).collect();
    let mut html = format!("<table>\n<tr>{headings}</tr>\n");
    for row in &grid.rows {
        let cells = row.cells.iter().map(|cell| match cell {
            Some((cell, result)) => grid_cell(out, cell, result),
            None => "<td></td>".to_owned(),
        });
        html += &format!("<tr>{}{}</tr>\n", heading(&row.heading), cells.collect::<String>());
    }
    html + "</table>\n"
}

fn grid_cell(out: &OutDir, cell: &Cell, result: &CellResult) -> String {
    let (name, word) = (cell.name(), result.word());
    let class = match result.status {
        Status::Passed if result.doubts().is_empty() => "good",
        Status::Passed => "doubtful",
        status if status.is_bad() => "bad",
        _ => "neutral",
    };
    let mut content = format!("<a href=\"#{name}\"><b>{word}</b></a>{}", result.time());
    if out.log(cell).exists() {
        content += &format!(" <a href=\"cells/{name}/log.txt\">log</a>");
    }
    if !result.files.is_empty() {
        content += &format!("<small>{}</small>", Counts::of_files(&result.files).with_skipped());
    }
    if let Some(python) = &result.python {
        content += &format!("<small>Python {python}</small>");
    }
    if let Some(pair) = &result.versions {
        content += &format!("<small>torch {}</small>", escape(&pair.torch));
        content += &format!("<small>FBGEMM {}</small>", escape(&pair.fbgemm));
    }
    format!("<td class=\"{class}\">{content}</td>")
}

fn section(cell: &Cell, result: &CellResult) -> String {
    let name = cell.name();
    let mut html = format!("<h2 id=\"{name}\">{name}: {}</h2>\n", result.word());
    let facts = result.facts().into_iter().map(|(label, value)| format!("{label} {value}"));
    html += &format!("<p>{}</p>", escape(&join(facts, " · ")));
    if !result.detail.is_empty() {
        html += &format!("<pre>{}</pre>", escape(&result.detail));
    }
    if !result.files.is_empty() {
        let mut files: Vec<&FileResult> = result.files.iter().collect();
        files.sort_by_key(|file| (!file.outcome.is_failure(), file.outcome != Outcome::Flaky));
        let open = if result.status.is_bad() { " open" } else { "" };
        html += &format!(
            "<details{open}><summary>{}</summary><table>\n{}</table></details>",
            count(files.len(), "test file"),
            files.into_iter().map(file_row).collect::<String>()
        );
    }
    html + "\n"
}

fn file_row(file: &FileResult) -> String {
    let class = match file.outcome {
        Outcome::Passed => "good",
        Outcome::Flaky => "doubtful",
        outcome if outcome.is_failure() => "bad",
        _ => "neutral",
    };
    let mut said = escape(&file.summary);
    let folded = |title: &str, text: &str| {
        format!(
            "<details><summary>{}</summary><pre>{}</pre></details>",
            escape(title),
            escape(text)
        )
    };
    for test in &file.tests {
        if let Some(failure) = test.failures.first() {
            said += &folded(&format!("{} {}", test.outcome.word(), test.name), &failure.output);
        }
    }
    let skipped = file.tests.iter().filter(|test| test.outcome == Outcome::Skipped);
    let skipped =
        join(skipped.map(|test| format!("{}: {}", file.name_of(test), test.reason)), "\n");
    if !skipped.is_empty() {
        said += &folded("skipped", &skipped);
    }
    if !file.output.is_empty() {
        said += &folded("output", &file.output);
    }
    format!(
        "<tr><td class=\"{class}\">{}</td><td>{}</td><td>{}</td><td>{said}</td></tr>\n",
        file.outcome.word(),
        escape(&file.name),
        duration(file.seconds)
    )
}
