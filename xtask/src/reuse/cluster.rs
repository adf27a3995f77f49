//! Getting other machines for a command's compiles, and checking that they see what this one does.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::Result;
use clap::Args;

use super::launcher::Fleet;
use crate::base::format::count;
use crate::base::paths;
use crate::base::text::{join, quote};
use crate::exec::Executor;
use crate::host::slurm::{self, Allocation};
use crate::host::{self, Jobs};

/// A line of a node's report has this, the node's name, the number of a question, and the answer.
const REPORT: &str = "xtask-node";
/// The check waits this many seconds for a free CPU on each node.
const PATIENCE: &str = "--immediate=30";

#[derive(Args, Clone, Default)]
pub struct ClusterFlags {
    /// Compile as Slurm job steps, in the current allocation or in a new one; -j limits them
    #[arg(long)]
    slurm: bool,
    /// Options for a new allocation, as sbatch spells them, split as a shell would; may be repeated
    #[arg(long, requires = "slurm", allow_hyphen_values = true, value_name = "OPTIONS")]
    sbatch: Vec<String>,
    /// Start each compile behind this command, which runs it on another machine; -j says how many at once
    #[arg(long, value_name = "COMMAND", conflicts_with = "slurm", requires = "jobs")]
    compile_prefix: Option<String>,
}

impl ClusterFlags {
    pub fn are_given(&self) -> bool {
        self.slurm || self.compile_prefix.is_some()
    }
}

/// What each node must see as this machine does.
pub struct Places<'a> {
    pub checkout: &'a Path,
    pub build_dir: &'a Path,
    pub compiler: &'a Path,
}

pub struct Cluster {
    pub(super) fleet: Fleet,
    allocation: Option<Allocation>,
    _locks: tempfile::TempDir,
}

/// A library and its dependencies share one allocation, or each could wait for the other's.
static IN_USE: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());

impl Cluster {
    /// Gives `None` if no other machine is wanted, and in a dry run that has none yet.
    pub fn open(
        exec: &Executor,
        flags: &ClusterFlags,
        jobs: Option<Jobs>,
        places: &Places,
    ) -> Result<Option<Arc<Cluster>>> {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let cluster = match in_use.upgrade() {
            None if flags.are_given() => Cluster::new(exec, flags, jobs)?.map(Arc::new),
            shared => shared,
        };
        if let Some(cluster) = cluster.as_ref().filter(|_| !exec.is_dry_run()) {
            *in_use = Arc::downgrade(cluster);
            cluster.require_the_same(exec, places)?;
        }
        Ok(cluster)
    }

    fn new(exec: &Executor, flags: &ClusterFlags, jobs: Option<Jobs>) -> Result<Option<Cluster>> {
        let (limit, local_slots) =
            (jobs.map_or(usize::MAX, |jobs| jobs.0), host::fitting_jobs()?.0);
        let (prefix, slots, allocation) = match &flags.compile_prefix {
            Some(typed) => (words_of_prefix(typed)?, limit, None),
            None => match Allocation::get(exec, &slurm::options(&flags.sbatch)?, jobs)? {
                Some(job) => (job.step(1), job.cpus.min(limit), Some(job)),
                None => return Ok(None),
            },
        };
        if let Some(Allocation { id, nodes, .. }) = &allocation {
            let (slots, nodes) = (count(slots, "compile"), count(*nodes, "node"));
            exec.report.fact("Slurm", format!("job {id}, {slots} at once on {nodes}"));
        }
        let locks = exec.scratch_dir(&[])?;
        let fleet = Fleet { prefix, slots, local_slots, locks: locks.path().to_owned() };
        Ok(Some(Cluster { fleet, allocation, _locks: locks }))
    }

    /// The build tool's job count. While the fleet is full, this machine prepares the next compiles.
    pub fn jobs(&self) -> Jobs {
        Jobs(self.fleet.slots.saturating_add(self.fleet.local_slots).min(i32::MAX as usize))
    }

    pub(super) fn cancel_steps(&self, exec: &Executor) {
        let cancel = |job: &Allocation| exec.despite_interruption(|| job.cancel_steps(exec));
        // A job that has ended has no steps either.
        let _ = self.allocation.as_ref().map(cancel);
    }

    fn require_the_same(&self, exec: &Executor, places: &Places) -> Result<()> {
        let questions = questions(places)?;
        let ask = |(number, (_, command)): (usize, &(String, String))| {
            format!(
                "echo {REPORT} \"${{SLURMD_NODENAME:-$(uname -n)}}\" {number} \"$({{ {command}; }} 2>/dev/null | cksum)\"\n"
            )
        };
        let script: String = questions.iter().enumerate().map(ask).collect();
        let scratch = exec.scratch_dir(&[("questions", &script)])?;
        let answers = |prefix: &[String]| {
            let mut command = cmd!("env {prefix...} sh");
            command.stdin(std::fs::File::open(scratch.path().join("questions"))?);
            exec.probe(command)
        };
        let (prefix, nodes) = match &self.allocation {
            Some(job) => ([job.step(job.nodes), vec![PATIENCE.to_owned()]].concat(), job.nodes),
            None => (self.fleet.prefix.clone(), 1),
        };
        let (own, theirs) = (answers(&[])?, answers(&prefix)?);
        let (own, reports) = (parse(&own.stdout), parse(&theirs.stdout));
        if reports.len() < nodes * questions.len() {
            let cure = match self.allocation {
                Some(_) => {
                    "start the build in the shell of salloc or sbatch, where no step holds the job's CPUs"
                }
                None => {
                    "--compile-prefix must run the command that follows it, and pass on its input and output"
                }
            };
            let said = theirs.stderr.lines().next().unwrap_or("nothing came back");
            refuse!("a command could not be run on the other machines: {said}"; "{cure}");
        }
        let mut faults = BTreeMap::<usize, Vec<&str>>::new();
        for (node, question, answer) in reports {
            if !own.iter().any(|own| (own.1, own.2) == (question, answer)) {
                faults.entry(question).or_default().push(node);
            }
        }
        if let Some((question, mut nodes)) = faults.pop_first() {
            nodes.sort_unstable();
            let (what, nodes) = (questions.get(question).map_or("", |it| &it.0), join(nodes, ","));
            let or_else =
                self.allocation.as_ref().map(|_| format!(", or add --sbatch --exclude={nodes}"));
            refuse!(
                "{what} is missing or is another on {nodes}";
                "every machine needs it at the same path; share or install it{}", or_else.unwrap_or_default()
            );
        }
        Ok(())
    }
}

fn words_of_prefix(typed: &str) -> Result<Vec<String>> {
    let Some(words) = shlex::split(&typed.replace('\r', " ")).filter(|words| !words.is_empty())
    else {
        refuse!("--compile-prefix is empty, or a quote in it is not closed"; "give a command, as in 'ssh builder'");
    };
    // The compiles start it from other directories.
    let program = paths::absolute(host::require(&words[0])?).to_string_lossy().into_owned();
    Ok([&[program], &words[1..]].concat())
}

/// What each question is about, and the shell command that answers it.
fn questions(places: &Places) -> Result<Vec<(String, String)>> {
    // A directory of the same name on a node's own disk has another inode.
    let directory = |what: &str, dir: &Path| {
        let existing = dir.ancestors().find(|dir| dir.exists()).unwrap_or(dir);
        (format!("{what} {}", existing.display()), format!("stat -Lc %i {}", quote(existing)))
    };
    let (tool, compiler) = (std::env::current_exe()?, quote(places.compiler));
    Ok(vec![
        directory("the checkout", places.checkout),
        directory("the build's directory", places.build_dir),
        (
            format!("the compiler {compiler}"),
            format!("cat {compiler}; {compiler} --version </dev/null"),
        ),
        (format!("this tool, {},", tool.display()), format!("cat {}", quote(&tool))),
    ])
}

/// The node, the question and the answer of each line that is a report.
fn parse(printed: &str) -> Vec<(&str, usize, &str)> {
    let reports = printed.lines().filter_map(|line| {
        let (node, rest) = line.strip_prefix(REPORT)?.trim().split_once(' ')?;
        let (question, answer) = rest.split_once(' ')?;
        Some((node, question.parse().ok()?, answer))
    });
    reports.collect()
}
