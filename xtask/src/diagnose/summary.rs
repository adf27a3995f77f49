//! The little that is worth keeping of a command's output, however long that is.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::cause::{self, Cause};
use super::marks::Marks;
use super::{Circumstances, hints};
use crate::base::annotation::{Annotation, Level};
use crate::base::text::{unique, without_colour};

const TAIL_BYTES: usize = 16 * 1024;
const LONGEST_LINE: usize = 2000;
const MOST_KEPT: usize = 20;
const UNUSED_HEADING: &str = "Manually-specified variables were not used";
const PACKAGE_MADE: &str = "CPack: - package: ";

/// Output that has none of these texts is not read line by line, which keeps a large build's output cheap.
static NEEDLES: LazyLock<Vec<Finder>> = LazyLock::new(|| {
    let own = [UNUSED_HEADING, PACKAGE_MADE].into_iter().chain(cause::NEEDLES.iter().copied());
    own.chain(hints::needles()).map(Finder::new).collect()
});

#[derive(Default)]
pub struct OutputSummary {
    tail: Vec<u8>,
    /// This holds the start of a line whose end has not come yet.
    unfinished: Vec<u8>,
    cause: Cause,
    annotations: Vec<Annotation>,
    /// Only the first line that calls for each cure is kept.
    hint_lines: Vec<HintLine>,
    unused_definitions: Vec<String>,
    packages: Vec<String>,
    block: Option<Block>,
    pub marks: Marks,
}

struct HintLine {
    line: String,
    general_cure: String,
}

/// CMake's messages go on in indented lines.
#[derive(Clone, Copy)]
enum Block {
    Error { is_annotated: bool },
    Unused,
}

impl OutputSummary {
    pub fn watching_for(marks: &[&'static str]) -> OutputSummary {
        OutputSummary { marks: Marks::new(marks), ..OutputSummary::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let whole = memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1);
        let (lines, rest) = bytes.split_at(whole);
        if !lines.is_empty() {
            let (first, others) = lines.split_at(memchr::memchr(b'\n', lines).unwrap_or(0) + 1);
            let first = [&std::mem::take(&mut self.unfinished), first].concat();
            self.read_lines(&first);
            self.read_lines(others);
        }
        let room = TAIL_BYTES.saturating_sub(self.unfinished.len());
        self.unfinished.extend_from_slice(&rest[..rest.len().min(room)]);
    }

    /// Reads a last line that has no end.
    pub fn finish(&mut self) {
        let last = std::mem::take(&mut self.unfinished);
        self.read_lines(&last);
    }

    fn read_lines(&mut self, lines: &[u8]) {
        self.marks.read(lines);
        let is_mid_message = self.block.is_some() || self.cause.is_mid_message();
        if !is_mid_message && !NEEDLES.iter().any(|needle| needle.find(lines).is_some()) {
            return self.remember(lines);
        }
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            let text = String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]);
            self.read_line(without_colour(&text).trim_end());
            self.remember(line);
        }
    }

    fn remember(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(last_part(bytes));
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
    }

    fn read_line(&mut self, line: &str) {
        if !(line.is_empty() || line.starts_with(' ')) {
            self.block = None;
        }
        let is_known = self.note_hint(line);
        self.cause.read(line, is_known, || as_text(&self.tail));
        if let Some(block) = self.block {
            self.continue_block(block, line.trim());
        } else if line.contains(UNUSED_HEADING) {
            self.block = Some(Block::Unused);
        } else if let Some(package) = line.strip_prefix(PACKAGE_MADE) {
            keep(&mut self.packages, package.trim_end_matches(" generated.").to_owned());
        } else if cause::is_tools_error(line) {
            let is_annotated =
                annotation(line).is_some_and(|annotation| keep(&mut self.annotations, annotation));
            if line.starts_with("CMake Error") {
                self.block = Some(Block::Error { is_annotated });
            }
        }
    }

    /// Remembers `line` if it calls for a new cure. Returns whether any cure is known for it.
    fn note_hint(&mut self, line: &str) -> bool {
        let Some(general_cure) = hints::for_line(line, &Circumstances::default()) else {
            return false;
        };
        let is_new = self.hint_lines.iter().all(|hint| hint.general_cure != general_cure);
        if is_new && self.hint_lines.len() < MOST_KEPT {
            self.hint_lines.push(HintLine { line: line.to_owned(), general_cure });
        }
        true
    }

    fn continue_block(&mut self, block: Block, line: &str) {
        match block {
            _ if line.is_empty() => {}
            Block::Unused if self.unused_definitions.len() < 200 => {
                self.unused_definitions.push(line.to_owned())
            }
            Block::Unused => {}
            Block::Error { is_annotated: false } => {}
            Block::Error { is_annotated: true } => {
                if let Some(last) = self.annotations.last_mut()
                    && last.message.len() < LONGEST_LINE
                {
                    last.message = format!("{} {line}", last.message).trim().to_owned();
                }
            }
        }
    }

    /// Returns the lines that are the cause, or failing that the last lines of the output.
    pub fn first_error(&self) -> Vec<String> {
        let cause = self.cause.lines();
        if !cause.is_empty() {
            return cause;
        }
        let tail = self.tail();
        let lines: Vec<&str> = tail.lines().filter(|line| !line.trim().is_empty()).collect();
        let last_few = &lines[lines.len().saturating_sub(5)..];
        last_few.iter().map(|line| line.chars().take(400).collect()).collect()
    }

    pub fn tail(&self) -> String {
        as_text(&self.tail)
    }

    pub fn annotations(&self) -> &[Annotation] {
        &self.annotations
    }

    pub fn hints(&self, circumstances: &Circumstances) -> Vec<String> {
        let cures =
            self.hint_lines.iter().filter_map(|it| hints::for_line(&it.line, circumstances));
        let cures = unique(cures);
        // The rules for a whole class of causes give way to a particular one.
        if cures.is_empty() {
            return Vec::from_iter(hints::for_cause(&self.first_error(), circumstances));
        }
        cures
    }

    /// Returns the files that CPack says it made.
    pub fn packages(&self) -> &[String] {
        &self.packages
    }

    /// Returns the definitions that CMake says the project never read.
    pub fn unused_definitions(&self) -> &[String] {
        &self.unused_definitions
    }
}

/// Each GPU target repeats the same error, so repeats are dropped.
fn keep<T: PartialEq>(kept: &mut Vec<T>, item: T) -> bool {
    let is_new = kept.len() < MOST_KEPT && !kept.contains(&item);
    if is_new {
        kept.push(item);
    }
    is_new
}

fn last_part(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(TAIL_BYTES)..]
}

fn as_text(tail: &[u8]) -> String {
    without_colour(&String::from_utf8_lossy(last_part(tail)))
}

fn annotation(line: &str) -> Option<Annotation> {
    let (place, message) = match line.strip_prefix("CMake Error at ") {
        Some(rest) => {
            (rest.rsplit_once(" (").map_or(rest.trim_end_matches(':'), |(place, _)| place), "")
        }
        None => line.split_once(": fatal error: ").or_else(|| line.split_once(": error: "))?,
    };
    let numbered = |place: &str| {
        let (rest, number) = place.rsplit_once(':')?;
        Some((rest.to_owned(), number.parse().ok()?))
    };
    // The place is `file:line:column` or `file:line`.
    let last = numbered(place)?;
    let (file, line) = numbered(&last.0).unwrap_or(last);
    Some(Annotation { level: Level::Error, file, line, message: message.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn the_summary_does_not_depend_on_how_lines_arrive() {
        const LINES: &[&str] = &[
            "a.cc:1:2: error: no\n",
            "CMake Error at x/CMakeLists.txt:3 (message):\n",
            "  because\n",
            "\n",
            "[1/2] Building\n",
            "FAILED: a.o\n",
            "fatal: not a git repository\n",
            "make[2]: *** [a.o] Error 1\n",
            "    Change Dir: /x\n",
            "  Manually-specified variables were not used by the project:\n",
            "    TRACE\n",
            "\x1b[1mb.h:7: fatal error: é\x1b[0m\r\n",
        ];
        check((texts(LINES, 10), 1..40usize), |(text, piece_length)| {
            let (mut whole, mut in_pieces) = (OutputSummary::default(), OutputSummary::default());
            whole.feed(text.as_bytes());
            text.as_bytes().chunks(piece_length).for_each(|piece| in_pieces.feed(piece));
            assert_eq!(whole.first_error(), in_pieces.first_error());
            assert_eq!(whole.annotations(), in_pieces.annotations());
            assert_eq!(whole.unused_definitions(), in_pieces.unused_definitions());
        });
    }

    #[test]
    fn the_cause_is_found_among_its_consequences_and_harmless_complaints() {
        for (output, cause) in [
            ("fatal: not a git repository\na.c:1:1: error: no\n", &["a.c:1:1: error: no"][..]),
            ("fatal: bad object\nfatal: giving up\n", &["fatal: bad object"]),
            (
                "fatal: no git\n[ 9%] Generating\nKeyError: 'x'\nmake[2]: *** [a] Error 1\n[10%] Building\n",
                &["KeyError: 'x'", "make[2]: *** [a] Error 1"],
            ),
            (
                "[1/9] Generating\nFAILED: a\nKeyError: 'x'\n[2/9] Building\nb.c:1: warning: w\nninja: build stopped\n",
                &["FAILED: a", "KeyError: 'x'"],
            ),
            (
                "[1/9] Linking\nlld: a reason of its own\nclang: error: amdgcn-link command failed with exit code 1\n",
                &[
                    "lld: a reason of its own",
                    "clang: error: amdgcn-link command failed with exit code 1",
                ],
            ),
            (
                "In file included from a.cc:1:\nIn file included from b.h:2:\nIn file included from /usr/include/hip/c.h:3:\n\
                 /usr/include/hip/d.h:4:5: error: no\n/usr/include/hip/d.h:9:1: note: expanded from macro\n",
                &["In file included from b.h:2:", "/usr/include/hip/d.h:4:5: error: no"],
            ),
            (
                "/usr/include/a.h: In instantiation of 'f':\nb.cc:7:2:   required from here\n/usr/include/a.h:1:1: error: no\n",
                &["b.cc:7:2:   required from here", "/usr/include/a.h:1:1: error: no"],
            ),
            (
                "In file included from b.cc:1:\n/x/include/hip/d.h:4:5: error: no\n  4 | code\nb.cc:8:3: note: in instantiation of 'f' requested here\n",
                &[
                    "/x/include/hip/d.h:4:5: error: no",
                    "b.cc:8:3: note: in instantiation of 'f' requested here",
                ],
            ),
            (
                "[1/9] Linking\nld: a.o: multiple definition of `x'\ncollect2: error: ld returned 1 exit status\n",
                &[
                    "ld: a.o: multiple definition of `x'",
                    "collect2: error: ld returned 1 exit status",
                ],
            ),
        ] {
            let mut summary = OutputSummary::default();
            summary.feed(output.as_bytes());
            assert_eq!(summary.first_error(), cause);
        }
    }

    #[test]
    fn the_first_error_is_the_compilers_and_not_the_build_tools() {
        let mut summary = OutputSummary::default();
        summary.feed(
            b"FAILED: a.o\ncc -Werror a.cc\nmy dir/a.cc:4:9: error: no\nmake: *** [a.o] Error 1\n",
        );
        assert_eq!(summary.first_error(), ["my dir/a.cc:4:9: error: no"]);
        assert_eq!(
            (summary.annotations()[0].file.as_str(), summary.annotations()[0].line),
            ("my dir/a.cc", 4)
        );
    }
}
