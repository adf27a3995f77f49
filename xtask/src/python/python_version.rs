//! Which Python is meant, such as `3.12` or the free-threaded `3.14t`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::version::Version;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PythonVersion {
    pub number: Version,
    pub is_free_threaded: bool,
}

impl PythonVersion {
    /// Returns the tag as a wheel's name has it, such as `cp314t`.
    pub fn abi(&self) -> String {
        let (major, minor) = self.number.series();
        format!("cp{major}{minor}{}", self.suffix())
    }

    pub fn suffix(&self) -> &'static str {
        if self.is_free_threaded { "t" } else { "" }
    }

    pub fn conda_specs(&self) -> Vec<String> {
        let free_threading = self.is_free_threaded.then(|| "python-freethreading".to_owned());
        [format!("python={}", self.number)].into_iter().chain(free_threading).collect()
    }

    pub fn takes(&self, interpreters: &str, abis: &str) -> bool {
        let own = self.number.series().1;
        let fits = |interpreter: &str, abi: &str| {
            let minor = interpreter.strip_prefix("cp3").or(interpreter.strip_prefix("py3"));
            match (minor.map(|minor| minor.parse::<u32>().ok()), abi) {
                (None, _) => false,
                (Some(minor), "none") => minor.is_none_or(|minor| minor == own),
                (Some(minor), "abi3") => !self.is_free_threaded && minor <= Some(own),
                _ => abi == self.abi(),
            }
        };
        interpreters.split('.').any(|interpreter| abis.split('.').any(|abi| fits(interpreter, abi)))
    }
}

impl FromStr for PythonVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.trim().to_lowercase();
        let word = word.trim_start_matches("python");
        let number = word.strip_suffix('t').unwrap_or(word).parse::<Version>().ok();
        let is_usable = |number: &Version| matches!(number.parts(), [3, (8..)] | [3, (8..), _]);
        match (number.filter(is_usable), word.ends_with('t')) {
            (Some(number), true) if number.series() < (3, 13) => {
                Err(format!("there is no free-threaded Python {number}; the first is 3.13t"))
            }
            (Some(number), is_free_threaded) => Ok(PythonVersion { number, is_free_threaded }),
            (None, _) => Err(format!(
                "{text:?} is no Python from 3.8 on; write one such as 3.12 or 3.14t (YAML reads an unquoted 3.10 as 3.1)"
            )),
        }
    }
}

impl fmt::Display for PythonVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.number, self.suffix())
    }
}

impl TryFrom<String> for PythonVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<PythonVersion> for String {
    fn from(version: PythonVersion) -> String {
        version.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn whatever_parses_prints_back_as_itself() {
        check(texts(&["Python", "3.", "13", "9", ".", "T", " "], 5), |text| {
            if let Ok(version) = text.parse::<PythonVersion>() {
                assert_eq!(version.to_string().parse(), Ok(version));
            }
        });
    }

    #[test]
    fn a_free_threaded_python_takes_only_its_own_binaries() {
        let tags = [
            "cp313-cp313",
            "cp313-cp313t",
            "cp310-abi3",
            "cp314-abi3",
            "py313-none",
            "py2.py3-none",
        ];
        let taken = |python: &str| {
            let python: PythonVersion = python.parse().unwrap();
            tags.map(|tags| tags.split_once('-').is_some_and(|(tag, abi)| python.takes(tag, abi)))
        };
        assert_eq!(taken("3.13.2"), [true, false, true, false, true, true]);
        assert_eq!(taken("3.13t"), [false, true, false, false, true, true]);
        assert_eq!(taken("3.12"), [false, false, true, false, false, true]);
    }
}
