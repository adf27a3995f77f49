//! Passing on a child's output as it comes, in bounded memory.

use std::cell::Cell;
use std::io::{self, PipeReader, Read};
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{process_tree, signals};

const BUFFER: usize = 64 * 1024;
const POLL_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

pub struct Exit {
    pub status: ExitStatus,
    /// Whether the child was ended at its deadline.
    pub timed_out: bool,
}

/// Feeds `sink` with whole lines, or with part of one when it is huge or the child has paused.
pub fn pump(
    child: &mut Child,
    mut pipe: PipeReader,
    deadline: &Cell<Option<Instant>>,
    mut sink: impl FnMut(&[u8]),
) -> io::Result<Exit> {
    let mut buffer = vec![0; BUFFER];
    let mut held = 0;
    let (mut is_ended, mut timed_out) = (false, false);
    let mut open = true;
    let mut exited: Option<Instant> = None;
    loop {
        let is_overdue = deadline.get().is_some_and(|deadline| Instant::now() > deadline);
        if (is_overdue || signals::have_descendants_ended()) && !is_ended && exited.is_none() {
            (is_ended, timed_out) = (true, is_overdue);
            process_tree::end(child.id());
        }
        // `cmake --build` dies before Ninja, which a closed pipe would kill during its clean-up.
        let expects_more = exited.is_none() || (open && signals::are_descendants_ending());
        let timeout = if expects_more { POLL_TIMEOUT } else { Timespec::default() };
        let readable = open && is_readable(&pipe, timeout);
        let mut ready = held;
        if readable {
            let read = match pipe.read(&mut buffer[held..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read?,
            };
            held += read;
            open = read > 0;
            ready = match memchr::memrchr(b'\n', &buffer[..held]) {
                Some(end) => end + 1,
                None if held == BUFFER => before_split_character(&buffer),
                None => 0,
            };
        }
        if ready > 0 {
            sink(&buffer[..ready]);
            buffer.copy_within(ready..held, 0);
            held -= ready;
        }
        // A daemon that the child started, such as sccache's server, may hold the pipe for ever.
        match exited {
            Some(_) if !readable && !expects_more => break,
            Some(at) if at.elapsed() > Duration::from_secs(10) => break,
            Some(_) => {}
            None if !open && deadline.get().is_none() => break,
            None if child.try_wait()?.is_some() => exited = Some(Instant::now()),
            None if !open => std::thread::sleep(Duration::from_millis(5)),
            None => {}
        }
    }
    if held > 0 {
        sink(&buffer[..held]);
    }
    Ok(Exit { status: child.wait()?, timed_out })
}

fn is_readable(pipe: &PipeReader, timeout: Timespec) -> bool {
    poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&timeout)).is_ok_and(|ready| ready > 0)
}

/// Where to cut a full buffer so that no UTF-8 character is split.
fn before_split_character(bytes: &[u8]) -> usize {
    (bytes.len() - 3..bytes.len()).rfind(|&at| bytes[at] >= 0xc0).unwrap_or(bytes.len())
}
