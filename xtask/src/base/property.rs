//! Seeded property tests, which shrink a failing input.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Texts of at most `longest` of the `pieces`.
pub fn texts(pieces: &'static [&'static str], longest: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), ..=longest)
        .prop_map(|chosen| chosen.concat())
}

/// Fails with the smallest input for which `property` panics. `PROPTEST_RNG_SEED` chooses other inputs.
#[track_caller]
pub fn check<S: Strategy>(inputs: S, property: impl FnMut(S::Value)) {
    let mut config = Config { cases: 2000, failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x90a);
    }
    let property = std::cell::RefCell::new(property);
    let run = TestRunner::new(config).run(&inputs, |input| {
        property.borrow_mut()(input);
        Ok(())
    });
    if let Err(failure) = run {
        panic!("{failure}");
    }
}

#[test]
#[should_panic(expected = "minimal failing input: \"b\"")]
fn a_failing_input_is_shrunk() {
    check(texts(&["a", "b"], 20), |text| assert!(!text.contains('b')));
}
