//! Asking CMake which files it was configured from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::files;
use crate::exec::Executor;

const API: &str = ".cmake/api/v1";
const QUERY: &str = "query/client-xtask/cmakeFiles-v1";

/// Leaves a query for CMake's file API, which the next run of CMake in `dir` answers.
pub fn ask(exec: &Executor, dir: &Path) -> Result<()> {
    if was_asked(dir) { Ok(()) } else { exec.write(&dir.join(API).join(QUERY), "") }
}

pub fn was_asked(dir: &Path) -> bool {
    dir.join(API).join(QUERY).exists()
}

/// The files outside the build directory that CMake lists as its inputs. There are none before CMake has run.
pub fn cmake_files(source: &Path, dir: &Path) -> Result<Vec<PathBuf>> {
    let replies = files::matching(&dir.join(API), "reply/cmakeFiles-v1-*.json");
    let Some(file) = replies.first() else { return Ok(Vec::new()) };
    let reply: serde_json::Value = serde_json::from_str(&files::read_or_empty(file)?)
        .with_context(|| format!("cannot read {}", file.display()))?;
    let inputs = reply["inputs"].as_array().into_iter().flatten();
    let files = inputs.filter_map(|input| Some(source.join(input["path"].as_str()?)));
    Ok(files.filter(|file| !file.starts_with(dir)).collect())
}
