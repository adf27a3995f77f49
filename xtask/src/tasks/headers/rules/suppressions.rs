//! The comment that turns off the findings of a line.

use std::cell::RefCell;
use std::ops::Range;

use crate::tasks::headers::lines::line_start;

/// A comment with this in it silences its line.
pub const SILENCER: &str = "rocm-headers: ignore";

fn is_silenced(line: &[u8]) -> bool {
    let squeezed = |text: &[u8]| {
        text.iter()
            .filter(|byte| !byte.is_ascii_whitespace())
            .map(u8::to_ascii_lowercase)
            .collect::<Vec<u8>>()
    };
    memchr::memmem::find(&squeezed(line), &squeezed(SILENCER.as_bytes())).is_some()
}

/// Reads a line once, however many findings it has.
pub struct Silence<'a> {
    source: &'a [u8],
    line: RefCell<(Range<usize>, bool)>,
}

impl<'a> Silence<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        Silence { source, line: RefCell::default() }
    }

    /// Whether a line that `span` touches is silenced.
    pub fn covers(&self, span: Range<usize>) -> bool {
        let (line, verdict) = &mut *self.line.borrow_mut();
        if !line.contains(&span.start) || span.end > line.end {
            let rest = &self.source[span.end..];
            *line = line_start(self.source, span.start)
                ..span.end + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            *verdict = is_silenced(&self.source[line.clone()]);
        }
        *verdict
    }
}
