//! Words and lists, as people type them and as shells read them.

use std::ffi::OsStr;

/// One word for a POSIX shell.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    // shlex also quotes `=` and `,`, which would put quotes round every CMake definition.
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+=.,/:@%".contains(&byte);
    if !word.is_empty() && word.bytes().all(plain) {
        return word.into_owned();
    }
    if !word.contains('\'') {
        return format!("'{word}'");
    }
    shlex::try_quote(&word).map_or_else(|_| format!("{word:?}"), |quoted| quoted.into_owned())
}

/// The items of a list separated by commas, semicolons or white space.
pub fn list_items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c == ';' || c.is_whitespace())
        .map(|item| item.trim_matches(['"', '\'']))
        .filter(|item| !item.is_empty())
}

/// Drops repeats and keeps the order.
pub fn unique<T: Clone + Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

pub fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> &'a str {
    let word = word.to_lowercase();
    choices
        .into_iter()
        .min_by_key(|choice| strsim::osa_distance(&word, &choice.to_lowercase()))
        .unwrap_or_default()
}

pub fn without_colour(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        plain += part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random;

    #[test]
    fn a_quoted_word_reads_back_as_itself() {
        for word in random::texts(&["a", " ", "'", "\"", "$", "\\", "\n", "é", "#", "=", ";"], 8) {
            assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        }
    }
}
