//! Writing to the standard streams. A closed pipe is no error: the work and its log go on.

use std::io::Write;

use super::redact;

pub fn to_stdout(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    let _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
}

/// Standard error, remembering whether a child left a line unfinished.
#[derive(Default)]
pub struct Progress {
    mid_line: bool,
}

impl Progress {
    pub fn write(&mut self, bytes: &[u8]) {
        if let Some(last) = bytes.last() {
            self.mid_line = *last != b'\n';
            let _ = std::io::stderr().write_all(&redact(bytes));
        }
    }

    pub fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    pub fn start_line(&mut self) {
        if self.mid_line {
            self.write(b"\n");
        }
    }
}
