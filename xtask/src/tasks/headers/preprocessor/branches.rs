//! Following `#if` and `#define` through a file, to know on which releases a line may be compiled.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use super::condition::{Context, DEEPEST, Macro, TooDeep, evaluate};
use super::scanner::{Directive, words_in};
use crate::diagnose::header_moves::Header;
use crate::diagnose::removed_names::{Kind, Removal};
use crate::tasks::headers::releases::{Range, Release, Set, is_version_macro};

/// Beside a test of ROCm's version, these only say that it is ROCm.
const SIGNS_OF_ROCM: [&str; 5] =
    ["USE_ROCM", "__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__", "__HIPCC__", "__HIP__"];

/// The macros that a build defines, with their values.
pub type Defines = BTreeMap<String, String>;

/// How the conditionals stand when the preprocessor gets to a directive.
#[derive(Clone, Copy)]
pub struct Reach {
    /// Where the branch that holds the directive may be taken.
    pub taken: Set,
    /// Where the next `#elif` or `#else` is looked at.
    pub left: Set,
    /// Where a test of the version, which could not be evaluated, may rule the branch out.
    pub doubtful: Set,
    /// Where a test for a feature, such as `HAVE_GCN_ARCH`, may rule it out.
    pub probed: Set,
    /// Where the innermost conditional's choice rests on something unknown.
    pub uncertain: Set,
    /// The offsets of the innermost `#if`, and of its current branch.
    pub place: Option<(usize, usize)>,
}

/// The offset of the directive at which the nesting became too deep.
#[derive(Debug)]
pub struct TooDeepAt(pub usize);

/// Each directive's reach, and then that of the file's end.
/// The macros of `rocm_version.h` are undefined before the directive with index `version_header_at`.
pub fn trace(
    directives: &[Directive],
    range: &Range,
    defines: &Defines,
    version_header_at: usize,
) -> Result<Vec<Reach>, TooDeepAt> {
    let defined = |(name, value): (&String, &String)| {
        (name.clone(), vec![(range.all(), Meaning::Text(value.clone()))])
    };
    let macros = defines.iter().map(defined).collect();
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
    range: &'a Range,
    /// Whether the macros that `rocm_version.h` defines are taken as defined.
    has_version_header: bool,
    open: Vec<Conditional>,
    /// For each macro of this file, what it means on which releases.
    macros: HashMap<String, Vec<(Set, Meaning)>>,
}

enum Meaning {
    Undefined,
    Text(String),
}

struct Conditional {
    /// Where the current branch may be taken.
    taken: Set,
    /// Where a later branch may be.
    left: Set,
    /// Where the choice of branch rests on something unknown.
    uncertain: Set,
    /// Of the current branch, and of the later ones.
    doubtful: Set,
    doubtful_later: Set,
    probed: Set,
    place: (usize, usize),
    changed_macros: Vec<String>,
}

impl Branches<'_> {
    fn reach(&self) -> Reach {
        let innermost = self.open.last();
        Reach {
            taken: self.reached(),
            left: self.undecided(),
            doubtful: innermost.map_or(0, |conditional| conditional.doubtful),
            probed: innermost.map_or(0, |conditional| conditional.probed),
            uncertain: innermost.map_or(0, |conditional| conditional.uncertain),
            place: innermost.map(|conditional| conditional.place),
        }
    }

    fn reached(&self) -> Set {
        self.open.last().map_or(self.range.all(), |conditional| conditional.taken)
    }

    /// Where the next `#elif` is looked at.
    fn undecided(&self) -> Set {
        self.open.last().map_or(0, |conditional| conditional.left)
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
            self.open.push(Conditional {
                taken: 0,
                left: self.reached(),
                uncertain: 0,
                doubtful: 0,
                doubtful_later: self.reach().doubtful,
                probed: self.reach().probed,
                place: (at, at),
                changed_macros: Vec::new(),
            });
        }
        self.leave_branch();
        let (is_true, is_unknown) = self.judge(condition, self.undecided())?;
        if let Some(conditional) = self.open.last_mut() {
            conditional.taken = is_true | is_unknown;
            conditional.left &= !is_true;
            conditional.uncertain |= is_unknown;
            conditional.probed |=
                if words_in(condition).any(is_feature_test) { is_unknown } else { 0 };
            conditional.place.1 = at;
            let own_doubt =
                if words_in(condition).any(is_own_version_macro) { is_unknown } else { 0 };
            conditional.doubtful = conditional.doubtful_later | own_doubt;
            conditional.doubtful_later |=
                if words_in(condition).any(is_version_macro) { is_unknown } else { own_doubt };
        }
        Ok(())
    }

    /// Where among `candidates` the condition is true, and where it is unknown.
    fn judge(&self, condition: &str, candidates: Set) -> Result<(Set, Set), TooDeep> {
        let (mut is_true, mut is_unknown) = (0, 0);
        let tests_version = words_in(condition).any(is_version_macro);
        for (bit, release) in
            self.range.releases.iter().enumerate().filter(|(bit, _)| candidates >> bit & 1 == 1)
        {
            let context = OnRelease {
                branches: self,
                release: *release,
                bit,
                tests_version,
                has_mattered: Cell::new(false),
            };
            let value = evaluate(condition, &context)?;
            // Most conditions have nothing to do with the release, and one answer serves for all.
            let holds_for = if context.has_mattered.get() { 1 << bit } else { candidates };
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
                *set &= !conditional.uncertain;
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
        let reached = self.reached();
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

/// Such as `MY_HIP_VERSION_AT_LEAST`, which another file defines.
fn is_own_version_macro(word: &str) -> bool {
    let has = |part| word.to_uppercase().contains(part);
    has("VERSION")
        && (has("HIP") || has("ROC"))
        && !is_version_macro(word)
        && !word.trim_end_matches('_').ends_with("_H")
}

struct OnRelease<'a> {
    branches: &'a Branches<'a>,
    release: Release,
    bit: usize,
    tests_version: bool,
    has_mattered: Cell<bool>,
}

impl Context for OnRelease<'_> {
    fn lookup(&self, name: &str) -> Macro<'_> {
        let (version, own) = (self.release.value_of(name), self.branches.macros.get(name));
        let removal = Removal::named(name).filter(|removal| removal.scope.is_empty());
        self.has_mattered.set(
            self.has_mattered.get() || version.is_some() || own.is_some() || removal.is_some(),
        );
        let removed_as = removal
            .filter(|removal| removal.gone <= self.release.series)
            .map(|removal| removal.kind);
        match (
            version,
            own.and_then(|meanings| meanings.iter().find(|(set, _)| set >> self.bit & 1 == 1)),
        ) {
            (Some(_), None)
                if name.starts_with("ROCM_VERSION_") && !self.branches.has_version_header =>
            {
                Macro::Undefined
            }
            (Some(value), _) => Macro::Number(value),
            // The library's header now defines it for everyone.
            _ if removed_as == Some(Kind::Switch) => Macro::Number(1),
            (_, Some((_, Meaning::Undefined))) => Macro::Undefined,
            (_, Some((_, Meaning::Text(text)))) => Macro::Text(text),
            _ if name.starts_with("__has_include") => Macro::Text(""),
            _ if self.tests_version && SIGNS_OF_ROCM.contains(&name) => Macro::Number(1),
            _ if removed_as == Some(Kind::Name) => Macro::Undefined,
            _ => Macro::Unknown,
        }
    }

    fn has_include(&self, name: &str) -> Option<bool> {
        let header = Header::named(name)?;
        self.has_mattered.set(true);
        Some(header.exists_in(self.release.series))
    }
}
