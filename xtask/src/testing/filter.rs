//! Choosing tests by name, in GoogleTest's notation.

use std::fmt;
use std::str::FromStr;

use glob::{MatchOptions, Pattern};

use crate::base::text::{join, list_items};

/// Patterns to run and, after a `-`, patterns to leave out.
#[derive(Clone, Default)]
pub struct TestFilter {
    wanted: Vec<Pattern>,
    unwanted: Vec<Pattern>,
    typed: String,
}

impl FromStr for TestFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (wanted, unwanted) = text.split_once('-').unwrap_or((text, ""));
        let patterns = |list: &str| {
            let words =
                list.split(':').flat_map(list_items).map(|word| word.trim_start_matches('-'));
            words.filter(|word| !word.is_empty()).map(pattern).collect::<Result<_, _>>()
        };
        Ok(TestFilter {
            wanted: patterns(wanted)?,
            unwanted: patterns(unwanted)?,
            typed: text.to_owned(),
        })
    }
}

/// A plain word could name no test, so it stands for all that contain it.
fn pattern(word: &str) -> Result<Pattern, String> {
    let whole = if word.contains(['*', '?', '.']) { word.to_owned() } else { format!("*{word}*") };
    let mut characters: Vec<char> = whole.chars().collect();
    characters.dedup_by(|one, other| [*one, *other] == ['*'; 2]);
    let text = String::from_iter(characters).replace('[', "[[]");
    Pattern::new(&text).map_err(|error| format!("{word:?} is no pattern: {}", error.msg))
}

impl fmt::Display for TestFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dash = if self.unwanted.is_empty() { "" } else { "-" };
        write!(f, "{}{dash}{}", join(&self.wanted, ":"), join(&self.unwanted, ":"))
    }
}

impl TestFilter {
    /// CTest's names may hold spaces, hyphens and colons, so there only a hyphen before a word leaves tests out.
    pub fn for_ctest(&self) -> TestFilter {
        let words = self.typed.split(',').map(str::trim);
        let (unwanted, wanted): (Vec<_>, Vec<_>) =
            words.filter(|word| !word.is_empty()).partition(|word| word.starts_with('-'));
        let patterns = |words: Vec<&str>| {
            words.into_iter().flat_map(|word| pattern(word.trim_start_matches('-'))).collect()
        };
        TestFilter {
            wanted: patterns(wanted),
            unwanted: patterns(unwanted),
            typed: self.typed.clone(),
        }
    }

    pub fn takes(&self, name: &str) -> bool {
        let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        // The source of a test with parameters calls it `Suite.Test`, and GoogleTest `Instance/Suite/0.Test/1`.
        let (suite, test) = name.split_once('.').unwrap_or((name, ""));
        let test = test.split('/').next().unwrap_or(test);
        let as_in_source: Vec<String> = if name.contains('/') {
            suite
                .split('/')
                .map(|part| format!("{part}.{test}"))
                .chain([format!("{suite}.{test}")])
                .collect()
        } else {
            Vec::new()
        };
        let matches = |pattern: &Pattern| {
            pattern.matches_with(name, any_case)
                || as_in_source.iter().any(|name| name.eq_ignore_ascii_case(pattern.as_str()))
        };
        (self.wanted.is_empty() || self.wanted.iter().any(matches))
            && !self.unwanted.iter().any(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    const ALL: [&str; 5] = ["A.one", "A.one_more", "AB.one", "P/T.one/0", "P/T.one/1"];

    fn taken(filter: &str) -> Vec<&'static str> {
        let filter: TestFilter = filter.parse().unwrap();
        ALL.into_iter().filter(|name| filter.takes(name)).collect()
    }

    #[test]
    fn a_filter_is_read_as_people_type_it() {
        assert_eq!(taken("A.one"), ["A.one"]);
        assert_eq!(taken(" a.ONE, ab.**\r\n"), ["A.one", "AB.one"]);
        assert_eq!(taken("more"), ["A.one_more"]);
        assert_eq!(taken("-A*:-*/1"), ["P/T.one/0"]);
        assert_eq!(taken("t.one"), ["P/T.one/0", "P/T.one/1"]);
        assert_eq!(taken(""), ALL);
        check(texts(&["*", "?", "[", "]", "!", "-", ":", "A", ".", "/", "é"], 8), |text| {
            drop(taken(&text))
        });
    }

    #[test]
    fn for_ctest_only_a_hyphen_before_a_name_leaves_it_out() {
        let filter = "copy-, a::b,-*-slow".parse::<TestFilter>().unwrap().for_ctest();
        let names = ["copy", "copy-fast", "copy-slow", "a::b", "a"];
        assert_eq!(
            Vec::from_iter(names.into_iter().filter(|it| filter.takes(it))),
            ["copy-fast", "a::b"]
        );
    }
}
