//! Which ROCm headers moved, and when. The facts are in `header_moves.tsv`.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use crate::base::version::Version;

/// A series is a ROCm release's major and minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series(pub u32, pub u32);

impl Series {
    /// In the tables, `-` is older than any release.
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

/// The first lines of `header_moves.tsv` explain each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveKind {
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
    pub kind: MoveKind,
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
    let kind = match kind {
        "flat" => MoveKind::Flat,
        "component" => MoveKind::Component,
        "shared" => MoveKind::Shared,
        "private" => MoveKind::Private,
        "directory" => MoveKind::Directory,
        "added" => MoveKind::Added,
        "removed" => MoveKind::Removed,
        _ => return None,
    };
    let first_with_new = Series::in_table(first_with_new)?;
    let first_without_old = Series::in_table(first_without_old)?;
    Some(Move { old, new, component, first_with_new, first_without_old, kind })
}

/// A header is an included name that is the old or the new side of a move.
#[derive(Clone, Copy)]
pub struct Header {
    pub moved: &'static Move,
    pub is_old: bool,
}

impl Header {
    pub fn named(name: &str) -> Option<Header> {
        static BY_NAME: LazyLock<HashMap<&str, Header>> = LazyLock::new(|| {
            // The rows are read in reverse, so that the first wins where two old names share a new one.
            let mut by_name = HashMap::new();
            for moved in MOVES.iter().rev().filter(|moved| moved.kind != MoveKind::Directory) {
                if moved.kind != MoveKind::Added {
                    by_name.insert(moved.old, Header { moved, is_old: true });
                }
                if moved.kind != MoveKind::Removed {
                    by_name.insert(moved.new, Header { moved, is_old: false });
                }
            }
            by_name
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

    /// `--fix` relies on the old name being there wherever the new one is missing.
    #[test]
    fn no_release_lacks_both_names_of_a_header() {
        let is_a_move = |moved: &&Move| {
            !matches!(moved.kind, MoveKind::Directory | MoveKind::Added | MoveKind::Removed)
        };
        for moved in MOVES.iter().filter(is_a_move) {
            let fallback = Header::named(moved.new).unwrap().moved;
            assert!(moved.first_with_new <= fallback.first_without_old, "{moved:?}");
        }
        assert!(Header::named("hip/hcc_detail/math.h").unwrap().is_old);
        assert!(Header::named("hip/hip_runtime.h").is_none());
    }
}
