//! Ending every descendant when this process is told to stop.
//!
//! Children stay in our process group, so that `sudo` and `ssh` can prompt. A group cannot be
//! signalled without hitting the caller's shell, so descendants are found through `/proc`.

use std::cell::Cell;
use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::sync::Once;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGURG};

use crate::base::failure::{Failure, Kind};
use crate::base::{files, parallel, paths};
use crate::report::stream;

/// How long Make and Ninja get to delete half-written files.
const GRACE: Duration = Duration::from_secs(5);

static RECEIVED: AtomicI32 = AtomicI32::new(0);
static DESCENDANTS_ENDED: Once = Once::new();

/// Called before the first child starts; until then the default action is right.
pub fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        // SAFETY: plain system calls; `action` is a valid place for the answer.
        let under_nohup = unsafe {
            // Orphans become ours, so a compiler whose parent died is still found.
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(SIGHUP, std::ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_IGN
        };
        let wanted = [SIGINT, SIGTERM].into_iter().chain((!under_nohup).then_some(SIGHUP));
        let wanted: Vec<i32> = wanted.collect();
        for &signal in &wanted {
            // Set in the handler itself, or a child that Ctrl-C ended first would look like a failure.
            // SAFETY: an atomic store is async-signal-safe.
            let _ = unsafe {
                signal_hook::low_level::register(signal, move || {
                    RECEIVED.store(signal, Ordering::SeqCst)
                })
            };
        }
        if let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) {
            parallel::in_background(move || {
                signals.forever().next();
                // At once, or Make is stuck in its last words and never deletes a half-written file.
                parallel::in_background(|| {
                    loop {
                        abandon_stalled_readers();
                        std::thread::sleep(Duration::from_millis(50));
                    }
                });
                end_descendants();
                // `timeout` and `sudo` deliver one signal twice. A later one means that the user will
                // not wait for the clean-up.
                std::thread::sleep(Duration::from_secs(1));
                signals.pending().for_each(drop);
                if let Some(signal) = signals.forever().next() {
                    die_of(signal);
                }
            });
        }
    });
}

/// Frees a thread that is stuck in a write, so that it still cleans up and finishes the log.
fn abandon_stalled_readers() {
    for stream in [libc::STDERR_FILENO, libc::STDOUT_FILENO] {
        if stream::is_stalled(stream)
            && let Ok(null) = std::fs::File::options().write(true).open("/dev/null")
        {
            let threads = files::entries("/proc/self/task".as_ref()).unwrap_or_default();
            // SAFETY: plain system calls, and a handler that does nothing.
            unsafe {
                libc::dup2(null.as_raw_fd(), stream);
                // A write that a handled signal interrupts starts again, now on /dev/null.
                let _ = signal_hook::low_level::register(SIGURG, || {});
                for id in threads.iter().filter_map(|dir| paths::name_of(dir).parse::<i32>().ok()) {
                    libc::syscall(libc::SYS_tgkill, libc::getpid(), id, SIGURG);
                }
            }
        }
    }
}

/// Ends this process by the signal that told it to stop, if one has.
pub fn die_if_told() {
    let signal = RECEIVED.load(Ordering::SeqCst);
    if signal != 0 {
        end_descendants();
        die_of(signal);
    }
}

/// A shell goes on with its script after a child that exits with 130, and stops after one that dies.
fn die_of(signal: i32) -> ! {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    // A container's first process cannot die of its own signal.
    std::process::exit(128 + signal)
}

thread_local! {
    static CLEANING_UP: Cell<bool> = const { Cell::new(false) };
}

pub fn ignoring<T>(clean_up: impl FnOnce() -> T) -> T {
    // Waits for the descendants to be ended, or the clean-up's own commands would be among them.
    let _ = check();
    let was_cleaning_up = CLEANING_UP.replace(true);
    let result = clean_up();
    CLEANING_UP.set(was_cleaning_up);
    result
}

pub fn check() -> Result<()> {
    match RECEIVED.load(Ordering::SeqCst) {
        0 => Ok(()),
        _ if CLEANING_UP.get() => Ok(()),
        signal => {
            end_descendants();
            Err(Failure::new(Kind::Interrupted(signal), format!("interrupted by {}", name(signal)))
                .into())
        }
    }
}

pub fn name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}

pub fn are_descendants_ending() -> bool {
    RECEIVED.load(Ordering::SeqCst) != 0 && !DESCENDANTS_ENDED.is_completed()
}

fn end_descendants() {
    DESCENDANTS_ENDED.call_once(|| end_tree(std::process::id() as i32));
}

/// Ends `root`, unless it is this process, and all below it: politely first.
pub fn end_tree(root: i32) {
    let started = Instant::now();
    let mut told = Vec::new();
    while started.elapsed() < GRACE * 2 {
        let living = living_tree(root, &told);
        if living.is_empty() {
            return;
        }
        let overdue = started.elapsed() > GRACE;
        for pid in living {
            if overdue || !told.contains(&pid) {
                // SAFETY: `kill` takes no pointers.
                unsafe { libc::kill(pid, if overdue { SIGKILL } else { SIGTERM }) };
                told.push(pid);
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// `known` holds earlier members, which leave the tree when their parent dies.
fn living_tree(root: i32, known: &[i32]) -> Vec<i32> {
    let parent_of = |dir: &std::path::PathBuf| {
        let pid: i32 = paths::name_of(dir).parse().ok()?;
        let stat = files::read_best_effort(dir.join("stat"));
        // The name in brackets may hold anything, so read from its end.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        fields.next().filter(|state| *state != "Z")?;
        Some((pid, fields.next()?.parse::<i32>().ok()?))
    };
    let parents: HashMap<i32, i32> =
        files::entries("/proc".as_ref()).unwrap_or_default().iter().filter_map(parent_of).collect();
    let is_member = |pid: i32| {
        std::iter::successors(Some(pid), |pid| parents.get(pid).copied())
            .take(parents.len())
            .any(|ancestor| ancestor == root || known.contains(&ancestor))
    };
    parents
        .keys()
        .copied()
        .filter(|&pid| pid != std::process::id() as i32 && is_member(pid))
        .collect()
}
