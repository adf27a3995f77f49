//! The lines of a command's output that its caller asked for, however much follows them.

use memchr::memmem;

use crate::base::text::without_colour;

const LONGEST: usize = 400;

/// Keeps the first line that holds each mark, from the mark on.
#[derive(Default)]
pub struct Marks(Vec<(&'static str, Option<String>)>);

impl Marks {
    pub fn new(marks: &[&'static str]) -> Marks {
        Marks(marks.iter().map(|mark| (*mark, None)).collect())
    }

    pub fn read(&mut self, lines: &[u8]) {
        let line_at = |at: usize| {
            let line = lines[at..].iter().take(LONGEST).take_while(|byte| **byte != b'\n');
            let line: Vec<u8> = line.copied().collect();
            without_colour(&String::from_utf8_lossy(&line)).trim_end().to_owned()
        };
        for (mark, first) in self.0.iter_mut().filter(|(_, first)| first.is_none()) {
            *first = memmem::find(lines, mark.as_bytes()).map(line_at);
        }
    }

    pub fn first(&self, mark: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == mark)?.1.as_deref()
    }
}
