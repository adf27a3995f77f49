//! Tests of the platform macros that ROCm 6.0 stopped defining.

use super::finding::{Edit, Fix, HeaderFinding, HeaderRule};
use crate::base::annotation::Level;
use crate::diagnose::header_moves::Series;
use crate::tasks::headers::preprocessor::scanner::{Directive, is_word, words_in};
use crate::tasks::headers::releases::{RocmRange, RocmSet};

pub struct Platform {
    pub old_macro: &'static str,
    pub new_macro: &'static str,
    /// The platform's compiler defines these, so an `||` with one of them keeps a test working.
    compiler_macros: [&'static str; 2],
}

pub const PLATFORMS: [Platform; 2] = [
    Platform {
        old_macro: "__HIP_PLATFORM_HCC__",
        new_macro: "__HIP_PLATFORM_AMD__",
        compiler_macros: ["__HIPCC__", "__HIP__"],
    },
    Platform {
        old_macro: "__HIP_PLATFORM_NVCC__",
        new_macro: "__HIP_PLATFORM_NVIDIA__",
        compiler_macros: ["__CUDACC__", "__NVCC__"],
    },
];
pub const FIRST_WITHOUT_OLD_MACROS: Series = Series(6, 0);

/// It is indexed as `PLATFORMS` is.
type PerPlatform = [bool; PLATFORMS.len()];

/// Collects the tests of an old platform macro in conditionals that never test its successor.
pub struct PlatformTests<'a> {
    range: &'a RocmRange,
    open: Vec<Chain>,
    /// A file that defines the old macro itself may go on testing it.
    is_defined_here: PerPlatform,
    findings: Vec<(usize, HeaderFinding)>,
}

/// A chain is one `#if` with its `#elif`s.
struct Chain {
    /// Each comes with its platform's index.
    tests: Vec<(usize, HeaderFinding)>,
    tests_new: PerPlatform,
}

impl Chain {
    fn lone_tests(self) -> impl Iterator<Item = (usize, HeaderFinding)> {
        self.tests.into_iter().filter(move |(index, _)| !self.tests_new[*index])
    }
}

impl<'a> PlatformTests<'a> {
    pub fn new(range: &'a RocmRange) -> Self {
        let is_defined_here = PerPlatform::default();
        PlatformTests { range, open: Vec::new(), is_defined_here, findings: Vec::new() }
    }

    /// Conditionals that the file never closed count too.
    pub fn finish(mut self) -> impl Iterator<Item = (&'static Platform, HeaderFinding)> {
        self.findings.extend(self.open.into_iter().flat_map(Chain::lone_tests));
        self.findings.into_iter().map(|(index, finding)| (&PLATFORMS[index], finding))
    }

    /// `reported_on` gives the releases on which a test in this directive would matter.
    pub fn follow(&mut self, directive: &Directive, reported_on: impl Fn() -> RocmSet) {
        let (keyword, rest) = directive.words();
        if keyword == "endif" {
            let closed = self.open.pop();
            // `#ifndef OLD` around `#ifndef NEW` tests both.
            if let (Some(inner), Some(outer)) = (&closed, self.open.last_mut()) {
                for (index, _) in outer.tests.iter().take(PLATFORMS.len()) {
                    outer.tests_new[*index] |= inner.tests_new[*index];
                }
            }
            self.findings.extend(closed.into_iter().flat_map(Chain::lone_tests));
            return;
        }
        if keyword.starts_with("if") {
            let tests_new = self.open.last().map(|outer| outer.tests_new).unwrap_or_default();
            self.open.push(Chain { tests: Vec::new(), tests_new });
        }
        if !rest.contains("__HIP_PLATFORM_") || keyword.starts_with("include") {
            return;
        }
        let mentions = |name: &str| words_in(&rest).any(|word| word == name);
        let broken = reported_on() & self.range.since(FIRST_WITHOUT_OLD_MACROS);
        for (index, platform) in PLATFORMS.iter().enumerate() {
            let defines_old = keyword == "define" && rest.starts_with(platform.old_macro);
            self.is_defined_here[index] |= defines_old;
            let Some(chain) = self.open.last_mut() else { continue };
            chain.tests_new[index] |= defines_old || mentions(platform.new_macro);
            let has_alternative =
                rest.contains("||") && platform.compiler_macros.into_iter().any(mentions);
            if directive.is_condition()
                && mentions(platform.old_macro)
                && broken != 0
                && !has_alternative
                && !self.is_defined_here[index]
            {
                chain.tests.push((index, platform.finding(directive, self.range, broken)));
            }
        }
    }
}

impl Platform {
    fn finding(&self, directive: &Directive, range: &RocmRange, broken: RocmSet) -> HeaderFinding {
        HeaderFinding {
            offset: directive.start,
            rule: HeaderRule::PlatformMacro,
            level: Level::Error,
            message: format!(
                "{} is never defined on ROCm {}, so this silently takes the wrong branch",
                self.old_macro,
                range.describe(broken)
            ),
            cure: format!("test {}, which ROCm defines from 4.2", self.new_macro),
            releases: range.series_in(broken),
            fix: self.edits(directive, range).map(|edits| Fix { edits, is_safe: true }),
        }
    }

    /// Before 6.0 a host compiler's build may define only the old macro, so there both are tested.
    /// A test of the macro's value has no fix, since HIP may define it as nothing.
    fn edits(&self, directive: &Directive, range: &RocmRange) -> Option<Vec<Edit>> {
        let (old, new, text) = (self.old_macro, self.new_macro, &directive.text);
        let (keyword, rest_at) = directive.keyword();
        let keyword_at = text.len() - text.trim_ascii_start().len();
        let edit = |from: usize, to: usize, text: String| Edit {
            span: directive.offsets[from]..directive.offsets[to - 1] + 1,
            text: text.into_bytes(),
        };
        let rewrite = |at: usize| {
            let end = at + old.len();
            let is_ifdef = at == rest_at && keyword.ends_with(b"def");
            let opening = if keyword.starts_with(b"el") { "elif" } else { "if" };
            if range.starts_at_or_after(FIRST_WITHOUT_OLD_MACROS)
                && (is_ifdef || defined_around(text, at..end).is_some())
            {
                Some(edit(at, end, new.to_owned()))
            } else if is_ifdef && keyword.ends_with(b"ndef") {
                Some(edit(keyword_at, end, format!("{opening} !defined({old}) && !defined({new})")))
            } else if is_ifdef {
                Some(edit(keyword_at, end, format!("{opening} defined({old}) || defined({new})")))
            } else {
                let test = defined_around(text, at..end)?;
                let both = format!("defined({old}) || defined({new})");
                let is_alone = test.start == rest_at && text[test.end..].trim_ascii().is_empty();
                Some(edit(test.start, test.end, if is_alone { both } else { format!("({both})") }))
            }
        };
        let is_whole_word = |at: &usize| {
            !is_word(text[at - 1]) && text.get(at + old.len()).is_none_or(|next| !is_word(*next))
        };
        memchr::memmem::find_iter(text, old).filter(is_whole_word).map(rewrite).collect()
    }
}

/// Finds the whole `defined NAME` or `defined(NAME)` that has its name at `name`.
fn defined_around(text: &[u8], name: std::ops::Range<usize>) -> Option<std::ops::Range<usize>> {
    let (before, after) =
        (text[..name.start].trim_ascii_end(), text[name.end..].trim_ascii_start());
    let (before, end) = match before.strip_suffix(b"(") {
        Some(before) => (before.trim_ascii_end(), text.len() - after.strip_prefix(b")")?.len()),
        None => (before, name.end),
    };
    Some(before.strip_suffix(b"defined")?.len()..end)
}
