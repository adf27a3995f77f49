//! The files that the assembler reads, which no job and no include names.

use anyhow::{Context, Result, ensure};
use memchr::memmem;

/// `text` is assembly, or preprocessed code that has assembly in its strings.
pub fn inputs(text: &[u8]) -> Result<Vec<String>> {
    let operands = |directive: &'static str| {
        let rests = memmem::find_iter(text, directive);
        let rests = rests.map(|at| text[at + directive.len()..].trim_ascii_start());
        rests.filter(|rest| rest.starts_with(b"\\") || rest.starts_with(b"\""))
    };
    ensure!(operands(".include").next().is_none(), "the source uses .include");
    let files: Option<Vec<String>> = operands(".incbin").map(absolute_path).collect();
    files.context("the source uses .incbin without a whole path")
}

/// A macro that gives the path leaves it in a string of its own: `\"" "/a/b" "\"`.
fn absolute_path(operand: &[u8]) -> Option<String> {
    let rest = operand.strip_prefix(b"\\\"")?;
    let pieces = str::from_utf8(&rest[..memmem::find(rest, b"\\\"")?]).ok()?.split('"');
    let are_joined = pieces.clone().skip(1).step_by(2).all(|gap| gap.trim().is_empty());
    let path: String = pieces.step_by(2).collect();
    (are_joined && path.starts_with('/') && !path.contains('\\')).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn only_a_whole_path_is_taken_for_the_file_that_is_embedded() {
        const PIECES: &[&str] = &[
            "asm(\".incbin \\\"/a b\\\"\\n\");\n",
            "asm(\".incbin \\\"\" \"/c/\"\n \"d\" \"\\\"\");\n",
            "options.include = a.incbin;\n",
            "asm(\".incbin \\\"near\\\"\");\n",
            "asm(\".incbin \\\"/e\"\n# 9 \"u.cc\"\n\"f\\\"\");\n",
            ".include \"/g\"\n",
        ];
        check(texts(PIECES, 3), |text| {
            let has = |at: usize| text.contains(PIECES[at]);
            let expected = [(0, "/a b"), (1, "/c/d")].into_iter().filter(|(at, _)| has(*at));
            let expected = expected.map(|(_, file)| file.to_owned()).collect();
            let found = inputs(text.as_bytes()).ok().map(std::collections::BTreeSet::from_iter);
            assert_eq!(found, (!(3..6).any(has)).then_some(expected), "{text}");
        });
    }
}
