//! Reading a project's CMake files without running them.

use std::path::Path;

use anyhow::Result;

use crate::base::files;

pub struct CmakeCode {
    /// Without its comments.
    text: String,
    /// The same in lower case, without white space or quotes.
    squeezed: String,
}

impl CmakeCode {
    /// `patterns` name files under `root`.
    pub fn read(root: &Path, patterns: &[&str]) -> Result<CmakeCode> {
        let mut text = String::new();
        for file in patterns.iter().flat_map(|pattern| files::matching(root, pattern)) {
            for line in files::read_or_empty(file)?.lines() {
                text += line.split_once('#').map_or(line, |(code, _)| code);
                text += "\n";
            }
        }
        let squeezed = text.split_whitespace().collect::<String>().replace('"', "").to_lowercase();
        Ok(CmakeCode { text, squeezed })
    }

    /// As a whole word: `TIMETRACE` is no mention of `TRACE`.
    pub fn mentions(&self, name: &str) -> bool {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        self.text.match_indices(name).any(|(at, _)| {
            !self.text[..at].ends_with(is_in_word)
                && !self.text[at + name.len()..].starts_with(is_in_word)
        })
    }

    /// `code` is in lower case, without white space or quotes.
    pub fn has(&self, code: &str) -> bool {
        self.squeezed.contains(code)
    }

    /// For each command that starts with `start`, the rest of its arguments. Both are as for `has`.
    pub fn arguments_after<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        self.squeezed.split(start).skip(1).filter_map(|rest| rest.split(')').next())
    }

    /// Whether it asks if a file exists, and so may do without it.
    pub fn tests_for(&self, file: &str) -> bool {
        self.text.lines().any(|line| line.contains("EXISTS") && line.contains(file))
    }

    /// Where `option()` states it plainly.
    pub fn default_of(&self, option: &str) -> Option<bool> {
        self.text.lines().find_map(|line| {
            let arguments = line.trim().strip_prefix("option")?.trim_start().strip_prefix('(')?;
            let mut words = arguments.strip_suffix(')')?.split_whitespace();
            match (words.next()? == option, words.next_back()?) {
                (true, "ON") => Some(true),
                (true, "OFF") => Some(false),
                _ => None,
            }
        })
    }
}
