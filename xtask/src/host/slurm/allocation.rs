//! A job in which commands run as steps: the one that this process is in, or one that it asks for.

use std::time::SystemTime;

use anyhow::{Context, Result};

use super::queries::unfiltered;
use crate::base::fingerprint::fingerprint;
use crate::base::variables::variable;
use crate::exec::{Executor, Holder};
use crate::host::{self, Jobs};

/// Unless told a size, a build asks for the idle CPUs of its partition, up to this many.
const MOST_CPUS_UNASKED: usize = 64;
/// Prefixes of the options that say how large a job is.
const SIZES: [&str; 7] =
    ["-n", "--ntasks", "-N", "--nodes", "-c", "--cpus-per-task", "--exclusive"];
/// Any other of Slurm's variables describes the job or step around this process, and would shape our steps.
const NEEDED_VARIABLES: [&str; 3] = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"];
const GRANTED: &str = "granted";
/// This script gets a job's name and the command that asks for it, and cancels the job however it ends itself.
/// `salloc` could hold the job too, but that of Slurm 22 spins for ever once its job is revoked.
const HOLD: &str = r#"trap 'trap "" HUP INT TERM; scancel --name="$0"' EXIT; trap exit HUP INT TERM; "$@" & wait $! || exit; echo granted; read -r _"#;

pub struct Allocation {
    pub id: String,
    pub cpus: usize,
    pub nodes: usize,
    _holder: Option<Holder>,
}

impl Allocation {
    /// `options` are for `salloc`. A dry run that would have to ask gives `None`.
    pub fn get(
        exec: &Executor,
        options: &[String],
        jobs: Option<Jobs>,
    ) -> Result<Option<Allocation>> {
        host::require_all(&["srun", "salloc", "squeue", "scancel"])?;
        let (id, holder) = match variable("SLURM_JOB_ID").filter(|_| options.is_empty()) {
            Some(id) => (id, None),
            None => match ask_for_one(exec, options, jobs)? {
                Some((holder, id)) => (id, Some(holder)),
                None => return Ok(None),
            },
        };
        let query =
            cmd!("squeue --noheader --all --states=running --jobs {id} --format '%A %C %D'");
        let answer = exec.probe(unfiltered(query))?;
        // The first task of an array has the number of the whole array.
        let size = answer.stdout.lines().find_map(|line| {
            let (cpus, nodes) = line.strip_prefix(&format!("{id} "))?.split_once(' ')?;
            Some((cpus.parse().ok()?, nodes.parse().ok()?))
        });
        let Some((cpus, nodes)) = size else {
            refuse!(
                "Slurm has no running job {id}: {}", answer.stderr.lines().next().unwrap_or("it has ended");
                "unset SLURM_JOB_ID, and a new one is asked for"
            );
        };
        Ok(Some(Allocation { id, cpus, nodes, _holder: holder }))
    }

    fn step_name() -> String {
        format!("xtask-{}-{}", host::name(), std::process::id())
    }

    /// The words that start a command on one CPU of each of this many nodes.
    pub fn step(&self, nodes: usize) -> Vec<String> {
        let mut words = vec!["env".to_owned()];
        for (name, _) in std::env::vars_os() {
            let name = name.to_string_lossy();
            let is_slurms = name.starts_with("SLURM_") || name.starts_with("SRUN_");
            if is_slurms && !NEEDED_VARIABLES.contains(&&*name) {
                words.extend(["-u".to_owned(), name.into_owned()]);
            }
        }
        let (id, name) = (&self.id, Allocation::step_name());
        // A step would otherwise keep the node's memory and GPUs from the other steps.
        let srun = format!(
            "srun --jobid={id} --job-name={name} --nodes={nodes} --ntasks={nodes} --cpus-per-task=1 --exact \
             --mem=0 --gres=none --mpi=none --quit-on-interrupt --quiet"
        );
        words.extend(srun.split(' ').map(str::to_owned));
        words
    }

    /// Ends the steps that have outlived their `srun`.
    pub fn cancel_steps(&self, exec: &Executor) -> Result<()> {
        let id = &self.id;
        let query = cmd!("squeue --noheader --all --steps --jobs {id} --format '%i %j'");
        let (listed, name) =
            (exec.read(unfiltered(query))?, format!(" {}", Allocation::step_name()));
        let steps = Vec::from_iter(listed.lines().filter_map(|line| line.strip_suffix(&name)));
        if steps.is_empty() {
            Ok(())
        } else {
            exec.run(unfiltered(cmd!("scancel --quiet {steps...}")))
        }
    }
}

fn ask_for_one(
    exec: &Executor,
    options: &[String],
    jobs: Option<Jobs>,
) -> Result<Option<(Holder, String)>> {
    let has_size = options.iter().any(|word| SIZES.iter().any(|size| word.starts_with(size)));
    let size = match jobs {
        _ if has_size => None,
        Some(Jobs(jobs)) => Some(jobs),
        None => Some(idle_cpus(exec, options)?.clamp(1, MOST_CPUS_UNASKED)),
    };
    let size = size.map(|cpus| format!("--ntasks={cpus}"));
    let name = format!(
        "xtask-{}",
        fingerprint([Allocation::step_name(), format!("{:?}", SystemTime::now())])
    );
    // With `--no-kill` the job outlives the loss of a node.
    let command = cmd!(
        "sh -c {HOLD} {name} salloc --no-shell --no-kill {size...} {options...} --job-name={name}"
    );
    let Some(holder) =
        exec.hold(unfiltered(command), GRANTED).context("Slurm gave no allocation")?
    else {
        return Ok(None);
    };
    let id = exec.read(unfiltered(cmd!("squeue --noheader --all --name {name} --format %A")))?;
    Ok(Some((holder, id.trim().to_owned())))
}

fn idle_cpus(exec: &Executor, options: &[String]) -> Result<usize> {
    let listing = exec.read(unfiltered(cmd!("sinfo --noheader --format '%P %C'")))?;
    Ok(idle_in(&listing, options))
}

/// Each line has a partition, with a star if it is the default one, and its CPUs as allocated/idle/other/all.
fn idle_in(listing: &str, options: &[String]) -> usize {
    let mut words = options.iter().flat_map(|word| word.splitn(2, '='));
    let mut named = None;
    while let Some(word) = words.next() {
        named = match word {
            "-p" | "--partition" => words.next(),
            _ => word.strip_prefix("-p").or(named),
        };
    }
    let is_chosen = |partition: &str| match named {
        Some(names) => names.split(',').any(|name| name == partition.trim_end_matches('*')),
        None => partition.ends_with('*'),
    };
    let rows = listing.lines().filter_map(|line| line.split_once(' '));
    let chosen = rows.filter(|(partition, _)| is_chosen(partition));
    chosen.filter_map(|(_, cpus)| cpus.split('/').nth(1)?.parse().ok()).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_idle_cpus_are_those_of_the_partition_in_any_spelling() {
        for (options, idle) in [
            ("--time 5", 3),
            ("-p big", 90),
            ("-pbig --time 5", 90),
            ("--partition=small,big", 90),
            ("--partition small", 3),
            ("-p none", 0),
        ] {
            let options = Vec::from_iter(options.split(' ').map(str::to_owned));
            assert_eq!(idle_in("small* 1/3/0/4\nbig 10/90/0/100\n", &options), idle, "{options:?}");
        }
    }
}
