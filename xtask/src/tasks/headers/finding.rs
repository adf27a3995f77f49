//! What a check found on one line.

use std::cell::RefCell;
use std::ops::Range;

use crate::base::annotation::Level;

/// A comment with this in it silences its line.
pub const SILENCER: &str = "rocm-headers: ignore";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    OldPath,
    NewPath,
    PlatformMacro,
    IncludeDirectory,
    RemovedName,
    ChangedName,
}

impl Rule {
    pub const ALL: [Rule; 6] = [
        Rule::OldPath,
        Rule::NewPath,
        Rule::PlatformMacro,
        Rule::IncludeDirectory,
        Rule::RemovedName,
        Rule::ChangedName,
    ];

    pub fn id(self) -> &'static str {
        match self {
            Rule::OldPath => "old-path",
            Rule::NewPath => "new-path",
            Rule::PlatformMacro => "platform-macro",
            Rule::IncludeDirectory => "include-directory",
            Rule::RemovedName => "removed-name",
            Rule::ChangedName => "changed-name",
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Rule::OldPath => "A header's old path, on a ROCm that has removed it",
            Rule::NewPath => "A header's new path, on a ROCm that does not have it yet",
            Rule::PlatformMacro => "A platform macro that ROCm 6.0 stopped defining",
            Rule::IncludeDirectory => "A directory that ROCm 6.0 removed",
            Rule::RemovedName => "A macro, type, field or function that ROCm has removed",
            Rule::ChangedName => {
                "A name that ROCm still has, with another meaning or in another header"
            }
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
    pub fix: Option<Fix>,
}

pub struct Fix {
    pub edits: Vec<Edit>,
    /// It is right for the whole range. Any other is what upstream projects did, and may not fit here.
    pub is_safe: bool,
}

impl Finding {
    pub fn has_safe_fix(&self) -> bool {
        self.fix.as_ref().is_some_and(|fix| fix.is_safe)
    }
}

pub struct Edit {
    pub span: Range<usize>,
    pub text: Vec<u8>,
}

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

pub fn line_start(source: &[u8], offset: usize) -> usize {
    memchr::memrchr2(b'\n', b'\r', &source[..offset]).map_or(0, |at| at + 1)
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
