//! Patterns as `.gitignore` has them. The `ignore` crate would double the first run's compile time.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

#[derive(Default)]
pub struct Patterns {
    base: PathBuf,
    rules: Vec<Rule>,
}

struct Rule {
    pattern: Pattern,
    /// The plain text that it ends with, which rules out most names at once.
    ending: String,
    is_negated: bool,
    is_anchored: bool,
    only_dirs: bool,
}

impl Patterns {
    /// A line that is no pattern matches nothing, as in git.
    pub fn new<'a>(base: &Path, lines: impl IntoIterator<Item = &'a str>) -> Patterns {
        Patterns {
            base: base.to_owned(),
            rules: lines.into_iter().filter_map(Rule::parse).collect(),
        }
    }

    pub fn read(base: &Path, file: &Path) -> Patterns {
        Patterns::new(
            base,
            crate::base::files::text_of(file).trim_start_matches('\u{feff}').lines(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether `path` is ignored, if any pattern speaks of it. The last one wins.
    pub fn verdict(&self, path: &Path, is_dir: bool) -> Option<bool> {
        let base = self.base.as_os_str().as_encoded_bytes();
        let relative =
            path.as_os_str().as_encoded_bytes().strip_prefix(base).filter(|_| !self.is_empty())?;
        let relative = String::from_utf8_lossy(relative);
        let relative = relative.trim_start_matches('/');
        let name = relative.rsplit('/').next().unwrap_or_default();
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let matches = |rule: &&Rule| {
            (is_dir || !rule.only_dirs)
                && relative.ends_with(&rule.ending)
                && rule
                    .pattern
                    .matches_with(if rule.is_anchored { relative } else { name }, options)
        };
        self.rules.iter().rev().find(matches).map(|rule| !rule.is_negated)
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Rule> {
        let trimmed = line.trim_end_matches(' ');
        let line = if trimmed.ends_with('\\') { line.get(..trimmed.len() + 1)? } else { trimmed };
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let (is_negated, line) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
        let (only_dirs, line) = line.strip_suffix('/').map_or((false, line), |rest| (true, rest));
        let parts: Vec<String> = line.trim_start_matches('/').split('/').map(for_glob).collect();
        // glob's `a/**` would match `a` itself.
        let text = parts.join("/") + if line.ends_with("/**") { "/*" } else { "" };
        let ending = text.rsplit(['*', '?', ']', '/']).next()?.to_owned();
        Some(Rule {
            pattern: Pattern::new(&text).ok()?,
            ending,
            is_negated,
            is_anchored: line.contains('/'),
            only_dirs,
        })
    }
}

/// One path component, in the glob crate's dialect.
fn for_glob(part: &str) -> String {
    let mut translated = String::new();
    let mut characters = part.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => {
                translated +=
                    &Pattern::escape(&characters.next().map(String::from).unwrap_or_default())
            }
            '*' if translated.ends_with('*') && part != "**" => {}
            '^' if translated.ends_with('[') => translated.push('!'),
            _ => translated.push(character),
        }
    }
    translated
}
