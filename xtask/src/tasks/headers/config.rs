//! A repository's own settings.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::finding::Rule;
use super::scanner::is_word;
use crate::base::files;
use crate::base::settings::{Setting, Settings, Value};
use crate::base::text::{list_items, nearest};
use crate::base::version::Version;
use crate::diagnose::header_moves::Series;

pub const FILE: &str = ".rocm-headers";
const KEYS: [&str; 9] = [
    "min-rocm",
    "max-rocm",
    "exclude",
    "include-dirs",
    "defines",
    "own-headers",
    "compile-commands",
    "off",
    "warn",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub oldest: Option<Series>,
    pub newest: Option<Series>,
    pub exclude: Vec<String>,
    pub include_dirs: Vec<PathBuf>,
    /// Each as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub own_headers: Vec<String>,
    pub compile_commands: Option<PathBuf>,
    pub off: Vec<Rule>,
    /// Their errors become warnings.
    pub warn: Vec<Rule>,
}

/// `-D` may be left on it.
pub fn define(text: &str) -> Result<String, String> {
    let define = text.trim().trim_start_matches("-D");
    let name = define.split('=').next().unwrap_or_default();
    if name.is_empty() || !name.bytes().all(is_word) {
        return Err(format!("{text:?} is no macro; write NAME or NAME=VALUE, with no spaces"));
    }
    Ok(define.to_owned())
}

fn header(text: &str) -> Result<String, String> {
    if text.contains(['*', '?']) {
        return Err(format!("{text:?} is a pattern; name each header as it is included"));
    }
    Ok(text.trim_matches(['<', '>']).to_owned())
}

fn rule(text: &str) -> Result<Rule, String> {
    let id = text.to_lowercase().replace('_', "-");
    let known = Rule::ALL.into_iter().find(|rule| rule.id() == id);
    known.ok_or_else(|| {
        format!("{text:?} is no rule; did you mean {}?", nearest(&id, Rule::ALL.map(Rule::id)))
    })
}

pub fn release(text: &str) -> Result<Series, String> {
    let version = text
        .trim()
        .to_lowercase()
        .trim_start_matches("rocm")
        .trim_start_matches(['-', ' '])
        .parse::<Version>()
        .ok();
    let is_release =
        |version: &Version| (2..=3).contains(&version.parts().len()) && version.series() >= (4, 0);
    version.filter(is_release).as_ref().map(Series::from).ok_or_else(|| {
        format!("{text:?} is no ROCm release from 4.0 on; write major and minor, as in 5.7")
    })
}

impl Config {
    /// What `xtask.toml` has under `[headers]` comes on top. Returns its keys.
    pub fn add_shared(&mut self, file: &Path) -> Result<Vec<String>> {
        let settings = Settings::read(file)?;
        for Setting { line, key, value } in &settings.headers {
            let outcome = match value {
                Value::One(text) => self.set(key, text, &items(text)),
                Value::List(list) => self.set(key, &list.join(", "), list),
            };
            let cure = format!("[headers] takes {}", KEYS.join(", "));
            outcome.map_err(|problem| settings.refusal(*line, &problem, &cure))?;
        }
        Ok(settings.headers.into_iter().map(|entry| entry.key).collect())
    }

    pub fn read(root: &Path) -> Result<Config> {
        let file = root.join(FILE);
        let text = match files::read_as_saved(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(Config::default());
            }
            Err(error) => {
                refuse!("cannot read {}: {error}", file.display(); "make it a readable file")
            }
            Ok(text) => text,
        };
        Config::parse(&text).map_err(|(line, problem)| {
            refusal!(
                "{}:{line}: {problem}", file.display();
                "each line is KEY = VALUE, with one of these keys: {}", KEYS.join(", ")
            )
        })
    }

    /// An error is a line's number and what is wrong with it.
    fn parse(text: &str) -> Result<Config, (usize, String)> {
        let mut config = Config::default();
        for (line, number) in
            text.trim_start_matches('\u{feff}').replace("\r\n", "\n").split(['\n', '\r']).zip(1..)
        {
            let line = line.replace(char::is_whitespace, " ");
            let line = line.split(" #").next().unwrap_or_default().trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let Some((key, value)) = line.split_once(['=', ':']) else {
                return Err((number, format!("{line:?} has no =")));
            };
            // Only in a pattern do brackets mean something.
            let brackets: &[char] =
                if key.trim().eq_ignore_ascii_case("exclude") { &[] } else { &['[', ']'] };
            let value = value.trim().trim_matches(brackets);
            config
                .set(key, value.trim_matches(['"', '\'']), &items(value))
                .map_err(|problem| (number, problem))?;
        }
        Ok(config)
    }

    /// A key takes either the `whole` value, or its `items`, which add to earlier ones.
    fn set(&mut self, key: &str, whole: &str, items: &[String]) -> Result<(), String> {
        let each = || items.iter().map(String::as_str);
        match key.trim().to_lowercase().replace(['_', ' '], "-").as_str() {
            "min-rocm" => self.oldest = Some(release(whole)?),
            "max-rocm" => self.newest = Some(release(whole)?),
            "exclude" => self.exclude.extend(each().map(anchored)),
            "include-dirs" => {
                self.include_dirs.extend(each().map(|dir| dir.trim_start_matches("-I").into()))
            }
            "defines" => self.defines.extend(
                each().filter(|item| *item != "-D").map(define).collect::<Result<Vec<_>, _>>()?,
            ),
            "own-headers" => {
                self.own_headers.extend(each().map(header).collect::<Result<Vec<_>, _>>()?)
            }
            "compile-commands" => self.compile_commands = Some(whole.into()),
            "off" => self.off.extend(each().map(rule).collect::<Result<Vec<_>, _>>()?),
            "warn" => self.warn.extend(each().map(rule).collect::<Result<Vec<_>, _>>()?),
            other => {
                return Err(format!(
                    "{other:?} is no setting; did you mean {}?",
                    nearest(other, KEYS)
                ));
            }
        }
        Ok(())
    }
}

/// `./a` means what `/a` means to git.
fn anchored(pattern: &str) -> String {
    pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern).to_owned()
}

/// Separated by commas, and outside quotes by spaces too. People also write them as a TOML array.
fn items(value: &str) -> Vec<String> {
    let is_array = value.starts_with('[')
        && value.ends_with(']')
        && (value == "[]" || value.contains(['"', '\'']));
    let list = if is_array { &value[1..value.len() - 1] } else { value };
    let pieces = list.split(['"', '\'']).zip([false, true].into_iter().cycle());
    let items = pieces.flat_map(|(piece, is_quoted)| {
        if is_quoted {
            piece.split(',').map(str::trim).collect::<Vec<_>>()
        } else {
            list_items(piece).collect()
        }
    });
    items.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_case_quotes_and_line_ends_change_nothing() {
        let expected = Config {
            oldest: Some(Series(5, 6)),
            newest: Some(Series(7, 12)),
            exclude: ["/a/", "b c", "*.cu"].map(str::to_owned).into(),
            defines: vec!["A".to_owned(), "B=2".to_owned()],
            off: vec![Rule::OldPath],
            ..Config::default()
        };
        for gap in crate::base::random::texts(&["\n", "\r\n", "\r", " # note\n", "\t", "\u{a0}"], 4)
        {
            let lines = [
                "\u{feff}MIN_ROCM=\"5.6\"",
                "max-rocm: 7.12.0",
                "exclude = ./a/",
                "Defines = [-D A, B=2]",
                "off: OLD_PATH",
                "Exclude = ['b c, *.cu']",
            ];
            assert_eq!(
                Config::parse(&lines.join(&format!("{gap}\n"))).as_ref(),
                Ok(&expected),
                "{gap:?}"
            );
        }
        assert_eq!(
            Config::parse("\nmin-rcom = 5.6").unwrap_err(),
            (2, "\"min-rcom\" is no setting; did you mean min-rocm?".to_owned())
        );
    }
}
