//! What a check found on one line.

use std::ops::Range;

use crate::base::annotation::Level;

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
