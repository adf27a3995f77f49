//! Which ROCm headers moved, and when. The facts are in `header_moves.tsv`.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use crate::base::version::Version;

/// A ROCm release, as major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series(pub u32, pub u32);

impl Series {
    /// `-` is older than any release.
    pub(super) fn in_table(text: &str) -> Option<Series> {
        if text == "-" { Some(Series(0, 0)) } else { text.parse().ok().as_ref().map(Series::from) }
    }
}

impl From<&Version> for Series {
    fn from(version: &Version) -> Series {
        Series(version.series().0, version.series().1)
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flat,
    Component,
    Shared,
    Private,
    Directory,
    Added,
    Removed,
}

#[derive(Debug)]
pub struct Move {
    pub old: &'static str,
    pub new: &'static str,
    pub component: &'static str,
    pub first_with_new: Series,
    pub first_without_old: Series,
    pub kind: Kind,
}

#[expect(clippy::panic, reason = "the table is compiled in, and the tests read it")]
pub static MOVES: LazyLock<Vec<Move>> = LazyLock::new(|| {
    let rows = include_str!("header_moves.tsv")
        .lines()
        .filter(|row| !row.starts_with('#') && !row.trim().is_empty());
    rows.map(|row| parse(row).unwrap_or_else(|| panic!("header_moves.tsv has a bad row: {row}")))
        .collect()
});

fn parse(row: &'static str) -> Option<Move> {
    let [old, new, component, first_with_new, first_without_old, kind, _source] =
        row.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let kinds = [
        ("flat", Kind::Flat),
        ("component", Kind::Component),
        ("shared", Kind::Shared),
        ("private", Kind::Private),
        ("directory", Kind::Directory),
        ("added", Kind::Added),
        ("removed", Kind::Removed),
    ];
    let kind = kinds.into_iter().find(|(word, _)| *word == kind)?.1;
    Some(Move {
        old,
        new,
        component,
        first_with_new: Series::in_table(first_with_new)?,
        first_without_old: Series::in_table(first_without_old)?,
        kind,
    })
}

/// An included name that is one side of a move.
#[derive(Clone, Copy)]
pub struct Header {
    pub moved: &'static Move,
    pub is_old: bool,
}

impl Header {
    pub fn named(name: &str) -> Option<Header> {
        static BY_NAME: LazyLock<HashMap<&str, Header>> = LazyLock::new(|| {
            // In reverse, so that the first row wins where two old names share a new one.
            let includes = MOVES.iter().rev().filter(|moved| moved.kind != Kind::Directory);
            let names = |moved: &'static Move| {
                let old = (moved.kind != Kind::Added).then_some((moved.old, true));
                let new = (moved.kind != Kind::Removed).then_some((moved.new, false));
                old.into_iter()
                    .chain(new)
                    .map(move |(name, is_old)| (name, Header { moved, is_old }))
            };
            includes.flat_map(names).collect()
        });
        match BY_NAME.get(name) {
            Some(header) => Some(*header),
            // HIP's internal headers moved as whole directories.
            None if name.starts_with("hip/") => BY_NAME.get(&name[..=name.rfind('/')?]).copied(),
            None => None,
        }
    }

    pub fn exists_in(self, release: Series) -> bool {
        if self.is_old {
            release < self.moved.first_without_old
        } else {
            release >= self.moved.first_with_new
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `--fix` relies on this: wherever the new name is missing, the old one must be there.
    #[test]
    fn no_release_lacks_both_names_of_a_header() {
        let is_a_move =
            |moved: &&Move| !matches!(moved.kind, Kind::Directory | Kind::Added | Kind::Removed);
        for moved in MOVES.iter().filter(is_a_move) {
            let fallback = Header::named(moved.new).unwrap().moved;
            assert!(moved.first_with_new <= fallback.first_without_old, "{moved:?}");
        }
        assert!(
            Header::named("hip/hcc_detail/math.h").unwrap().is_old
                && Header::named("hip/hip_runtime.h").is_none()
        );
    }
}
