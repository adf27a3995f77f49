//! Passing over the files that cannot have a finding, which is nearly all of them.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::platform_macros::PLATFORMS;
use super::releases::Range;
use super::scanner::is_word;
use crate::diagnose::header_moves::Header;

/// When in doubt, it says yes.
pub fn may_have_findings(source: &[u8], range: &Range) -> bool {
    static INCLUDE: LazyLock<Finder> = LazyLock::new(|| Finder::new("include"));
    static PLATFORM: LazyLock<Finder> = LazyLock::new(|| Finder::new("__HIP_PLATFORM_"));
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
    let names_an_old_macro = |at: usize| {
        PLATFORMS.iter().any(|platform| source[at..].starts_with(platform.old_macro.as_bytes()))
    };
    let splits_a_word = |at: usize| {
        let after = source[at + 1..].iter().find(|byte| !matches!(byte, b' ' | b'\t'));
        at > 0 && is_word(source[at - 1]) && matches!(after, Some(b'\n' | b'\r'))
    };
    INCLUDE.find_iter(source).any(names_a_moved_header)
        || PLATFORM.find_iter(source).any(names_an_old_macro)
        || memchr::memchr_iter(b'\\', source).any(splits_a_word)
}
