//! Whether a project's own compiler cache can write where it keeps its objects. If not, every compile would fail.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::variables::variable;
use crate::base::{dirs, files, paths};
use crate::cmake::LAUNCHER_VARIABLES;
use crate::exec::Executor;
use crate::host;
use crate::reuse::caches::ccache_setting as setting;

/// With any of these, sccache may keep its objects on a server.
const SCCACHE_REMOTES: &[&str] =
    &["BUCKET", "REDIS", "MEMCACHED", "GCS_", "AZURE_", "GHA_", "WEBDAV_", "OSS_", "CONF"];

/// Refuses a cache that cannot write, if the variables or a project's `cache_file` make it a launcher.
pub fn require_writable_store(exec: &Executor, cache_file: &Path) -> Result<()> {
    let settings = files::read_or_empty(cache_file)?;
    for name in ["ccache", "sccache"] {
        let sets_it = |line: &str| {
            line.starts_with("set(") && line.contains("_COMPILER_LAUNCHER") && runs(line, name)
        };
        let names_it = |setting: &&str| variable(setting).is_some_and(|value| runs(&value, name));
        let in_file = settings.lines().any(sets_it).then_some("the cache file");
        if let Some(origin) = in_file.or(LAUNCHER_VARIABLES.into_iter().find(names_it))
            && let Some(program) = host::find(name)
            && let Some(dir) = unwritable_store(exec, name, &program)?
        {
            refuse!(
                "{origin} names {name}, and it cannot write to {}", dir.display();
                "set {}_DIR to a directory of this user's", name.to_uppercase()
            );
        }
    }
    Ok(())
}

fn runs(text: &str, name: &str) -> bool {
    text.split([' ', ';', '"', ')']).any(|word| paths::name_of(word.as_ref()) == name)
}

fn unwritable_store(exec: &Executor, name: &str, program: &Path) -> Result<Option<PathBuf>> {
    let stores = if name == "ccache" { ccache_dirs(exec, program)? } else { sccache_dirs() };
    Ok(stores.into_iter().find(|dir| !paths::is_writable_dir(dir)))
}

/// The directories that ccache writes to. The list is empty if ccache does not tell.
fn ccache_dirs(exec: &Executor, program: &Path) -> Result<Vec<PathBuf>> {
    let Some(settings) = exec.try_read(cmd!("{program} --show-config"))? else {
        return Ok(Vec::new());
    };
    let dir = |name| setting(&settings, name).filter(|dir| !dir.is_empty()).map(paths::absolute);
    let is_on = |name| setting(&settings, name) == Some("true");
    if is_on("disable") {
        return Ok(Vec::new());
    }
    let is_read_only = is_on("read_only") || is_on("read_only_direct");
    let mut written = Vec::new();
    if !is_read_only && let Some(store) = dir("cache_dir") {
        written.push(store.clone());
        // A run under sudo leaves these subdirectories to root.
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
