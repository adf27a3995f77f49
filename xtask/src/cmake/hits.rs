//! Counting what the compiler cache has served.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::CmakeOptions;
use crate::base::files;
use crate::base::variables::variable;
use crate::exec::steps::CCACHE_HITS;
use crate::exec::{Executor, Ours};

#[derive(Clone, Copy)]
pub struct Counts {
    hits: u64,
    misses: u64,
}

/// Counts one build's hits and misses.
pub enum HitCounter {
    /// ccache notes each compile in this file, so other builds do not count.
    Log(PathBuf),
    /// sccache has only its server's totals, which were these at the start.
    Server(Option<Counts>),
}

impl HitCounter {
    pub fn start(exec: &Executor, dir: &Path, options: &CmakeOptions) -> Result<HitCounter> {
        if options.value("CMAKE_CXX_COMPILER_LAUNCHER") == Some("sccache") {
            return server_totals(exec).map(HitCounter::Server);
        }
        let log = dir.join(".xtask-ccache.log");
        exec.discard(&log, Ours::Named).map(|()| HitCounter::Log(log))
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        match self {
            HitCounter::Log(log) if variable("CCACHE_STATSLOG").is_none() => {
                vec![("CCACHE_STATSLOG", log.display().to_string())]
            }
            _ => Vec::new(),
        }
    }

    /// `None` when nothing went through a cache.
    pub fn finish(self, exec: &Executor) -> Result<Option<String>> {
        let Counts { hits, misses } = match self {
            HitCounter::Log(log) => {
                let text = files::read_or_empty(&log)?;
                exec.discard(&log, Ours::Named)?;
                let hits = text.lines().filter(|line| CCACHE_HITS.contains(line)).count() as u64;
                // Each call has a heading, also one that ccache could not cache.
                let calls = text.lines().filter(|line| line.starts_with('#')).count() as u64;
                Counts { hits, misses: calls.saturating_sub(hits) }
            }
            HitCounter::Server(before) => {
                let Some((before, after)) = before.zip(server_totals(exec)?) else {
                    return Ok(None);
                };
                Counts {
                    hits: after.hits.saturating_sub(before.hits),
                    misses: after.misses.saturating_sub(before.misses),
                }
            }
        };
        Ok((hits * 100).checked_div(hits + misses).map(|rate| {
            format!("{rate}% hits ({hits} of {}), counting only compiles", hits + misses)
        }))
    }
}

/// `None` if the server does not tell, which is no reason to stop a build.
fn server_totals(exec: &Executor) -> Result<Option<Counts>> {
    let said = exec.try_read(cmd!("sccache --show-stats --stats-format=json"))?;
    let Some(totals) =
        said.ok().and_then(|said| serde_json::from_str::<serde_json::Value>(&said).ok())
    else {
        return Ok(None);
    };
    let sum = |name: &str| {
        let by_language = totals["stats"][name]["counts"].as_object().into_iter().flatten();
        by_language.filter_map(|(_, count)| count.as_u64()).sum()
    };
    Ok(Some(Counts { hits: sum("cache_hits"), misses: sum("cache_misses") }))
}
