//! Closed sets of words, in which a typo is refused with the nearest word that is known.

use crate::base::text::{join, nearest};

/// Defines an enum whose values are words on the command line and in records.
macro_rules! keyword_enum {
    ($(#[$doc:meta])* $name:ident, $noun:literal: $($value:ident = $word:literal),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum $name { $(#[serde(rename = $word)] $value),+ }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$value),)+
                    _ => Err($crate::tasks::fbgemm::keyword::unknown($noun, text, &[$($word),+])),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$value => $word),+ })
            }
        }
    };
}
pub(super) use keyword_enum;

pub fn unknown(noun: &str, word: &str, known: &[&'static str]) -> String {
    format!(
        "{word:?} is no {noun}; did you mean {}? ({})",
        nearest(word, known.iter().copied()),
        join(known, ", ")
    )
}
