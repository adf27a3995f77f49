//! Finding a file's preprocessing directives and tokens, as the preprocessor would.

use std::borrow::Cow;

const BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Default)]
pub struct Directive {
    /// This is what follows the `#`, with continued lines joined and each comment turned into a space.
    pub text: Vec<u8>,
    /// Each byte of `text` came from this offset in the file.
    pub offsets: Vec<usize>,
    /// The `#` is at this offset.
    pub start: usize,
    /// The directive's line break is at this offset, or the file ends here.
    pub end: usize,
}

impl Directive {
    /// Returns the keyword, and the index in `text` of what follows it.
    pub fn keyword(&self) -> (&[u8], usize) {
        let start = self.text.len() - self.text.trim_ascii_start().len();
        let end = start + self.text[start..].iter().take_while(|byte| is_word(**byte)).count();
        (&self.text[start..end], self.text.len() - self.text[end..].trim_ascii_start().len())
    }

    pub fn is_condition(&self) -> bool {
        starts_condition(self.keyword().0)
    }

    /// Returns the keyword and what follows it, as text.
    pub fn words(&self) -> (Cow<'_, str>, Cow<'_, str>) {
        let (keyword, rest_at) = self.keyword();
        (String::from_utf8_lossy(keyword), String::from_utf8_lossy(&self.text[rest_at..]))
    }
}

pub fn starts_condition(keyword: &[u8]) -> bool {
    keyword.starts_with(b"if") || keyword.starts_with(b"elif")
}

pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// A token is a word, a punctuator or a literal. A quoted literal keeps only its opening quote.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a [u8],
    pub start: usize,
}

/// This token ends each directive. No other token is empty.
pub const END: &[u8] = b"";
const PAIRS: [&[u8]; 3] = [b"->", b"::", b"=="];

/// Returns the directives and all the tokens, those of the directives included.
pub fn scan(source: &[u8]) -> (Vec<Directive>, Vec<Token<'_>>) {
    let at = if source.starts_with(BOM) { BOM.len() } else { 0 };
    let mut scanner = Scanner { source, at, current: None, tokens: Vec::new() };
    (scanner.by_ref().collect(), scanner.tokens)
}

struct Scanner<'a> {
    source: &'a [u8],
    at: usize,
    current: Option<Directive>,
    tokens: Vec<Token<'a>>,
}

impl Scanner<'_> {
    /// Compilers allow white space between the backslash and the line break.
    fn past_continuations(&self, mut at: usize) -> usize {
        while self.source.get(at) == Some(&b'\\') {
            let blanks = self.source[at + 1..]
                .iter()
                .take_while(|byte| matches!(byte, b' ' | b'\t'))
                .count();
            match &self.source[at + 1 + blanks..] {
                [b'\r', b'\n', ..] => at += blanks + 3,
                [b'\r' | b'\n', ..] => at += blanks + 2,
                _ => break,
            }
        }
        at
    }

    fn peek(&mut self) -> Option<u8> {
        self.at = self.past_continuations(self.at);
        self.source.get(self.at).copied()
    }

    fn second(&self) -> Option<u8> {
        self.source.get(self.past_continuations(self.at + 1)).copied()
    }

    /// Moves past the byte that `peek` gave, and puts `byte` in the directive.
    fn take_as(&mut self, byte: u8) {
        if let Some(directive) = &mut self.current {
            directive.text.push(byte);
            directive.offsets.push(self.at);
        }
        self.at += 1;
    }

    fn take_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let byte = self.peek().filter(|byte| is_wanted(*byte))?;
        self.take_as(byte);
        Some(byte)
    }

    fn skip_comment(&mut self) {
        let is_block = self.second() == Some(b'*');
        self.take_as(b' ');
        self.at = self.past_continuations(self.at) + 1;
        while let Some(byte) = self.peek() {
            if !is_block && is_line_break(byte) {
                return;
            }
            self.at += 1;
            if is_block && byte == b'*' && self.peek() == Some(b'/') {
                self.at += 1;
                return;
            }
        }
    }

    /// A literal that is never closed ends with its line, as after the apostrophe in `#error don't`.
    fn take_quoted(&mut self, quote: u8) {
        self.take_as(quote);
        while let Some(byte) =
            self.take_if(|byte| !is_line_break(byte)).filter(|byte| *byte != quote)
        {
            if byte == b'\\' {
                self.take_if(|byte| !is_line_break(byte));
            }
        }
    }

    /// An apostrophe in a number separates digits, and opens no literal.
    fn take_number(&mut self) {
        loop {
            let is_separator = self.peek() == Some(b'\'') && self.second().is_some_and(is_word);
            if self.take_if(|byte| is_separator || is_word(byte) || byte == b'.').is_none() {
                return;
            }
        }
    }

    fn take_word(&mut self) {
        let (mut word, mut length) = ([0; 3], 0);
        while let Some(byte) = self.take_if(is_word) {
            word[length.min(2)] = byte;
            length += 1;
        }
        if length <= 3
            && matches!(&word[..length], b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
            && self.peek() == Some(b'"')
        {
            self.skip_raw_string();
        }
    }

    /// A backslash joins no lines inside a raw string.
    fn skip_raw_string(&mut self) {
        let rest = &self.source[self.at + 1..];
        let length = rest.iter().take(17).position(|byte| b"() \\\t\r\n".contains(byte));
        if let Some(length) = length.filter(|length| rest[*length] == b'(') {
            let closing = [b")", &rest[..length], b"\""].concat();
            self.at += 1 + memchr::memmem::find(rest, &closing)
                .map_or(rest.len(), |at| at + closing.len());
        }
    }

    fn finish(&mut self) -> Option<Directive> {
        let directive = self.current.take()?;
        self.tokens.push(Token { text: END, start: self.at });
        Some(Directive { end: self.at, ..directive })
    }

    fn note_token(&mut self, start: usize) {
        let rest = &self.source[start..];
        let length = rest.iter().take_while(|byte| is_word(**byte)).count().max(1);
        match self.tokens.last_mut() {
            Some(last)
                if last.text.len() == 1
                    && last.start + 1 == start
                    && PAIRS.contains(&&self.source[last.start..=start]) =>
            {
                last.text = &self.source[last.start..=start];
            }
            _ => self.tokens.push(Token { text: &rest[..length], start }),
        }
    }
}

fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

impl Iterator for Scanner<'_> {
    type Item = Directive;

    fn next(&mut self) -> Option<Directive> {
        let mut is_line_start = true;
        while let Some(byte) = self.peek() {
            let was_line_start = std::mem::take(&mut is_line_start);
            let is_comment = byte == b'/' && matches!(self.second(), Some(b'*' | b'/'));
            if byte > b' ' && !is_comment {
                self.note_token(self.at);
            }
            match byte {
                b'\n' | b'\r' if self.current.is_some() => return self.finish(),
                b'\n' | b'\r' => (self.at, is_line_start) = (self.at + 1, true),
                b' ' | b'\t' | b'\x0b' | b'\x0c' | 0 => {
                    self.take_as(b' ');
                    is_line_start = was_line_start;
                }
                _ if is_comment => {
                    self.skip_comment();
                    is_line_start = was_line_start;
                }
                b'#' | b'%' if was_line_start && (byte == b'#' || self.second() == Some(b':')) => {
                    self.current = Some(Directive { start: self.at, ..Directive::default() });
                    if byte == b'%' {
                        self.at = self.past_continuations(self.at + 1);
                    }
                    self.at += 1;
                }
                b'"' | b'\'' => self.take_quoted(byte),
                b'0'..=b'9' => self.take_number(),
                _ if is_word(byte) => self.take_word(),
                _ => self.take_as(byte),
            }
        }
        self.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn any_bytes_give_directives_that_point_into_the_file_in_order() {
        const PIECES: &[&str] = &[
            "#", "%:", "include", "\\", "\n", "\r", "/", "*", "\"", "'", "R\"", "(", ")", "1", " ",
            "<a.h>", "é", "\u{feff}", "\0",
        ];
        check(texts(PIECES, 40), |source| {
            let (source, mut reached) = (source.as_bytes(), 0);
            let (directives, tokens) = scan(source);
            assert!(tokens.is_sorted_by_key(|token| token.start));
            assert!(tokens.iter().all(|token| source[token.start..].starts_with(token.text)));
            for directive in directives {
                let Directive { start, end, ref text, ref offsets } = directive;
                assert!(reached <= start && start < end && end <= source.len());
                for (byte, at) in text.iter().zip(offsets) {
                    assert!(*byte == b' ' || source[*at] == *byte);
                }
                assert!(directive.keyword().1 <= text.len());
                reached = end;
            }
        });
    }
}
