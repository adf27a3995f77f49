//! Which macros, types, fields and functions ROCm removed or changed. The facts are in `removed_names.tsv`.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::header_moves::Series;

/// The tables were compared with real headers up to this release.
pub const HEADERS_REACH: Series = Series(7, 2);
/// The tables follow the change logs up to this release.
pub const LOGS_REACH: Series = Series(10, 0);

/// The first lines of `removed_names.tsv` explain each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovalKind {
    Name,
    Field,
    CommonField,
    Moved,
    Constant,
    ComputeType,
    Switch,
}

/// This says from which release on the replacement can stand in the old name's place.
#[derive(Clone, Copy, Debug)]
pub enum Rename {
    Never,
    Safe(Series),
    Unsafe(Series),
}

#[derive(Debug)]
pub struct Removal {
    /// The name may have one `*`.
    pub name: &'static str,
    /// The scope is a namespace or a field's structure, or it is empty.
    pub scope: &'static str,
    pub kind: RemovalKind,
    pub gone: Series,
    pub rename: Rename,
    /// The removal is known from more than a change log, which may announce one that never happens.
    pub is_confirmed: bool,
    instead: &'static str,
}

#[expect(clippy::panic, reason = "the table is compiled in, and the tests read it")]
pub static REMOVALS: LazyLock<Vec<Removal>> = LazyLock::new(|| {
    let rows = include_str!("removed_names.tsv").lines().filter(|row| !row.starts_with('#'));
    rows.flat_map(|row| {
        parse(row).unwrap_or_else(|| panic!("removed_names.tsv has a bad row: {row}"))
    })
    .collect()
});

fn parse(row: &'static str) -> Option<Vec<Removal>> {
    let [names, kind, _component, _came, gone, rename, source, instead] =
        row.split('\t').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let kind = match kind {
        "name" => RemovalKind::Name,
        "field" => RemovalKind::Field,
        "common-field" => RemovalKind::CommonField,
        "moved" => RemovalKind::Moved,
        "constant" => RemovalKind::Constant,
        "compute-type" => RemovalKind::ComputeType,
        "switch" => RemovalKind::Switch,
        _ => return None,
    };
    let rename = match rename.split_once(' ') {
        Some(("safe", from)) => Rename::Safe(Series::in_table(from)?),
        Some(("unsafe", from)) => Rename::Unsafe(Series::in_table(from)?),
        None if rename == "-" => Rename::Never,
        _ => return None,
    };
    let gone = Series::in_table(gone)?;
    let removal = |whole: &'static str| {
        let (scope, name) = whole.split_once("::").unwrap_or(("", whole));
        Removal { name, scope, kind, gone, rename, is_confirmed: source != "log", instead }
    };
    Some(names.split(',').map(removal).collect())
}

impl Removal {
    /// `word` must not include its scope.
    pub fn named(word: &str) -> Option<&'static Removal> {
        static BY_NAME: LazyLock<HashMap<&str, &Removal>> =
            LazyLock::new(|| REMOVALS.iter().map(|removal| (removal.name, removal)).collect());
        static PATTERNS: LazyLock<Vec<(&str, &str, &Removal)>> = LazyLock::new(|| {
            let split = |removal: &'static Removal| {
                removal.name.split_once('*').map(|(start, end)| (start, end, removal))
            };
            REMOVALS.iter().filter_map(split).collect()
        });
        let fits = |(start, end, _): &&(&str, &str, _)| {
            word.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
        };
        BY_NAME.get(word).copied().or_else(|| Some(PATTERNS.iter().find(fits)?.2))
    }

    pub fn is_field(&self) -> bool {
        matches!(self.kind, RemovalKind::Field | RemovalKind::CommonField)
    }

    /// `word` is the use that matched, from which a `*` in the replacement is filled in.
    pub fn replacement_for(&self, word: &str) -> String {
        match self.name.split_once('*') {
            Some((start, end)) => {
                self.instead.replace('*', &word[start.len()..word.len() - end.len()])
            }
            None => self.instead.to_owned(),
        }
    }
}
