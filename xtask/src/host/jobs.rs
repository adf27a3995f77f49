//! How many compilers this machine can run at once.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;

use crate::base::files::read_best_effort;
use crate::base::format::size;
use crate::base::variables::variable;
use crate::exec::Executor;

/// This is a guess, since nobody has published what one HIP compile of these libraries needs.
const DEFAULT_GIB_PER_JOB: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jobs(pub usize);

impl FromStr for Jobs {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let jobs = text.trim().parse().ok().filter(|jobs| (1..=i32::MAX as usize).contains(jobs));
        jobs.map(Jobs).ok_or_else(|| "give a whole number from 1 up, as in -j 8".to_owned())
    }
}

impl fmt::Display for Jobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The cores that CPU affinity and the cgroup's quota leave to this process.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// `explicit` if given; otherwise what fits, with a note when that is less than the machine's cores.
pub fn compile_jobs(exec: &Executor, explicit: Option<Jobs>) -> Result<Jobs> {
    if let Some(jobs) = explicit {
        return Ok(jobs);
    }
    // SAFETY: `sysconf` takes no pointers.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
    let (jobs, reason) = fitting_jobs()?;
    if jobs < online {
        exec.report.note(format!("jobs lowered from {online} to {jobs}: {reason}; -j overrides"));
    }
    Ok(Jobs(jobs))
}

/// How many compilers fit this machine, and what sets that limit.
pub fn fitting_jobs() -> Result<(usize, String)> {
    let (cores, per_job) = (usable_cores(), memory_per_job()?);
    Ok(match available_memory() {
        Some(memory) if memory / per_job < cores as u64 => {
            let (all, each) = (size(memory), size(per_job));
            let reason = format!(
                "{all} of memory is available, and XTASK_GIB_PER_JOB allows {each} for each"
            );
            ((memory / per_job).max(1) as usize, reason)
        }
        _ => (cores, "CPU affinity or a cgroup quota limits this process".to_owned()),
    })
}

fn memory_per_job() -> Result<u64> {
    let gib = match variable("XTASK_GIB_PER_JOB") {
        None => DEFAULT_GIB_PER_JOB,
        Some(text) => match text.trim().replace(',', ".").parse::<f64>() {
            Ok(gib) if gib >= 0.001 => gib,
            _ => {
                refuse!(
                    "XTASK_GIB_PER_JOB={text:?} is not an amount of memory";
                    "give a number of GiB, as in 1.5"
                )
            }
        },
    };
    Ok((gib * f64::from(1 << 30)) as u64)
}

/// The bytes of memory available, within the limits of this process's cgroup and of every cgroup above it.
pub fn available_memory() -> Option<u64> {
    memory_under(Path::new("/"))
}

fn memory_under(root: &Path) -> Option<u64> {
    let meminfo = read_best_effort(root.join("proc/meminfo"));
    let available = meminfo.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse::<u64>().ok()
    });
    let mut limits: Vec<u64> = available.map(|kib| kib * 1024).into_iter().collect();
    for membership in read_best_effort(root.join("proc/self/cgroup")).lines() {
        let (mount, file, group) = match membership.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let limit = |group: &Path| {
            read_best_effort(root.join(mount).join(group).join(file)).trim().parse::<u64>().ok()
        };
        limits.extend(Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit));
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::scratch::tree;

    const MEMINFO: (&str, &str) = ("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:    8 kB\n");

    #[test]
    fn the_tightest_limit_above_this_process_counts() {
        let v2 = [
            MEMINFO,
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.max", "4096\n"),
        ];
        assert_eq!(memory_under(tree(&v2).path()), Some(4096));
        let v1 = [
            MEMINFO,
            ("proc/self/cgroup", "4:memory:/docker/1\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "100\n"),
        ];
        assert_eq!(memory_under(tree(&v1).path()), Some(100));
        assert_eq!(memory_under(tree(&[MEMINFO]).path()), Some(8192));
    }
}
