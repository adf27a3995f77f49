//! Finding processes through `/proc`, and ending one with all its descendants.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::base::files;

/// How long Make and Ninja get to delete half-written files.
const GRACE: Duration = Duration::from_secs(5);

/// A process that has not ended.
pub struct LiveProcess {
    pub parent: u32,
    /// This is 0 if the session's leader is outside our PID namespace. rustix's `getsid` cannot represent 0, so it is
    /// read from `/proc`.
    pub session: u32,
}

impl LiveProcess {
    /// `name` is that of a directory in `/proc`.
    pub fn of(name: impl std::fmt::Display) -> Option<LiveProcess> {
        let stat = files::read_best_effort(format!("/proc/{name}/stat"));
        // The program's name, in brackets, may hold any character.
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().take(4).collect();
        match fields[..] {
            [state, parent, _group, session] if state != "Z" => {
                Some(LiveProcess { parent: parent.parse().ok()?, session: session.parse().ok()? })
            }
            _ => None,
        }
    }
}

/// The numbers that a directory under `/proc` lists: those of processes, threads or descriptors.
pub fn ids_in(dir: &str) -> impl Iterator<Item = u32> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Ends `root`, unless it is this process, and all below it. They get SIGTERM, and SIGKILL after a grace period.
pub fn end(root: u32) {
    let started = Instant::now();
    let mut signalled = Vec::new();
    while started.elapsed() < GRACE * 2 {
        let members = live_members(root, &signalled);
        if members.is_empty() {
            return;
        }
        let overdue = started.elapsed() > GRACE;
        for id in members {
            if (overdue || !signalled.contains(&id))
                && let Some(pid) = Pid::from_raw(id as i32)
            {
                // The process may have ended meanwhile, or belong to another user.
                let _ = kill_process(pid, if overdue { Signal::KILL } else { Signal::TERM });
                signalled.push(id);
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Ends the orphans that this process has adopted from the command whose output went to `pipe`.
pub fn end_orphans_writing_to(pipe: &Path) {
    let is_adopted =
        |id: &u32| LiveProcess::of(id).is_some_and(|it| it.parent == std::process::id());
    let writes =
        |id: &u32| std::fs::read_link(format!("/proc/{id}/fd/1")).is_ok_and(|to| to == pipe);
    ids_in("/proc").filter(is_adopted).filter(writes).for_each(end);
}

/// `known` holds earlier members, which leave the tree when their parent dies.
fn live_members(root: u32, known: &[u32]) -> Vec<u32> {
    let parents: HashMap<u32, u32> =
        ids_in("/proc").filter_map(|id| Some((id, LiveProcess::of(id)?.parent))).collect();
    let is_member = |id: u32| {
        std::iter::successors(Some(id), |id| parents.get(id).copied())
            .take(parents.len())
            .any(|ancestor| ancestor == root || known.contains(&ancestor))
    };
    parents.keys().copied().filter(|&id| id != std::process::id() && is_member(id)).collect()
}
