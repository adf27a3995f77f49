//! Telling from its neighbours whether a word is being declared, and with which type.

use std::collections::BTreeSet;

use super::platform_macros::PLATFORMS;
use crate::diagnose::removed_names::Removal;
use crate::tasks::headers::preprocessor::scanner::{END, Token, is_word};

/// These words can stand before a name without being its type.
const NO_TYPES: &str = "return co_return else do case throw new delete sizeof typename using typedef const volatile \
    constexpr static extern inline friend struct class enum union defined if elif ifdef ifndef undef and or not";
pub const TURNS_SYNC_OFF: &str = "HIP_DISABLE_WARP_SYNC_BUILTINS";
/// The start of a statement is looked for only this far back, or a long one would take quadratic time.
const LONGEST_STATEMENT: usize = 200;

/// A cursor points at one token, and can look at its neighbours.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub tokens: &'a [Token<'a>],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn each(tokens: &'a [Token<'a>]) -> impl Iterator<Item = Cursor<'a>> {
        (0..tokens.len()).map(move |at| Cursor { tokens, at })
    }

    /// A negative `distance` looks back. Beyond either end of the file it gives `END`.
    pub fn peek(self, distance: isize) -> &'a [u8] {
        self.at
            .checked_add_signed(distance)
            .and_then(|at| self.tokens.get(at))
            .map_or(END, |token| token.text)
    }

    pub fn word(self) -> &'a str {
        std::str::from_utf8(self.peek(0)).unwrap_or_default()
    }

    /// Returns the tokens that come before this one in its statement or directive.
    pub fn statement(self) -> &'a [Token<'a>] {
        let near = &self.tokens[self.at.saturating_sub(LONGEST_STATEMENT)..self.at];
        let is_boundary = |token: &Token| matches!(token.text, END | b";" | b"{" | b"}");
        &near[near.iter().rposition(is_boundary).map_or(0, |at| at + 1)..]
    }

    /// Returns `Type` at the `name` of `Type name;`, `const Type &name)` and `Type other, *name;`.
    pub fn declared_type(self) -> Option<&'a [u8]> {
        if !matches!(self.peek(1), b";" | b"," | b")" | b"=" | b"(" | b"[" | b"{" | b">" | b":") {
            return None;
        }
        let mut back = -1;
        for _ in 0..LONGEST_STATEMENT {
            match self.peek(back) {
                b"*" | b"&" | b"const" => back -= 1,
                b"," if is_name(self.peek(back - 1)) && self.peek(1) != b")" => back -= 2,
                // A `>` ends the name of a template, and stands for that type.
                word @ b">" => return Some(word),
                // `#define A B` gives no type to `B`.
                word if is_name(word) && self.peek(back - 1) != b"define" => return Some(word),
                _ => break,
            }
        }
        None
    }

    pub fn is_declared(self) -> bool {
        match (self.peek(-1), self.peek(1)) {
            (b"define", _) => true,
            (b"." | b"->" | b"::", _) => false,
            (_, b"=") | (b"}", b";" | b",") => true,
            (b"*", b")") => self.peek(-2) == b"(",
            (b"struct" | b"class" | b"enum" | b"union", next) => {
                matches!(next, b"{" | b":" | b";" | b">")
            }
            (b"{" | b",", b"," | b"}") => self.is_in_enum(),
            (before, _) => {
                // `a * NAME` is a product, unless only a type has come before it.
                let is_of_a_type = |token: &Token| {
                    matches!(token.text, b"*" | b"&" | b"static" | b"const" | b"inline")
                        || is_name(token.text)
                };
                let statement = self.statement();
                let is_directive = statement.first().is_some_and(|token| token.text == b"#");
                !is_directive
                    && (is_name(before) || statement.iter().all(is_of_a_type))
                    && self.declared_type().is_some()
            }
        }
    }

    fn is_in_enum(self) -> bool {
        let brace = Cursor { at: (self.at - self.statement().len()).saturating_sub(1), ..self };
        brace.peek(0) == b"{" && brace.statement().iter().any(|token| token.text == b"enum")
    }
}

pub fn is_name(word: &[u8]) -> bool {
    word.first().is_some_and(|first| is_word(*first) && !first.is_ascii_digit())
        && !NO_TYPES.split(' ').any(|other| other.as_bytes() == word)
}

/// Whether this is one of the warp functions that take a mask.
pub fn is_sync_function(word: &str) -> bool {
    const VERBS: &str = "all any ballot match_all match_any reduce_add reduce_and reduce_max reduce_min reduce_or \
        reduce_xor shfl shfl_down shfl_up shfl_xor";
    let verb = word.strip_prefix("__").and_then(|rest| rest.strip_suffix("_sync"));
    word == "__syncwarp" || verb.is_some_and(|verb| VERBS.split(' ').any(|known| known == verb))
}

/// Finds those of the rules' names that the code declares or defines for itself. A macro is also listed with a `#`
/// before it.
pub fn own_names(tokens: &[Token]) -> BTreeSet<String> {
    let is_listed = |word| {
        Removal::named(word).is_some()
            || PLATFORMS.iter().any(|it| it.old_macro == word)
            || is_sync_function(word)
            || word == TURNS_SYNC_OFF
    };
    let mut names = BTreeSet::new();
    for cursor in Cursor::each(tokens).filter(|it| is_listed(it.word()) && it.is_declared()) {
        names.insert(cursor.word().to_owned());
        names.extend((cursor.peek(-1) == b"define").then(|| format!("#{}", cursor.word())));
    }
    names
}
