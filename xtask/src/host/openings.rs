//! Which files in some directories are opened while a command runs, by whatever process.

use std::collections::{HashMap, HashSet};
use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{PipeReader, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Runs `work`, and also returns the files and directories that were opened in `dirs` meanwhile.
/// That is `None` where the kernel cannot tell them all, as past its limit of watches.
pub fn opened_during<T>(
    dirs: &[PathBuf],
    work: impl FnOnce() -> T,
) -> (T, Option<HashSet<PathBuf>>) {
    let (Some(watch), Ok((ended, running))) = (Watch::start(dirs), std::io::pipe()) else {
        return (work(), None);
    };
    std::thread::scope(|scope| {
        // The kernel's queue is short, so it is emptied as it fills.
        let reader = std::thread::Builder::new().spawn_scoped(scope, || watch.read_until(&ended));
        let result = work();
        drop(running);
        (result, reader.ok().and_then(|reader| reader.join().ok()).flatten())
    })
}

struct Watch<'a> {
    queue: File,
    /// Links can give one directory several names.
    dirs: HashMap<i32, Vec<&'a Path>>,
}

impl<'a> Watch<'a> {
    fn start(dirs: &'a [PathBuf]) -> Option<Watch<'a>> {
        // SAFETY: a new descriptor belongs to nobody else.
        let queue = unsafe {
            let descriptor = libc::inotify_init1(libc::IN_CLOEXEC);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
        };
        let mut watch = Watch { queue, dirs: HashMap::new() };
        for dir in dirs {
            let name = CString::new(dir.as_os_str().as_bytes()).ok()?;
            // SAFETY: the string outlives the call, which only reads it.
            let number = unsafe {
                libc::inotify_add_watch(watch.queue.as_raw_fd(), name.as_ptr(), libc::IN_OPEN)
            };
            if number >= 0 {
                watch.dirs.entry(number).or_default().push(dir);
            } else if std::io::Error::last_os_error().kind() != std::io::ErrorKind::NotFound {
                return None;
            }
        }
        Some(watch)
    }

    fn read_until(&self, ended: &PipeReader) -> Option<HashSet<PathBuf>> {
        const HEADER: usize = size_of::<libc::inotify_event>();
        let mut events: HashSet<(i32, Vec<u8>)> = HashSet::new();
        let mut buffer = vec![0; 64 * 1024];
        while self.has_more(ended)? {
            let length = (&self.queue).read(&mut buffer).ok()?;
            let mut rest = &buffer[..length];
            while let Some((header, after)) = rest.split_first_chunk::<HEADER>() {
                // SAFETY: the kernel wrote an event here, and any bytes are valid for its fields.
                let event =
                    unsafe { header.as_ptr().cast::<libc::inotify_event>().read_unaligned() };
                if event.mask & libc::IN_Q_OVERFLOW != 0 {
                    return None;
                }
                let (name, next) = after.split_at_checked(event.len as usize)?;
                if event.mask & libc::IN_OPEN != 0 {
                    events.insert((event.wd, name.split(|byte| *byte == 0).next()?.to_vec()));
                }
                rest = next;
            }
        }
        let mut opened = HashSet::new();
        for (number, name) in events {
            opened.extend(
                self.dirs.get(&number)?.iter().map(|dir| dir.join(OsStr::from_bytes(&name))),
            );
        }
        Some(opened)
    }

    /// Waits for an event. False once the work has ended and all are read.
    fn has_more(&self, ended: &PipeReader) -> Option<bool> {
        let mut requests = [self.queue.as_raw_fd(), ended.as_raw_fd()].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        // SAFETY: `requests` has two valid entries.
        while unsafe { libc::poll(requests.as_mut_ptr(), 2, -1) } < 0 {
            if std::io::Error::last_os_error().kind() != std::io::ErrorKind::Interrupted {
                return None;
            }
        }
        Some(requests[0].revents != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_opened_is_seen_and_nothing_else() {
        let top = crate::base::scratch::tree(&[("read", ""), ("unread", ""), ("listed/file", "")]);
        let [read, listed] = ["read", "listed"].map(|name| top.path().join(name));
        let ((), opened) = opened_during(&[top.path().into(), listed.clone()], || {
            File::open(&read).unwrap();
            listed.read_dir().unwrap();
        });
        assert_eq!(opened, Some(HashSet::from([read, listed])));
    }
}
