//! A share of a list, so that several machines can work through it.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub number: usize,
    pub of: usize,
}

impl Shard {
    /// Yields the shard's items with their indices in `all`. Round-robin keeps the shards' sizes within
    /// one.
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
        match numbers {
            Some((number, of)) if (1..=of).contains(&number) => Ok(Shard { number, of }),
            _ => Err("write I/N with I from 1 to N, as in 1/4".to_owned()),
        }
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
        crate::base::property::check((1..40_usize, 0..100_usize), |(of, length)| {
            let all: Vec<usize> = (0..length).collect();
            let shards =
                (0..=of + 1).filter_map(|number| format!(" {number} / {of}").parse::<Shard>().ok());
            let mut dealt: Vec<usize> =
                shards.flat_map(|shard| shard.of_all(&all)).map(|(_, item)| *item).collect();
            dealt.sort();
            assert_eq!(dealt, all);
        });
    }
}
