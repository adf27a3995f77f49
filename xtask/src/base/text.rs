//! Words and lists, as people type them and as shells read them.

use std::ffi::OsStr;
use std::time::Duration;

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

/// Whether `name` matches one of these patterns, in which `*` stands for any text.
pub fn is_among<'a>(name: &str, patterns: impl IntoIterator<Item = &'a str>) -> bool {
    patterns
        .into_iter()
        .any(|pattern| glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(name)))
}

pub fn time_limit(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let unit = [("h", 3600.0), ("min", 60.0), ("m", 60.0), ("s", 1.0), ("", 1.0)]
        .into_iter()
        .find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)));
    let limit = unit.and_then(|(number, seconds)| {
        Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok()
    });
    limit
        .filter(|limit| !limit.is_zero())
        .ok_or_else(|| "give a time above zero, such as 90, 10m or 2h".to_owned())
}

pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> &'a str {
    let word = word.to_lowercase();
    choices
        .into_iter()
        .min_by_key(|choice| strsim::osa_distance(&word, &choice.to_lowercase()))
        .unwrap_or_default()
}

/// Drops colours, the addresses of links, other terminal codes, and control characters but for white space.
pub fn without_colour(text: &str) -> String {
    // Each line is stripped alone, or a code that was cut short would swallow all that follows it.
    join(text.split('\n').map(anstream::adapter::strip_str), "\n")
}

/// Spells out the control characters, with which a file's name could steer a terminal. Tabs and line feeds stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' && c != '\t' {
            shown.extend(c.escape_debug());
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_quoted_word_reads_back_as_itself() {
        check(texts(&["a", " ", "'", "\"", "$", "\\", "\n", "é", "#", "=", ";"], 8), |word| {
            assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        });
    }

    #[test]
    fn colours_and_links_go_and_their_words_stay() {
        for (coloured, plain) in [
            ("\x1b[01;31m\x1b[Kerror:\x1b[m\x1b[K ‘é’\tx\r\n", "error: ‘é’\tx\r\n"),
            ("[\x1b]8;;file:///doc\x07-Wunused\x1b]8;;\x07]", "[-Wunused]"),
            ("\x1b]8;;file:///é\x1b\\a.c\x1b]8;;\x1b\\:1", "a.c:1"),
            ("\x1b(B\x1b[mreset", "reset"),
            ("cut \x1b]8;;file:/\nerror: kept\n", "cut \nerror: kept\n"),
        ] {
            assert_eq!(without_colour(coloured), plain);
        }
    }

    #[test]
    fn broken_codes_leave_no_escape_and_take_no_line() {
        check(texts(&["\x1b", "[", "]", "P", "1", "m", "\x07", "\n", "é", "“"], 10), |text| {
            let plain = without_colour(&text);
            assert!(!plain.contains('\x1b'), "{text:?}");
            assert_eq!(plain.matches('\n').count(), text.matches('\n').count());
        });
    }
}
