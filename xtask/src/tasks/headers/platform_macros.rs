//! Tests of the platform macros that ROCm 6.0 stopped defining.

use super::finding::{Finding, Rule};
use super::releases::{Range, Set};
use super::scanner::Directive;
use crate::base::annotation::Level;
use crate::diagnose::header_moves::Series;

pub struct Platform {
    pub old_macro: &'static str,
    pub new_macro: &'static str,
    /// What its compiler defines, which keeps a test with `||` working.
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

/// In the order of `PLATFORMS`.
type PerPlatform = [bool; PLATFORMS.len()];

/// Tests of an old platform macro in conditionals that never ask for its successor.
pub struct PlatformTests<'a> {
    range: &'a Range,
    open: Vec<Chain>,
    /// A file that defines the old macro has its own arrangement.
    is_defined_here: PerPlatform,
    findings: Vec<Finding>,
}

/// One `#if` with its `#elif`s.
struct Chain {
    /// Each with its platform's index.
    tests: Vec<(usize, Finding)>,
    asks_for_new: PerPlatform,
}

impl Chain {
    fn unanswered(self) -> impl Iterator<Item = Finding> {
        self.tests
            .into_iter()
            .filter(move |(index, _)| !self.asks_for_new[*index])
            .map(|(_, finding)| finding)
    }
}

impl<'a> PlatformTests<'a> {
    pub fn new(range: &'a Range) -> Self {
        let is_defined_here = PerPlatform::default();
        PlatformTests { range, open: Vec::new(), is_defined_here, findings: Vec::new() }
    }

    /// Conditionals that the file never closed count too.
    pub fn finish(mut self) -> Vec<Finding> {
        self.findings.extend(self.open.into_iter().flat_map(Chain::unanswered));
        self.findings
    }

    /// `reported_on` gives the releases on which a test in this directive would matter.
    pub fn follow(&mut self, directive: &Directive, reported_on: impl Fn() -> Set) {
        let (keyword, rest) = directive.words();
        if keyword == "endif" {
            self.findings.extend(self.open.pop().into_iter().flat_map(Chain::unanswered));
            return;
        }
        if keyword.starts_with("if") {
            let asks_for_new = self.open.last().map(|outer| outer.asks_for_new).unwrap_or_default();
            self.open.push(Chain { tests: Vec::new(), asks_for_new });
        }
        if !rest.contains("__HIP_PLATFORM_") || keyword.starts_with("include") {
            return;
        }
        let is_test = keyword.starts_with("if") || keyword.starts_with("elif");
        let mentions = |name: &str| {
            rest.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        let broken = reported_on() & self.range.those(|series| series >= FIRST_WITHOUT_OLD_MACROS);
        for (index, platform) in PLATFORMS.iter().enumerate() {
            let defines_old = keyword == "define" && rest.starts_with(platform.old_macro);
            self.is_defined_here[index] |= defines_old;
            let Some(chain) = self.open.last_mut() else { continue };
            chain.asks_for_new[index] |= defines_old || mentions(platform.new_macro);
            let has_alternative =
                rest.contains("||") && platform.compiler_macros.into_iter().any(mentions);
            if is_test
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
    fn finding(&self, directive: &Directive, range: &Range, broken: Set) -> Finding {
        Finding {
            offset: directive.start,
            rule: Rule::PlatformMacro,
            level: Level::Error,
            message: format!(
                "{} is never defined on ROCm {}, so this silently takes the wrong branch",
                self.old_macro,
                range.describe(broken)
            ),
            cure: format!("test {}, which ROCm defines from 4.2", self.new_macro),
            releases: range.series_in(broken),
            fix: None,
        }
    }
}
