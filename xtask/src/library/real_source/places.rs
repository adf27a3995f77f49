//! Making a build's messages name the checkout's file and line, in place of a copy's.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::alignment::Alignment;
use crate::base::paths;
use crate::base::text::unique;
use crate::cmake::Originals;

pub struct RealPlaces<'a> {
    build_dir: &'a Path,
    originals: &'a Originals,
    /// The starts of the copies' paths from the build directory, such as `hipify/`.
    starts: Vec<String>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    alignments: BTreeMap<PathBuf, Alignment>,
    /// The copy that the last message was about, whose lines the compiler may now quote.
    quoted: Option<PathBuf>,
}

impl<'a> RealPlaces<'a> {
    pub fn new(build_dir: &'a Path, originals: &'a Originals) -> RealPlaces<'a> {
        let start = |copy: &PathBuf| {
            let inner = copy.strip_prefix(build_dir).ok()?.to_str()?;
            Some(inner.split_inclusive('/').next()?.to_owned())
        };
        let starts = unique(originals.0.keys().filter_map(start));
        RealPlaces { build_dir, originals, starts, state: RefCell::default() }
    }

    pub fn rewrite<'t>(&self, output: &'t [u8]) -> Cow<'t, [u8]> {
        let state = &mut *self.state.borrow_mut();
        let names_a_copy = |start: &String| memmem::find(output, start.as_bytes()).is_some();
        if state.quoted.is_none() && !self.starts.iter().any(names_a_copy) {
            return output.into();
        }
        let mut rewritten = Vec::new();
        for line in output.split_inclusive(|byte| *byte == b'\n') {
            let changed = str::from_utf8(line).ok().and_then(|line| self.rewrite_line(line, state));
            rewritten.extend(changed.as_ref().map_or(line, String::as_bytes));
        }
        rewritten.into()
    }

    fn rewrite_line(&self, line: &str, state: &mut State) -> Option<String> {
        // A compiler quotes the source as in `  12 | code`, and marks it in lines with no number.
        if let (Some(copy), Some((margin, code))) = (&state.quoted, line.split_once(" |"))
            && margin.trim_start().bytes().all(|byte| byte.is_ascii_digit())
        {
            let number = state.alignments.get(copy)?.line(margin.trim_start().parse().ok()?)?;
            return Some(format!("{number:width$} |{code}", width = margin.len().min(16)));
        }
        state.quoted = None;
        let mut found = self.starts.iter().flat_map(|start| line.match_indices(start.as_str()));
        found.find_map(|(at, _)| self.rewrite_place(line.split_at(at), state))
    }

    /// `rest` may start with a place in a copy, from the build directory.
    fn rewrite_place(&self, (before, rest): (&str, &str), state: &mut State) -> Option<String> {
        let (inner, rest) = rest.split_once(':')?;
        let (line, rest) = number_at(rest)?;
        let lead = match before.strip_suffix(&format!("{}/", self.build_dir.display())) {
            Some(lead) => lead,
            None => Some(before.trim_end_matches("../").trim_end_matches("./"))
                .filter(|it| !it.ends_with('/'))?,
        };
        let copy = paths::absolute_from(self.build_dir, inner.as_ref());
        let original = self.originals.0.get(&copy)?;
        let alignment = state
            .alignments
            .entry(copy.clone())
            .or_insert_with(|| Alignment::of_files(&copy, original));
        let (column, rest) = match rest.strip_prefix(':').and_then(number_at) {
            Some((column, rest)) => {
                (format!(":{}", alignment.column(line, column).unwrap_or(column)), rest)
            }
            None => (String::new(), rest),
        };
        let place = format!("{lead}{}:{}{column}{rest}", original.display(), alignment.line(line)?);
        state.quoted = Some(copy);
        Some(place)
    }
}

fn number_at(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn only_a_place_in_a_copy_changes_and_the_quote_that_follows_it() {
        const MESSAGES: [(&str, &str); 6] = [
            (
                "TOP/b/hipify/a.cc:2:9: error: é\n    2 | hipFree(x);\n      | ^\n",
                "TOP/a.cc:1:10: error: é\n    1 | hipFree(x);\n      | ^\n",
            ),
            (
                "In file included from ../hipify/./a.cc:2:\r\n",
                "In file included from TOP/a.cc:1:\r\n",
            ),
            ("\x1b[1mhipify/a.cc:2: \x1b[0m\n", "\x1b[1mTOP/a.cc:1: \x1b[0m\n"),
            (
                "/other/hipify/a.cc:2:1: note\n    2 | x\n",
                "/other/hipify/a.cc:2:1: note\n    2 | x\n",
            ),
            ("hipify/generated.cc:2:1\n", "hipify/generated.cc:2:1\n"),
            (
                "hipify/a.cc:0 hipify/a.cc:99 hipify/a.cc.o:\n",
                "hipify/a.cc:0 hipify/a.cc:99 hipify/a.cc.o:\n",
            ),
        ];
        let top = crate::base::scratch::tree(&[
            ("a.cc", "cudaFree(x);"),
            ("b/hipify/a.cc", "#include <h>\nhipFree(x);"),
        ]);
        let (top, name) = (top.path(), top.path().to_str().unwrap());
        let (dir, originals) =
            (top.join("b"), Originals([(top.join("b/hipify/a.cc"), top.join("a.cc"))].into()));
        check(texts(&["0", "1", "2", "3", "4", "5"], 5), |choice| {
            let chosen = choice.bytes().map(|digit| MESSAGES[usize::from(digit - b'0')]);
            let (printed, expected): (String, String) = chosen.unzip();
            let shown = RealPlaces::new(&dir, &originals)
                .rewrite(printed.replace("TOP", name).as_bytes())
                .into_owned();
            assert_eq!(String::from_utf8(shown).unwrap(), expected.replace("TOP", name));
        });
    }
}
