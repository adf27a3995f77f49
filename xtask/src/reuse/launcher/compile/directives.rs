//! The preprocessor's directives in a file's own text.
//!
//! Every compile reads megabytes of headers, so no other line is looked at. What only looks like a directive, inside
//! a comment or a string, is taken for one too. That can cost a hit, but never hides an input.

use std::borrow::Cow;

use memchr::{memchr_iter, memchr2, memmem};

/// These may stand before a directive on its line. The last is the mark with which an editor starts a file.
const BLANKS: [char; 5] = [' ', '\t', '\x0b', '\x0c', '\u{feff}'];

/// What follows the `#` of each directive, on one line and without block comments.
pub fn directives(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let starts_a_line = |at: &usize| {
        let before = text[..*at].trim_end_matches(BLANKS);
        before.is_empty() || before.ends_with(['\n', '\r']) || before.ends_with("*/")
    };
    memchr_iter(b'#', text.as_bytes()).filter(starts_a_line).map(|at| logical_line(&text[at + 1..]))
}

fn logical_line(mut rest: &str) -> Cow<'_, str> {
    let mut line = Cow::Borrowed("");
    loop {
        let end = memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        let (piece, after) = rest.split_at(end);
        if let Some(start) = comment_start(piece) {
            line = line + &piece[..start] + " ";
            let inside = &rest[start + 2..];
            rest = memmem::find(inside.as_bytes(), b"*/").map_or("", |end| &inside[end + 2..]);
        } else if let Some(continued) = piece.trim_ascii_end().strip_suffix('\\') {
            line += continued;
            rest = after.strip_prefix("\r\n").or(after.get(1..)).unwrap_or_default();
        } else {
            return line + piece;
        }
    }
}

/// The place of the first `/*` that is in no string.
fn comment_start(code: &str) -> Option<usize> {
    let befores = memchr_iter(b'*', code.as_bytes()).filter_map(|at| code[..at].strip_suffix('/'));
    befores.filter(|before| before.matches('"').count() % 2 == 0).map(str::len).next()
}

#[cfg(test)]
mod tests {
    use proptest::sample::select;

    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_directive_is_the_same_whatever_stands_before_it_or_breaks_it() {
        const STARTS: &[&str] = &["", "\u{feff}", "int a; # no\n \t", "/* é\n*/ "];
        const GAPS: &[&str] = &[" ", "\\\n", "\\ \n", "/**/", "/* \"\n*/", "/*/ * */"];
        let line_ends = select(vec!["\n", "\r\n", "\r"]);
        check((select(STARTS), texts(GAPS, 4), line_ends), |(start, gap, line_end)| {
            let text = format!("{start}#{gap}i\\\nf {gap}has{gap}(\"/*\")\nint b;\n#endif");
            let text = text.replace('\n', line_end);
            let found = Vec::from_iter(directives(&text).map(|line| line.replace(' ', "")));
            assert_eq!(found, ["ifhas(\"/*\")", "endif"], "{text:?}");
        });
    }

    #[test]
    fn no_text_gives_a_directive_of_two_lines() {
        check(texts(&["#", "/", "*", "\\", "\"", "\r", "\n", "é", " "], 12), |text| {
            assert!(directives(&text).all(|line| !line.contains(['\r', '\n'])), "{text:?}");
        });
    }
}
