//! The value of an `#if` expression, where some macros are not known.

use super::scanner::is_word;

/// This limits the nesting of an expression, and that of the `#if`s in a file.
pub const DEEPEST: usize = 256;
/// Macros that mention each other can take exponential time, so after this many expansions they are unknown.
const MOST_EXPANSIONS: usize = 200;
/// A long macro counts as several expansions, or reading it at each use would take quadratic time.
const BYTES_PER_EXPANSION: usize = 16;

/// `None` stands for a value that is not known.
pub type ExprValue = Option<i64>;

#[derive(Debug)]
pub struct TooDeep;

pub enum Macro<'a> {
    Unknown,
    Undefined,
    Number(i64),
    Text(&'a str),
}

pub trait MacroScope {
    fn lookup(&self, name: &str) -> Macro<'_>;
    fn has_include(&self, name: &str) -> Option<bool>;
}

/// The levels go from the loosest binding to the tightest.
const OPERATORS: &[&[&str]] = &[
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const TWO_BYTE_OPERATORS: &[&str] = &["||", "&&", "==", "!=", "<=", ">=", "<<", ">>"];
const SPELT_OUT: &[(&str, &str)] = &[
    ("and", "&&"),
    ("or", "||"),
    ("not", "!"),
    ("not_eq", "!="),
    ("bitand", "&"),
    ("bitor", "|"),
    ("xor", "^"),
    ("compl", "~"),
];

/// An expression that is not well formed is unknown.
pub fn evaluate(text: &str, context: &dyn MacroScope) -> Result<ExprValue, TooDeep> {
    Parser { rest: text, context, depth: 0, expansions: 0, is_malformed: false }.whole()
}

struct Parser<'a> {
    rest: &'a str,
    context: &'a dyn MacroScope,
    depth: usize,
    expansions: usize,
    is_malformed: bool,
}

impl<'a> Parser<'a> {
    fn whole(&mut self) -> Result<ExprValue, TooDeep> {
        let value = self.conditional()?;
        let is_well_formed = !self.is_malformed && self.rest.trim().is_empty();
        Ok(if is_well_formed { value } else { None })
    }

    /// Returns the next token, and the text after it.
    fn peek(&self) -> (&'a str, &'a str) {
        let text = self.rest.trim_start();
        let is_number = text.starts_with(|c: char| c.is_ascii_digit());
        let in_word = |byte: &u8| is_word(*byte) || (is_number && *byte == b'\'');
        let length = match text.bytes().take_while(in_word).count() {
            0 if TWO_BYTE_OPERATORS.iter().any(|pair| text.starts_with(pair)) => 2,
            0 => text.len().min(1),
            length => length,
        };
        let (token, rest) = text.split_at(length);
        let spelt_out = SPELT_OUT.iter().find(|(word, _)| *word == token);
        (spelt_out.map_or(token, |(_, symbol)| symbol), rest)
    }

    fn next(&mut self) -> &'a str {
        let token;
        (token, self.rest) = self.peek();
        token
    }

    fn eat(&mut self, wanted: &str) -> bool {
        self.peek().0 == wanted && self.next() == wanted
    }

    fn expect(&mut self, wanted: &str) {
        self.is_malformed |= !self.eat(wanted);
    }

    fn nested(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<ExprValue, TooDeep>,
    ) -> Result<ExprValue, TooDeep> {
        self.depth += 1;
        let value = if self.depth > DEEPEST { Err(TooDeep) } else { parse(self) };
        self.depth -= 1;
        value
    }

    fn conditional(&mut self) -> Result<ExprValue, TooDeep> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let if_true = self.nested(Self::conditional)?;
        self.expect(":");
        let if_false = self.nested(Self::conditional)?;
        Ok(match condition {
            Some(0) => if_false,
            Some(_) => if_true,
            None if if_true == if_false => if_true,
            None => None,
        })
    }

    fn binary(&mut self, loosest: usize) -> Result<ExprValue, TooDeep> {
        let mut left = self.unary()?;
        let level_of = |token| OPERATORS.iter().position(|level| level.contains(&token));
        while let Some(level) = level_of(self.peek().0).filter(|level| *level >= loosest) {
            let operator = self.next();
            left = apply(operator, left, self.nested(|parser| parser.binary(level + 1))?);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<ExprValue, TooDeep> {
        Ok(match self.next() {
            "!" => self.nested(Self::unary)?.map(|value| i64::from(value == 0)),
            "~" => self.nested(Self::unary)?.map(|value| !value),
            "-" => self.nested(Self::unary)?.map(i64::wrapping_neg),
            "+" => self.nested(Self::unary)?,
            "(" => {
                let value = self.nested(Self::conditional)?;
                self.expect(")");
                value
            }
            "true" => Some(1),
            "false" => Some(0),
            "defined" => self.defined(),
            token if token.starts_with(|c: char| c.is_ascii_digit()) => number(token),
            token if token.bytes().next().is_some_and(is_word) => self.named(token)?,
            _ => {
                self.is_malformed = true;
                None
            }
        })
    }

    fn defined(&mut self) -> ExprValue {
        let is_bracketed = self.eat("(");
        let name = self.next();
        if is_bracketed {
            self.expect(")");
        }
        match self.context.lookup(name) {
            Macro::Unknown => None,
            meaning => Some(i64::from(!matches!(meaning, Macro::Undefined))),
        }
    }

    fn named(&mut self, name: &str) -> Result<ExprValue, TooDeep> {
        if self.eat("(") {
            let argument = self.argument().trim();
            if !name.starts_with("__has_include") {
                return Ok(None);
            }
            let header =
                argument.strip_prefix(['<', '"']).and_then(|inner| inner.strip_suffix(['>', '"']));
            return Ok(header.and_then(|header| self.context.has_include(header)).map(i64::from));
        }
        Ok(match self.context.lookup(name) {
            Macro::Undefined => Some(0),
            Macro::Number(value) => Some(value),
            Macro::Text(text) if self.expansions + cost(text) <= MOST_EXPANSIONS => {
                let mut inner = Parser {
                    rest: text,
                    expansions: self.expansions + cost(text),
                    is_malformed: false,
                    ..*self
                };
                // A macro that mentions itself runs into the limit, and is unknown.
                let value = inner.nested(Parser::whole).unwrap_or(None);
                self.expansions = inner.expansions;
                value
            }
            _ => None,
        })
    }

    /// Takes the text up to the bracket that closes the one just read.
    fn argument(&mut self) -> &'a str {
        let mut open = 1;
        let end = self.rest.find(|c| {
            open += i32::from(c == '(') - i32::from(c == ')');
            open == 0
        });
        self.is_malformed |= end.is_none();
        let (argument, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest.strip_prefix(')').unwrap_or(rest);
        argument
    }
}

fn cost(expansion: &str) -> usize {
    1 + expansion.len() / BYTES_PER_EXPANSION
}

fn apply(operator: &str, left: ExprValue, right: ExprValue) -> ExprValue {
    let truths = [left, right].map(|value| value.map(|value| value != 0));
    Some(match operator {
        "&&" if truths.contains(&Some(false)) => 0,
        "||" if truths.contains(&Some(true)) => 1,
        "&&" | "||" => i64::from(truths[0].and(truths[1])?),
        "|" => left? | right?,
        "^" => left? ^ right?,
        "&" => left? & right?,
        "==" => i64::from(left? == right?),
        "!=" => i64::from(left? != right?),
        "<=" => i64::from(left? <= right?),
        ">=" => i64::from(left? >= right?),
        "<" => i64::from(left? < right?),
        ">" => i64::from(left? > right?),
        "<<" => left?.checked_shl(right?.try_into().ok()?)?,
        ">>" => left?.checked_shr(right?.try_into().ok()?)?,
        "+" => left?.checked_add(right?)?,
        "-" => left?.checked_sub(right?)?,
        "*" => left?.checked_mul(right?)?,
        "/" => left?.checked_div(right?)?,
        _ => left?.checked_rem(right?)?,
    })
}

fn number(token: &str) -> ExprValue {
    let digits = token.replace('\'', "").to_lowercase();
    let digits = digits.trim_end_matches(['u', 'l', 'z']);
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', _, ..] => (&digits[2..], 16),
        [b'0', b'b', _, ..] => (&digits[2..], 2),
        [b'0', _, ..] => (&digits[1..], 8),
        _ => (digits, 10),
    };
    i64::from_str_radix(digits, radix).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    /// `X` has this value, and `LOOP` mentions itself twice.
    struct WithX(ExprValue);

    impl MacroScope for WithX {
        fn lookup(&self, name: &str) -> Macro<'_> {
            match (name, self.0) {
                ("X", Some(value)) => Macro::Number(value),
                ("LOOP", _) => Macro::Text("LOOP + LOOP"),
                _ => Macro::Unknown,
            }
        }

        fn has_include(&self, _: &str) -> Option<bool> {
            Some(true)
        }
    }

    #[test]
    fn a_value_that_is_known_without_a_macro_holds_whatever_the_macro_is() {
        const PIECES: &[&str] = &[
            "X ",
            "0 ",
            "7 ",
            "(",
            ")",
            "&&",
            "||",
            "!",
            "-",
            "/",
            "<<",
            "?",
            ":",
            "<",
            "X&&",
            "||1",
            "LOOP ",
            "é",
            "'",
            "defined ",
            "9999999999999999999 ",
        ];
        let mut known = 0;
        check(texts(PIECES, 6), |text| {
            if let Some(value) = evaluate(&text, &WithX(None)).unwrap() {
                known += 1;
                for x in [0, 1, -5] {
                    assert_eq!(evaluate(&text, &WithX(Some(x))).unwrap(), Some(value));
                }
            }
        });
        assert!(known > 20);
    }

    #[test]
    fn precedence_and_literals_are_those_of_c() {
        for text in [
            "1 + 2 * 3 == 7",
            "50'700u == 0xC60cL",
            "010 == 0b1000",
            "8 - 4 - 2 == 2",
            "not 0 and (1 < 2 == 1)",
            "0 ? Y : 1",
            "F(a, (b)) || __has_include(<a/b.h>)",
        ] {
            assert_eq!(evaluate(text, &WithX(None)).unwrap(), Some(1), "{text}");
        }
        for opening in ["(", "!"] {
            assert!(evaluate(&opening.repeat(100_000), &WithX(None)).is_err());
        }
    }
}
