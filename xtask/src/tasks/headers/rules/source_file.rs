//! One C, C++, CUDA or HIP file, as each release's preprocessor sees it.

use std::cell::OnceCell;
use std::collections::HashMap;

use anyhow::Result;

use super::search_path::IncludePath;
use super::suppressions::Suppressions;
use crate::tasks::headers::preprocessor::branches::{self, Defines, Reach, TooDeepAt};
use crate::tasks::headers::preprocessor::include::Include;
use crate::tasks::headers::preprocessor::scanner::{Directive, Token, scan};
use crate::tasks::headers::releases::{RocmRange, RocmSet};

/// This says whether the project has or generates a header of an included name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnHeader {
    Absent,
    /// The include leads to the project's header.
    Found,
    Elsewhere,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    Hip,
    Cuda,
}

pub enum BuildSign<'a> {
    /// The build searches this directory below ROCm's `include`.
    Searches(&'a str),
    /// It turns the `_sync` warp functions off.
    TurnsSyncOff,
    /// It has an option for that.
    MayTurnSyncOff,
}

/// This is all that the rules know of the project's build.
pub struct BuildFacts<'a> {
    pub range: &'a RocmRange,
    /// Unless the user stated the oldest release, nobody has promised that the project builds on it.
    pub is_oldest_stated: bool,
    pub defines: &'a Defines,
    pub search_path: &'a IncludePath,
    /// `own_header` and `declares` read the whole project, so a rule calls them last.
    pub own_header: &'a dyn Fn(&Include) -> Result<OwnHeader>,
    pub declares: &'a dyn Fn(&str) -> Result<bool>,
    /// This reads all of the project's build files.
    pub build_files_show: &'a dyn Fn(BuildSign) -> Result<bool>,
    /// The file's name or place says that it is for HIP, or that it is the CUDA twin of such a file.
    pub platform: Option<Platform>,
}

pub struct SourceFile<'a> {
    pub source: &'a [u8],
    pub build: &'a BuildFacts<'a>,
    pub tokens: Vec<Token<'a>>,
    pub directives: Vec<Directive>,
    /// There is one for each directive, and one for the end of the file.
    pub reaches: Vec<Reach>,
    pub silence: Suppressions<'a>,
    /// This maps a conditional and a word or included name in it to a branch that has the word.
    offered: OnceCell<HashMap<(usize, Vec<u8>), usize>>,
    reaches_as_rocm: OnceCell<Vec<Reach>>,
}

impl<'a> SourceFile<'a> {
    pub fn read(source: &'a [u8], build: &'a BuildFacts<'a>) -> Result<Self, TooDeepAt> {
        let (directives, tokens) = scan(source);
        let reaches = branches::trace(&directives, build.range, build.defines, 0)?;
        let (silence, offered) = (Suppressions::new(source), OnceCell::new());
        Ok(SourceFile {
            source,
            build,
            tokens,
            directives,
            reaches,
            silence,
            offered,
            reaches_as_rocm: OnceCell::new(),
        })
    }

    /// Returns the index of the directive that `offset` is in, or else of the next one.
    pub fn directive_at(&self, offset: usize) -> usize {
        self.directives.partition_point(|directive| directive.end <= offset)
    }

    /// The state at `offset` in a build for ROCm, as far as the names of the project's switches tell.
    pub fn reach_as_rocm(&self, offset: usize) -> Reach {
        let trace =
            || branches::trace_as_rocm(&self.directives, self.build.range, self.build.defines);
        let reaches = self.reaches_as_rocm.get_or_init(|| trace().unwrap_or(self.reaches.clone()));
        reaches[self.directive_at(offset)]
    }

    pub fn is_silenced(&self, directive: &Directive) -> bool {
        self.silence.covers(directive.start..directive.end)
    }

    /// Returns the releases that read the directive. An `#elif` is read wherever no earlier branch was taken.
    pub fn releases_reading(&self, index: usize) -> RocmSet {
        let reach = self.reaches[index];
        if self.directives[index].keyword().0.starts_with(b"el") { reach.left } else { reach.taken }
    }

    /// Tells whether a condition that cannot be evaluated may guard the code. That is a test of the
    /// version, or any test with the `replacement` in another of its branches.
    pub fn may_be_guarded(&self, reach: Reach, broken: RocmSet, replacement: &str) -> bool {
        let has_other_branch = |(conditional, branch)| {
            let offered = self.offered.get_or_init(|| self.words_by_conditional());
            offered
                .get(&(conditional, replacement.as_bytes().to_vec()))
                .is_some_and(|other| *other != branch)
        };
        broken & !reach.doubtful == 0
            || (broken & !reach.uncertain == 0 && reach.place.is_some_and(has_other_branch))
    }

    fn words_by_conditional(&self) -> HashMap<(usize, Vec<u8>), usize> {
        let included = self.directives.iter().filter_map(Include::of);
        let included = included.map(|include| (include.directive.start, include.name.as_bytes()));
        let words = self.tokens.iter().map(|token| (token.start, token.text)).chain(included);
        let entry = |(offset, word): (usize, &[u8])| {
            let (conditional, branch) = self.reaches[self.directive_at(offset)].place?;
            Some(((conditional, word.to_vec()), branch))
        };
        words.filter_map(entry).collect()
    }
}
