//! The header name in an `#include`.

use std::ops::Range;

use super::scanner::Directive;

pub struct Include<'a> {
    pub directive: &'a Directive,
    pub name: &'a str,
    pub is_quoted: bool,
    /// The name lies here in the file, with its brackets or quotes.
    pub span: Range<usize>,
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

    /// Writes `name` between the kind of delimiters that this include has.
    pub fn spell(&self, name: &str) -> String {
        if self.is_quoted { format!("\"{name}\"") } else { format!("<{name}>") }
    }
}
