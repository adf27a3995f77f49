//! Keeping of a build directory what is asked for and proven good, and running CMake where that is needed.

use std::path::Path;

use anyhow::Result;

use super::identification::Identification;
use super::proof::{self, Earlier, Judge, Place, Proof, Verdict};
use super::reuse::Reuse;
use super::{BuildTree, Cache};
use crate::base::version::Version;
use crate::exec::{Executor, Ours};
use crate::host;

/// The first CMake that traces as JSON.
const CMAKE_WITH_TRACE: (u32, u32) = (3, 17);

/// How much of an earlier build may stay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Nothing,
    /// CMake's identification of the compilers, if nothing that leads to them has changed since.
    Identification,
    /// What the tree's proof shows to be as a clean build would make it.
    WhatIsProven,
    /// The objects, whatever happened: Ninja compiles again what a new cache changes the command of.
    Objects,
    /// Also whatever CMake's cache remembers.
    Everything,
}

impl BuildTree {
    /// Returns the definitions that the project never read.
    pub(super) fn keep_and_run_cmake(&self, exec: &Executor, keep: Keep) -> Result<Vec<String>> {
        let Some(place) = self.place() else { return self.run_without_proof(exec, keep) };
        proof::recover(exec, &self.dir)?;
        let (unused, proof) = match keep {
            Keep::WhatIsProven => self.keep_what_is_proven(exec, &place)?,
            Keep::Objects | Keep::Everything if self.dir.exists() => {
                self.configure_on_top(exec, &place)?
            }
            Keep::Identification => {
                self.configure_anew(exec, &place, self.proven_identification(exec, &place)?)?
            }
            _ => self.configure_anew(exec, &place, None)?,
        };
        self.proof.replace(Some(proof));
        Ok(unused)
    }

    /// For a project with no HIP, which is LLVM: its dependency lists are whole, and its files too many to list.
    fn run_without_proof(&self, exec: &Executor, keep: Keep) -> Result<Vec<String>> {
        if keep == Keep::Objects
            && Cache::file(&self.dir).exists()
            && let Reuse::Objects(reason) | Reuse::Nothing(reason) = self.reuse()?
        {
            exec.report.note(format!("configuring from a fresh cache: {reason}"));
            self.drop_cache(exec)?;
        }
        let was_fresh = !Cache::file(&self.dir).exists();
        self.prepare_record(exec)?;
        let unused = self.run_cmake(exec, &self.arguments())?;
        // A cache that was not fresh may remember more than was passed, so it earns no new record.
        if was_fresh {
            self.store_record(exec, &unused)?;
        }
        Ok(unused)
    }

    fn keep_what_is_proven(&self, exec: &Executor, place: &Place) -> Result<(Vec<String>, Proof)> {
        let start_over = |reason: &str| {
            if self.dir.exists() {
                exec.report.note(format!("the build directory cannot be kept: {reason}"));
            }
            self.configure_anew(exec, place, None)
        };
        let (unused, new_options) = match self.reuse()? {
            Reuse::Nothing(reason) => return start_over(reason),
            Reuse::Objects(reason) => (Vec::new(), Some(reason)),
            Reuse::Everything(unused) => (unused, None),
        };
        let Some(last) = Proof::of(&self.dir)? else {
            return start_over("nothing records what it was built from");
        };
        let judge = Judge::new(place, last);
        let Verdict { configuration, outputs, has_new_setup } = judge.verdict(exec)?;
        let tell_of_outputs =
            |reason: &str| exec.report.note(format!("building everything again: {reason}"));

        let reason = match (new_options.or(configuration.as_deref()), &outputs) {
            (Some(reason), _) => reason,
            (None, None) => return Ok((unused, judge.renew(exec, true)?)),
            (None, Some(reason)) => {
                if proof::discard_outputs(exec, &judge)? {
                    tell_of_outputs(reason);
                    return Ok((unused, judge.renew(exec, false)?));
                }
                reason
            }
        };
        exec.report.note(format!("configuring from a fresh cache: {reason}"));
        let is_set_up_as_before = new_options.is_none() && !has_new_setup;
        let carried = if is_set_up_as_before { Identification::of(&self.dir)? } else { None };
        let earlier = Earlier::set_aside(exec, judge, is_set_up_as_before)?;
        let (unused, mut proof) = self.configure_empty_dir(exec, place, carried)?;
        if let Some(reason) = earlier.bring_back(exec, &mut proof, outputs)? {
            tell_of_outputs(&reason);
        }
        Ok((unused, proof))
    }

    fn proven_identification(
        &self,
        exec: &Executor,
        place: &Place,
    ) -> Result<Option<Identification>> {
        // A record that cannot be read proves nothing, and is about to be deleted.
        let (Ok(Reuse::Everything(_)), Ok(Some(last))) = (self.reuse(), Proof::of(&self.dir))
        else {
            return Ok(None);
        };
        if exec.is_dry_run() || Judge::new(place, last).has_new_setup(exec)? {
            return Ok(None);
        }
        Identification::of(&self.dir)
    }

    fn configure_anew(
        &self,
        exec: &Executor,
        place: &Place,
        carried: Option<Identification>,
    ) -> Result<(Vec<String>, Proof)> {
        exec.delete(&self.dir, Ours::Output(&self.dir))?;
        let (unused, mut proof) = self.configure_empty_dir(exec, place, carried)?;
        proof.start_afresh(exec, &self.dir)?;
        proof.save(exec, &self.dir).map(|()| (unused, proof))
    }

    fn configure_empty_dir(
        &self,
        exec: &Executor,
        place: &Place,
        carried: Option<Identification>,
    ) -> Result<(Vec<String>, Proof)> {
        self.prepare_record(exec)?;
        let arguments = match carried {
            Some(identification) if !exec.is_dry_run() => {
                identification.restore(exec, &self.dir, self.arguments())?
            }
            _ => self.arguments(),
        };
        let (unused, proof) = self.watch_cmake(exec, place, arguments)?;
        self.store_record(exec, &unused).map(|()| (unused, proof))
    }

    /// As the replaced script does. Nothing is proven afterwards.
    fn configure_on_top(&self, exec: &Executor, place: &Place) -> Result<(Vec<String>, Proof)> {
        let last = Proof::of(&self.dir).unwrap_or_default();
        if let Some(last) = &last {
            last.clone().voided(None).save(exec, &self.dir)?;
        }
        self.prepare_record(exec)?;
        let (unused, proof) = self.watch_cmake(exec, place, self.arguments())?;
        let proof = proof.voided(last);
        proof.save(exec, &self.dir).map(|()| (unused, proof))
    }

    fn watch_cmake(
        &self,
        exec: &Executor,
        place: &Place,
        arguments: Vec<String>,
    ) -> Result<(Vec<String>, Proof)> {
        let version =
            host::version_line(exec, Path::new(self.cmake))?.and_then(|line| Version::find(&line));
        let can_trace = version.is_some_and(|version| version.series() >= CMAKE_WITH_TRACE)
            && !arguments.iter().any(|word| word.starts_with("--trace"));
        proof::watch_cmake(exec, place, can_trace, |tracing| {
            self.run_cmake(exec, &[arguments, tracing].concat())
        })
    }
}
