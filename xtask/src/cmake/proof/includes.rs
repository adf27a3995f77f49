//! The names that the preprocessor may be asked for, behind any condition.
//!
//! clang leaves what only device code includes out of its dependency lists, so those prove nothing.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::names;
use crate::base::files;

#[derive(Default)]
pub struct Included(HashSet<String>);

impl Included {
    /// `paths` start at `root`.
    pub fn add_files<'a>(
        &mut self,
        root: &Path,
        paths: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        for path in paths.filter(|path| names::may_be_cpp(path)) {
            let file = root.join(path);
            if is_text(&file) {
                self.add_source(&files::read_or_empty(file)?);
            }
        }
        Ok(())
    }

    fn add_source(&mut self, text: &str) {
        let mut end = 0;
        for at in memchr::memchr_iter(b'#', text.as_bytes()) {
            let rest = &text[at + 1..];
            let word = rest.trim_start_matches([' ', '\t']);
            if at < end
                || !["include", "import", "embed", "define", "if", "elif"]
                    .iter()
                    .any(|w| word.starts_with(w))
            {
                continue;
            }
            let is_continued =
                |length: &usize| rest[..*length].trim_end_matches('\r').ends_with('\\');
            let length =
                memchr::memchr_iter(b'\n', rest.as_bytes()).find(|length| !is_continued(length));
            let directive = &rest[..length.unwrap_or(rest.len())];
            end = at + directive.len();
            self.add_words(directive.split(" //").next().unwrap_or(directive));
        }
    }

    /// A macro on the command line may name a file too.
    pub fn add_flags(&mut self, words: &[String]) {
        let mut previous = "";
        for word in words {
            if word.starts_with("-D")
                || ["-include", "-imacros"].iter().any(|flag| previous.ends_with(flag))
            {
                self.add_words(word);
            }
            if word != "-Xclang" {
                previous = word;
            }
        }
    }

    fn add_words(&mut self, text: &str) {
        for word in words(text) {
            if !self.0.contains(word) {
                self.0.insert(word.to_owned());
            }
        }
    }

    pub fn may_name(&self, path: &str) -> bool {
        words(names::name_of(path)).all(|word| self.0.contains(word))
    }
}

/// Spares reading the programs and libraries, which are large.
fn is_text(file: &Path) -> bool {
    let mut start = Vec::new();
    file.is_file()
        && File::open(file).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
        && !start.contains(&0)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'<>/\\(),=".contains(c))
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_counts_exactly_where_a_directive_names_it() {
        const LINES: &[&str] = &[
            "  #  include \"../dir/a b.ipp\"\r\n",
            "#define TABLE \\\r\n  <table.def>\n",
            "#if X && __has_include(<maybe>)\n",
            "#include <x.h> // as in unit.cc\n",
            "// see unit.cc, é\n",
            "char c = '#';\n",
        ];
        for text in crate::base::random::texts(LINES, 5) {
            let mut included = Included::default();
            included.add_source(&text);
            for (name, line) in ["src/a b.ipp", "table.def", "maybe"].iter().zip(LINES) {
                assert_eq!(included.may_name(name), text.contains(line), "{text:?}");
            }
            assert!(!included.may_name("unit.cc"), "{text:?}");
        }
    }
}
