//! A directory that holds one commit's build, stands alone, and says what made it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::cached::Cached;
use super::occupant::{LIBRARY, Occupant};
use super::record::{BuildRecord, RECORD};
use super::settings::Inputs;
use super::workspace::Built;
use crate::base::fingerprint::fingerprint;
use crate::base::text::{join, unique};
use crate::base::{dirs, files, paths};
use crate::exec::record::{Record, as_stored};
use crate::exec::{Executor, Lock, Ours};
use crate::host::elf::SearchPath;

pub const BENCH: &str = "rocfft-bench";
pub const DYNA_BENCH: &str = "dyna-rocfft-bench";

/// In the cache: where a commit was put, so that another name for it is a copy.
#[derive(Default, Serialize, Deserialize)]
struct KnownDestinations {
    destinations: Vec<PathBuf>,
}

impl Record for KnownDestinations {
    const FORMAT: u64 = 1;
}

pub struct Destination {
    pub dir: PathBuf,
}

impl Destination {
    pub fn lock(&self, exec: &Executor) -> Result<Lock> {
        exec.lock(&dirs::lock_file_for(&self.dir))
    }

    /// Its record, if it holds this very build, whole and unchanged.
    pub fn holding(
        &self,
        exec: &Executor,
        commit: &str,
        inputs: &Inputs,
    ) -> Result<Option<BuildRecord>> {
        let Some(record) = BuildRecord::of(&self.dir)? else { return Ok(None) };
        let is_this_build = record.commit == commit
            && record.inputs == as_stored(inputs)?
            && record.is_intact_in(&self.dir)
            && record.outside.changed(exec)?.is_none();
        Ok(is_this_build.then_some(record))
    }

    /// Other places that may hold `commit`. Not knowing them costs only speed.
    pub fn known_for(commit: &str) -> Vec<Destination> {
        let known = KnownDestinations::load(&known_destinations_file(commit));
        let known = known.ok().flatten().unwrap_or_default();
        known.destinations.into_iter().map(|dir| Destination { dir }).collect()
    }

    /// None of the places that hold `commit` now will be copied from.
    pub fn forget_all_for(exec: &Executor, commit: &str) -> Result<()> {
        exec.discard(&known_destinations_file(commit), Ours::Cached)
    }

    /// Refuses what is certain to keep a new build out. The caller holds the lock.
    pub fn check_room(&self, wants_bench: bool) -> Result<()> {
        let occupant = Occupant::of(&self.dir)?;
        let mut certain = [LIBRARY].into_iter().chain(wants_bench.then_some(BENCH));
        certain.try_for_each(|name| occupant.check_room_for(name.as_ref()))
    }

    /// Removes the build that is here, so that it cannot pass for one that has failed.
    pub fn retire(&self, exec: &Executor) -> Result<()> {
        self.discard_stages(exec)?;
        Occupant::of(&self.dir)?.remove(exec)
    }

    fn discard_stages(&self, exec: &Executor) -> Result<()> {
        self.stages().iter().try_for_each(|stage| exec.discard(stage, Ours::Named))
    }

    fn stages(&self) -> [PathBuf; 2] {
        [
            self.dir.with_file_name(format!(".{}.xtask-new", paths::name_of(&self.dir))),
            self.dir.join(".xtask-new"),
        ]
    }

    /// Where the files gather: beside a new destination, inside one that has the user's files in it.
    fn stage(&self) -> PathBuf {
        let [beside, inside] = self.stages();
        if self.dir.exists() { inside } else { beside }
    }

    /// Gathers a build's files for `publish`. `cache` is the directory that none may point back to.
    pub fn stage_built(
        &self,
        exec: &Executor,
        built: &Built,
        cache: &Path,
        wants_bench: bool,
    ) -> Result<()> {
        self.gather(exec, |stage| {
            for dir in [&built.installed, &built.clients] {
                for file in files::files_under(dir)? {
                    let relative = file.strip_prefix(dir)?;
                    exec.copy(&file, &stage.join(relative))?;
                    point_at_own_library(exec, stage, relative, cache)?;
                }
            }
            // The bench clients were called riders before ROCm 6.0.
            for (old, new) in [("rocfft-rider", BENCH), ("dyna-rocfft-rider", DYNA_BENCH)] {
                if stage.join(old).exists() && !stage.join(new).exists() {
                    exec.link(old.as_ref(), &stage.join(new))?;
                }
            }
            if !stage.join(LIBRARY).exists() && !stage.join("lib/librocfft.a").exists() {
                fail!(
                    "the build installed no {LIBRARY}";
                    "check that --repo is rocFFT, and any --cmake-options that move the library"
                );
            }
            if wants_bench && !stage.join(BENCH).exists() {
                fail!(
                    "the build made no {BENCH} in clients/staging";
                    "add --cmake-options -DBUILD_CLIENTS_BENCH=OFF if the library is enough"
                );
            }
            Ok(())
        })
    }

    /// The same from another destination, whose record is `record`.
    pub fn stage_copy(
        &self,
        exec: &Executor,
        other: &Destination,
        record: &BuildRecord,
    ) -> Result<()> {
        self.gather(exec, |stage| {
            for file in record.files.keys() {
                exec.copy(&other.dir.join(file), &stage.join(file))?;
            }
            // The other one is not locked.
            anyhow::ensure!(record.is_intact_in(&other.dir), "it was replaced meanwhile");
            Ok(())
        })
    }

    fn gather(&self, exec: &Executor, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        self.discard_stages(exec)?;
        if exec.is_dry_run() {
            exec.report.note(format!("not yet known: the files for {}", self.dir.display()));
            return Ok(());
        }
        fill(&self.stage()).or_else(|error| self.discard_stages(exec).and(Err(error)))
    }

    /// Puts the gathered files in place of the earlier build. If one of the user's is in the way, nothing changes.
    pub fn publish(&self, exec: &Executor, record: BuildRecord) -> Result<()> {
        if exec.is_dry_run() {
            return self.retire(exec);
        }
        let file = known_destinations_file(&record.commit);
        let others = Destination::known_for(&record.commit).into_iter().map(|other| other.dir);
        let published = self.move_in(exec, record);
        self.discard_stages(exec)?;
        published?;
        let all = others.filter(|dir| dir.exists()).chain([self.dir.clone()]);
        // Losing this costs only speed.
        if file.is_dir() {
            let _ = exec.discard(&file, Ours::Cached);
        }
        let _ = KnownDestinations { destinations: unique(all) }.store(exec, &file);
        Ok(())
    }

    fn move_in(&self, exec: &Executor, mut record: BuildRecord) -> Result<()> {
        let [beside, inside] = self.stages();
        let stage = if inside.exists() { inside } else { beside };
        let relative = |file: PathBuf| Some(file.strip_prefix(&stage).ok()?.to_owned());
        let mut names: Vec<_> =
            files::files_under(&stage)?.into_iter().filter_map(relative).collect();
        record.list(&stage, &names)?;
        record.code = record.code_in(&stage)?;
        record.store(exec, &stage.join(RECORD))?;
        if !self.dir.exists() {
            return exec.rename(&stage, &self.dir);
        }
        let mut occupant = Occupant::of(&self.dir)?;
        for name in &names {
            occupant.claim_if_same(name, &stage.join(name))?;
            occupant.check_room_for(name)?;
        }
        occupant.remove(exec)?;
        // The record comes first: it names files to retire, and is not believed until all are there.
        names.sort_by_key(|name| (name == Path::new(LIBRARY), name.starts_with("lib")));
        std::iter::once(PathBuf::from(RECORD))
            .chain(names)
            .try_for_each(|name| exec.rename(&stage.join(&name), &self.dir.join(&name)))
    }
}

fn known_destinations_file(commit: &str) -> PathBuf {
    Cached::of_destinations().dir.join(format!("{}.json", fingerprint([commit])))
}

/// A program from the build tree would load whichever commit's library that tree holds later.
fn point_at_own_library(exec: &Executor, stage: &Path, file: &Path, cache: &Path) -> Result<()> {
    let path = stage.join(file);
    let Some(search) = SearchPath::of(&path)? else { return Ok(()) };
    let own = format!("$ORIGIN/{}lib", "../".repeat(file.components().count() - 1));
    // An empty entry, which CMake leaves as padding, means the current directory.
    let others =
        search.text.split(':').filter(|dir| !dir.is_empty() && !Path::new(dir).starts_with(cache));
    let Some(edits) = search.edits(&join(unique([own.as_str()].into_iter().chain(others)), ":"))
    else {
        anyhow::ensure!(
            !search.text.contains(cache.to_str().unwrap_or_default()),
            "no room for a new library path in {}",
            file.display()
        );
        return Ok(());
    };
    exec.patch(&path, &edits).context("cannot make the destination stand alone")
}
