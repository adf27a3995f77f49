//! Choosing tests by name, in GoogleTest's notation.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use glob::{MatchOptions, Pattern};

use crate::base::text::{join, list_items};

/// Patterns to run and, after a `-`, patterns to leave out.
#[derive(Clone, Default)]
pub struct TestFilter {
    wanted: Vec<Pattern>,
    unwanted: Vec<Pattern>,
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
        Ok(TestFilter { wanted: patterns(wanted)?, unwanted: patterns(unwanted)? })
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

pub fn suite_of(test: &str) -> &str {
    test.split('.').next().unwrap_or(test)
}

/// The filter with which a program that has `all` these tests runs only the `chosen` ones.
pub fn exactly(chosen: &[&str], all: &[String]) -> String {
    let mut left_out = BTreeMap::<&str, usize>::new();
    all.iter().for_each(|test| *left_out.entry(suite_of(test)).or_default() += 1);
    chosen
        .iter()
        .for_each(|test| _ = left_out.entry(suite_of(test)).and_modify(|count| *count -= 1));
    // Before 1.12, GoogleTest compares each test with each pattern, so a whole suite gets one.
    let pattern = |test: &&str| match left_out.get(suite_of(test)) {
        Some(0) => format!("{}.*", suite_of(test)),
        _ => (*test).to_owned(),
    };
    let mut patterns: Vec<String> = chosen.iter().map(pattern).collect();
    patterns.dedup();
    // A filter has no way to quote its own separators.
    join(patterns.iter().map(|pattern| pattern.replace(['-', ':'], "?")), ":")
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
    fn any_choice_of_tests_has_a_filter_that_takes_just_those() {
        check(proptest::sample::subsequence(&ALL[..], 1..=ALL.len()), |chosen| {
            assert_eq!(taken(&exactly(&chosen, &ALL.map(str::to_owned))), chosen);
        });
    }
}
