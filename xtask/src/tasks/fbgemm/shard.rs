//! A share of a list, so that several machines can work through it.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub number: usize,
    pub of: usize,
}

impl Shard {
    /// Each item with its index in `all`. They are dealt like cards, so shards differ by at most one.
    pub fn of_all<T>(self, all: &[T]) -> impl Iterator<Item = (usize, &T)> {
        all.iter().enumerate().skip(self.number - 1).step_by(self.of)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, of)| Some((number.trim().parse().ok()?, of.trim().parse().ok()?)));
        let shard = numbers
            .map(|(number, of)| Shard { number, of })
            .filter(|shard| (1..=shard.of).contains(&shard.number));
        shard.ok_or_else(|| "write I/N with I from 1 to N, as in 1/4".to_owned())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_split_any_list_exactly() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let (of, all) = (rng.usize(1..40), (0..rng.usize(..100)).collect::<Vec<_>>());
            let shards =
                (0..=of + 1).filter_map(|number| format!(" {number} / {of}").parse::<Shard>().ok());
            let mut dealt: Vec<usize> =
                shards.flat_map(|shard| shard.of_all(&all)).map(|(_, item)| *item).collect();
            dealt.sort();
            assert_eq!(dealt, all);
        }
    }
}
