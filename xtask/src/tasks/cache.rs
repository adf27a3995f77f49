//! `cache`: what this tool keeps under `XDG_CACHE_HOME`, and deleting it.

use anyhow::Result;
use serde_json::json;

use crate::base::dirs;
use crate::base::format::{size, table};
use crate::exec::Executor;
use crate::tasks::rocfft::perf::cached::Cached;

const EXAMPLES: &str = "\
Examples:
  cargo xtask cache
  cargo xtask cache prune --older-than 30";

/// Show the size of this tool's caches, or prune them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the caches with their sizes [default]
    #[command(visible_alias = "list", after_help = EXAMPLES)]
    Show,
    /// Delete the caches that no run is using; this loses only speed
    #[command(after_help = EXAMPLES)]
    Prune {
        /// Only those that have not been used for this many days
        #[arg(long, value_name = "DAYS", default_value_t = 0)]
        older_than: u64,
    },
}

struct Entry {
    cached: Cached,
    purpose: String,
    bytes: u64,
    idle_days: u64,
}

fn entries() -> Vec<Entry> {
    let describe = |cached: Cached| {
        let idle = cached.dir.metadata().ok().and_then(|dir| dir.modified().ok()?.elapsed().ok());
        Entry {
            purpose: cached.purpose(),
            bytes: fs_extra::dir::get_size(&cached.dir).unwrap_or(0),
            idle_days: idle.map_or(0, |idle| idle.as_secs() / 86400),
            cached,
        }
    };
    Cached::all().into_iter().map(describe).collect()
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    match options.action {
        None | Some(Action::Show) => show(exec),
        Some(Action::Prune { older_than }) => prune(exec, older_than)?,
    }
    Ok(())
}

fn show(exec: &Executor) {
    let entries = entries();
    let total = entries.iter().map(|entry| entry.bytes).sum();
    let mut rows: Vec<_> = entries
        .iter()
        .map(|entry| {
            vec![
                size(entry.bytes),
                entry.purpose.clone(),
                format!("used {} days ago", entry.idle_days),
            ]
        })
        .collect();
    rows.push(vec![size(total), format!("in all, in {}", dirs::cache_dir().display())]);
    let data = entries.iter().map(|Entry { cached, purpose, bytes, idle_days }| {
        json!({"path": cached.dir.to_string_lossy(), "purpose": purpose, "bytes": bytes, "idle_days": idle_days})
    });
    exec.report.result(&table(&rows), &json!({"caches": data.collect::<Vec<_>>(), "bytes": total}));
}

fn prune(exec: &Executor, older_than: u64) -> Result<()> {
    let mut freed = 0;
    for entry in entries().into_iter().filter(|entry| entry.idle_days >= older_than) {
        let Some(claim) = entry.cached.claim(exec)? else {
            exec.report.note(format!("kept, because a run is using it: {}", entry.purpose));
            continue;
        };
        entry.cached.delete(exec, claim)?;
        freed += entry.bytes;
    }
    let verb = if exec.is_dry_run() { "# would free" } else { "freed" };
    exec.report.result(&format!("{verb} {}\n", size(freed)), &json!({"freed_bytes": freed}));
    Ok(())
}
