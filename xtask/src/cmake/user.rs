//! The value of `--cmake-options`, split as a shell would and checked before CMake sees it.

use std::str::FromStr;

/// Options whose value may be the next word.
const TAKE_A_VALUE: &[&str] = &[
    "-D",
    "-U",
    "-C",
    "-G",
    "-T",
    "-A",
    "-W",
    "--toolchain",
    "--install-prefix",
    "--log-level",
    "--preset",
    "--graphviz",
    "--trace-source",
    "--trace-redirect",
    "--trace-format",
    "--profiling-format",
    "--profiling-output",
];

/// Options that would configure some other tree, or none.
const MISDIRECT: &[&str] =
    &["-S", "-B", "-P", "-E", "-N", "--build", "--install", "--help", "--version"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserOptions(pub Vec<String>);

/// The name and the value of `-DNAME=VALUE` or `-DNAME:TYPE=VALUE`.
pub fn definition_in(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.strip_prefix("-D")?.split_once('=')?;
    Some((name.split(':').next()?, value))
}

impl UserOptions {
    pub fn joined(all: &[UserOptions]) -> UserOptions {
        UserOptions(all.iter().flat_map(|options| options.0.clone()).collect())
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    pub fn definitions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|word| definition_in(word))
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.definitions().filter(|(known, _)| *known == name).last().map(|(_, value)| value)
    }

    pub fn redefine(&mut self, name: &str, value: &str) {
        let defines_it =
            |word: &&mut String| definition_in(word).is_some_and(|(known, _)| known == name);
        self.0.iter_mut().filter(defines_it).for_each(|word| *word = format!("-D{name}={value}"));
    }

    pub fn generator(&self) -> Option<&str> {
        self.0.iter().rev().find_map(|word| word.strip_prefix("-G"))
    }

    /// The files named by `-C`.
    pub fn scripts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|word| word.strip_prefix("-C"))
    }

    pub fn toolchain_file(&self) -> Option<&str> {
        self.0.iter().rev().find_map(|word| {
            let (name, file) = word.split_once('=')?;
            ["--toolchain", "-DCMAKE_TOOLCHAIN_FILE"]
                .contains(&name.split(':').next()?)
                .then_some(file)
        })
    }

    /// The files named by `-C` and `--toolchain`.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|word| word.strip_prefix("-C").or(word.strip_prefix("--toolchain=")))
    }
}

impl FromStr for UserOptions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some(words) = shlex::split(&text.replace("\r\n", "\n").replace('\r', " ")) else {
            return Err("a quote is not closed; close it, or put a backslash before it".to_owned());
        };
        let mut words = words.into_iter().filter(|word| !word.is_empty());
        let mut joined = Vec::new();
        while let Some(mut word) = words.next() {
            if TAKE_A_VALUE.contains(&word.as_str()) {
                let value = words.next().ok_or_else(|| format!("{word} needs a value after it"))?;
                word =
                    if word.starts_with("--") { format!("{word}={value}") } else { word + &value };
            }
            if let Some(prefix) = word.strip_prefix("--install-prefix=") {
                word = format!("-DCMAKE_INSTALL_PREFIX={prefix}");
            }
            check_word(&word)?;
            joined.push(word);
        }
        Ok(UserOptions(joined))
    }
}

fn check_word(word: &str) -> Result<(), String> {
    let misdirects = |flag: &&str| word == *flag || (flag.len() == 2 && word.starts_with(flag));
    if !word.starts_with('-') {
        Err(format!(
            "{word:?} is no CMake option; write -DNAME=VALUE, with quotes round a value that has spaces"
        ))
    } else if MISDIRECT.iter().any(misdirects) {
        Err(format!("{word} would keep CMake from configuring this build; leave it out"))
    } else if word
        .strip_prefix("-D")
        .is_some_and(|rest| rest.split_once('=').is_none_or(|(name, _)| name.is_empty()))
    {
        Err(format!("{word} is not a whole definition; write -DNAME=VALUE"))
    } else if !word.starts_with("--")
        && !["-D", "-U", "-C", "-G", "-T", "-A", "-W", "-L"]
            .iter()
            .any(|flag| word.starts_with(flag))
    {
        Err(format!(
            "CMake has no option {word}; a compiler flag belongs inside quotes, as in -DCMAKE_CXX_FLAGS='-O2 -g'"
        ))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};
    use crate::base::text::quote;

    #[test]
    fn any_quoted_value_arrives_whole() {
        check(texts(&["a", " ", "'", "\"", ";", "$(x)", "\\", "=", "#", "-D"], 8), |value| {
            let options: UserOptions =
                format!(" -D X:STRING={}\r\n-DY=1 ", quote(&value)).parse().unwrap();
            assert_eq!(
                options.definitions().collect::<Vec<_>>(),
                [("X", value.as_str()), ("Y", "1")]
            );
        });
    }

    #[test]
    fn mistakes_are_named() {
        for (text, word) in [
            ("-DA='x", "quote"),
            ("A=1", "A=1"),
            ("-DA", "-DA"),
            ("-B x", "-B"),
            ("-G", "-G"),
            ("-DF=-O2 -g", "-g"),
        ] {
            assert!(text.parse::<UserOptions>().unwrap_err().contains(word), "{text}");
        }
    }
}
