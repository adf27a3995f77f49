//! ccache or sccache in front of the compilers.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cmake::CmakeOptions;
use crate::exec::Executor;
use crate::{host, paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompilerCache {
    pub program: &'static str,
}

pub const LAUNCHER_VARIABLES: [&str; 2] =
    ["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"];

impl CompilerCache {
    pub fn find(turned_off: bool) -> Option<CompilerCache> {
        CompilerCache::find_with(turned_off, host::find)
    }

    pub fn find_with(
        turned_off: bool,
        find: impl Fn(&str) -> Option<PathBuf>,
    ) -> Option<CompilerCache> {
        ["ccache", "sccache"]
            .into_iter()
            .find(|program| !turned_off && find(program).is_some())
            .map(|program| CompilerCache { program })
    }

    pub fn define_launchers(self, options: &mut CmakeOptions) {
        // A launcher in the environment, such as distcc, is the user's choice.
        for name in LAUNCHER_VARIABLES.into_iter().filter(|name| paths::variable(name).is_none()) {
            options.text(name, self.program);
        }
    }

    /// Keeps apart the objects of toolchains that the cache cannot tell apart by itself.
    pub fn separated_by(self, toolchain: &str) -> (&'static str, String) {
        let name = if self.program == "ccache" {
            "CCACHE_NAMESPACE"
        } else {
            "SCCACHE_C_CUSTOM_CACHE_BUSTER"
        };
        (name, format!("{}xtask-{toolchain}", paths::variable(name).unwrap_or_default()))
    }
}

/// Counts one build's hits and misses.
pub enum HitCounter {
    /// ccache notes each compile in this file, so other builds do not count.
    Log(PathBuf),
    /// sccache has only its server's totals, which were these at the start.
    Server([u64; 2]),
}

impl HitCounter {
    pub fn start(exec: &Executor, dir: &Path, uses_sccache: bool) -> Result<HitCounter> {
        if uses_sccache {
            return Ok(HitCounter::Server(server_totals(exec)));
        }
        let log = dir.join(".xtask-ccache.log");
        exec.discard(&log).map(|()| HitCounter::Log(log))
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        match self {
            HitCounter::Log(log) if paths::variable("CCACHE_STATSLOG").is_none() => {
                vec![("CCACHE_STATSLOG", log.display().to_string())]
            }
            _ => Vec::new(),
        }
    }

    /// `None` when nothing went through a cache.
    pub fn finish(self, exec: &Executor) -> Result<Option<String>> {
        let [hits, misses] = match self {
            HitCounter::Log(log) => {
                let text = paths::text_of(&log);
                exec.discard(&log)?;
                [&["direct_cache_hit", "preprocessed_cache_hit"][..], &["cache_miss"]]
                    .map(|names| text.lines().filter(|line| names.contains(line)).count() as u64)
            }
            HitCounter::Server(before) => {
                let after = server_totals(exec);
                [0, 1].map(|at| after[at].saturating_sub(before[at]))
            }
        };
        Ok((hits * 100)
            .checked_div(hits + misses)
            .map(|rate| format!("{rate}% hits ({hits} of {})", hits + misses)))
    }
}

fn server_totals(exec: &Executor) -> [u64; 2] {
    let said = exec.ask(cmd!("sccache --show-stats --stats-format=json")).unwrap_or_default();
    let totals: serde_json::Value = serde_json::from_str(&said).unwrap_or_default();
    ["cache_hits", "cache_misses"].map(|name| {
        totals["stats"][name]["counts"]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(_, count)| count.as_u64())
            .sum()
    })
}
