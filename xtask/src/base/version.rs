//! Dotted version numbers, compared by number: 7.12 is newer than 7.2.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version(Vec<u32>);

impl Version {
    /// The first number in a tool's words, such as `cmake version 3.25.1` or `6.2.0-66`.
    pub fn find(text: &str) -> Option<Version> {
        let start = text.find(|c: char| c.is_ascii_digit())?;
        let digits = text[start..].split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        digits.trim_end_matches('.').parse().ok()
    }

    pub fn parts(&self) -> &[u32] {
        &self.0
    }

    pub fn without_patch(&self) -> Version {
        Version(self.0.iter().copied().take(2).collect())
    }

    /// Major and minor.
    pub fn series(&self) -> (u32, u32) {
        (self.0[0], self.0.get(1).copied().unwrap_or(0))
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().trim_start_matches(['v', 'V']);
        // Rust's own parser would take `+1`.
        let number = |part: &str| if part.starts_with('+') { None } else { part.parse().ok() };
        let parts: Option<Vec<u32>> = digits.split('.').map(number).collect();
        parts
            .map(Version)
            .ok_or_else(|| format!("{text:?} is not a version; write numbers and dots, as in 6.2"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::base::text::join(&self.0, "."))
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> String {
        version.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn versions_are_found_in_the_words_of_tools() {
        for (text, found) in
            [("5.1.0-36\n", "5.1.0"), ("core-7.15", "7.15"), ("7.12.0a20260213", "7.12.0")]
        {
            assert_eq!(Version::find(text).unwrap().to_string(), found);
        }
        assert!(Version::find("7.12") > Version::find("7.2"));
    }

    #[test]
    fn whatever_parses_prints_back_as_the_same_version() {
        check(texts(&["1", "12", ".", "v", " ", "-", "99999999999", "é"], 6), |text| {
            for version in text.parse().ok().into_iter().chain(Version::find(&text)) {
                assert_eq!(version.to_string().parse(), Ok(version));
            }
        });
    }
}
