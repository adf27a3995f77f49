//! Tests of the platform macros that ROCm 6.0 stopped defining.

use super::finding::{Finding, Rule};
use super::releases::{Range, Set};
use super::scanner::Directive;
use crate::base::annotation::Level;
use crate::diagnose::header_moves::Series;

/// Each old macro with its successor.
pub const PLATFORM_MACROS: [(&str, &str); 2] = [
    ("__HIP_PLATFORM_HCC__", "__HIP_PLATFORM_AMD__"),
    ("__HIP_PLATFORM_NVCC__", "__HIP_PLATFORM_NVIDIA__"),
];
/// What each platform's compiler defines, which keeps a test with `||` working.
const COMPILER_MACROS: [[&str; 2]; 2] = [["__HIPCC__", "__HIP__"], ["__CUDACC__", "__NVCC__"]];
pub const FIRST_WITHOUT_OLD_MACROS: Series = Series(6, 0);

/// Tests of an old platform macro in conditionals that never ask for its successor.
#[derive(Default)]
pub struct PlatformTests {
    open: Vec<Chain>,
    /// A file that defines the old macro has its own arrangement.
    is_defined_here: [bool; 2],
}

/// One `#if` with its `#elif`s.
#[derive(Default)]
struct Chain {
    tests: Vec<(usize, Finding)>,
    asks_for_new: [bool; 2],
}

impl Chain {
    fn unanswered(self) -> impl Iterator<Item = Finding> {
        self.tests
            .into_iter()
            .filter(move |(which, _)| !self.asks_for_new[*which])
            .map(|(_, finding)| finding)
    }
}

impl PlatformTests {
    /// The findings of conditionals that the file never closed.
    pub fn finish(self) -> impl Iterator<Item = Finding> {
        self.open.into_iter().flat_map(Chain::unanswered)
    }

    /// Returns the findings of a chain when it ends.
    pub fn follow(
        &mut self,
        directive: &Directive,
        keyword: &str,
        rest: &str,
        range: &Range,
        evaluated_on: impl Fn() -> Set,
    ) -> Vec<Finding> {
        if keyword == "endif" {
            return self.open.pop().into_iter().flat_map(Chain::unanswered).collect();
        }
        if keyword.starts_with("if") {
            let asks_for_new = self.open.last().map(|outer| outer.asks_for_new).unwrap_or_default();
            self.open.push(Chain { tests: Vec::new(), asks_for_new });
        }
        let mentions = |name: &str| {
            rest.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        for (which, (old, new)) in
            PLATFORM_MACROS.into_iter().enumerate().filter(|_| rest.contains("__HIP_PLATFORM_"))
        {
            let is_test = keyword.starts_with("if") || keyword.starts_with("elif");
            self.is_defined_here[which] |= keyword == "define" && rest.starts_with(old);
            let Some(chain) = self.open.last_mut() else { continue };
            chain.asks_for_new[which] |=
                mentions(new) || (keyword == "define" && rest.starts_with(old));
            let broken = evaluated_on() & range.those(|series| series >= FIRST_WITHOUT_OLD_MACROS);
            let has_alternative =
                rest.contains("||") && COMPILER_MACROS[which].into_iter().any(mentions);
            if is_test
                && mentions(old)
                && broken != 0
                && !has_alternative
                && !self.is_defined_here[which]
            {
                chain.tests.push((which, Finding {
                    offset: directive.start,
                    rule: Rule::PlatformMacro,
                    level: Level::Error,
                    message: format!("{old} is never defined on ROCm {}, so this silently takes the wrong branch", range.describe(broken)),
                    cure: format!("test {new}, which ROCm defines from 4.2"),
                    releases: range.series_in(broken),
                    fix: None,
                }));
            }
        }
        Vec::new()
    }
}
