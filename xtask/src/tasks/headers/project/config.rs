//! A repository's own settings.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files;
use crate::base::limits::Limit;
use crate::base::settings::{Setting, SettingsFile, Trust, Value, plain_key};
use crate::base::text::{list_items, nearest};
use crate::base::version::Version;
use crate::diagnose::header_moves::Series;
use crate::tasks::headers::preprocessor::scanner::is_word;
use crate::tasks::headers::rules::finding::HeaderRule;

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
const LIST_CURE: &str = r#"write a list as a, b or as ["a", "b"]"#;

#[derive(Default)]
pub struct HeaderConfig {
    pub oldest: Option<Series>,
    pub newest: Option<Series>,
    pub exclude: Vec<String>,
    pub include_dirs: Vec<PathBuf>,
    /// Each is `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub own_headers: Vec<String>,
    pub compile_commands: Option<PathBuf>,
    pub off: Vec<HeaderRule>,
    /// The errors of these rules become warnings.
    pub warn: Vec<HeaderRule>,
}

pub fn define(text: &str) -> Result<String, String> {
    let name = text.split('=').next().unwrap_or_default();
    if name.is_empty() || !name.bytes().all(is_word) {
        return Err(format!("{text:?} is no macro; write NAME or NAME=VALUE, with no spaces"));
    }
    Ok(text.to_owned())
}

fn rule(text: &str) -> Result<HeaderRule, String> {
    HeaderRule::ALL.into_iter().find(|rule| rule.id() == plain_key(text)).ok_or_else(|| {
        let nearest = nearest(&text.to_lowercase(), HeaderRule::ALL.map(HeaderRule::id));
        format!("{text:?} is no rule; did you mean {nearest}?")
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

impl HeaderConfig {
    /// Applies `[headers]` of `xtask.toml` on top of these settings, and returns the keys that it has.
    pub fn add_shared(&mut self, file: &Path, trust: Trust) -> Result<Vec<String>> {
        let settings = SettingsFile::read(file)?;
        if !settings.headers.is_empty() {
            settings.check_owner(trust)?;
        }
        for Setting { line, key, value } in &settings.headers {
            let cure = format!("[headers] takes {}", KEYS.join(", "));
            self.set(key, value).map_err(|problem| settings.refusal(*line, &problem, &cure))?;
        }
        Ok(settings.headers.into_iter().map(|entry| entry.key).collect())
    }

    pub fn read(root: &Path) -> Result<HeaderConfig> {
        let file = root.join(FILE);
        let text = match files::read_as_saved(&file, Limit::Settings) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(HeaderConfig::default());
            }
            Err(error) => {
                refuse!("cannot read {}: {error}", file.display(); "make it a readable file")
            }
            Ok(text) => text,
        };
        let mut config = HeaderConfig::default();
        for (line, number) in text.lines().zip(1..) {
            config.add_line(line).map_err(|problem| {
                refusal!(
                    "{}:{number}: {problem}", file.display();
                    "each line is KEY = VALUE, with one of these keys: {}", KEYS.join(", ")
                )
            })?;
        }
        Ok(config)
    }

    fn add_line(&mut self, line: &str) -> Result<(), String> {
        if line.trim_end().contains('\r') {
            return Err("a line ends in a lone CR; save the file with LF or CRLF".to_owned());
        }
        let line = line.replace('\t', " ");
        let line = line.split(" #").next().unwrap_or_default().trim();
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let (key, text) = line.split_once('=').ok_or_else(|| format!("{line:?} has no ="))?;
        let (key, text) = (plain_key(key), text.trim());
        // A pattern may start with a bracket, and the value of a macro may hold quotes.
        let is_toml = text.starts_with(['"', '\''])
            || (key != "exclude" && text.starts_with('['))
            || (key != "defines" && text.contains(['"', '\'']));
        let value = if !is_toml {
            Some(Value::One(text.to_owned()))
        } else {
            match text.parse() {
                Ok(toml::Value::String(text)) => {
                    Some(Value::List(text.split(',').map(|item| item.trim().to_owned()).collect()))
                }
                parsed => parsed.ok().and_then(|list| list.try_into().ok()).map(Value::List),
            }
        };
        self.set(&key, &value.ok_or_else(|| format!("{text} is no value; {LIST_CURE}"))?)
    }

    /// `min-rocm`, `max-rocm` and `compile-commands` replace an earlier value. Every other key adds to it.
    fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let (whole, items): (String, Vec<&str>) = match value {
            Value::One(text) => (text.clone(), list_items(text).collect()),
            Value::List(list) => (list.join(", "), list.iter().map(String::as_str).collect()),
        };
        match key {
            "min-rocm" => self.oldest = Some(release(&whole)?),
            "max-rocm" => self.newest = Some(release(&whole)?),
            "compile-commands" => self.compile_commands = Some(whole.into()),
            _ if KEYS.contains(&key) => items.iter().try_for_each(|item| self.add(key, item))?,
            _ => {
                let nearest = nearest(key, KEYS);
                return Err(format!("{key:?} is no setting; did you mean {nearest}?"));
            }
        }
        Ok(())
    }

    /// An item that could never match is refused, since it would otherwise be lost in silence.
    fn add(&mut self, key: &str, item: &str) -> Result<(), String> {
        let wrong = |problem: &str| Err(format!("{item:?} {problem}"));
        match key {
            "exclude" if item.starts_with("./") => return wrong("matches nothing; drop the dot"),
            "exclude" if item.starts_with('[') && !item.contains(']') => {
                return wrong(&format!("is no pattern; {LIST_CURE}"));
            }
            "exclude" => self.exclude.push(item.to_owned()),
            "include-dirs" if item.starts_with("-I") => return wrong("is a flag; drop the -I"),
            "include-dirs" => self.include_dirs.push(item.into()),
            "defines" => self.defines.push(define(item)?),
            "own-headers" if item.contains(['*', '?']) => {
                return wrong("is a pattern; name each header as it is included");
            }
            "own-headers" if item.starts_with('<') => return wrong("is no name; drop the <>"),
            "own-headers" => self.own_headers.push(item.to_owned()),
            "off" => self.off.push(rule(item)?),
            _ => self.warn.push(rule(item)?),
        }
        Ok(())
    }
}
