//! Ending every descendant when this process is told to stop.
//!
//! Children stay in our process group, so that `sudo` and `ssh` can prompt. A group cannot be
//! signalled without hitting the caller's shell, so descendants are found through `/proc`.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

use anyhow::Result;
use rustix::process::{getpid, set_child_subreaper};
use rustix::stdio::{dup2_stderr, dup2_stdout, stderr, stdout};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGURG};
use signal_hook::iterator::Signals;

use super::process_tree;
use crate::base::failure::{Failure, FailureKind};
use crate::base::parallel;
use crate::report::stream;

/// The signal that told this process to stop, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static DESCENDANTS_ENDED: Once = Once::new();

fn received() -> i32 {
    RECEIVED.load(Ordering::SeqCst) as i32
}

/// Call this before the first child starts. Until then a signal's default action is right.
pub fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        // Orphans become our children, so a compiler whose parent died is still found.
        let _ = set_child_subreaper(Some(getpid()));
        let wanted: &[i32] =
            if is_under_nohup() { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] };
        for &signal in wanted {
            // The handler itself sets the flag, or a child that Ctrl-C ended first would look like a failure.
            let _ = signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize);
        }
        if let Ok(signals) = Signals::new(wanted) {
            parallel::in_background(move || stop_on(signals));
        }
    });
}

fn is_under_nohup() -> bool {
    // SAFETY: all-zero is a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: without a new action, the call only writes the current one to `action`.
    unsafe { libc::sigaction(SIGHUP, std::ptr::null(), &mut action) };
    action.sa_sigaction == libc::SIG_IGN
}

/// Ends the descendants at the first signal, and this process at a later one.
fn stop_on(mut signals: Signals) {
    signals.forever().next();
    // This starts at once, or Make would block on its last output and never delete a half-written file.
    parallel::in_background(|| {
        loop {
            abandon_stalled_readers();
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    end_descendants();
    // `timeout` and `sudo` deliver one signal twice. A later one means that the user will not wait.
    std::thread::sleep(Duration::from_secs(1));
    signals.pending().for_each(drop);
    if let Some(signal) = signals.forever().next() {
        die_of(signal);
    }
}

/// Frees a thread that is stuck in a write, so that it still cleans up and finishes the log.
fn abandon_stalled_readers() {
    for (stream, is_stderr) in [(stderr(), true), (stdout(), false)] {
        if stream::is_stalled(stream)
            && let Ok(null) = std::fs::File::options().write(true).open("/dev/null")
            && if is_stderr { dup2_stderr(null) } else { dup2_stdout(null) }.is_ok()
        {
            // A write that a handled signal interrupts starts again, now on /dev/null.
            let _ = signal_hook::flag::register(SIGURG, Arc::default());
            for thread in process_tree::ids_in("/proc/self/task") {
                // SAFETY: `tgkill` takes no pointers.
                unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, SIGURG) };
            }
        }
    }
}

/// Ends this process by the signal that told it to stop, if one has.
pub fn die_if_told() {
    if received() != 0 {
        end_descendants();
        die_of(received());
    }
}

/// A shell goes on with its script after a child that exits with 130, and stops after one that dies.
fn die_of(signal: i32) -> ! {
    // A container's first process cannot die of its own signal, and signal-hook would then abort.
    if !getpid().is_init() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(128 + signal)
}

thread_local! {
    static CLEANING_UP: Cell<bool> = const { Cell::new(false) };
}

/// Runs `clean_up` as if no signal had come.
pub fn ignoring<T>(clean_up: impl FnOnce() -> T) -> T {
    // `check` waits until the descendants have ended, or the clean-up's own commands would be ended with them.
    let _ = check();
    let was_cleaning_up = CLEANING_UP.replace(true);
    let result = clean_up();
    CLEANING_UP.set(was_cleaning_up);
    result
}

/// Fails, after ending the descendants, once this process has been told to stop.
pub fn check() -> Result<()> {
    match received() {
        0 => Ok(()),
        _ if CLEANING_UP.get() => Ok(()),
        signal => {
            end_descendants();
            Err(Failure::new(
                FailureKind::Interrupted(signal),
                format!("interrupted by {}", name(signal)),
            )
            .into())
        }
    }
}

pub fn name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}

pub fn are_descendants_ending() -> bool {
    received() != 0 && !DESCENDANTS_ENDED.is_completed()
}

/// Whether a command that still runs has started too late to be ended with the others.
pub fn have_descendants_ended() -> bool {
    DESCENDANTS_ENDED.is_completed() && !CLEANING_UP.get()
}

fn end_descendants() {
    DESCENDANTS_ENDED.call_once(|| process_tree::end(std::process::id()));
}
