//! The submodules of the commit that the cached clone has checked out.

use anyhow::Result;

use super::clone::CachedClone;
use crate::base::failure::is_interruption;
use crate::exec::{Executor, Ours};

/// Checks out the submodules under `dir`. Their relative URLs start from `origin`.
pub fn update(exec: &Executor, clone: &CachedClone, origin: &str, dir: &str) -> Result<()> {
    let stores = clone.dir.join(".git/modules");
    let submodules = clone.submodules_in(exec, &clone.dir)?;
    let were_begun = stores.exists() || submodules.iter().any(|dir| dir.join(".git").exists());
    match check_out(exec, clone, origin, dir) {
        // git cannot go on with a submodule that is damaged, or that it was killed cloning.
        Err(error) if were_begun && !is_interruption(&error) => {
            exec.report.note("the submodules are cloned again, in case they are damaged");
            for dir in &submodules {
                exec.discard(dir, Ours::Cached)?;
                exec.create_dir(dir)?;
            }
            exec.discard(&stores, Ours::Cached)?;
            check_out(exec, clone, origin, dir)
        }
        result => result,
    }
}

fn check_out(exec: &Executor, clone: &CachedClone, origin: &str, dir: &str) -> Result<()> {
    let origin_setting = format!("remote.origin.url={origin}");
    let is_on_disk = origin.starts_with('/') || origin.starts_with("file:");
    let files = if is_on_disk { "protocol.file.allow=always" } else { "protocol.file.allow=user" };
    // `update` does not get the origin, because it would pass it on to the submodules' own fetches.
    exec.run(clone.git(["-c", &origin_setting, "submodule", "--quiet", "init", "--", dir]))?;
    exec.run(clone.git(["-c", &origin_setting, "submodule", "--quiet", "sync", "--", dir]))?;
    let mut update = clone.git(["-c", files, "submodule", "--quiet", "update"]);
    exec.run(update.args(["--init", "--recursive", "--force", "--", dir]))?;
    let mut clean = clone.git(["submodule", "--quiet", "foreach", "--recursive"]);
    exec.run(clean.args(["git", "clean", "-ffdxq"]))
}
