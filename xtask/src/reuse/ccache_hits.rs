//! Counting what ccache has served to a project that runs it by itself.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files;
use crate::base::variables::variable;
use crate::exec::{Executor, Ours, Variables};

/// ccache logs a hit under one of these names.
const HITS: [&str; 2] = ["direct_cache_hit", "preprocessed_cache_hit"];

/// Holds the file in which ccache notes each compile, so that other builds do not count.
pub struct HitCounter(PathBuf);

impl HitCounter {
    pub fn start(exec: &Executor, dir: &Path) -> Result<HitCounter> {
        let log = dir.join(".xtask-ccache.log");
        exec.discard(&log, Ours::Named).map(|()| HitCounter(log))
    }

    pub fn variables(&self) -> Variables {
        let mut variables = Variables::default();
        if variable("CCACHE_STATSLOG").is_none() {
            variables.set("CCACHE_STATSLOG", &self.0);
        }
        variables
    }

    /// Gives the hit rate in words, or `None` if nothing went through ccache.
    pub fn finish(self, exec: &Executor) -> Result<Option<String>> {
        let text = files::read_or_empty(&self.0)?;
        exec.discard(&self.0, Ours::Named)?;
        // Each call has a heading, also one that ccache could not cache.
        let calls = text.lines().filter(|line| line.starts_with('#')).count();
        Ok(hit_rate(text.lines().filter(|line| HITS.contains(line)).count(), calls))
    }
}

pub fn hit_rate(hits: usize, compiles: usize) -> Option<String> {
    let rate = (hits * 100).checked_div(compiles)?;
    Some(format!("{rate}% hits ({hits} of {compiles}), counting only compiles"))
}
