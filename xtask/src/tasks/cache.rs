//! `cache`: what this tool keeps under `XDG_CACHE_HOME`, and deleting it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::base::bucket::{Bucket, address_file_in, use_lock_of};
use crate::base::format::{size, table};
use crate::base::{dirs, files, paths};
use crate::exec::{Executor, Ours};
use crate::tasks::rocfft::library::ROCFFT;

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

/// A directory that is shown and pruned as one.
struct CachedDir {
    path: PathBuf,
    purpose: String,
    bytes: u64,
    idle_days: u64,
}

impl CachedDir {
    fn at(path: PathBuf) -> CachedDir {
        let idle = path.metadata().ok().and_then(|dir| dir.modified().ok()?.elapsed().ok());
        CachedDir {
            purpose: purpose_of(&path),
            bytes: fs_extra::dir::get_size(&path).unwrap_or(0),
            idle_days: idle.map_or(0, |idle| idle.as_secs() / 86400),
            path,
        }
    }

    /// The buckets of other releases are included. What lies behind a link may be anybody's, and is left out.
    fn all() -> Vec<CachedDir> {
        let repositories = Bucket::Repositories(ROCFFT.project).dir();
        let mut found = files::matching(&repositories, "*");
        found.extend(files::matching(&dirs::cache_dir(), "*"));
        found.retain(|dir| *dir != repositories && *dir != Bucket::Locks.dir());
        found.retain(|dir| dir.is_dir() && paths::resolve(dir) == *dir);
        found.into_iter().map(CachedDir::at).collect()
    }
}

fn purpose_of(dir: &Path) -> String {
    if dir == Bucket::Results.dir() {
        return "objects, GPU links, hipify and rocFFT's kernels".to_owned();
    }
    let address = files::read_best_effort(address_file_in(dir));
    if dir.starts_with(Bucket::Repositories(ROCFFT.project).dir()) && !address.is_empty() {
        return format!("{} from {address}", ROCFFT.name);
    }
    dir.strip_prefix(dirs::cache_dir()).unwrap_or(dir).display().to_string()
}

pub fn run(options: &Options, exec: &Executor) -> Result<()> {
    match options.action {
        None | Some(Action::Show) => show(exec),
        Some(Action::Prune { older_than }) => prune(exec, older_than)?,
    }
    Ok(())
}

fn show(exec: &Executor) {
    let entries = CachedDir::all();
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
    let data = entries.iter().map(|CachedDir { path, purpose, bytes, idle_days }| {
        json!({"path": path.to_string_lossy(), "purpose": purpose, "bytes": bytes, "idle_days": idle_days})
    });
    exec.report.result(&table(&rows), &json!({"caches": data.collect::<Vec<_>>(), "bytes": total}));
}

fn prune(exec: &Executor, older_than: u64) -> Result<()> {
    let mut freed = 0;
    for entry in CachedDir::all().into_iter().filter(|entry| entry.idle_days >= older_than) {
        let Some(_lock) = exec.try_lock(&use_lock_of(&entry.path))? else {
            exec.report.note(format!("kept, because a run is using it: {}", entry.purpose));
            continue;
        };
        // The address file goes first, so that a half-deleted clone is made anew and not reused.
        exec.discard(&address_file_in(&entry.path), Ours::Cached)?;
        exec.delete(&entry.path, Ours::Cached)?;
        freed += entry.bytes;
    }
    let verb = if exec.is_dry_run() { "# would free" } else { "freed" };
    exec.report.result(&format!("{verb} {}\n", size(freed)), &json!({"freed_bytes": freed}));
    Ok(())
}
