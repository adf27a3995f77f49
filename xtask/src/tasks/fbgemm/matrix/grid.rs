//! A matrix's results in rows and columns.

use super::cell::{Cell, CellResult};
use super::state::Matrix;
use crate::base::text::unique;

/// The grid has a column for each variant and a row for each Python.
pub struct Grid<'a> {
    pub headings: Vec<String>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub heading: String,
    /// A cell of another shard is `None`.
    pub cells: Vec<Option<&'a (Cell, CellResult)>>,
}

impl<'a> Grid<'a> {
    pub fn new(matrix: &Matrix, cells: &'a [(Cell, CellResult)]) -> Self {
        let pythons = unique(matrix.cells.iter().map(|cell| &cell.python));
        let variants = unique(matrix.cells.iter().map(|cell| &cell.variant));
        let find = |python, variant| {
            cells.iter().find(|(cell, _)| &cell.python == python && &cell.variant == variant)
        };
        let rows = pythons.into_iter().map(|python| Row {
            heading: python.to_string(),
            cells: variants.iter().map(|&variant| find(python, variant)).collect(),
        });
        let mut headings = vec!["Python".to_owned()];
        headings.extend(variants.iter().map(ToString::to_string));
        Grid { headings, rows: rows.collect() }
    }

    pub fn as_text(&self) -> Vec<Vec<String>> {
        let mut lines = vec![self.headings.clone()];
        for row in &self.rows {
            let mut line = vec![row.heading.clone()];
            line.extend(row.cells.iter().map(|cell| match cell {
                Some((_, result)) => format!("{}{}", result.word(), result.time()),
                None => String::new(),
            }));
            lines.push(line);
        }
        lines
    }
}
