//! The comment that turns off the findings of a line.

use std::cell::RefCell;
use std::ops::Range;

use crate::tasks::headers::lines::line_start;

/// A comment with this in it silences its line.
pub const SUPPRESSION: &str = "rocm-headers: ignore";

fn is_silenced(line: &[u8]) -> bool {
    let squeezed = |text: &[u8]| -> Vec<u8> {
        text.iter().filter(|byte| !byte.is_ascii_whitespace()).map(u8::to_ascii_lowercase).collect()
    };
    memchr::memmem::find(&squeezed(line), &squeezed(SUPPRESSION.as_bytes())).is_some()
}

/// It remembers the last line, so that a long line with many findings is read only once.
pub struct Suppressions<'a> {
    source: &'a [u8],
    line: RefCell<(Range<usize>, bool)>,
}

impl<'a> Suppressions<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        Suppressions { source, line: RefCell::default() }
    }

    /// Tells whether a line that `span` touches is silenced.
    pub fn covers(&self, span: Range<usize>) -> bool {
        let (line, is_covered) = &mut *self.line.borrow_mut();
        if !line.contains(&span.start) || span.end > line.end {
            let rest = &self.source[span.end..];
            *line = line_start(self.source, span.start)
                ..span.end + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            *is_covered = is_silenced(&self.source[line.clone()]);
        }
        *is_covered
    }
}
