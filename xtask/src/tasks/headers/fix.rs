//! Rewriting an include, and nothing else.

use std::ops::Range;

use super::finding::Edit;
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

pub fn line_start(source: &[u8], offset: usize) -> usize {
    memchr::memrchr2(b'\n', b'\r', &source[..offset]).map_or(0, |at| at + 1)
}

pub fn rename(include: &Include, new: &str) -> Edit {
    Edit { span: include.span.clone(), text: include.spell(new).into_bytes() }
}

/// Asks for the new path first, since the old one warns on the releases that have both.
pub fn guard(source: &[u8], include: &Include, new: &str, old: &str) -> Edit {
    let Directive { start, end, .. } = *include.directive;
    let first_break = memchr::memchr2(b'\n', b'\r', source).map_or(&b"\n"[..], |at| &source[at..]);
    let line_break: &[u8] = match if end < source.len() { &source[end..] } else { first_break } {
        [b'\r', b'\n', ..] => b"\r\n",
        [b'\r', ..] => b"\r",
        _ => b"\n",
    };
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

/// `edits` are in order, inside `span`, and do not overlap.
pub fn apply(source: &[u8], span: Range<usize>, edits: &[&Edit]) -> Vec<u8> {
    let mut fixed = Vec::new();
    let mut copied = span.start;
    for edit in edits {
        fixed.extend_from_slice(&source[copied..edit.span.start]);
        fixed.extend_from_slice(&edit.text);
        copied = edit.span.end;
    }
    fixed.extend_from_slice(&source[copied..span.end]);
    fixed
}

/// A unified diff that `git apply` and `patch -p1` take.
pub fn diff(name: &str, source: &[u8], edits: &[&Edit]) -> Vec<u8> {
    const CONTEXT: usize = 3;
    let lines: Vec<&[u8]> = source.split_inclusive(|byte| *byte == b'\n').collect();
    let starts: Vec<usize> = [0]
        .into_iter()
        .chain(lines.iter().scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        }))
        .collect();
    let line_of = |offset: usize| starts.partition_point(|start| *start <= offset) - 1;
    let lines_of = |edits: &[&Edit]| {
        line_of(edits[0].span.start)..line_of(edits[edits.len() - 1].span.end - 1) + 1
    };
    let is_within = |gap| {
        move |first: &&Edit, second: &&Edit| {
            lines_of(&[second]).start < lines_of(&[first]).end + gap
        }
    };

    let label = |side: &str| match format!("{side}/{name}") {
        path if path.contains(['"', '\\', '\n', '\t', '\r']) => format!("{path:?}"),
        path if path.contains(' ') => path + "\t",
        path => path,
    };
    let mut patch = format!("--- {}\n+++ {}\n", label("a"), label("b")).into_bytes();
    let mut growth = 0;
    for hunk in edits.chunk_by(is_within(2 * CONTEXT + 1)) {
        let changed = lines_of(hunk);
        let (first, last) =
            (changed.start.saturating_sub(CONTEXT), lines.len().min(changed.end + CONTEXT));
        let mut body: Vec<(u8, Vec<u8>)> = Vec::new();
        let marked =
            |mark, span: Range<usize>| lines[span].iter().map(move |line| (mark, line.to_vec()));
        let mut shown = first;
        for group in hunk.chunk_by(is_within(0)) {
            let old = lines_of(group);
            body.extend(marked(b' ', shown..old.start).chain(marked(b'-', old.clone())));
            body.extend(
                apply(source, starts[old.start]..starts[old.end], group)
                    .split_inclusive(|byte| *byte == b'\n')
                    .map(|line| (b'+', line.to_vec())),
            );
            shown = old.end;
        }
        body.extend(marked(b' ', shown..last));
        let (before, after) = (last - first, body.iter().filter(|(mark, _)| *mark != b'-').count());
        patch.extend(
            format!("@@ -{},{before} +{},{after} @@\n", first + 1, first as isize + 1 + growth)
                .bytes(),
        );
        growth += after as isize - before as isize;
        for (mark, line) in body {
            let ending: &[u8] =
                if line.ends_with(b"\n") { b"" } else { b"\n\\ No newline at end of file\n" };
            patch.extend([&[mark], &line[..], ending].concat());
        }
    }
    patch
}
