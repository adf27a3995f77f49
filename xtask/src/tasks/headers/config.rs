//! A repository's own range and exclusions.

use std::path::Path;

use anyhow::Result;

use crate::base::text::{list_items, nearest};
use crate::base::version::Version;
use crate::diagnose::header_moves::Series;

pub const FILE: &str = ".rocm-headers";
const KEYS: [&str; 3] = ["min-rocm", "max-rocm", "exclude"];

#[derive(Debug, Default, PartialEq)]
pub struct Config {
    pub oldest: Option<Series>,
    pub newest: Option<Series>,
    pub exclude: Vec<String>,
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
    pub fn read(root: &Path) -> Result<Config> {
        let file = root.join(FILE);
        let bytes = match std::fs::read(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(Config::default());
            }
            Err(error) => {
                refuse!("cannot read {}: {error}", file.display(); "make it a readable file")
            }
            Ok(bytes) => bytes,
        };
        let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
        Config::parse(&text).map_err(|(line, problem)| {
            refusal!(
                "{}:{line}: {problem}", file.display();
                "each line is one of min-rocm = 5.7, max-rocm = 6.4 and exclude = PATTERN"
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
            let value = value.trim();
            let release =
                || release(value.trim_matches(['"', '\''])).map_err(|problem| (number, problem));
            match key.trim().to_lowercase().replace(['_', ' '], "-").as_str() {
                "min-rocm" => config.oldest = Some(release()?),
                "max-rocm" => config.newest = Some(release()?),
                "exclude" => config.exclude.extend(patterns(value)),
                other => {
                    return Err((
                        number,
                        format!("{other:?} is no setting; did you mean {}?", nearest(other, KEYS)),
                    ));
                }
            }
        }
        Ok(config)
    }
}

/// Separated by commas, and outside quotes by spaces too. People also write them as a TOML array.
fn patterns(value: &str) -> Vec<String> {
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
    items
        .map(|item| {
            item.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(item).to_owned()
        })
        .collect()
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
        };
        for gap in crate::base::random::texts(&["\n", "\r\n", "\r", " # note\n", "\t", "\u{a0}"], 4)
        {
            let lines = [
                "\u{feff}MIN_ROCM=\"5.6\"",
                "max-rocm: 7.12.0",
                "exclude = ./a/",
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
