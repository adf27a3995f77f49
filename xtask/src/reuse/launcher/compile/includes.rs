//! What the preprocessor read for the host and for each GPU, and each place where it looked for a header.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use blake3::Hash;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::assembler;
use super::directives::directives;
use super::jobs::CompilerJobs;
use crate::base::files;
use crate::reuse::launcher::call;
use crate::reuse::launcher::key::Key;

const END_OF_SEARCH_LIST: &str = "End of search list.\n";
/// With these macros, the same files can give another text.
const UNREPEATABLE: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", "__has_embed("];
const BASE_FILE: &str = "__BASE_FILE__";
/// These builtins give a column, which the preprocessed text does not keep.
const COLUMNS: [&str; 2] = ["__builtin_COLUMN", "__builtin_source_location"];

/// As long as these lookups find the same files, the preprocessor gives the same text.
#[derive(Default, Serialize, Deserialize)]
pub struct Includes {
    /// The files that were read.
    pub read: BTreeSet<String>,
    /// The places beside an includer where a header would be found.
    paths: BTreeSet<String>,
    /// The directories of the search path, also those that do not exist.
    pub dirs: BTreeSet<String>,
    /// The names that were looked up in the search path.
    names: BTreeSet<String>,
    /// Whether the same files are sure to give the same text. If not, the preprocessor must run every time.
    pub is_repeatable: bool,
    /// Whether one text can give two results, as when a pragma names a macro, which stays unexpanded there.
    #[serde(skip)]
    pub text_is_ambiguous: bool,
    #[serde(skip)]
    words_of_pragmas: BTreeSet<String>,
    /// The pragmas that turn warnings on and off.
    #[serde(skip)]
    pub diagnostic_pragmas: BTreeSet<String>,
    /// Whether a file uses `__BASE_FILE__`.
    #[serde(skip)]
    pub names_its_source: bool,
    /// Whether inline assembly takes in a file.
    #[serde(skip)]
    pub embeds_files: bool,
    /// One for each job that reads the source, in order.
    #[serde(skip)]
    pub sides: Vec<Side>,
}

/// The source as the host or one GPU sees it.
pub struct Side {
    /// The digest of the preprocessed text and of the preprocessor's warnings.
    pub text: Hash,
    pub read: BTreeSet<String>,
}

impl Includes {
    /// Runs the preprocessor for each side, and adds its text and its warnings to `key`.
    pub fn by_preprocessing(jobs: &CompilerJobs, source: &str, key: &mut Key) -> Result<Includes> {
        // A verbose compile prints its search path, which CMake reads.
        let is_verbose = jobs.has("-v");
        let mut includes = Includes { is_repeatable: !is_verbose, ..Includes::default() };
        let mut embedded = Vec::new();
        for mut preprocessor in jobs.preprocessors(source)? {
            let done = call::capture(&mut preprocessor)?;
            let said = String::from_utf8_lossy(&done.stderr);
            let first_error = said.lines().find(|line| line.contains("error")).unwrap_or_default();
            ensure!(done.status.success(), "the preprocessor failed: {first_error}");
            let (search, warnings) = said
                .split_once(END_OF_SEARCH_LIST)
                .context("the preprocessor lists no search path")?;
            embedded.extend(assembler::inputs(&done.stdout)?);
            includes.text_is_ambiguous |= has_any(&done.stdout, &COLUMNS);
            includes.dirs.extend(search_dirs(search));
            let mut read = BTreeSet::from([source.to_owned()]);
            includes.add_directives(&done.stdout, source, &mut read)?;
            let said = if is_verbose { &said } else { warnings };
            let text = blake3::keyed_hash(blake3::hash(said.as_bytes()).as_bytes(), &done.stdout);
            key.text(text.as_bytes());
            includes.sides.push(Side { text, read });
        }
        let read = BTreeSet::from_iter(includes.sides.iter().flat_map(|side| side.read.clone()));
        jobs.forced_includes().for_each(|name| includes.add_lookup(name, Some("")));
        for definition in jobs.definitions() {
            includes.names_its_source |= definition.contains(BASE_FILE);
            includes.add_definition(definition);
        }
        for file in &read {
            includes.add_own_text(&files::read_or_empty(file)?, file)?;
        }
        key.files_among(&embedded)?;
        includes.embeds_files = !embedded.is_empty();
        includes.read = read.into_iter().chain(embedded).collect();
        Ok(includes)
    }

    /// `text` is preprocessed with `-dI`. Each file that it enters joins `read`.
    fn add_directives(
        &mut self,
        text: &[u8],
        source: &str,
        read: &mut BTreeSet<String>,
    ) -> Result<()> {
        // `#line` can give a file any name, so only entering and leaving count.
        let mut open = vec![source.to_owned()];
        let starts = memmem::find_iter(text, "\n#").map(|at| at + 1);
        for line in starts.filter_map(|at| text[at..].split(|byte| *byte == b'\n').next()) {
            let line = str::from_utf8(line).context("a directive is not UTF-8")?;
            if let Some((quoted, flags)) = line_marker(line) {
                if flags.starts_with(" 1") {
                    let file = unescaped(quoted)?;
                    if !file.starts_with('<') {
                        read.insert(file.clone());
                    }
                    open.push(file);
                } else if flags.starts_with(" 2") && open.len() > 1 {
                    open.pop();
                }
            } else if let Some(pragma) = line.strip_prefix("#pragma") {
                if pragma.contains(" diagnostic ") {
                    self.diagnostic_pragmas.insert(pragma.to_owned());
                }
                let unquoted = pragma.split('"').step_by(2);
                self.words_of_pragmas.extend(unquoted.flat_map(identifiers).map(str::to_owned));
            } else if ["#include", "#import", "#__include_macros"]
                .iter()
                .any(|start| line.starts_with(start))
            {
                let rest = line.split_once(' ').map_or("", |(_, rest)| rest);
                let (name, is_quoted) =
                    header_name(rest).with_context(|| format!("cannot read {line}"))?;
                let includer = if is_quoted { open.last() } else { None };
                self.add_lookup(name, includer.map(String::as_str));
            }
        }
        Ok(())
    }

    /// Finds in a file's own `text` what leaves no trace in the preprocessed one.
    fn add_own_text(&mut self, text: &str, file: &str) -> Result<()> {
        self.is_repeatable &= !has_any(text.as_bytes(), &UNREPEATABLE);
        self.names_its_source |= has_any(text.as_bytes(), &[BASE_FILE]);
        for directive in directives(text) {
            let directive = directive.trim_start();
            let name_ends = directive.find(|c: char| !c.is_alphabetic());
            match directive.split_at(name_ends.unwrap_or(0)) {
                ("if" | "elif", condition) => self.add_tests(condition, file, true),
                ("define", definition) => {
                    self.add_definition(definition);
                    self.add_tests(definition, file, false);
                }
                ("embed", _) => bail!("the source uses #embed"),
                _ => {}
            }
        }
        Ok(())
    }

    fn add_definition(&mut self, definition: &str) {
        let name = identifiers(definition).next();
        self.text_is_ambiguous |= name.is_some_and(|name| self.words_of_pragmas.contains(name));
    }

    /// Adds the lookups of `__has_include`, and of any macro that may stand for it.
    fn add_tests(&mut self, code: &str, file: &str, is_condition: bool) {
        for at in memchr::memchr_iter(b'(', code.as_bytes()) {
            let called = || {
                let before = code[..at].trim_end();
                &before[before.trim_end_matches(is_in_identifier).len()..]
            };
            match header_name(code[at + 1..].trim_start()) {
                Some((name, _)) if is_condition || called().to_lowercase().contains("has") => {
                    self.add_lookup(name, Some(file));
                }
                None if is_condition && called().starts_with("__has_include") => {
                    self.is_repeatable = false;
                }
                _ => {}
            }
        }
    }

    /// A name in quotes is first looked up beside its `includer`.
    fn add_lookup(&mut self, name: &str, includer: Option<&str>) {
        if includer.is_some() || name.starts_with('/') {
            let dir = includer.and_then(|file| Path::new(file).parent()).unwrap_or("".as_ref());
            self.paths.insert(dir.join(name).to_string_lossy().into_owned());
        }
        if !name.starts_with('/') {
            self.names.insert(name.to_owned());
        }
    }

    /// Adds every file that a lookup could find now, so that a new one which hides another changes the key.
    pub fn add_to(&self, key: &mut Key) -> Result<()> {
        self.read.iter().try_for_each(|file| key.file(file).map(drop))?;
        key.files_among(&self.paths)?;
        for dir in self.dirs.iter().map(Path::new) {
            // One listing spares hundreds of questions about names that are not there.
            let listed = match dir.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>) {
                Err(error) if files::is_absence(&error) => continue,
                listed => listed.with_context(|| format!("cannot list {}", dir.display()))?,
            };
            let mut entries = HashSet::from([".".into(), "..".into()]);
            entries.extend(listed.iter().map(|entry| entry.file_name()));
            for name in &self.names {
                if name.split('/').next().is_some_and(|first| entries.contains(OsStr::new(first))) {
                    key.file_if_there(&dir.join(name))?;
                }
            }
        }
        Ok(())
    }
}

fn has_any(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| memmem::find(text, word.as_bytes()).is_some())
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_identifier(c)).filter(|word| !word.is_empty())
}

fn is_in_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// `listing` is what `-v` prints before the end of the search list.
fn search_dirs(listing: &str) -> impl Iterator<Item = String> {
    let (before, list) = listing.split_once("search starts here:").unwrap_or((listing, ""));
    let ignored = before.lines().filter(|line| line.starts_with("ignoring "));
    let ignored = ignored.filter_map(|line| line.split_once('"')?.1.strip_suffix('"'));
    ignored.chain(list.lines().filter_map(|line| line.strip_prefix(' '))).map(str::to_owned)
}

/// The file and the flags of a line such as `# 1 "a.h" 1 3`.
fn line_marker(line: &str) -> Option<(&str, &str)> {
    let rest = line.strip_prefix("# ")?.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(" \"")?.rsplit_once('"')
}

/// clang writes each byte that is not ASCII as three octal digits.
fn unescaped(quoted: &str) -> Result<String> {
    let (mut bytes, mut rest) = (Vec::new(), quoted);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let octal = escaped.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let (byte, length) = match (octal, escaped.bytes().next()) {
            (Some(byte), _) => (byte, 3),
            (None, Some(byte @ (b'\\' | b'"'))) => (byte, 1),
            _ => bail!("cannot read the name {quoted}"),
        };
        bytes.extend(plain.bytes().chain([byte]));
        rest = &escaped[length..];
    }
    bytes.extend(rest.bytes());
    String::from_utf8(bytes).context("a header's name is not UTF-8")
}

/// The name at the start of `text`, and whether it is in quotes.
pub fn header_name(text: &str) -> Option<(&str, bool)> {
    match text.split_at_checked(1)? {
        ("\"", rest) => Some((rest.split_once('"')?.0, true)),
        ("<", rest) => Some((rest.split_once('>')?.0, false)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn each_lookup_is_found_beside_the_file_that_really_has_it() {
        const PIECES: &[&str] = &[
            "#include \"a b.h\" /* clang -E -dI */\n",
            "#include_next <c.h>\n# 1 \"/\\303\\251/c.h\" 1 3\n#include \"d.h\"\n# 3 \"src/u.cc\" 2\n",
            "# 7 \"other/renamed.cc\"\n",
            "int x; #include \"no.h\"\n#pragma once\n",
        ];
        check(texts(PIECES, 5), |text| {
            let (mut includes, mut read) = (Includes::default(), BTreeSet::new());
            includes.add_directives(format!("\n{text}").as_bytes(), "src/u.cc", &mut read).unwrap();
            let expected = |pairs: &[(usize, &str)]| -> BTreeSet<String> {
                let present = pairs.iter().filter(|(at, _)| text.contains(PIECES[*at]));
                present.map(|(_, it)| (*it).to_owned()).collect()
            };
            assert_eq!(read, expected(&[(1, "/é/c.h")]));
            assert_eq!(includes.paths, expected(&[(0, "src/a b.h"), (1, "/é/d.h")]));
            assert_eq!(includes.names, expected(&[(0, "a b.h"), (1, "c.h"), (1, "d.h")]));
        });
    }

    #[test]
    fn a_test_for_a_header_counts_and_a_computed_one_needs_the_preprocessor() {
        const LINES: &[&str] = &[
            " # if A && __has_include ( <one>)\r\n",
            "#define HAS(x) __has_include(x)\n#elif B && \\\n HAS(\"two.h\")\n",
            "#if __has_include(COMPUTED)\n",
            "const char* built = __DATE__;\n",
            "#define HAVE_THREE HAS_HEADER(<three>)\n",
            "#if C \\ \r\n || __has_inc\\\nlude(<zero>)\nint a; # if __has_include(<no>)\n",
            "#if defined(__has_include) && (A < B)\n#define SAY puts(\"é\")\nf(\"text\");\n",
        ];
        check(texts(LINES, 4), |text| {
            let mut includes = Includes { is_repeatable: true, ..Includes::default() };
            includes.add_own_text(&text, "u.cc").unwrap();
            let has = |at: usize| text.contains(LINES[at]);
            let names = [(0, "one"), (4, "three"), (1, "two.h"), (5, "zero")];
            let expected = names.into_iter().filter(|(at, _)| has(*at));
            assert!(includes.names.iter().eq(expected.map(|(_, name)| name)), "{text}");
            assert_eq!(includes.is_repeatable, !has(2) && !has(3), "{text}");
        });
    }
}
