//! Preparing text for HTML, XML and Markdown reports.

use super::redact_text;
use crate::base::text::{join, without_colour};

/// Removes passwords and colour codes, and replaces the characters that XML cannot hold.
pub fn printable(text: &str) -> String {
    let is_forbidden =
        |c| matches!(c, '\0'..' ' | '\u{fffe}' | '\u{ffff}') && !"\t\n\r".contains(c);
    redact_text(&without_colour(text)).replace(is_forbidden, "\u{fffd}")
}

/// Escapes text for one line or one table cell of GitHub's Markdown.
pub fn escape_markdown(text: &str) -> String {
    let escape = |character: char| match character {
        _ if character.is_control() => " ".to_owned(),
        _ if "\\`*_[]<>()#|~&!$@:".contains(character) => format!("\\{character}"),
        _ => character.to_string(),
    };
    redact_text(&without_colour(text)).chars().map(escape).collect()
}

/// The first row is the heading.
pub fn markdown_table(rows: &[Vec<String>]) -> String {
    let line = |row: &Vec<String>| {
        format!("| {} |\n", join(row.iter().map(|cell| escape_markdown(cell)), " | "))
    };
    let Some((heading, body)) = rows.split_first() else { return String::new() };
    format!(
        "{}|{}\n{}",
        line(heading),
        " --- |".repeat(heading.len()),
        join(body.iter().map(line), "")
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn no_text_becomes_markdown() {
        check(texts(&["<", "b>", "&", "\"", "\0", "\x1b", "[", "|", "\n", "\\", "é"], 8), |text| {
            let unescaped = escape_markdown(&text)
                .replace("\\\\", "")
                .replace("\\|", "")
                .replace("\\<", "")
                .replace("\\[", "");
            assert!(!unescaped.contains(['|', '<', '[', '\n']));
        });
    }
}
