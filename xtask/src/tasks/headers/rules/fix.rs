//! Rewriting an include, and applying edits.

use super::finding::{Edit, Fix};
use crate::tasks::headers::lines::line_start;
use crate::tasks::headers::preprocessor::include::Include;
use crate::tasks::headers::preprocessor::scanner::Directive;

pub fn rename(include: &Include, new: &str) -> Edit {
    Edit { span: include.span.clone(), text: include.spell(new).into_bytes() }
}

/// Asks for the new path first, since the old one warns on the releases that have both.
pub fn guard(source: &[u8], include: &Include, new: &str, old: &str) -> Edit {
    let Directive { start, end, .. } = *include.directive;
    let line_break = line_break_at(source, end);
    let before = &source[line_start(source, start)..start];
    let indent = if before.trim_ascii().is_empty() { before } else { b"" };
    let (opening, remark) = (&source[start..include.span.start], &source[include.span.end..end]);
    // A comment stays with its include, unless it would swallow the `#endif` that follows.
    let may_swallow = end == source.len()
        && (remark.contains(&b'\\')
            || (remark.contains(&b'*') && !remark.trim_ascii_end().ends_with(b"*/")));
    let (remark, trailer) = if may_swallow { (&b""[..], remark) } else { (remark, &b""[..]) };
    let lines = [
        format!("#if __has_include({})", include.spell(new)).into_bytes(),
        [opening, include.spell(new).as_bytes(), remark].concat(),
        b"#else".to_vec(),
        [opening, include.spell(old).as_bytes()].concat(),
        [b"#endif", trailer].concat(),
    ];
    Edit { span: start..end, text: lines.join(&[line_break, indent].concat()[..]) }
}

/// Returns the line break at `end`, or the file's first one if the last line has none.
fn line_break_at(source: &[u8], end: usize) -> &'static [u8] {
    let at = if end < source.len() { Some(end) } else { memchr::memchr2(b'\n', b'\r', source) };
    match at.map(|at| &source[at..]) {
        Some([b'\r', b'\n', ..]) => b"\r\n",
        Some([b'\r', ..]) => b"\r",
        _ => b"\n",
    }
}

/// The edits must not overlap.
pub fn apply<'a>(source: &[u8], fixes: impl Iterator<Item = &'a Fix>) -> Vec<u8> {
    let mut edits: Vec<&Edit> = fixes.flat_map(|fix| &fix.edits).collect();
    edits.sort_by_key(|edit| edit.span.start);
    let mut fixed = Vec::new();
    let mut copied = 0;
    for edit in edits {
        fixed.extend_from_slice(&source[copied..edit.span.start]);
        fixed.extend_from_slice(&edit.text);
        copied = edit.span.end;
    }
    fixed.extend_from_slice(&source[copied..]);
    fixed
}
