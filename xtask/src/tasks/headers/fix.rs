//! Rewriting an include, and applying edits.

use std::ops::Range;

use super::finding::{Edit, line_start};
use super::scanner::Directive;

pub struct Include<'a> {
    pub directive: &'a Directive,
    pub name: &'a str,
    pub is_quoted: bool,
    /// In the file, with its brackets or quotes.
    span: Range<usize>,
}

impl<'a> Include<'a> {
    pub fn of(directive: &'a Directive) -> Option<Self> {
        let (b"include" | b"include_next", open) = directive.keyword() else { return None };
        let closer = match directive.text.get(open)? {
            b'<' => b'>',
            b'"' => b'"',
            _ => return None,
        };
        let close = open + 1 + memchr::memchr(closer, &directive.text[open + 1..])?;
        let name = std::str::from_utf8(&directive.text[open + 1..close]).ok()?;
        Some(Include {
            directive,
            name,
            is_quoted: closer == b'"',
            span: directive.offsets[open]..directive.offsets[close] + 1,
        })
    }

    /// `name` between this include's own kind of delimiters.
    pub fn spell(&self, name: &str) -> String {
        if self.is_quoted { format!("\"{name}\"") } else { format!("<{name}>") }
    }
}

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

/// The one that ends the line at `end`, or for a last line without one, the file's first.
fn line_break_at(source: &[u8], end: usize) -> &'static [u8] {
    let at = if end < source.len() { Some(end) } else { memchr::memchr2(b'\n', b'\r', source) };
    match at.map(|at| &source[at..]) {
        Some([b'\r', b'\n', ..]) => b"\r\n",
        Some([b'\r', ..]) => b"\r",
        _ => b"\n",
    }
}

/// `edits` do not overlap.
pub fn apply(source: &[u8], mut edits: Vec<&Edit>) -> Vec<u8> {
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
