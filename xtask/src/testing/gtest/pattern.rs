//! Telling a GoogleTest program exactly which tests to run.

use std::collections::BTreeMap;

use crate::base::text::join;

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

#[test]
fn any_choice_of_tests_has_a_filter_that_takes_just_those() {
    const ALL: [&str; 5] = ["A.one", "A.one_more", "AB.one", "P/T.one/0", "P/T.one/1"];
    crate::base::property::check(
        proptest::sample::subsequence(&ALL[..], 1..=ALL.len()),
        |chosen| {
            let filter: crate::testing::TestFilter =
                exactly(&chosen, &ALL.map(str::to_owned)).parse().unwrap();
            assert_eq!(Vec::from_iter(ALL.into_iter().filter(|name| filter.takes(name))), chosen);
        },
    );
}
