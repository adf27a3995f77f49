//! A directory that holds one commit's build, stands alone, and says what made it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::code;
use super::finished::{BENCH, DYNA_BENCH, LIBRARY};
use super::outcome::CommitStatus;
use super::previous::PreviousBuild;
use super::record::{BuildRecord, RECORD};
use super::settings::RecordedInputs;
use super::workspace::BuildOutput;
use crate::base::elf::RunPath;
use crate::base::text::{join, unique};
use crate::base::{bucket, files, paths};
use crate::exec::record::{Record, as_stored};
use crate::exec::{Executor, Lock, Ours};

pub struct Destination {
    pub dir: PathBuf,
}

impl Destination {
    pub fn lock(&self, exec: &Executor) -> Result<Lock> {
        exec.lock(&bucket::lock_file_for(&self.dir))
    }

    /// Whether its record says that it has this commit, built with these options.
    pub fn holds(&self, commit: &str, inputs: &RecordedInputs) -> bool {
        let is_this_build = |record: BuildRecord| {
            record.commit == commit
                && as_stored(inputs).is_ok_and(|it| it.sorted() == record.inputs.sorted())
        };
        BuildRecord::of(&self.dir).ok().flatten().is_some_and(is_this_build)
    }

    /// Refuses a user's file that stands where every build puts one. The caller holds the lock.
    pub fn check_room(&self, wants_bench: bool) -> Result<()> {
        let previous = PreviousBuild::of(&self.dir)?;
        previous.check_room_for(LIBRARY.as_ref())?;
        if wants_bench { previous.check_room_for(BENCH.as_ref()) } else { Ok(()) }
    }

    /// Removes the build that is here, so that nobody times it in place of one that failed.
    pub fn remove_build(&self, exec: &Executor) -> Result<()> {
        self.discard_stages(exec)?;
        PreviousBuild::of(&self.dir)?.remove(exec)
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

    /// Stages a build's files for `publish`: beside a new destination, and inside one that exists.
    pub fn stage(&self, exec: &Executor, built: &BuildOutput) -> Result<()> {
        self.discard_stages(exec)?;
        if exec.is_dry_run() {
            exec.report.note(format!("not yet known: the files for {}", self.dir.display()));
            return Ok(());
        }
        let [beside, inside] = self.stages();
        let stage = if self.dir.exists() { inside } else { beside };
        fill(exec, &stage, built).or_else(|error| self.discard_stages(exec).and(Err(error)))
    }

    /// Replaces the earlier build with the staged files, unless it has the same bytes. If one of the user's files is in
    /// the way, nothing changes.
    pub fn publish(&self, exec: &Executor, record: BuildRecord) -> Result<CommitStatus> {
        if exec.is_dry_run() {
            return self.remove_build(exec).map(|()| CommitStatus::Built);
        }
        let published = self.move_in(exec, record);
        self.discard_stages(exec).and(published)
    }

    fn move_in(&self, exec: &Executor, mut record: BuildRecord) -> Result<CommitStatus> {
        let [beside, inside] = self.stages();
        let stage = if inside.exists() { inside } else { beside };
        let relative = |file: PathBuf| Some(file.strip_prefix(&stage).ok()?.to_owned());
        let mut names: Vec<_> =
            files::files_under(&stage)?.into_iter().filter_map(relative).collect();
        record.list(&stage, &names)?;
        let hash = record.commit.rsplit('-').next().unwrap_or_default();
        record.code = code::digest(&stage, record.files.keys(), hash)?;
        if let Some(earlier) = BuildRecord::of(&self.dir)?
            && earlier.digests == record.digests
            && earlier.is_intact_in(&self.dir)
        {
            BuildRecord { files: earlier.files, ..record }.store(exec, &self.dir.join(RECORD))?;
            return Ok(CommitStatus::UpToDate);
        }
        record.store(exec, &stage.join(RECORD))?;
        if !self.dir.exists() {
            return exec.rename(&stage, &self.dir).map(|()| CommitStatus::Built);
        }
        let mut previous = PreviousBuild::of(&self.dir)?;
        for name in &names {
            previous.claim_if_same(name, &stage.join(name))?;
            previous.check_room_for(name)?;
        }
        previous.remove(exec)?;
        // The record moves first, so that a killed run leaves no unlisted file. The library moves last, because it
        // marks the build as complete.
        names.sort_by_key(|name| (name == Path::new(LIBRARY), name.starts_with("lib")));
        for name in std::iter::once(PathBuf::from(RECORD)).chain(names) {
            exec.rename(&stage.join(&name), &self.dir.join(&name))?;
        }
        Ok(CommitStatus::Built)
    }
}

fn fill(exec: &Executor, stage: &Path, built: &BuildOutput) -> Result<()> {
    for dir in [&built.installed, &built.clients] {
        for file in files::files_under(dir)? {
            let relative = file.strip_prefix(dir)?;
            exec.copy(&file, &stage.join(relative))?;
            point_at_own_library(exec, stage, relative, &built.cache)?;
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
    if built.wants_bench && !stage.join(BENCH).exists() {
        fail!(
            "the build made no {BENCH} in clients/staging";
            "add --cmake-options -DBUILD_CLIENTS_BENCH=OFF if the library is enough"
        );
    }
    Ok(())
}

/// Rewrites a program's search path, which would otherwise load whichever commit's library the build tree holds later.
fn point_at_own_library(exec: &Executor, stage: &Path, file: &Path, cache: &Path) -> Result<()> {
    let path = stage.join(file);
    let Some(search) = RunPath::of(&path)? else { return Ok(()) };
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
