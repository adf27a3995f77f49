//! Choosing kernels by a part of their demangled names.

use anyhow::Result;

/// Text in which `*` stands for anything. Letter case and spaces make no difference.
#[derive(Clone)]
pub struct NamePattern(glob::Pattern);

const EDGE: &str = "[!a-z0-9_]";

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// A space stays only between two words, as in `unsigned int`.
fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for part in text.split_whitespace() {
        if plain.ends_with(is_in_word) && part.starts_with(is_in_word) {
            plain.push(' ');
        }
        plain += part;
    }
    plain.to_lowercase()
}

impl NamePattern {
    /// This pattern may match anywhere in a name.
    pub fn anywhere(typed: &str) -> Result<NamePattern> {
        NamePattern::between("", &plain(typed), "")
    }

    /// This pattern may not start or end inside a word, so `add` is no match for `paddle`.
    pub fn of_whole_words(typed: &str) -> Result<NamePattern> {
        let text = plain(typed);
        let edge = |is_needed| if is_needed { EDGE } else { "" };
        NamePattern::between(
            edge(text.starts_with(is_in_word)),
            &text,
            edge(text.ends_with(is_in_word)),
        )
    }

    fn between(before: &str, text: &str, after: &str) -> Result<NamePattern> {
        let pieces = text.split('*').filter(|piece| !piece.is_empty()).map(glob::Pattern::escape);
        let middle = format!("{before}{}{after}", Vec::from_iter(pieces).join("*"));
        Ok(NamePattern(glob::Pattern::new(&format!("*{middle}*").replace("**", "*"))?))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(&format!(" {} ", plain(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_name_matches_itself_however_it_is_typed() {
        check(
            texts(&["ring", "<", ", ", "> >", "float*", "::", "[3]", "?", "unsigned int", "é"], 6),
            |name| {
                let typed =
                    name.to_uppercase().replace(", ", ",").replace("> >", ">>").replace('<', " < ");
                assert!(NamePattern::of_whole_words(&typed).unwrap().matches(&name), "{name}");
            },
        );
    }

    #[test]
    fn only_a_filter_matches_inside_a_word() {
        let matches =
            |typed| NamePattern::of_whole_words(typed).unwrap().matches("ns::paddle<float>(int*)");
        assert_eq!(
            ["add", "paddle", "pad*", "*add*", "paddle<double>"].map(matches),
            [false, true, true, true, false]
        );
        assert!(NamePattern::anywhere("ADD").unwrap().matches("ns::paddle<float>(int*)"));
    }
}
