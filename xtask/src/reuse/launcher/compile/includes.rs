//! What the preprocessor read on each side of a source, and each place where it looked for a header.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::jobs::Jobs;
use crate::base::files;
use crate::reuse::launcher::call;
use crate::reuse::launcher::key::Key;

const END_OF_SEARCH_LIST: &str = "End of search list.\n";
/// With these the same files can give another text.
const UNREPEATABLE: [&str; 5] = ["__DATE__", "__TIME__", "__TIMESTAMP__", "#embed", "__has_embed("];

/// While these give the same files, the preprocessor gives the same text.
#[derive(Default, Serialize, Deserialize)]
pub struct Includes {
    /// The files that were read.
    pub read: BTreeSet<String>,
    /// The places beside an includer where a header would be found.
    paths: BTreeSet<String>,
    /// The directories of the search path, also those that do not exist.
    pub dirs: BTreeSet<String>,
    /// The names that were looked up in them.
    names: BTreeSet<String>,
    /// False if only the preprocessor itself can tell what it would give.
    pub are_whole: bool,
}

impl Includes {
    /// Runs the preprocessor for each side, and adds its text and its warnings to `key`.
    pub fn by_preprocessing(jobs: &Jobs, source: &str, key: &mut Key) -> Result<Includes> {
        // A verbose compile prints its search path, which CMake reads.
        let is_verbose = jobs.has("-v");
        let mut includes = Includes { are_whole: !is_verbose, ..Includes::default() };
        let mut read = BTreeSet::from([source.to_owned()]);
        for mut preprocessor in jobs.preprocessors(source)? {
            let done = call::capture(&mut preprocessor)?;
            let said = String::from_utf8_lossy(&done.stderr);
            let first_error = said.lines().find(|line| line.contains("error")).unwrap_or_default();
            ensure!(done.status.success(), "the preprocessor failed: {first_error}");
            let (search, warnings) = said
                .split_once(END_OF_SEARCH_LIST)
                .context("the preprocessor lists no search path")?;
            refuse_assembler_inputs(&done.stdout)?;
            includes.dirs.extend(search_dirs(search));
            includes.add_directives(&done.stdout, source, &mut read)?;
            key.text(&done.stdout).text(if is_verbose { &said } else { warnings });
        }
        jobs.forced_includes().for_each(|name| includes.add_lookup(name, Some("")));
        for file in &read {
            includes.add_tests(&files::read_or_empty(file)?, file);
        }
        includes.read = read;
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
                    read.extend((!file.starts_with('<')).then(|| file.clone()));
                    open.push(file);
                } else if flags.starts_with(" 2") && open.len() > 1 {
                    open.pop();
                }
            } else if ["#include", "#import", "#__include_macros"]
                .iter()
                .any(|start| line.starts_with(start))
            {
                let rest = line.split_once(' ').map_or("", |(_, rest)| rest);
                let (name, is_quoted) =
                    header_name(rest).with_context(|| format!("cannot read {line}"))?;
                self.add_lookup(name, open.last().filter(|_| is_quoted).map(String::as_str));
            }
        }
        Ok(())
    }

    /// A header that `__has_include` did not find leaves no trace in the preprocessed text.
    fn add_tests(&mut self, text: &str, file: &str) {
        self.are_whole &= !UNREPEATABLE
            .iter()
            .any(|word| memmem::find(text.as_bytes(), word.as_bytes()).is_some());
        let joined = text.replace("\\\r\n", "").replace("\\\n", "");
        let directives = joined
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix('#'))
            .map(str::trim_start);
        for directive in directives
            .filter(|it| ["if", "elif", "define"].iter().any(|start| it.starts_with(start)))
        {
            let is_condition = !directive.starts_with("define");
            for (at, _) in directive.match_indices('(') {
                let is_test = ["__has_include", "__has_include_next"]
                    .iter()
                    .any(|name| directive[..at].trim_end().ends_with(name));
                match header_name(directive[at + 1..].trim_start()) {
                    // A macro such as HAS_INCLUDE may stand for the test.
                    Some((name, _)) if is_test || is_condition => self.add_lookup(name, Some(file)),
                    None if is_test && is_condition => self.are_whole = false,
                    _ => {}
                }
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
            let mut entries = HashSet::from([".".into(), "..".into()]);
            match dir.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>) {
                Err(error) if files::is_absence(&error) => continue,
                listed => entries.extend(
                    listed
                        .with_context(|| format!("cannot list {}", dir.display()))?
                        .iter()
                        .map(|it| it.file_name()),
                ),
            }
            let may_be_there = |name: &&String| {
                name.split('/').next().is_some_and(|first| entries.contains(OsStr::new(first)))
            };
            let found = self.names.iter().filter(may_be_there).map(|name| dir.join(name));
            found.into_iter().try_for_each(|path| key.file_if_there(&path))?;
        }
        Ok(())
    }
}

/// The assembler would read a file that no job names.
pub fn refuse_assembler_inputs(text: &[u8]) -> Result<()> {
    for directive in [".incbin", ".include"] {
        let mut rests = memmem::find_iter(text, directive)
            .map(|at| text[at + directive.len()..].trim_ascii_start());
        if rests.any(|rest| rest.starts_with(b"\\") || rest.starts_with(b"\"")) {
            bail!("the source uses {directive}");
        }
    }
    Ok(())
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
fn header_name(text: &str) -> Option<(&str, bool)> {
    match text.split_at_checked(1)? {
        ("\"", rest) => Some((rest.split_once('"')?.0, true)),
        ("<", rest) => Some((rest.split_once('>')?.0, false)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random;

    #[test]
    fn each_lookup_is_found_beside_the_file_that_really_has_it() {
        const PIECES: &[&str] = &[
            "#include \"a b.h\" /* clang -E -dI */\n",
            "#include_next <c.h>\n# 1 \"/\\303\\251/c.h\" 1 3\n#include \"d.h\"\n# 3 \"src/u.cc\" 2\n",
            "# 7 \"other/renamed.cc\"\n",
            "int x; #include \"no.h\"\n#pragma once\n",
        ];
        for text in random::texts(PIECES, 5) {
            let (mut includes, mut read) = (Includes::default(), BTreeSet::new());
            includes.add_directives(format!("\n{text}").as_bytes(), "src/u.cc", &mut read).unwrap();
            let expected = |pairs: &[(usize, &str)]| -> BTreeSet<String> {
                pairs
                    .iter()
                    .filter(|(at, _)| text.contains(PIECES[*at]))
                    .map(|(_, it)| (*it).to_owned())
                    .collect()
            };
            assert_eq!(read, expected(&[(1, "/é/c.h")]));
            assert_eq!(includes.paths, expected(&[(0, "src/a b.h"), (1, "/é/d.h")]));
            assert_eq!(includes.names, expected(&[(0, "a b.h"), (1, "c.h"), (1, "d.h")]));
        }
    }

    #[test]
    fn a_test_for_a_header_counts_and_a_computed_one_needs_the_preprocessor() {
        const LINES: &[&str] = &[
            " # if A && __has_include ( <one>)\r\n",
            "#define HAS(x) __has_include(x)\n#elif B && \\\n HAS(\"two.h\")\n",
            "#if __has_include(COMPUTED)\n",
            "const char* built = __DATE__;\n",
            "#if defined(__has_include) && (A < B)\n#define SAY puts(\"é\")\nf(\"text\");\n",
        ];
        for text in random::texts(LINES, 4) {
            let mut includes = Includes { are_whole: true, ..Includes::default() };
            includes.add_tests(&text, "u.cc");
            let has = |at: usize| text.contains(LINES[at]);
            let expected = [(0, "one"), (1, "two.h")].into_iter().filter(|(at, _)| has(*at));
            assert!(includes.names.iter().eq(expected.map(|(_, name)| name)), "{text}");
            assert_eq!(includes.are_whole, !has(2) && !has(3), "{text}");
        }
    }
}
