//! `cache`: what this tool keeps under `XDG_CACHE_HOME`, and deleting it.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::base::format::{size, table};
use crate::base::{dirs, files};
use crate::exec::Executor;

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
    dir: PathBuf,
    purpose: String,
    bytes: u64,
    idle_days: u64,
}

fn entries() -> Vec<Entry> {
    let describe = |dir: PathBuf| Entry {
        purpose: match files::text_of(dir.join("address")) {
            address if address.is_empty() => {
                dir.strip_prefix(dirs::cache_dir()).unwrap_or(&dir).display().to_string()
            }
            address => format!("rocFFT from {address}"),
        },
        bytes: fs_extra::dir::get_size(&dir).unwrap_or(0),
        idle_days: dir
            .metadata()
            .ok()
            .and_then(|dir| dir.modified().ok()?.elapsed().ok())
            .map_or(0, |idle| idle.as_secs() / 86400),
        dir,
    };
    let dirs = ["rocfft/*", "rocfft-destinations"]
        .iter()
        .flat_map(|pattern| files::matching(&dirs::cache_dir(), pattern));
    dirs.filter(|dir| dir.is_dir()).map(describe).collect()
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
    let data = entries.iter().map(|entry| json!({"path": entry.dir.to_string_lossy(), "purpose": entry.purpose, "bytes": entry.bytes, "idle_days": entry.idle_days}));
    exec.report.result(&table(&rows), &json!({"caches": data.collect::<Vec<_>>(), "bytes": total}));
    if crate::host::find("ccache").is_some() {
        exec.report.note("ccache's own store is shared with other builds; `ccache -s` shows it and `ccache -C` empties it");
    }
}

fn prune(exec: &Executor, older_than: u64) -> Result<()> {
    let mut freed = 0;
    for entry in entries().into_iter().filter(|entry| entry.idle_days >= older_than) {
        let Some(_lock) = exec.try_lock(&entry.dir.with_extension("lock"))? else {
            exec.report.note(format!("kept, because a run is using it: {}", entry.purpose));
            continue;
        };
        // Without this file, whatever a killed prune leaves is started afresh.
        exec.discard(&entry.dir.join("address"))?;
        exec.delete(&entry.dir)?;
        freed += entry.bytes;
    }
    let verb = if exec.is_dry_run() { "# would free" } else { "freed" };
    exec.report.result(&format!("{verb} {}\n", size(freed)), &json!({"freed_bytes": freed}));
    Ok(())
}
