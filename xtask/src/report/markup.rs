//! Keeping text as text inside XML, HTML and Markdown, and passwords out of them.

use super::redact_text;
use crate::base::text::without_colour;

/// For element content and quoted attributes. XML cannot hold most control characters at all.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in redact_text(&without_colour(text)).chars() {
        match character {
            '<' | '>' | '&' | '"' | '\'' | '\r' => {
                escaped += &format!("&#{};", u32::from(character))
            }
            '\n' | '\t' => escaped.push(character),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// For a line or a table cell of GitHub's Markdown.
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
        format!(
            "| {} |\n",
            crate::base::text::join(row.iter().map(|cell| escape_markdown(cell)), " | ")
        )
    };
    let Some((heading, body)) = rows.split_first() else { return String::new() };
    format!(
        "{}|{}\n{}",
        line(heading),
        " --- |".repeat(heading.len()),
        body.iter().map(line).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_becomes_markup() {
        for text in crate::base::random::texts(
            &["<", "b>", "&", "\"", "\0", "\x1b", "[", "|", "\n", "\\", "é"],
            8,
        ) {
            assert!(!escape(&text).contains(['<', '>', '"', '\0', '\x1b']));
            let unescaped = escape_markdown(&text)
                .replace("\\\\", "")
                .replace("\\|", "")
                .replace("\\<", "")
                .replace("\\[", "");
            assert!(!unescaped.contains(['|', '<', '[', '\n']), "{text:?}");
        }
    }
}
