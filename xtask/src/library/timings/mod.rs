//! Where a build's time went, from Ninja's own log and the compiler cache's counts.

mod chain;
mod log;
mod timeline;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use self::log::Edge;
use crate::base::files;
use crate::base::format::{count, duration};
use crate::base::text::join;
use crate::exec::{Executor, Variables};
use crate::host;
use crate::library::Toolchain;
use crate::reuse::ccache_hits::HitCounter;
use crate::reuse::launcher::journal::cpu_seconds;

const SLOWEST_SHOWN: usize = 3;

/// One build to watch.
pub struct TimedBuild<'a> {
    /// The name tells this build from the run's others. It is empty if there is only one.
    pub name: &'a str,
    /// Where Ninja's log may be, under `dir`, as glob patterns.
    pub logs: &'a [&'a str],
    pub dir: &'a Path,
    pub ninja: &'a Path,
    pub targets: &'a [String],
    pub toolchain: &'a Toolchain,
}

#[derive(Default)]
struct Profile {
    edges: Vec<Edge>,
    /// Indices into `edges`, from first to last.
    chain: Vec<usize>,
    facts: Vec<(&'static str, String)>,
}

impl TimedBuild<'_> {
    /// `build` must pass the variables that it is given on to the compilers.
    pub fn run(&self, exec: &Executor, build: impl FnOnce(&Variables) -> Result<()>) -> Result<()> {
        if exec.is_dry_run() {
            return build(&Variables::default());
        }
        let earlier: Vec<String> = self.log_files().iter().map(files::read_best_effort).collect();
        let counter = if self.toolchain.is_left_to_project {
            Some(HitCounter::start(exec, self.dir)?)
        } else {
            None
        };
        let (started, cpu_before) = (Instant::now(), cpu_seconds());
        let built = build(&counter.as_ref().map(HitCounter::variables).unwrap_or_default());
        let busy = (cpu_seconds() - cpu_before) / started.elapsed().as_secs_f64();
        // A failed build gets its timings too, and an error in them never hides the build's.
        if let Err(error) = self.report(exec, &earlier, counter, busy) {
            exec.check_interruption()?;
            match self.toolchain.timings_dir {
                Some(_) => exec.report.lose(&error.context("no timings")),
                None => exec.report.warn(format!("no timings: {error:#}")),
            }
        }
        built
    }

    fn log_files(&self) -> Vec<PathBuf> {
        self.logs.iter().flat_map(|pattern| files::matching(self.dir, pattern)).collect()
    }

    fn report(
        &self,
        exec: &Executor,
        earlier: &[String],
        counter: Option<HitCounter>,
        busy_cores: f64,
    ) -> Result<()> {
        let hits = counter.map_or(Ok(None), |counter| counter.finish(exec))?;
        let earlier: HashSet<_> = earlier.iter().flat_map(|text| log::entries(text)).collect();
        // An external project has a log of its own, and that is where the work is.
        let logs = self
            .log_files()
            .into_iter()
            .map(|file| (log::new_edges(&files::read_best_effort(&file), &earlier), file));
        let mut profile = Profile::default();
        if let Some((edges, file)) = logs.max_by_key(|(edges, _)| edges.len())
            && edges.iter().any(Edge::is_work)
        {
            let (ninja, dir) = (self.ninja, file.parent().unwrap_or(self.dir));
            let targets = if dir == self.dir { self.targets } else { &[] };
            let graph = || exec.read(cmd!("{ninja} -C {dir} -t graph {targets...}"));
            // An idle build may still have one edge, such as RCCL's version check, and that needs no graph.
            profile.chain =
                if edges.len() == 1 { vec![0] } else { chain::longest(&graph()?, &edges) };
            profile.edges = edges;
            profile.describe(busy_cores);
        }
        profile.facts.extend(hits.map(|hits| ("compiler cache", hits)));
        for (label, value) in &profile.facts {
            exec.report.fact(format!("{} {label}", self.name).trim(), value);
        }
        match &self.toolchain.timings_dir {
            Some(_) if profile.edges.is_empty() => {
                exec.report.note("there is no timeline: that needs Ninja, and something to build")
            }
            Some(dir) => self.write(exec, &crate::base::paths::absolute(dir), &profile)?,
            None => {}
        }
        Ok(())
    }

    fn write(&self, exec: &Executor, dir: &Path, profile: &Profile) -> Result<()> {
        let name = if self.name.is_empty() { "build" } else { self.name };
        let file = |extension: &str| dir.join(format!("{}.{extension}", name.replace('/', "%2F")));
        let title = format!("Where the time went: {name}");
        exec.write(&file("html"), timeline::page(&title, profile))?;
        exec.write(&file("trace.json"), timeline::trace(profile))?;
        exec.report.fact(format!("{} timeline", self.name).trim(), file("html").display());
        Ok(())
    }
}

impl Profile {
    fn slowest(&self) -> Vec<&Edge> {
        let mut edges: Vec<&Edge> = self.edges.iter().collect();
        edges.sort_by_key(|edge| std::cmp::Reverse(edge.milliseconds()));
        edges
    }

    /// In milliseconds.
    fn span(&self) -> u64 {
        self.edges.iter().map(|edge| edge.end).max().unwrap_or(0).max(1)
    }

    fn describe(&mut self, busy_cores: f64) {
        let timed = |edge: &Edge| format!("{} {}", edge.short_name(), duration(edge.seconds()));
        let slowest = join(
            self.slowest().into_iter().filter(|edge| edge.is_work()).take(SLOWEST_SHOWN).map(timed),
            ", ",
        );
        let chain: Vec<&Edge> = self.chain.iter().map(|index| &self.edges[*index]).collect();
        let mut links: Vec<String> = chain.iter().map(|edge| edge.short_name()).collect();
        if links.len() > 4 {
            links.splice(2..links.len() - 2, ["...".to_owned()]);
        }
        let span = self.span() as f64 / 1000.0;
        let (length, cores) =
            (chain.iter().map(|edge| edge.seconds()).sum::<f64>().abs(), host::usable_cores());
        let at_once = self.edges.iter().map(Edge::seconds).sum::<f64>() / span;
        let chain = format!("{} of {}: {}", duration(length), duration(span), join(links, " > "));
        let (busy, cores) = ((100.0 * busy_cores / cores as f64).min(100.0), count(cores, "core"));
        let cores = format!("{busy:.0}% busy on {cores}, {at_once:.1} jobs at once on average");
        self.facts = vec![("slowest", slowest), ("longest chain", chain), ("cores", cores)];
    }
}
