//! Uses of the macros, types, fields and functions that ROCm removed or changed.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::declarations::{Cursor, is_name, own_names};
use super::finding::{Edit, Fix, HeaderFinding, HeaderRule};
use super::source_file::SourceFile;
use crate::base::annotation::Level;
use crate::diagnose::removed_names::{REMOVALS, Removal, RemovalKind, Rename};
use crate::tasks::headers::preprocessor::include::Include;
use crate::tasks::headers::preprocessor::scanner::{END, Token, starts_condition};
use crate::tasks::headers::releases::{RocmRange, RocmSet};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// The type of the object says that the field is ROCm's, whatever else the project declares.
    Typed,
    Named,
    Suspected,
}

struct NameChecker<'a> {
    file: &'a SourceFile<'a>,
    own: BTreeSet<String>,
    /// This gives the type of each variable, or `END` for a name that the file declares with several.
    types: HashMap<&'a [u8], &'a [u8]>,
    /// The file names these structures of the table.
    structures: BTreeSet<&'a [u8]>,
    included: BTreeSet<&'a str>,
    /// The current condition applies `defined` to these words.
    tested_as_defined: BTreeSet<&'a [u8]>,
    in_condition: BTreeSet<&'a [u8]>,
    /// Where each name is last used as a constant.
    constants: OnceCell<HashMap<&'a [u8], usize>>,
}

pub fn check(file: &SourceFile) -> Result<Vec<HeaderFinding>> {
    if !Cursor::each(&file.tokens).any(|cursor| Removal::named(cursor.word()).is_some()) {
        return Ok(Vec::new());
    }
    let is_structure = |word: &&[u8]| {
        word.ends_with(b"_t") && REMOVALS.iter().any(|removal| removal.scope.as_bytes() == *word)
    };
    let includes = file.directives.iter().filter_map(Include::of);
    let mut checker = NameChecker {
        file,
        own: own_names(&file.tokens),
        types: types_of_variables(&file.tokens),
        structures: file.tokens.iter().map(|token| token.text).filter(is_structure).collect(),
        included: includes.map(|include| include.name).collect(),
        tested_as_defined: BTreeSet::new(),
        in_condition: BTreeSet::new(),
        constants: OnceCell::new(),
    };
    let mut findings = Vec::new();
    for cursor in Cursor::each(&file.tokens) {
        if cursor.peek(0) == b"#" && starts_condition(cursor.peek(1)) {
            checker.enter_condition(cursor);
        }
        if let Some(removal) = Removal::named(cursor.word()) {
            findings.extend(checker.finding_at(cursor, removal)?);
        }
    }
    Ok(findings)
}

fn types_of_variables<'a>(tokens: &'a [Token<'a>]) -> HashMap<&'a [u8], &'a [u8]> {
    let mut types = HashMap::new();
    for cursor in Cursor::each(tokens) {
        if let Some(declared) = cursor.declared_type() {
            let known = types.entry(cursor.peek(0)).or_insert(declared);
            *known = if *known == declared { declared } else { END };
        }
    }
    types
}

impl<'a> NameChecker<'a> {
    fn enter_condition(&mut self, hash: Cursor<'a>) {
        (self.tested_as_defined, self.in_condition) = Default::default();
        let rest = Cursor::each(&hash.tokens[hash.at + 1..]);
        for cursor in rest.take_while(|cursor| !matches!(cursor.peek(0), END | b"#")) {
            self.in_condition.insert(cursor.peek(0));
            if cursor.peek(-1) == b"defined" || cursor.peek(-2) == b"defined" {
                self.tested_as_defined.insert(cursor.peek(0));
            }
        }
    }

    fn finding_at(&self, cursor: Cursor<'a>, removal: &Removal) -> Result<Option<HeaderFinding>> {
        let (file, word, start) = (self.file, cursor.word(), cursor.tokens[cursor.at].start);
        let index = file.directive_at(start);
        let directive = file.directives.get(index).filter(|directive| directive.start <= start);
        let is_condition = directive.is_some_and(|directive| directive.is_condition());
        let is_use = match directive.map(|directive| directive.keyword().0) {
            _ if removal.kind == RemovalKind::Switch => is_condition,
            Some(b"if" | b"elif") => !self.tested_as_defined.contains(word.as_bytes()),
            Some(keyword) => keyword == b"define",
            None => true,
        };
        let reached =
            if is_condition { file.releases_reading(index) } else { file.reaches[index].taken };
        let broken = reached & file.build.range.since(removal.gone);
        let Some(mut evidence) = self.evidence(cursor, removal) else { return Ok(None) };
        let is_silenced = || {
            directive.map_or_else(|| file.silence.covers(start..start), |it| file.is_silenced(it))
        };
        if !is_use || broken == 0 || is_silenced() {
            return Ok(None);
        }
        if evidence != Evidence::Typed && self.is_own(word, removal)? {
            return Ok(None);
        }
        // CUDA's structures have such fields too.
        if evidence == Evidence::Suspected
            && file.reach_as_rocm(start).taken & broken == 0
            && !is_condition
        {
            return Ok(None);
        }
        let replacement = removal.replacement_for(word);
        let reach = file.reaches[index];
        let may_be_guarded =
            broken & !reach.probed == 0 || file.may_be_guarded(reach, broken, &replacement);
        if may_be_guarded || !removal.is_confirmed {
            evidence = Evidence::Suspected;
        }
        let range = file.build.range;
        let rename = if may_be_guarded { Rename::Never } else { removal.rename };
        let fix = self.fix(cursor, rename, &replacement, evidence);
        let doubt = match evidence {
            _ if may_be_guarded => ", unless its condition rules that out",
            _ if !removal.is_confirmed => ", says its change log",
            Evidence::Suspected if removal.is_field() => ", if that is what this is",
            _ => "",
        };
        let is_removed = removal.kind == RemovalKind::Name || removal.is_field();
        Ok(Some(HeaderFinding {
            offset: start,
            rule: if is_removed { HeaderRule::RemovedName } else { HeaderRule::ChangedName },
            level: if evidence == Evidence::Suspected { Level::Warning } else { Level::Error },
            message: self.problem(word, removal, broken, is_condition) + doubt,
            cure: cure(removal, &replacement, range),
            releases: range.series_in(broken),
            fix,
        }))
    }

    fn fix(
        &self,
        cursor: Cursor,
        rename: Rename,
        replacement: &str,
        evidence: Evidence,
    ) -> Option<Fix> {
        let range = self.file.build.range;
        // A rename would break `gcnArch >= 908`, because the new field is a string.
        let is_beside_a_number =
            || [2, 3].iter().any(|at| cursor.peek(*at).first().is_some_and(u8::is_ascii_digit));
        let is_safe = match rename {
            Rename::Safe(from) if range.starts_at_or_after(from) => evidence != Evidence::Suspected,
            Rename::Unsafe(from) if range.starts_at_or_after(from) && !is_beside_a_number() => {
                false
            }
            _ => return None,
        };
        let Token { text, start } = cursor.tokens[cursor.at];
        let edit = Edit { span: start..start + text.len(), text: replacement.into() };
        Some(Fix { edits: vec![edit], is_safe })
    }

    fn is_own(&self, word: &str, removal: &Removal) -> Result<bool> {
        Ok(match removal.kind {
            RemovalKind::Switch => self.file.build.defines.contains_key(word),
            RemovalKind::Name if !removal.scope.is_empty() => {
                (self.file.build.declares)(removal.scope)?
            }
            // Many files declare a `warpSize` of their own, which says nothing about another file.
            RemovalKind::Constant => self.own.contains(word),
            _ => {
                self.own.contains(word)
                    || self.file.build.defines.contains_key(word)
                    || (self.file.build.declares)(word)?
            }
        })
    }

    /// Returns `None` where the word only shares its spelling with the table's name.
    fn evidence(&self, cursor: Cursor<'a>, removal: &Removal) -> Option<Evidence> {
        let (before, owner, scope) = (cursor.peek(-1), cursor.peek(-2), removal.scope.as_bytes());
        let is_member = matches!(before, b"." | b"->");
        if removal.is_field() {
            let is_variable = !matches!(cursor.peek(-3), b"." | b"->" | b"::");
            let is_typed = is_variable && self.types.get(owner) == Some(&scope);
            let is_suspect = removal.kind == RemovalKind::Field || self.structures.contains(scope);
            return match is_member {
                true if is_typed => Some(Evidence::Typed),
                true if is_suspect => Some(Evidence::Suspected),
                _ => None,
            };
        }
        let is_qualified = before == b"::" && is_name(owner);
        let written_scope = if is_qualified { owner } else { END };
        if is_member || written_scope != scope {
            return None;
        }
        let instead = removal.replacement_for(cursor.word());
        let is_suspect = match removal.kind {
            RemovalKind::Moved => !self.included.contains(instead.as_str()),
            RemovalKind::Constant => needs_a_constant(cursor) || self.is_constant_by_alias(cursor),
            RemovalKind::ComputeType => speaks_of_compute(cursor),
            RemovalKind::Switch => !self.in_condition.contains(instead.as_bytes()),
            _ => return Some(Evidence::Named),
        };
        is_suspect.then_some(Evidence::Suspected)
    }

    /// Whether this gives a macro or a `const` its value, which the file then uses where a constant is needed.
    fn is_constant_by_alias(&self, cursor: Cursor) -> bool {
        let statement: Vec<&[u8]> = cursor.statement().iter().map(|token| token.text).collect();
        let alias = match statement[..] {
            [b"#", b"define", name, ..] => name,
            _ if statement.contains(&&b"const"[..]) => {
                let Some(pair) = statement.windows(2).find(|pair| pair[1] == b"=") else {
                    return false;
                };
                pair[0]
            }
            _ => return false,
        };
        self.constants
            .get_or_init(|| {
                let words = Cursor::each(&self.file.tokens).filter(|it| is_name(it.peek(0)));
                let uses = words.filter(|it| it.peek(1) != b"=" && needs_a_constant(*it));
                uses.map(|it| (it.peek(0), it.at)).collect()
            })
            .get(alias)
            .is_some_and(|last_use| *last_use > cursor.at)
    }

    fn problem(
        &self,
        word: &str,
        removal: &Removal,
        broken: RocmSet,
        is_condition: bool,
    ) -> String {
        let releases = self.file.build.range.describe(broken);
        let name = if removal.scope.is_empty() {
            word.to_owned()
        } else {
            format!("{}::{word}", removal.scope)
        };
        match removal.kind {
            RemovalKind::Moved => format!("{name} is in a header of its own on ROCm {releases}"),
            RemovalKind::Constant => format!("{name} is no constant expression on ROCm {releases}"),
            RemovalKind::ComputeType => format!("{name} is no compute type on ROCm {releases}"),
            RemovalKind::Switch => format!(
                "{name} no longer chooses the API on ROCm {releases}, which has only the new one"
            ),
            _ if is_condition => format!("{name} silently counts as 0 on ROCm {releases}"),
            _ => format!("{name} does not exist on ROCm {releases}"),
        }
    }
}

fn cure(removal: &Removal, replacement: &str, range: &RocmRange) -> String {
    match (removal.kind, removal.rename) {
        (RemovalKind::Moved, _) => format!("include <{replacement}>"),
        (RemovalKind::Switch, _) => format!("test {replacement} too"),
        (_, Rename::Safe(from) | Rename::Unsafe(from)) if !range.starts_at_or_after(from) => {
            format!("use {replacement} from {from} on, behind a test of the version")
        }
        _ => format!("use {replacement}"),
    }
}

fn needs_a_constant(cursor: Cursor) -> bool {
    let statement = cursor.statement();
    let has = |word: &[u8]| statement.iter().any(|token| token.text == word);
    let is_in_brackets = |open: &[u8], close: &[u8]| {
        let count = |sign: &[u8]| statement.iter().filter(|token| token.text == sign).count();
        count(open) > count(close)
    };
    let initialises =
        statement.iter().take_while(|token| token.text != b"(").any(|token| token.text == b"=");
    let brace = Cursor { at: (cursor.at - statement.len()).saturating_sub(1), ..cursor };
    let head = if brace.peek(0) == b"{" { brace.statement() } else { &[] };
    let is_returned_by_constexpr = statement.first().is_some_and(|first| first.text == b"return")
        && head.iter().any(|token| token.text == b"constexpr")
        && head.iter().all(|token| token.text != b"if");
    let is_template_argument = matches!(cursor.peek(-1), b"<" | b",")
        && cursor.peek(1) == b">"
        && matches!(cursor.peek(2), b"(" | b"::" | b";");
    (has(b"constexpr") && initialises)
        || is_returned_by_constexpr
        || is_template_argument
        || has(b"static_assert")
        || (has(b"__launch_bounds__") && is_in_brackets(b"(", b")"))
        || (has(b"__shared__") && is_in_brackets(b"[", b"]"))
}

/// Recognises `computeType = NAME` and `#define COMPUTE_32F NAME`.
fn speaks_of_compute(cursor: Cursor) -> bool {
    let target = if cursor.peek(-1) == b"=" { cursor.peek(-2) } else { cursor.peek(-1) };
    String::from_utf8_lossy(target).to_lowercase().contains("compute")
}
