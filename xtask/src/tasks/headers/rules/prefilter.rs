//! Passing over the files that cannot have a finding, which is nearly all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::declarations::{TURNS_SYNC_OFF, is_sync_function};
use super::platform_macros::PLATFORMS;
use crate::diagnose::header_moves::Header;
use crate::diagnose::removed_names::{REMOVALS, Removal};
use crate::tasks::headers::preprocessor::scanner::is_word;
use crate::tasks::headers::releases::RocmRange;

/// It answers yes when in doubt, so it never hides a finding.
pub fn may_have_findings(source: &[u8], range: &RocmRange) -> bool {
    static INCLUDE: LazyLock<Finder> = LazyLock::new(|| Finder::new("include"));
    let names_a_moved_header = |at: usize| {
        let rest = &source[at + "include".len()..];
        match rest.strip_prefix(b"_next").unwrap_or(rest).trim_ascii_start() {
            [b'<' | b'"', name @ ..] => {
                let end =
                    name.iter().take(200).position(|byte| b">\"\\".contains(byte)).unwrap_or(0);
                let header = std::str::from_utf8(&name[..end]).ok().and_then(Header::named);
                name.get(end) == Some(&b'\\')
                    || header.is_some_and(|header| range.lacking(header) != 0)
            }
            // Only the scanner can tell what follows a comment, a continuation or an odd space.
            [b'/', b'*', ..] | [b'\\' | b'\x0b' | 0, ..] => true,
            _ => false,
        }
    };
    let splits_a_word = |at: usize| {
        let after = source[at + 1..].iter().find(|byte| !matches!(byte, b' ' | b'\t'));
        at > 0 && is_word(source[at - 1]) && matches!(after, Some(b'\n' | b'\r'))
    };
    INCLUDE.find_iter(source).any(names_a_moved_header)
        || memchr::memchr_iter(b'\\', source).any(splits_a_word)
        || has_listed_names(source)
}

/// Tells whether `source` has a name of the tables, whatever the range.
pub fn has_listed_names(source: &[u8]) -> bool {
    static PLATFORM: LazyLock<Finder> = LazyLock::new(|| Finder::new("__HIP_PLATFORM_"));
    let names_an_old_macro = |at: usize| {
        PLATFORMS.iter().any(|platform| source[at..].starts_with(platform.old_macro.as_bytes()))
    };
    PLATFORM.find_iter(source).any(names_an_old_macro)
        || has_removed_names(source)
        || has_warp_names(source)
}

fn has_warp_names(source: &[u8]) -> bool {
    static PARTS: LazyLock<[Finder; 3]> =
        LazyLock::new(|| ["_sync", "__activemask", TURNS_SYNC_OFF].map(Finder::new));
    let is_in_a_name = |at: usize| {
        let start = at - source[..at].iter().rev().take(20).take_while(|it| is_word(**it)).count();
        let end = at + source[at..].iter().take(20).take_while(|it| is_word(**it)).count();
        std::str::from_utf8(&source[start..end]).is_ok_and(is_sync_function)
    };
    let [sync, whole_names @ ..] = &*PARTS;
    sync.find_iter(source).any(is_in_a_name)
        || whole_names.iter().any(|it| it.find(source).is_some())
}

fn has_removed_names(source: &[u8]) -> bool {
    let word_at = |at: usize| {
        let rest = if at > 0 && is_word(source[at - 1]) { &[] } else { &source[at..] };
        let length = rest.iter().take_while(|byte| is_word(**byte)).count();
        std::str::from_utf8(&rest[..length]).unwrap_or_default()
    };
    let mut namespaces = BTreeSet::new();
    for at in PREFIXES.iter().flat_map(|start| start.find_iter(source)) {
        let word = word_at(at);
        if NAMESPACES.contains(word) {
            namespaces.insert(word);
        } else if !word.is_empty() && Removal::named(word).is_some() {
            return true;
        }
    }
    let is_there =
        |removal: &Removal| memchr::memmem::find(source, removal.name.as_bytes()).is_some();
    !namespaces.is_empty()
        && REMOVALS.iter().any(|removal| namespaces.contains(removal.scope) && is_there(removal))
}

static NAMESPACES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let scoped = REMOVALS.iter().filter(|removal| !removal.is_field() && !removal.scope.is_empty());
    scoped.map(|removal| removal.scope).collect()
});

/// Each search costs a pass over the file, so it is for a prefix that many names or namespaces share.
static PREFIXES: LazyLock<Vec<Finder>> = LazyLock::new(|| {
    let names = REMOVALS.iter().filter(|it| !NAMESPACES.contains(it.scope)).map(|it| it.name);
    let mut starts: BTreeMap<&str, &str> = BTreeMap::new();
    for name in names.chain(NAMESPACES.iter().copied()) {
        let start = starts.entry(&name[..3]).or_insert(name);
        let shared =
            start.bytes().zip(name.bytes()).take_while(|(a, b)| a == b && *a != b'*').count();
        *start = &name[..shared];
    }
    starts.into_values().map(Finder::new).collect()
});
