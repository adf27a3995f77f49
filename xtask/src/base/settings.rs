//! `xtask.toml`, in which a checkout shares its flags. `cli` and the commands give the entries their meaning.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::failure::{Failure, FailureKind};
use super::limits::Limit;
use super::text::{join, nearest};
use super::variables::variable;
use super::version::Version;
use super::{files, paths};

pub const FILE: &str = "xtask.toml";
const KEYS: [&str; 5] = ["required-version", "defaults", "aliases", "headers", "kernels"];
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Whose `xtask.toml` is obeyed.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    None,
    Own,
    Anybodys,
}

#[derive(Default)]
pub struct SettingsFile {
    pub path: PathBuf,
    pub defaults: Vec<Setting>,
    pub aliases: Vec<Setting>,
    pub headers: Vec<Setting>,
    pub kernels: Vec<Setting>,
}

pub struct Setting {
    pub line: usize,
    /// The key in lower case, with hyphens for underscores and single spaces.
    pub key: String,
    pub value: Value,
}

pub enum Value {
    /// A number keeps its digits, so that 7.10 is not 7.1.
    One(String),
    List(Vec<String>),
}

/// The nearest file from `dir` up to the top of its checkout. Outside a checkout, only `dir`'s own counts.
pub fn find(dir: &Path) -> Option<PathBuf> {
    let depth = dir.ancestors().position(paths::is_top_of_checkout).unwrap_or(0);
    dir.ancestors().take(depth + 1).map(|dir| dir.join(FILE)).find(|file| paths::is_present(file))
}

pub fn plain_key(typed: &str) -> String {
    join(typed.to_lowercase().replace('_', "-").split_whitespace(), " ")
}

impl SettingsFile {
    pub fn read(path: &Path) -> Result<SettingsFile> {
        let text = files::read_as_saved(path, Limit::Settings).map_err(
            |error| refusal!("cannot read {}: {error}", path.display(); "make it a readable file, or ignore it with --no-settings"),
        )?;
        SettingsFile::parse(path, &text)
    }

    /// As in git, root under `sudo` also obeys the user who ran that.
    pub fn check_owner(&self, trust: Trust) -> Result<()> {
        let user = rustix::process::geteuid();
        let caller = variable("SUDO_UID").filter(|_| user.is_root()).and_then(|id| id.parse().ok());
        for file in [self.path.symlink_metadata()?, self.path.metadata()?] {
            let owner = file.uid();
            if trust != Trust::Anybodys && owner != user.as_raw() && Some(owner) != caller {
                refuse!(
                    "{} belongs to another user ({owner}), so it is not obeyed", self.path.display();
                    "add --trust-settings or set XTASK_TRUST_SETTINGS=1 to obey it, or --no-settings to ignore it"
                );
            }
        }
        Ok(())
    }

    pub fn refusal(&self, line: usize, problem: &str, cure: &str) -> anyhow::Error {
        let failure = Failure::new(
            FailureKind::Refused,
            format!("{}:{line}: {problem}", self.path.display()),
        );
        failure.help(cure).help("--no-settings ignores the file").into()
    }

    fn parse(path: &Path, text: &str) -> Result<SettingsFile> {
        let mut settings = SettingsFile { path: path.to_owned(), ..SettingsFile::default() };
        let line_at =
            |offset: usize| 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        let table = DeTable::parse(text).map_err(|error| {
            let line = line_at(error.span().map_or(0, |span| span.start));
            settings.refusal(
                line,
                error.message(),
                "write it as TOML, with text in straight quotes",
            )
        })?;
        let mut sections: Vec<_> = table.get_ref().iter().collect();
        // The version is checked first, so that a key of a newer release is not reported as a mistake.
        sections.sort_by_key(|(key, _)| plain_key(key.get_ref()) != KEYS[0]);
        for (key, value) in sections {
            let (line, name) = (line_at(key.span().start), plain_key(key.get_ref()));
            let entry = |(key, value): (&Spanned<DeString>, &Spanned<DeValue>)| {
                let (line, key) = (line_at(key.span().start), plain_key(key.get_ref()));
                match Value::of(value.get_ref()) {
                    Some(value) => Ok(Setting { line, key, value }),
                    None => Err(settings.refusal(
                        line,
                        &format!("{key:?} has no usable value"),
                        "give it text or a list of texts, and put a key of several words in quotes",
                    )),
                }
            };
            match (name.as_str(), value.get_ref()) {
                ("required-version", _) => settings.require_version(entry((key, value))?)?,
                ("defaults" | "aliases" | "headers" | "kernels", DeValue::Table(table)) => {
                    let mut entries = table.iter().map(entry).collect::<Result<Vec<_>>>()?;
                    entries.sort_by_key(|entry| entry.line);
                    settings.check_keys(&entries)?;
                    match name.as_str() {
                        "defaults" => settings.defaults.extend(entries),
                        "aliases" => settings.aliases.extend(entries),
                        "kernels" => settings.kernels.extend(entries),
                        _ => settings.headers.extend(entries),
                    }
                }
                (name, _) if KEYS.contains(&name) => {
                    return Err(settings.refusal(
                        line,
                        &format!("{name} is a section"),
                        &format!("start it with the line [{name}]"),
                    ));
                }
                (name, _) => {
                    let cure = format!("did you mean {}?", nearest(name, KEYS));
                    return Err(settings.refusal(line, &format!("{name:?} is no setting"), &cure));
                }
            }
        }
        Ok(settings)
    }

    fn check_keys(&self, entries: &[Setting]) -> Result<()> {
        let mut seen = std::collections::BTreeSet::new();
        for Setting { line, key, .. } in entries {
            if key == KEYS[0] {
                return Err(self.refusal(
                    *line,
                    &format!("{key} is inside a section"),
                    "move it to the top of the file",
                ));
            } else if !seen.insert(key) {
                return Err(self.refusal(
                    *line,
                    &format!("{key:?} is there twice"),
                    "keep one of the two",
                ));
            }
        }
        Ok(())
    }

    fn require_version(&self, entry: Setting) -> Result<()> {
        let wanted = match entry.value {
            Value::One(text) => text,
            Value::List(items) => items.join(","),
        };
        let (problem, cure) = match allows(&wanted, RELEASE) {
            Some(true) => return Ok(()),
            Some(false) => (
                format!("this checkout needs xtask {wanted}, and this is {RELEASE}"),
                "install such a version",
            ),
            None => (
                format!("{wanted:?} is no range of versions"),
                "write \">=0.2\", \">=0.2, <0.4\" or \"==0.2.0\"",
            ),
        };
        Err(self.refusal(entry.line, &problem, cure))
    }
}

impl Value {
    fn of(value: &DeValue) -> Option<Value> {
        let text = |value: &DeValue| match value {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Integer(number) => Some(number.to_string()),
            DeValue::Float(number) => Some(number.to_string()),
            _ => None,
        };
        match value {
            DeValue::Array(items) => items
                .iter()
                .map(|item| text(item.get_ref()))
                .collect::<Option<_>>()
                .map(Value::List),
            one => text(one).map(Value::One),
        }
    }
}

/// Only as many numbers are compared as a bound has, so `==0.2` takes 0.2.5. A pre-release counts
/// as the release that it leads to. Returns `None` if `range` is malformed.
fn allows(range: &str, version: &str) -> Option<bool> {
    let version = Version::find(version)?;
    let holds = |bound: &str| {
        let (operator, number) = bound.split_at(bound.find(|c: char| c.is_ascii_digit())?);
        let bound: Version = number.trim().trim_end_matches(".*").parse().ok()?;
        let order = version.parts().get(..bound.parts().len())?.cmp(bound.parts());
        Some(match operator.trim().trim_end_matches(['v', 'V']) {
            ">=" => order.is_ge(),
            ">" => order.is_gt(),
            "<=" => order.is_le(),
            "<" => order.is_lt(),
            "!=" => order.is_ne(),
            "==" | "=" | "" => order.is_eq(),
            _ => return None,
        })
    };
    range.split(',').try_fold(true, |so_far, bound| Some(holds(bound)? && so_far))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_range_allows_the_versions_that_it_reads_as() {
        for range in [">=0.2", " >= 0.2.0 , <0.10", "==0.2", "0.2.*", "v0.2.5", "!=0.2.4", "<=0.2"]
        {
            assert_eq!(allows(range, "0.2.5"), Some(true), "{range}");
        }
        for range in [">=0.10", ">0.2", "0.2.0", ">=0.1,<0.2"] {
            assert_eq!(allows(range, "0.2.5"), Some(false), "{range}");
        }
        for range in ["", "latest", "=>0.2", "~0.2", "0.2.5.1", ">=0.2,"] {
            assert_eq!(allows(range, "0.2.5"), None, "{range}");
        }
    }

    #[test]
    fn a_pre_release_counts_as_its_release() {
        for version in ["0.3.0-rc.1", "0.3.0-1", "0.3.0+local.7"] {
            for (range, is_allowed) in
                [(">=0.2", true), ("==0.3.0", true), ("<0.3", false), (">0.3.0", false)]
            {
                assert_eq!(allows(range, version), Some(is_allowed), "{version} {range}");
            }
        }
    }

    #[test]
    fn any_text_is_read_or_refused_at_one_of_its_lines() {
        const PIECES: &[&str] = &[
            "[aliases]\n",
            "[Headers]\r\n",
            "a = ['b', 7.10]\n",
            "b = true\n",
            "é = ",
            "\"",
            "# c\n",
            "[x]\n",
        ];
        let mut read = 0;
        check(texts(PIECES, 4), |text| match SettingsFile::parse("f".as_ref(), &text) {
            Ok(settings) => {
                for entry in settings.aliases.iter().chain(&settings.headers) {
                    assert!(
                        text.lines().nth(entry.line - 1).unwrap().starts_with("a = "),
                        "{text}"
                    );
                    assert!(matches!(&entry.value, Value::List(items) if items == &["b", "7.10"]));
                    read += 1;
                }
            }
            Err(error) => {
                let line: usize = error.to_string().split(':').nth(1).unwrap().parse().unwrap();
                assert!((1..=text.lines().count() + 1).contains(&line), "{text}");
            }
        });
        assert!(read > 10);
    }
}
