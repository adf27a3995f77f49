//! Whether a compiler cache can write where it keeps its objects. If not, every compile would fail.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::compiler_cache::{CompilerCache, LAUNCHER_VARIABLES};
use super::{BuildFlags, UserOptions};
use crate::base::variables::variable;
use crate::base::{dirs, files, paths};
use crate::exec::Executor;

/// With any of these, sccache may keep its objects on a server.
const SCCACHE_REMOTES: &[&str] =
    &["BUCKET", "REDIS", "MEMCACHED", "GCS_", "AZURE_", "GHA_", "WEBDAV_", "OSS_", "CONF"];

/// `chosen`, unless it cannot write. A cache that the user's own settings name is refused then.
pub fn if_writable(
    exec: &Executor,
    chosen: Option<CompilerCache>,
    flags: &BuildFlags,
    find: impl Fn(&str) -> Option<PathBuf>,
) -> Result<Option<CompilerCache>> {
    let user = UserOptions::joined(&flags.cmake_options);
    let mut usable = chosen;
    for name in ["ccache", "sccache"] {
        let runs_it = |setting: &&str| {
            let value = user.value(setting).map(str::to_owned).or(variable(setting));
            value.is_some_and(|value| {
                value.split([' ', ';']).any(|word| paths::name_of(word.as_ref()) == name)
            })
        };
        let namer = LAUNCHER_VARIABLES.into_iter().find(runs_it);
        if namer.is_none() && chosen.map(CompilerCache::program) != Some(name) {
            continue;
        }
        let Some(program) = find(name) else { continue };
        let stores = if name == "ccache" { ccache_dirs(exec, &program)? } else { sccache_dirs() };
        let Some(dir) = stores.iter().find(|dir| !paths::is_writable_dir(dir)) else { continue };
        let problem = format!("it cannot write to {}", dir.display());
        let cure = format!("set {}_DIR to a directory of this user's", name.to_uppercase());
        if let Some(namer) = namer {
            refuse!("{namer} names {name}, and {problem}"; "{cure}");
        }
        exec.report.note(format!("{name} is not used: {problem}; {cure}"));
        usable = None;
    }
    Ok(usable)
}

/// None if ccache does not tell.
fn ccache_dirs(exec: &Executor, program: &Path) -> Result<Vec<PathBuf>> {
    let Ok(settings) = exec.try_read(cmd!("{program} --show-config"))? else {
        return Ok(Vec::new());
    };
    let value = |name: &str| {
        let start = format!(") {name} = ");
        settings.lines().find_map(|line| Some(line.split_once(&start)?.1))
    };
    let is_on = |name: &str| value(name) == Some("true");
    let dir = |name: &str| value(name).filter(|dir| !dir.is_empty()).map(paths::absolute);
    if is_on("disable") {
        return Ok(Vec::new());
    }
    let mut written = Vec::new();
    if let Some(store) = dir("cache_dir")
        && !is_on("read_only")
        && !is_on("read_only_direct")
    {
        written.push(store.clone());
        // A run under sudo leaves these to root.
        written.extend(files::matching(&store, "[0-9a-f]"));
    }
    written.extend(dir("temporary_dir"));
    Ok(written)
}

fn sccache_dirs() -> Vec<PathBuf> {
    let is_remote = |name: &str| {
        let setting = name.strip_prefix("SCCACHE_");
        setting.is_some_and(|rest| SCCACHE_REMOTES.iter().any(|start| rest.starts_with(start)))
    };
    if std::env::vars_os().any(|(name, _)| is_remote(&name.to_string_lossy()))
        || dirs::config_home().join("sccache/config").exists()
    {
        return Vec::new();
    }
    vec![variable("SCCACHE_DIR").map_or(dirs::cache_home().join("sccache"), paths::absolute)]
}
