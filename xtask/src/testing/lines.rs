//! Cutting a test program's output into lines, in bounded memory.

use crate::base::text::without_colour;

/// Of a longer line, or of a test's longer output, only the end is kept. The limit is in bytes.
const MOST_KEPT: usize = 16 << 10;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Returns the lines that `piece` ends.
    pub fn feed(&mut self, piece: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.drain(..self.unfinished.len().saturating_sub(MOST_KEPT));
            self.unfinished.extend(part);
            if part.ends_with(b"\n") {
                lines.push(self.take_rest());
            }
        }
        lines
    }

    /// Returns what has come of a line that has not ended.
    pub fn take_rest(&mut self) -> String {
        let line = std::mem::take(&mut self.unfinished);
        without_colour(&String::from_utf8_lossy(&line)).trim_end().to_owned()
    }
}

/// Adds a line to a test's `output`, of which the start is dropped when it grows long.
pub fn keep(output: &mut String, line: &str) {
    if output.len() > 2 * MOST_KEPT {
        let start = (output.len() - MOST_KEPT..).find(|at| output.is_char_boundary(*at));
        output.drain(..start.unwrap_or_default());
    }
    output.extend([line, "\n"]);
}
