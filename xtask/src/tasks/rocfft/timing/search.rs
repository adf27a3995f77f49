//! Halving a list of commits, some of which cannot be tested.

use std::ops::Range;

/// Positions in a list whose first is fast and whose last is slow.
pub struct Search {
    pub fast: usize,
    pub slow: usize,
    /// Each commit that cannot be tested, with the reason.
    pub skipped: Vec<(usize, &'static str)>,
}

impl Search {
    pub fn new(length: usize) -> Search {
        Search { fast: 0, slow: length - 1, skipped: Vec::new() }
    }

    pub fn between(&self) -> Range<usize> {
        self.fast + 1..self.slow
    }

    pub fn skipped_between(&self) -> impl Iterator<Item = &(usize, &'static str)> {
        self.skipped.iter().filter(|(at, _)| self.between().contains(at))
    }

    /// Picks the middle of the longest untried stretch, since a broken commit's neighbours are most likely broken too.
    pub fn next(&self) -> Option<usize> {
        let mut tried = vec![self.fast, self.slow];
        tried.extend(self.skipped_between().map(|(at, _)| at));
        tried.sort();
        let widest = tried.windows(2).max_by_key(|pair| pair[1] - pair[0])?;
        (widest[1] - widest[0] > 1).then(|| widest[0].midpoint(widest[1]))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;
    use crate::base::property::check;

    #[test]
    fn the_range_ends_as_narrow_as_the_broken_commits_allow() {
        let histories = select(&[0.0, 0.1, 0.6][..])
            .prop_flat_map(|share| prop::collection::vec(prop::bool::weighted(share), ..198));
        check((histories, any::<Index>()), |(inner, first_slow)| {
            let broken = [&[false], &inner[..], &[false]].concat();
            let (length, first_slow) = (broken.len(), 1 + first_slow.index(broken.len() - 1));
            let (mut search, mut builds) = (Search::new(length), 0);
            while let Some(at) = search.next() {
                builds += 1;
                match at >= first_slow {
                    _ if broken[at] => search.skipped.push((at, "broken")),
                    true => search.slow = at,
                    false => search.fast = at,
                }
            }
            assert_eq!(Some(search.fast), (0..first_slow).rfind(|at| !broken[*at]));
            assert_eq!(Some(search.slow), (first_slow..length).find(|at| !broken[*at]));
            assert!(broken.contains(&true) || builds <= length.ilog2() + 1);
        });
    }
}
