//! The lines of a command's output that its caller asked for, however much follows them.

use memchr::memmem;

use crate::base::text::without_colour;

const LONGEST: usize = 400;

/// Keeps the first and the last line that holds each mark, from the mark on.
#[derive(Default)]
pub struct Marks(Vec<(&'static str, Option<Seen>)>);

struct Seen {
    first: String,
    last: String,
}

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
        for (mark, seen) in &mut self.0 {
            let Some(first) = memmem::find(lines, mark.as_bytes()) else { continue };
            let last = line_at(memmem::rfind(lines, mark.as_bytes()).unwrap_or(first));
            let first = seen.take().map_or_else(|| line_at(first), |seen| seen.first);
            *seen = Some(Seen { first, last });
        }
    }

    pub fn first(&self, mark: &str) -> Option<&str> {
        self.seen(mark).map(|seen| seen.first.as_str())
    }

    pub fn last(&self, mark: &str) -> Option<&str> {
        self.seen(mark).map(|seen| seen.last.as_str())
    }

    fn seen(&self, mark: &str) -> Option<&Seen> {
        self.0.iter().find(|(known, _)| *known == mark)?.1.as_ref()
    }
}
