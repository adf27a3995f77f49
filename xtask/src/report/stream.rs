//! Writing to the standard streams, and remembering a result that did not arrive.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdout};

use crate::base::failure::{Failure, FailureKind};

static LOSSES: Mutex<Vec<String>> = Mutex::new(Vec::new());
static STDOUT_HAS_FAILED: AtomicBool = AtomicBool::new(false);
static STDOUT_WAS_CLOSED: AtomicBool = AtomicBool::new(false);

/// This runs before Rust's runtime, which puts /dev/null in the place of a closed stream.
#[used]
#[unsafe(link_section = ".init_array")]
static CHECK_STDOUT: extern "C" fn() = {
    extern "C" fn look() {
        STDOUT_WAS_CLOSED.store(rustix::io::fcntl_getfd(stdout()).is_err(), Ordering::Relaxed);
    }
    look
};

/// Notes that a result was not written whole. The work goes on, and the run fails at its end.
pub fn lose(problem: String) {
    LOSSES.lock().unwrap_or_else(PoisonError::into_inner).push(problem);
}

/// Returns an error for the results that were lost since the last call.
pub fn take_loss() -> Option<anyhow::Error> {
    let losses = std::mem::take(&mut *LOSSES.lock().unwrap_or_else(PoisonError::into_inner));
    let mut losses = losses.into_iter();
    let failure = Failure::new(FailureKind::Failed, losses.next()?).details(losses);
    Some(failure.help("make room there or write somewhere else, and run the command again").into())
}

pub fn to_stdout(bytes: &[u8]) {
    // Nothing is written after a failure, or the result would have a hole in it.
    if bytes.is_empty() || has_stdout_failed() {
        return;
    }
    let written = if STDOUT_WAS_CLOSED.load(Ordering::Relaxed) {
        Err(io::Error::other("it is closed"))
    } else {
        write_all(stdout(), bytes)
    };
    // A reader such as `head` has all that it wanted, and the exit code stays the command's own.
    if let Err(error) = written
        && error.kind() != ErrorKind::BrokenPipe
    {
        STDOUT_HAS_FAILED.store(true, Ordering::Relaxed);
        lose(format!("cannot write the result to stdout: {error}"));
    }
}

pub fn has_stdout_failed() -> bool {
    STDOUT_HAS_FAILED.load(Ordering::Relaxed)
}

/// A failure is ignored, since stderr holds only progress and there is nowhere else to report it.
pub fn to_stderr(bytes: &[u8]) {
    let _ = write_all(stderr(), bytes);
}

/// `std`'s handles report success for a bad descriptor, and give up on a non-blocking pipe.
fn write_all(stream: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(stream, bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => _ = is_stalled(stream),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Waits up to a second for room in stdout or stderr, and returns true if its reader made none.
pub fn is_stalled(stream: BorrowedFd) -> bool {
    let second = Timespec { tv_sec: 1, tv_nsec: 0 };
    poll(&mut [PollFd::new(&stream, PollFlags::OUT)], Some(&second)) == Ok(0)
}

/// Standard error, remembering whether a child left a line unfinished.
#[derive(Default)]
pub struct StderrWriter {
    mid_line: bool,
}

impl StderrWriter {
    pub fn write(&mut self, bytes: &[u8]) {
        if let Some(last) = bytes.last() {
            self.mid_line = *last != b'\n';
            to_stderr(bytes);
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
