//! Reading words as people type them, and writing values for people to read.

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

/// `3 files`, `1 file`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(seconds: f64) -> String {
    let whole = seconds as u64;
    match whole {
        0..60 => format!("{seconds:.1}s"),
        60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        _ => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes.checked_ilog2().unwrap_or(0) {
        0..20 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        20..30 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

/// Left-aligned columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
    };
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}"));
        format!("{}\n", join(cells, "  ").trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn without_colour(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        plain += part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest);
    }
    plain
}

/// A short name for a sequence of values that stays the same across releases.
pub fn fingerprint<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = sha1_smol::Sha1::new();
    for part in parts {
        hash.update(&(part.as_ref().len() as u64).to_le_bytes());
        hash.update(part.as_ref());
    }
    hash.digest().to_string()[..16].to_owned()
}

#[cfg(test)]
pub mod random {
    /// Seeded strings glued together from `pieces`, for property tests.
    pub fn texts(pieces: &'static [&'static str], longest: usize) -> impl Iterator<Item = String> {
        let mut rng = fastrand::Rng::with_seed(0x90a);
        (0..2000).map(move |_| {
            (0..rng.usize(..=longest)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_word_reads_back_as_itself() {
        for word in random::texts(&["a", " ", "'", "\"", "$", "\\", "\n", "é", "#", "=", ";"], 8) {
            assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        }
    }

    #[test]
    fn fingerprints_tell_where_a_part_ends() {
        assert_ne!(fingerprint(["ab", "c"]), fingerprint(["a", "bc"]));
    }
}
