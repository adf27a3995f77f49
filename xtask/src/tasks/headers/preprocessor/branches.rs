//! Following `#if` and `#define` through a file, to know on which releases a line may be compiled.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use super::condition::{DEEPEST, Macro, MacroScope, TooDeep, evaluate};
use super::scanner::{Directive, words_in};
use crate::diagnose::header_moves::Header;
use crate::diagnose::removed_names::{Removal, RemovalKind};
use crate::tasks::headers::releases::{RocmRange, RocmRelease, RocmSet, is_version_macro};

/// Beside a test of ROCm's version, these macros only say that the build is for ROCm, so they count as true.
const SIGNS_OF_ROCM: [&str; 5] =
    ["USE_ROCM", "__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__", "__HIPCC__", "__HIP__"];

/// This maps each macro that a build defines to its value.
pub type Defines = BTreeMap<String, String>;

/// This is the state of the open conditionals at a directive. Each field but `place` is a set of releases.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    /// On these, the current branch may be taken.
    pub taken: RocmSet,
    /// On these, the next `#elif` or `#else` is looked at.
    pub left: RocmSet,
    /// On these, a test of the version that could not be evaluated may rule the branch out.
    pub doubtful: RocmSet,
    /// On these, a test for a feature, such as `HAVE_GCN_ARCH`, may rule the branch out.
    pub probed: RocmSet,
    /// On these, the innermost conditional's choice of branch rests on something unknown.
    pub uncertain: RocmSet,
    /// The innermost `#if` and its current branch start at these offsets.
    pub place: Option<(usize, usize)>,
}

/// It holds the offset of the directive at which the nesting became too deep.
#[derive(Debug)]
pub struct TooDeepAt(pub usize);

/// Returns the state before each directive, and then that at the file's end.
/// The macros of `rocm_version.h` are undefined before the directive with index `version_header_at`.
pub fn trace(
    directives: &[Directive],
    range: &RocmRange,
    defines: &Defines,
    version_header_at: usize,
) -> Result<Vec<Reach>, TooDeepAt> {
    let defined = |(name, value): (&String, &String)| {
        (name.clone(), vec![(range.all(), Meaning::Text(value.clone()))])
    };
    follow_all(directives, range, defines.iter().map(defined).collect(), version_header_at)
}

/// Like `trace`, but a project's switches are guessed from their names: those for ROCm are on, and those for CUDA off.
pub fn trace_as_rocm(
    directives: &[Directive],
    range: &RocmRange,
    defines: &Defines,
) -> Result<Vec<Reach>, TooDeepAt> {
    let mut macros = HashMap::new();
    for directive in directives.iter().filter(|directive| directive.is_condition()) {
        for word in words_in(&directive.words().1) {
            macros
                .extend(guessed_meaning(word).map(|it| (word.to_owned(), vec![(range.all(), it)])));
        }
    }
    // What the file defines itself, such as its include guard, is no switch.
    for (keyword, rest) in directives.iter().map(Directive::words) {
        if keyword == "define" {
            macros.remove(words_in(&rest).next().unwrap_or_default());
        }
    }
    for (name, value) in defines {
        macros.insert(name.clone(), vec![(range.all(), Meaning::Text(value.clone()))]);
    }
    follow_all(directives, range, macros, 0)
}

fn guessed_meaning(name: &str) -> Option<Meaning> {
    let has = |parts: &[&str]| name.split('_').any(|part| parts.contains(&part));
    const ROCM: [&str; 6] = ["HIP", "HIPCC", "ROCM", "AMD", "AMDGCN", "AMDGPU"];
    let is_nvidias = has(&["NV", "NVCC", "NVIDIA", "NVPTX"]);
    if is_nvidias || !has(&ROCM) {
        let is_other = is_nvidias || has(&["CUDA", "CUDACC", "CUDART", "SYCL"]);
        return is_other.then_some(Meaning::Undefined);
    }
    if has(&["NO", "DISABLE"]) {
        return Some(Meaning::Undefined);
    }
    // A longer name is likely an include guard, a version or a feature.
    let last = name.trim_end_matches('_').rsplit('_').next()?;
    let is_switch = ROCM.contains(&last) || ["HCC", "COMPILE", "ENABLED"].contains(&last);
    is_switch.then(|| Meaning::Text("1".to_owned()))
}

fn follow_all(
    directives: &[Directive],
    range: &RocmRange,
    macros: HashMap<String, Vec<(RocmSet, Meaning)>>,
    version_header_at: usize,
) -> Result<Vec<Reach>, TooDeepAt> {
    let mut branches = Branches { range, has_version_header: false, open: Vec::new(), macros };
    let mut reaches = Vec::new();
    for (index, directive) in directives.iter().enumerate() {
        reaches.push(branches.reach());
        branches.has_version_header = index >= version_header_at;
        branches.follow(directive).map_err(|TooDeep| TooDeepAt(directive.start))?;
    }
    reaches.push(branches.reach());
    Ok(reaches)
}

struct Branches<'a> {
    range: &'a RocmRange,
    /// The macros of `rocm_version.h` count as defined once this is set.
    has_version_header: bool,
    open: Vec<Conditional>,
    /// A macro of this file can mean something else on each set of releases.
    macros: HashMap<String, Vec<(RocmSet, Meaning)>>,
}

enum Meaning {
    Undefined,
    Text(String),
}

struct Conditional {
    reach: Reach,
    /// This is `reach.doubtful` for the branches that are still to come.
    doubtful_later: RocmSet,
    changed_macros: Vec<String>,
}

impl Branches<'_> {
    fn reach(&self) -> Reach {
        let outside = Reach { taken: self.range.all(), ..Reach::default() };
        self.open.last().map_or(outside, |conditional| conditional.reach)
    }

    fn follow(&mut self, directive: &Directive) -> Result<(), TooDeep> {
        let (keyword, rest) = directive.words();
        let name = words_in(&rest).next().unwrap_or_default();
        let mut enter = |condition: &str| self.enter_branch(&keyword, condition, directive.start);
        match &*keyword {
            "if" | "elif" => enter(&rest)?,
            "ifdef" | "elifdef" => enter(&format!("defined {name}"))?,
            "ifndef" | "elifndef" => enter(&format!("!defined {name}"))?,
            "else" => enter("1")?,
            "endif" => self.close(),
            "define" => self.define(name, Meaning::Text(rest[name.len()..].to_owned())),
            "undef" => self.define(name, Meaning::Undefined),
            _ => {}
        }
        Ok(())
    }

    fn enter_branch(&mut self, keyword: &str, condition: &str, at: usize) -> Result<(), TooDeep> {
        if keyword.starts_with("if") {
            if self.open.len() == DEEPEST {
                return Err(TooDeep);
            }
            let outer = self.reach();
            self.open.push(Conditional {
                reach: Reach { left: outer.taken, uncertain: 0, place: Some((at, at)), ..outer },
                doubtful_later: outer.doubtful,
                changed_macros: Vec::new(),
            });
        }
        self.leave_branch();
        let (is_true, is_unknown) = self.evaluate_on(condition, self.reach().left)?;
        let unknown_if_it_has =
            |test: fn(&str) -> bool| if words_in(condition).any(test) { is_unknown } else { 0 };
        if let Some(Conditional { reach, doubtful_later, .. }) = self.open.last_mut() {
            reach.taken = is_true | is_unknown;
            reach.left &= !is_true;
            reach.uncertain |= is_unknown;
            reach.probed |= unknown_if_it_has(is_feature_test);
            reach.place = reach.place.map(|(start, _)| (start, at));
            reach.doubtful = *doubtful_later | unknown_if_it_has(is_own_version_macro);
            *doubtful_later = reach.doubtful | unknown_if_it_has(is_version_macro);
        }
        Ok(())
    }

    /// Returns those of the `candidates` on which the condition is true, and those on which it is unknown.
    fn evaluate_on(
        &self,
        condition: &str,
        candidates: RocmSet,
    ) -> Result<(RocmSet, RocmSet), TooDeep> {
        let (mut is_true, mut is_unknown) = (0, 0);
        let tests_version = words_in(condition).any(is_version_macro);
        for (bit, release) in self.range.members(candidates) {
            let context = OnRelease {
                branches: self,
                release,
                bit,
                tests_version,
                varies_by_release: Cell::new(false),
            };
            let value = evaluate(condition, &context)?;
            // Most conditions have nothing to do with the release, and one answer serves for all.
            let holds_for = if context.varies_by_release.get() { 1 << bit } else { candidates };
            match value {
                None => is_unknown |= holds_for,
                Some(0) => {}
                Some(_) => is_true |= holds_for,
            }
            if holds_for == candidates {
                break;
            }
        }
        Ok((is_true, is_unknown))
    }

    /// What a branch defined is unknown afterwards, unless the branch was sure to be taken.
    fn leave_branch(&mut self) {
        let Some((conditional, outer)) = self.open.split_last_mut() else { return };
        for name in conditional.changed_macros.drain(..) {
            for (set, _) in self.macros.get_mut(&name).into_iter().flatten() {
                *set &= !conditional.reach.uncertain;
            }
            if let Some(outer) = outer.last_mut() {
                outer.changed_macros.push(name);
            }
        }
    }

    fn close(&mut self) {
        self.leave_branch();
        self.open.pop();
    }

    fn define(&mut self, name: &str, meaning: Meaning) {
        let reached = self.reach().taken;
        if reached == 0 {
            return;
        }
        // A macro that the file defines for some releases only is its own, and undefined on the others.
        let meanings = self
            .macros
            .entry(name.to_owned())
            .or_insert_with(|| vec![(!reached, Meaning::Undefined)]);
        meanings.retain_mut(|(set, _)| {
            *set &= !reached;
            *set != 0
        });
        meanings.push((reached, meaning));
        if let Some(conditional) = self.open.last_mut() {
            conditional.changed_macros.push(name.to_owned());
        }
    }
}

/// `HAVE_HIP` and the like only say what is being built.
fn is_feature_test(word: &str) -> bool {
    let word = word.to_uppercase();
    let parts: Vec<&str> = word.split('_').collect();
    parts.iter().any(|part| ["HAVE", "HAS", "OLD", "NEW", "LEGACY", "MAJOR"].contains(part))
        && !["HIP", "ROCM", "GPU", "BLAS"]
            .iter()
            .any(|end| parts.contains(&"HAVE") && word.ends_with(end))
}

/// Recognises a macro such as `MY_HIP_VERSION_AT_LEAST`, which another file defines.
fn is_own_version_macro(word: &str) -> bool {
    let has = |part| word.to_uppercase().contains(part);
    has("VERSION")
        && (has("HIP") || has("ROC"))
        && !is_version_macro(word)
        && !word.trim_end_matches('_').ends_with("_H")
}

struct OnRelease<'a> {
    branches: &'a Branches<'a>,
    release: RocmRelease,
    bit: usize,
    tests_version: bool,
    varies_by_release: Cell<bool>,
}

impl MacroScope for OnRelease<'_> {
    fn lookup(&self, name: &str) -> Macro<'_> {
        let (version, own) = (self.release.value_of(name), self.branches.macros.get(name));
        let removal = Removal::named(name).filter(|removal| removal.scope.is_empty());
        if version.is_some() || own.is_some() || removal.is_some() {
            self.varies_by_release.set(true);
        }
        let removed_as = removal
            .filter(|removal| removal.gone <= self.release.series)
            .map(|removal| removal.kind);
        let own = own.into_iter().flatten().find(|(set, _)| set >> self.bit & 1 == 1);
        match (version, own) {
            (Some(_), None)
                if name.starts_with("ROCM_VERSION_") && !self.branches.has_version_header =>
            {
                Macro::Undefined
            }
            (Some(value), _) => Macro::Number(value),
            // Since the old API was removed, the library's header defines the switch for everyone.
            _ if removed_as == Some(RemovalKind::Switch) => Macro::Number(1),
            (_, Some((_, Meaning::Undefined))) => Macro::Undefined,
            (_, Some((_, Meaning::Text(text)))) => Macro::Text(text),
            _ if name.starts_with("__has_include") => Macro::Text(""),
            _ if self.tests_version && SIGNS_OF_ROCM.contains(&name) => Macro::Number(1),
            _ if removed_as == Some(RemovalKind::Name) => Macro::Undefined,
            _ => Macro::Unknown,
        }
    }

    fn has_include(&self, name: &str) -> Option<bool> {
        let header = Header::named(name)?;
        self.varies_by_release.set(true);
        Some(header.exists_in(self.release.series))
    }
}
