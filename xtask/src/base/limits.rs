//! How much of a file is read. `docs/reference.md` states these limits.

use std::fs::File;
use std::io::{self, Read, Take};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::format::size;

#[derive(Clone, Copy)]
pub enum Limit {
    /// The tool's own settings.
    Settings,
    /// Any other text that a person writes.
    Text,
    /// A C++ source or header, which may be generated.
    Source,
    /// What a build tool or this tool has written.
    Output,
    /// A file that is parsed as a stream, and never held whole.
    Stream,
}

impl Limit {
    fn bytes(self) -> u64 {
        match self {
            Limit::Settings => 256 << 10,
            Limit::Text => 16 << 20,
            Limit::Source => 128 << 20,
            Limit::Output => 1 << 30,
            Limit::Stream => 8 << 30,
        }
    }

    fn exceeded(self) -> io::Error {
        let problem = format!(
            "it is larger than {}, the limit for such a file; shorten it, or move it away",
            size(self.bytes())
        );
        io::Error::new(io::ErrorKind::FileTooLarge, problem)
    }

    /// A stream such as `/dev/stdin` is cut off one byte past the limit.
    pub fn open(self, path: &Path) -> io::Result<Take<File>> {
        let found = path.metadata()?;
        // A shell's `<(...)` is a pipe too, but one that has a writer.
        if found.file_type().is_fifo() && !path.starts_with("/dev") && !path.starts_with("/proc") {
            return Err(io::Error::other(
                "it is a FIFO, which may never end; make it a plain file",
            ));
        }
        if found.len() > self.bytes() {
            return Err(self.exceeded());
        }
        Ok(File::open(path)?.take(self.bytes() + 1))
    }

    pub fn read(self, path: &Path) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.open(path)?, Vec::new());
        bytes.try_reserve_exact(file.get_ref().metadata()?.len() as usize)?;
        file.read_to_end(&mut bytes)?;
        if file.limit() == 0 { Err(self.exceeded()) } else { Ok(bytes) }
    }
}
