//! Lines, which may end in LF, CRLF or CR.

pub fn line_start(source: &[u8], offset: usize) -> usize {
    memchr::memrchr2(b'\n', b'\r', &source[..offset]).map_or(0, |at| at + 1)
}

/// Turns offsets into line numbers in one pass, so the offsets must come in order.
pub struct LineCounter<'a> {
    source: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> LineCounter<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        LineCounter { source, offset: 0, line: 1 }
    }

    pub fn line_at(&mut self, offset: usize) -> usize {
        let breaks = memchr::memchr2_iter(b'\n', b'\r', &self.source[self.offset..offset]);
        self.line +=
            breaks.filter(|at| !self.source[self.offset + at..].starts_with(b"\r\n")).count();
        self.offset = offset;
        self.line
    }
}
