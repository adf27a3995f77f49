//! The little that is worth keeping of a command's output, however long that is.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{Annotation, Level, hints};
use crate::text::without_colour;

const TAIL_BYTES: usize = 16 * 1024;
const LONGEST_LINE: usize = 2000;
const MOST_KEPT: usize = 20;
const UNUSED_HEADING: &str = "Manually-specified variables were not used";

/// Output with none of these in it is not read line by line.
static SIGNS: LazyLock<Vec<Finder>> = LazyLock::new(|| {
    let own = ["rror", "ERROR", "fatal", "undefined reference", UNUSED_HEADING];
    own.into_iter().chain(hints::signs()).map(Finder::new).collect()
});

#[derive(Default)]
pub struct Digest {
    tail: Vec<u8>,
    first_error: Vec<String>,
    annotations: Vec<Annotation>,
    hints: Vec<String>,
    unused_definitions: Vec<String>,
    block: Option<Block>,
}

/// CMake's messages go on in indented lines.
#[derive(Clone, Copy)]
enum Block {
    Error { is_first: bool, is_annotated: bool },
    Unused,
}

impl Digest {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if self.block.is_some() || SIGNS.iter().any(|sign| sign.find(bytes).is_some()) {
            for line in bytes.split_inclusive(|byte| *byte == b'\n') {
                let line = String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]);
                self.read_line(without_colour(&line).trim_end());
            }
        }
    }

    fn read_line(&mut self, line: &str) {
        if let Some(hint) = hints::for_line(line) {
            keep(&mut self.hints, hint);
        }
        match self.block {
            Some(_) if line.is_empty() => return,
            Some(block) if line.starts_with(' ') => return self.continue_block(block, line.trim()),
            _ => self.block = None,
        }
        if line.contains(UNUSED_HEADING) {
            self.block = Some(Block::Unused);
        } else if is_error(line) {
            let is_first = self.first_error.is_empty();
            if is_first {
                self.first_error.push(line.to_owned());
            }
            let is_annotated =
                annotation(line).is_some_and(|annotation| keep(&mut self.annotations, annotation));
            if line.starts_with("CMake Error") {
                self.block = Some(Block::Error { is_first, is_annotated });
            }
        }
    }

    fn continue_block(&mut self, block: Block, line: &str) {
        match block {
            Block::Unused if self.unused_definitions.len() < 200 => {
                self.unused_definitions.push(line.to_owned())
            }
            Block::Unused => {}
            Block::Error { is_first, is_annotated } => {
                if let Some(hint) = hints::missing_package(line) {
                    keep(&mut self.hints, hint);
                }
                if is_first && self.first_error.len() < 6 {
                    self.first_error.push(format!("  {line}"));
                }
                if let Some(last) = self
                    .annotations
                    .last_mut()
                    .filter(|last| is_annotated && last.message.len() < LONGEST_LINE)
                {
                    last.message = format!("{} {line}", last.message).trim().to_owned();
                }
            }
        }
    }

    /// The first real error, or failing that the last words.
    pub fn first_error(&self) -> Vec<String> {
        if !self.first_error.is_empty() {
            return self.first_error.clone();
        }
        let tail = self.tail();
        let lines: Vec<&str> = tail.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(5)..]
            .iter()
            .map(|line| line.chars().take(400).collect())
            .collect()
    }

    pub fn tail(&self) -> String {
        without_colour(&String::from_utf8_lossy(&self.tail))
    }

    pub fn annotations(&self) -> &[Annotation] {
        &self.annotations
    }

    pub fn hints(&self) -> Vec<String> {
        self.hints.clone()
    }

    /// The definitions that CMake says the project never read.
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

fn is_error(line: &str) -> bool {
    let starts = ["CMake Error", "error: ", "fatal: ", "ERROR: ", "LLVM ERROR"];
    let marks = [": error: ", ": fatal error: ", "undefined reference to"];
    starts.iter().any(|start| line.starts_with(start))
        || marks.iter().any(|mark| line.contains(mark))
}

fn annotation(line: &str) -> Option<Annotation> {
    let (place, message) = match line.strip_prefix("CMake Error at ") {
        Some(rest) => {
            (rest.rsplit_once(" (").map_or(rest.trim_end_matches(':'), |(place, _)| place), "")
        }
        None => line.split_once(": fatal error: ").or_else(|| line.split_once(": error: "))?,
    };
    let numbered = |place: &'_ str| {
        place
            .rsplit_once(':')
            .and_then(|(rest, number)| Some((rest.to_owned(), number.parse().ok()?)))
    };
    // `file:line:column` or `file:line`.
    let last = numbered(place)?;
    let (file, line) = numbered(&last.0).unwrap_or(last);
    Some(Annotation { level: Level::Error, file, line, message: message.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_does_not_depend_on_how_lines_arrive() {
        const LINES: &[&str] = &[
            "a.cc:1:2: error: no\n",
            "CMake Error at x/CMakeLists.txt:3 (message):\n",
            "  because\n",
            "\n",
            "[1/2] Building\n",
            "  Manually-specified variables were not used by the project:\n",
            "    TRACE\n",
            "\x1b[1mb.h:7: fatal error: é\x1b[0m\r\n",
        ];
        for text in crate::text::random::texts(LINES, 10) {
            let (mut whole, mut by_line) = (Digest::default(), Digest::default());
            whole.feed(text.as_bytes());
            text.split_inclusive('\n').for_each(|line| by_line.feed(line.as_bytes()));
            assert_eq!(whole.first_error(), by_line.first_error());
            assert_eq!(whole.annotations(), by_line.annotations());
            assert_eq!(whole.unused_definitions(), by_line.unused_definitions());
        }
    }

    #[test]
    fn the_first_error_is_the_compilers_and_not_the_build_tools() {
        let mut digest = Digest::default();
        digest.feed(
            b"FAILED: a.o\ncc -Werror a.cc\nmy dir/a.cc:4:9: error: no\nmake: *** [a.o] Error 1\n",
        );
        assert_eq!(digest.first_error(), ["my dir/a.cc:4:9: error: no"]);
        assert_eq!(
            (digest.annotations()[0].file.as_str(), digest.annotations()[0].line),
            ("my dir/a.cc", 4)
        );
    }
}
