//! What a check found on one line.

use std::ops::Range;

use crate::base::annotation::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderRule {
    OldPath,
    NewPath,
    PlatformMacro,
    IncludeDirectory,
    RemovedName,
    ChangedName,
    NarrowMask,
    NewName,
}

impl HeaderRule {
    pub const ALL: [HeaderRule; 8] = [
        HeaderRule::OldPath,
        HeaderRule::NewPath,
        HeaderRule::PlatformMacro,
        HeaderRule::IncludeDirectory,
        HeaderRule::RemovedName,
        HeaderRule::ChangedName,
        HeaderRule::NarrowMask,
        HeaderRule::NewName,
    ];

    pub fn id(self) -> &'static str {
        match self {
            HeaderRule::OldPath => "old-path",
            HeaderRule::NewPath => "new-path",
            HeaderRule::PlatformMacro => "platform-macro",
            HeaderRule::IncludeDirectory => "include-directory",
            HeaderRule::RemovedName => "removed-name",
            HeaderRule::ChangedName => "changed-name",
            HeaderRule::NarrowMask => "narrow-mask",
            HeaderRule::NewName => "new-name",
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            HeaderRule::OldPath => "A header's old path, on a ROCm that has removed it",
            HeaderRule::NewPath => "A header's new path, on a ROCm that does not have it yet",
            HeaderRule::PlatformMacro => "A platform macro that ROCm 6.0 stopped defining",
            HeaderRule::IncludeDirectory => "A directory that ROCm 6.0 removed",
            HeaderRule::NarrowMask => "A 32-bit mask for a warp function that takes 64 bits",
            HeaderRule::NewName => "A project's own function that ROCm now defines",
            HeaderRule::RemovedName => "A macro, type, field or function that ROCm has removed",
            HeaderRule::ChangedName => {
                "A name that ROCm still has, with another meaning or in another header"
            }
        }
    }
}

pub struct HeaderFinding {
    /// The offset counts bytes from the start of the file.
    pub offset: usize,
    pub rule: HeaderRule,
    pub level: Level,
    pub message: String,
    pub cure: String,
    /// The code breaks on these releases.
    pub releases: Vec<String>,
    pub fix: Option<Fix>,
}

pub struct Fix {
    pub edits: Vec<Edit>,
    /// A safe fix is right for the whole range. Any other copies upstream projects, and may not fit here.
    pub is_safe: bool,
}

impl HeaderFinding {
    pub fn fix_to_make(&self, with_unsafe: bool) -> Option<&Fix> {
        self.fix.as_ref().filter(|fix| fix.is_safe || with_unsafe)
    }

    pub fn has_safe_fix(&self) -> bool {
        self.fix_to_make(false).is_some()
    }
}

pub struct Edit {
    pub span: Range<usize>,
    pub text: Vec<u8>,
}
