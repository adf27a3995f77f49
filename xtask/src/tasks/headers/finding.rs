//! What a check found on one line.

use std::ops::Range;

use crate::base::annotation::Level;

/// A comment with this in it silences its line.
pub const SILENCER: &str = "rocm-headers: ignore";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    OldPath,
    NewPath,
    PlatformMacro,
    IncludeDirectory,
}

impl Rule {
    pub const ALL: [Rule; 4] =
        [Rule::OldPath, Rule::NewPath, Rule::PlatformMacro, Rule::IncludeDirectory];

    pub fn id(self) -> &'static str {
        match self {
            Rule::OldPath => "old-path",
            Rule::NewPath => "new-path",
            Rule::PlatformMacro => "platform-macro",
            Rule::IncludeDirectory => "include-directory",
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Rule::OldPath => "A header's old path, on a ROCm that has removed it",
            Rule::NewPath => "A header's new path, on a ROCm that does not have it yet",
            Rule::PlatformMacro => "A platform macro that ROCm 6.0 stopped defining",
            Rule::IncludeDirectory => "An include directory that ROCm 6.0 removed",
        }
    }
}

pub struct Finding {
    /// In the file, in bytes.
    pub offset: usize,
    pub rule: Rule,
    pub level: Level,
    pub message: String,
    pub cure: String,
    /// The series on which it breaks.
    pub releases: Vec<String>,
    pub fix: Option<Edit>,
}

pub struct Edit {
    pub span: Range<usize>,
    pub text: Vec<u8>,
}

pub fn is_silenced(line: &[u8]) -> bool {
    let squeezed = |text: &[u8]| {
        text.iter()
            .filter(|byte| !byte.is_ascii_whitespace())
            .map(u8::to_ascii_lowercase)
            .collect::<Vec<u8>>()
    };
    memchr::memmem::find(&squeezed(line), &squeezed(SILENCER.as_bytes())).is_some()
}

/// Line numbers for offsets that only ever grow.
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
