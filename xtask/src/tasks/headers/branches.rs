//! Following `#if` and `#define` through a file, to know on which releases a line may be compiled.

use std::cell::Cell;
use std::collections::HashMap;

use super::condition::{Context, DEEPEST, Macro, TooDeep, evaluate};
use super::releases::{Range, Release, Set};
use super::scanner::Directive;
use crate::diagnose::header_moves::Header;

/// How the conditionals stand when the preprocessor gets to a directive.
#[derive(Clone, Copy)]
pub struct Reach {
    /// Where the branch that holds the directive may be taken.
    pub taken: Set,
    /// Where the next `#elif` or `#else` is looked at.
    pub left: Set,
}

/// The offset of the directive at which the nesting became too deep.
#[derive(Debug)]
pub struct TooDeepAt(pub usize);

/// Each directive's reach, with all version macros taken as defined.
pub fn trace(directives: &[Directive], range: &Range) -> Result<Vec<Reach>, TooDeepAt> {
    trace_with_version_header_at(directives, range, 0)
}

/// The macros of `rocm_version.h` are undefined before the directive with index `included_at`.
pub fn trace_with_version_header_at(
    directives: &[Directive],
    range: &Range,
    included_at: usize,
) -> Result<Vec<Reach>, TooDeepAt> {
    let mut branches =
        Branches { range, has_version_header: false, open: Vec::new(), macros: HashMap::new() };
    let mut reaches = Vec::new();
    for (index, directive) in directives.iter().enumerate() {
        reaches.push(Reach { taken: branches.reached(), left: branches.undecided() });
        branches.has_version_header = index >= included_at;
        let (keyword, rest) = directive.words();
        branches.follow(&keyword, &rest).map_err(|TooDeep| TooDeepAt(directive.start))?;
    }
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
    changed_macros: Vec<String>,
}

impl Branches<'_> {
    fn reached(&self) -> Set {
        self.open.last().map_or(self.range.all(), |conditional| conditional.taken)
    }

    /// Where the next `#elif` is looked at.
    fn undecided(&self) -> Set {
        self.open.last().map_or(0, |conditional| conditional.left)
    }

    fn follow(&mut self, keyword: &str, rest: &str) -> Result<(), TooDeep> {
        let name =
            rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        match keyword {
            "if" | "elif" => self.enter_branch(keyword, rest)?,
            "ifdef" | "elifdef" => self.enter_branch(keyword, &format!("defined {name}"))?,
            "ifndef" | "elifndef" => self.enter_branch(keyword, &format!("!defined {name}"))?,
            "else" => self.enter_branch(keyword, "1")?,
            "endif" => self.close(),
            "define" => self.define(name, Meaning::Text(rest[name.len()..].to_owned())),
            "undef" => self.define(name, Meaning::Undefined),
            _ => {}
        }
        Ok(())
    }

    fn enter_branch(&mut self, keyword: &str, condition: &str) -> Result<(), TooDeep> {
        if keyword.starts_with("if") {
            if self.open.len() == DEEPEST {
                return Err(TooDeep);
            }
            self.open.push(Conditional {
                taken: 0,
                left: self.reached(),
                uncertain: 0,
                changed_macros: Vec::new(),
            });
        }
        self.leave_branch();
        let (is_true, is_unknown) = self.judge(condition, self.undecided())?;
        if let Some(conditional) = self.open.last_mut() {
            conditional.taken = is_true | is_unknown;
            conditional.left &= !is_true;
            conditional.uncertain |= is_unknown;
        }
        Ok(())
    }

    /// Where among `candidates` the condition is true, and where it is unknown.
    fn judge(&self, condition: &str, candidates: Set) -> Result<(Set, Set), TooDeep> {
        let (mut is_true, mut is_unknown) = (0, 0);
        for (bit, release) in
            self.range.releases.iter().enumerate().filter(|(bit, _)| candidates >> bit & 1 == 1)
        {
            let context = OnRelease {
                branches: self,
                release: *release,
                bit,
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

struct OnRelease<'a> {
    branches: &'a Branches<'a>,
    release: Release,
    bit: usize,
    has_mattered: Cell<bool>,
}

impl Context for OnRelease<'_> {
    fn lookup(&self, name: &str) -> Macro<'_> {
        let (version, own) = (self.release.value_of(name), self.branches.macros.get(name));
        self.has_mattered.set(self.has_mattered.get() || version.is_some() || own.is_some());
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
            (_, Some((_, Meaning::Undefined))) => Macro::Undefined,
            (_, Some((_, Meaning::Text(text)))) => Macro::Text(text),
            _ if name.starts_with("__has_include") => Macro::Text(""),
            _ => Macro::Unknown,
        }
    }

    fn has_include(&self, name: &str) -> Option<bool> {
        let header = Header::named(name)?;
        self.has_mattered.set(true);
        Some(header.exists_in(self.release.series))
    }
}
