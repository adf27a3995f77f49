//! Reading a project's CMake files without running them.

use std::path::Path;

use anyhow::Result;

use crate::base::files;

pub struct CmakeCode(Vec<Invocation>);

/// One command in a CMake file.
struct Invocation {
    /// CMake ignores the case of a command's name, so this is in lower case.
    name: String,
    /// Quotes are removed, and variables are not expanded.
    arguments: Vec<String>,
}

impl CmakeCode {
    /// `patterns` name files under `root`.
    pub fn read(root: &Path, patterns: &[&str]) -> Result<CmakeCode> {
        let mut invocations = Vec::new();
        for file in patterns.iter().flat_map(|pattern| files::matching(root, pattern)) {
            invocations.extend(parse(&files::read_text(file)?.unwrap_or_default()));
        }
        Ok(CmakeCode(invocations))
    }

    /// For each call of `command` whose arguments start with `first`, in any case, the arguments after those.
    pub fn calls<'a>(&'a self, command: &str, first: &[&str]) -> Vec<&'a [String]> {
        let is_wanted = |call: &&Invocation| {
            call.name == command
                && call.arguments.len() >= first.len()
                && first.iter().zip(&call.arguments).all(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        self.0.iter().filter(is_wanted).map(|call| &call.arguments[first.len()..]).collect()
    }

    pub fn has_call(&self, command: &str, first: &[&str]) -> bool {
        !self.calls(command, first).is_empty()
    }

    /// Whether an argument holds `name` as a whole word: `TIMETRACE` is no mention of `TRACE`.
    pub fn mentions(&self, name: &str) -> bool {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        self.0.iter().flat_map(|call| &call.arguments).any(|text| {
            text.match_indices(name).any(|(at, _)| {
                !text[..at].ends_with(is_in_word)
                    && !text[at + name.len()..].starts_with(is_in_word)
            })
        })
    }

    /// Whether `fragment` is part of a command, when that is written in lower case as `name(one two)`.
    pub fn has(&self, fragment: &str) -> bool {
        self.0.iter().any(|Invocation { name, arguments }| {
            format!("{name}({})", arguments.join(" ")).to_lowercase().contains(fragment)
        })
    }

    /// Whether the project asks if a file exists, and so may do without it.
    pub fn tests_for(&self, file: &str) -> bool {
        let mut pairs = self.0.iter().flat_map(|call| call.arguments.windows(2));
        pairs.any(|pair| pair[0] == "EXISTS" && pair[1].contains(file))
    }

    /// The default of an `option()`, if that is a plain `ON` or `OFF`.
    pub fn default_of(&self, option: &str) -> Option<bool> {
        self.calls("option", &[option]).iter().find_map(|rest| match rest.last()?.as_str() {
            "ON" => Some(true),
            "OFF" => Some(false),
            _ => None,
        })
    }
}

/// Follows the grammar in cmake-language(7). Mistakes are passed over, since CMake will report them.
fn parse(text: &str) -> Vec<Invocation> {
    let mut invocations: Vec<Invocation> = Vec::new();
    let (mut name, mut depth) = (String::new(), 0_usize);
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    while !rest.is_empty() {
        if let Some(comment) = rest.strip_prefix('#') {
            let split = split_brackets(comment).or_else(|| comment.split_once('\n'));
            rest = split.map_or("", |(_, after)| after);
        } else if let Some(after) = rest.strip_prefix('(') {
            if depth == 0 {
                invocations.push(Invocation { name: name.to_lowercase(), arguments: Vec::new() });
            }
            (depth, rest) = (depth + 1, after);
        } else if let Some(after) = rest.strip_prefix(')') {
            (depth, rest) = (depth.saturating_sub(1), after);
        } else {
            let (word, after) = split_word(rest);
            match invocations.last_mut() {
                Some(call) if depth > 0 => call.arguments.push(word),
                _ => name = word,
            }
            rest = after;
        }
        rest = rest.trim_start();
    }
    invocations
}

/// Splits a text that starts with `[[` or `[=[` into what the brackets hold and what follows them.
fn split_brackets(text: &str) -> Option<(&str, &str)> {
    let opened = text.strip_prefix('[')?;
    let equals = &opened[..opened.find(|c| c != '=')?];
    opened[equals.len()..].strip_prefix('[')?.split_once(&format!("]{equals}]"))
}

/// Splits a text into its first word, without quotes, and what follows that.
fn split_word(text: &str) -> (String, &str) {
    if let Some((inside, after)) = split_brackets(text) {
        return (inside.to_owned(), after);
    }
    let (mut word, mut is_quoted) = (String::new(), false);
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            '\\' => word.extend(chars.next().map(|(_, escaped)| escaped)),
            _ if !is_quoted && (c.is_whitespace() || "()#".contains(c)) => {
                return (word, &text[at..]);
            }
            _ => word.push(c),
        }
    }
    (word, "")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_command_and_its_arguments_match_only_as_whole_words() {
        let declares = |text| CmakeCode(parse(text)).has_call("project", &["rocfft"]);
        for text in [
            "project(rocfft)",
            "\u{feff}PROJECT ( \"rocFFT\" CXX )",
            "project( # the name:\r\n\trocfft#)\r\n)",
            "message(\"# \\\" (\")\nif((A))\nproject([=[rocfft]=])",
        ] {
            assert!(declares(text), "{text}");
        }
        for text in [
            "project(rocfftlt)",
            "project(rocfft-tests)",
            "project(roc fft)",
            "download_project(rocfft)",
            "message(\"project(rocfft)\")",
            "#[[\nproject(rocfft)\n]] project()",
        ] {
            assert!(!declares(text), "{text}");
        }
    }

    #[test]
    fn a_command_may_span_lines() {
        let code = CmakeCode(parse("option(A \"#1\"\n ON)\nif(EXISTS\n ${R}/a)\nfile(READ b)"));
        assert_eq!([code.default_of("A"), code.default_of("AB")], [Some(true), None]);
        assert!(code.tests_for("/a") && !code.tests_for("b"));
    }

    #[test]
    fn no_text_that_follows_a_command_changes_it() {
        const PIECES: &[&str] = &["a", "é", " ", "\n", "(", ")", "\"", "\\", "#", "[", "=", "]"];
        check(texts(PIECES, 12), |text| {
            assert_eq!(parse(&format!("set(A b){text}"))[0].arguments, ["A", "b"]);
        });
    }
}
