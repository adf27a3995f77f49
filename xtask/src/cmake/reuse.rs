//! Whether an existing build tree was configured as this run would configure it.
//!
//! CMake's cache remembers a definition after its flag is dropped, and an option's old default after
//! the project changes it. So each tree records what configured it.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{BuildTree, Cache, Generator, file_api, inputs};
use crate::base::files;
use crate::base::fingerprint::fingerprint;
use crate::base::paths;
use crate::exec::record::Record;
use crate::exec::{Ended, Executor, Ours};

const RECORD: &str = "xtask-configure.json";
/// Exists while the build tool runs.
const BUSY_MARK: &str = "xtask-busy";

#[derive(Serialize, Deserialize)]
struct Configured {
    source: PathBuf,
    toolchain: String,
    arguments: Vec<String>,
    environment: String,
    /// Absent until CMake has succeeded. It also shows a cache that somebody else has changed.
    cache: Option<String>,
    /// The CMake files that were read, each with its stamp.
    inputs: BTreeMap<PathBuf, String>,
    unused: Vec<String>,
}

impl Record for Configured {
    const FORMAT: u64 = 1;
}

pub enum Reuse {
    /// Holds the definitions that the project did not read.
    Everything(Vec<String>),
    /// The objects are good, and the cache is not.
    Objects(&'static str),
    Nothing(&'static str),
}

pub(super) fn recorded_source(dir: &Path) -> Result<Option<PathBuf>> {
    Ok(Configured::load(&dir.join(RECORD))?.map(|last| last.source))
}

impl BuildTree {
    pub(super) fn reuse(&self) -> Result<Reuse> {
        let Some(last) = Configured::load(&self.dir.join(RECORD))? else {
            return Ok(Reuse::Nothing("nothing records how it was configured"));
        };
        Ok(if last.toolchain != self.toolchain.fingerprint || last.source != self.source {
            Reuse::Nothing("the compiler or the source directory changed")
        } else if last.arguments.first() != self.arguments().first() {
            Reuse::Nothing("the generator changed")
        } else if self.dir.join(BUSY_MARK).exists() {
            Reuse::Nothing("the last build was killed, and may have left half a file")
        } else if last.arguments != crate::exec::record::as_stored(&self.arguments())?
            || last.environment != self.environment_fingerprint()
        {
            Reuse::Objects("the options changed")
        } else if last.cache != Some(self.cache_fingerprint()?) {
            Reuse::Objects("the cache is not as this tool left it")
        } else if last.inputs.iter().any(|(file, stamp)| files::stamp(file) != *stamp) {
            Reuse::Objects("a CMake file changed")
        } else {
            Reuse::Everything(last.unused)
        })
    }

    /// Makes the next `configure` start from nothing, and keeps the objects.
    pub(super) fn drop_cache(&self, exec: &Executor) -> Result<()> {
        exec.delete(&Cache::file(&self.dir), Ours::Output(&self.dir))?;
        files::matching(&self.dir, "CMakeFiles/[0-9]*.[0-9]*")
            .iter()
            .try_for_each(|dir| exec.delete(dir, Ours::Output(&self.dir)))
    }

    /// Marks the tree as ours before CMake runs, so that a failed attempt does not cost the objects.
    pub(super) fn prepare_record(&self, exec: &Executor) -> Result<()> {
        exec.create_dir(&self.dir)?;
        file_api::ask(exec, &self.dir)?;
        if Cache::file(&self.dir).exists() {
            return Ok(());
        }
        // Whatever a killed CMake had begun to answer is no account of this configuration.
        file_api::forget_answer(exec, &self.dir)?;
        self.record(None, &[])?.store(exec, &self.dir.join(RECORD))
    }

    pub(super) fn store_record(&self, exec: &Executor, unused: &[String]) -> Result<()> {
        self.record(Some(self.cache_fingerprint()?), unused)?.store(exec, &self.dir.join(RECORD))
    }

    /// Make takes a half-written file for a finished one; Ninja trusts only its own log.
    pub(super) fn while_marked_busy(
        &self,
        exec: &Executor,
        build: impl FnOnce() -> Result<Ended>,
    ) -> Result<Ended> {
        if self.generator == Generator::Ninja || exec.is_dry_run() {
            return build();
        }
        let mark = self.dir.join(BUSY_MARK);
        let was_marked = mark.exists();
        exec.write(&mark, "")?;
        let ended = build();
        // Make deletes the file that it was making on any signal but SIGKILL.
        if !was_marked
            && !ended.as_ref().is_ok_and(|ended| ended.status.signal() == Some(libc::SIGKILL))
        {
            exec.discard(&mark, Ours::Named)?;
        }
        ended
    }

    fn record(&self, cache: Option<String>, unused: &[String]) -> Result<Configured> {
        Ok(Configured {
            source: self.source.clone(),
            toolchain: self.toolchain.fingerprint.clone(),
            arguments: self.arguments(),
            environment: self.environment_fingerprint(),
            cache,
            inputs: self
                .cmake_files()?
                .into_iter()
                .map(|file| (file.clone(), files::stamp(&file)))
                .collect(),
            unused: unused.to_vec(),
        })
    }

    fn environment_fingerprint(&self) -> String {
        let cmake = crate::host::find(self.cmake).map(|cmake| files::stamp(&cmake));
        fingerprint(inputs::cached_values().chain(cmake))
    }

    /// CMake reorders and annotates entries when the build tool runs it again.
    fn cache_fingerprint(&self) -> Result<String> {
        let cache = Cache::of(&self.dir)?;
        let settings = cache.lines().filter(|(_, line)| !line.contains(":INTERNAL="));
        let names_and_values = settings
            .flat_map(|(name, line)| [name, line.split_once('=').map_or("", |(_, value)| value)]);
        Ok(fingerprint(names_and_values))
    }

    fn cmake_files(&self) -> Result<Vec<PathBuf>> {
        let users = self
            .options
            .users()
            .files()
            .map(|file| paths::absolute_from(&self.dir, Path::new(file)));
        Ok(file_api::cmake_files(&self.source, &self.dir)?.into_iter().chain(users).collect())
    }
}
