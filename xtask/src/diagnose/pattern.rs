//! Finding a pattern of `cures.tsv` in a tool's words.

/// Gives what each `*` stands for. One at either end of the pattern stands for a single word.
pub fn captures<'a>(pattern: &str, text: &'a str) -> Option<Vec<&'a str>> {
    let mut literals = pattern.split('*');
    let first = literals.next()?;
    let mut rest = &text[text.find(first)? + first.len()..];
    let mut found = Vec::new();
    for literal in literals {
        let end = match literal {
            "" => rest.find([' ', ',', ';', ':']).unwrap_or(rest.len()),
            _ => rest.find(literal)?,
        };
        let is_at_start = first.is_empty() && found.is_empty();
        let part = &rest[..end];
        found.push(if is_at_start { part.rsplit(' ').next()? } else { part });
        rest = &rest[end + literal.len()..];
    }
    Some(found)
}

/// Text without this cannot match.
pub fn longest_literal(pattern: &str) -> &str {
    pattern.split('*').max_by_key(|literal| literal.len()).unwrap_or(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_star_takes_what_lies_between_its_neighbours() {
        assert_eq!(captures("*: lacks *", "x: é/ld: lacks z, too"), Some(vec!["é/ld", "z"]));
        assert_eq!(captures("'*' of *!", "a 'b c' of d e!"), Some(vec!["b c", "d e"]));
        assert_eq!((captures("plain", "is plain"), captures("a*b", "b a")), (Some(vec![]), None));
    }

    #[test]
    fn whatever_matches_has_the_longest_literal_and_a_part_for_each_star() {
        const PIECES: &[&str] = &["a", "é", " ", ":", "*"];
        check((texts(PIECES, 4), texts(&PIECES[..4], 8)), |(pattern, text)| {
            if let Some(parts) = captures(&pattern, &text) {
                assert!(text.contains(longest_literal(&pattern)));
                assert_eq!(parts.len(), pattern.matches('*').count());
            }
        });
    }
}
