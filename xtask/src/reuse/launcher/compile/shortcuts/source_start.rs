//! The includes that a source starts with, before anything else can have an effect.

use crate::reuse::launcher::compile::includes::header_name;

#[derive(Debug, PartialEq)]
pub struct LeadingInclude<'a> {
    pub name: &'a str,
    pub is_quoted: bool,
}

/// Only white space and comments may stand before and between them.
pub fn leading_includes(source: &str) -> Vec<LeadingInclude<'_>> {
    // A backslash can join lines, and so hide or end a comment.
    let mut rest = source.split('\\').next().unwrap_or_default();
    let mut found: Vec<LeadingInclude> = Vec::new();
    while let Some((include, after)) = next_include(rest) {
        // A precompiled header ends at the first include of its last name.
        if found.iter().any(|earlier| earlier.name == include.name) {
            break;
        }
        found.push(include);
        rest = after;
    }
    found
}

/// The include, and the lines after it.
fn next_include(text: &str) -> Option<(LeadingInclude<'_>, &str)> {
    let directive = after_comments(text)?.strip_prefix('#')?;
    let (line, rest) = directive.split_once('\n')?;
    let argument = line.trim_start().strip_prefix("include")?.trim();
    let (name, is_quoted) = header_name(argument)?;
    let end_of_line = argument[name.len() + 2..].trim_start();
    let is_plain = end_of_line.is_empty() || end_of_line.starts_with("//");
    (is_plain && !argument.contains('\r')).then_some((LeadingInclude { name, is_quoted }, rest))
}

fn after_comments(mut text: &str) -> Option<&str> {
    loop {
        text = text.trim_ascii_start();
        if let Some(comment) = text.strip_prefix("//") {
            text = comment.split_once(['\n', '\r'])?.1;
        } else if let Some(comment) = text.strip_prefix("/*") {
            text = comment.split_once("*/")?.1;
        } else {
            return Some(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::base::property::check;

    #[test]
    fn includes_count_up_to_the_first_line_that_may_have_another_effect() {
        // Each piece has the name that it includes, or is empty if it does nothing, or ends the start.
        const PIECES: [(&str, Option<&str>); 9] = [
            ("#include \"a b.h\"\r\n", Some("a b.h")),
            ("  # include <c/d.h> // é\n", Some("c/d.h")),
            ("/* #include <no>\n */\n", Some("")),
            ("// #include <no>\n\n", Some("")),
            ("// joined \\\n#include <no>\n", None),
            ("#define A\n", None),
            ("#include COMPUTED\n", None),
            ("#include <no> /*\n#include <no>\n*/\n", None),
            ("int a;\n", None),
        ];
        check(vec(proptest::sample::select(&PIECES), 0..7), |pieces| {
            let source: String = pieces.iter().map(|(text, _)| *text).collect();
            let mut expected = Vec::new();
            for name in pieces.iter().map_while(|(_, name)| *name).filter(|name| !name.is_empty()) {
                if expected.contains(&name) {
                    break;
                }
                expected.push(name);
            }
            let names = leading_includes(&source).into_iter().map(|include| include.name);
            assert_eq!(Vec::from_iter(names), expected);
        });
    }
}
