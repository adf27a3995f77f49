//! Making a HIP compile that is not in the store for less than the plain command costs.
//!
//! Its jobs run one by one. A GPU's job may be stored by itself, or may stop early, and each front end may start
//! from precompiled headers. Whatever goes wrong, the plain command runs and has the last word.

mod context;
mod early_stop;
mod precompiled;
mod source_start;

use std::process::{ExitStatus, Output};

use anyhow::{Result, ensure};
use blake3::Hash;

pub use self::context::Miss;
use super::includes::Side;
use super::jobs::{Job, MacroUse};
use super::{running, trust};
use crate::reuse::launcher::journal::{Shortcut, timed};
use crate::reuse::launcher::{action, call};

/// An error means that the plain command must run.
pub fn compile(miss: &Miss) -> Result<Output> {
    let Miss { settings, arguments, jobs, includes, .. } = *miss;
    ensure!(
        settings.store.is_some() && jobs.is_hip() && !jobs.has("-v") && !includes.embeds_files,
        "no shortcut applies"
    );
    trust::require_nothing_but_jobs(settings, arguments, jobs)?;
    let mut sides = includes.sides.iter();
    let is_only_job = jobs.listed().count() == 1;
    running::all(jobs, |job| match job.reads_source().then(|| sides.next()).flatten() {
        None => running::capture(job.command),
        Some(_) if !job.is_for_gpu() => precompiled::run(miss, job, &running::capture),
        // The compile's own result is this job's.
        Some(_) if is_only_job => generate_gpu_code(miss, job, miss.result),
        Some(side) => reuse_by_gpu(miss, job, side),
    })
}

/// `key` is that of the entry which will hold the code.
fn generate_gpu_code(miss: &Miss, job: Job, key: Hash) -> Result<Output> {
    precompiled::run(miss, job, &|words| early_stop::run(miss, job, words, key))
}

fn reuse_by_gpu(miss: &Miss, job: Job, side: &Side) -> Result<Output> {
    let key = key_of_side(miss, job, side)?;
    if let Some([code, stdout, stderr, seconds]) =
        action::get(miss.settings, key).and_then(|parts| <[_; 4]>::try_from(parts).ok())
    {
        call::write_output(job.output()?, &code)?;
        miss.note_use(Shortcut::ByGpu, serde_json::from_slice(&seconds)?);
        return Ok(Output { status: ExitStatus::default(), stdout, stderr });
    }
    let (done, seconds) = timed(|| generate_gpu_code(miss, job, key));
    let done = done?;
    if done.status.success() {
        let (code, seconds) = (std::fs::read(job.output()?)?, serde_json::to_vec(&seconds)?);
        miss.store(key, &[&code, &done.stdout, &done.stderr, &seconds]);
    }
    Ok(done)
}

/// This key is made as the compile's is, but of one job and of what only that job reads.
fn key_of_side(miss: &Miss, job: Job, side: &Side) -> Result<Hash> {
    let macros = if miss.beyond_text.is_some() { MacroUse::Keyed } else { MacroUse::LeftToText };
    let mut key = miss.key_of("one GPU", job, macros)?;
    key.text(side.text.as_bytes()).text(&miss.arguments.source);
    key.texts(job.command.iter().filter(|word| word.starts_with("-cuid=")));
    if let Some(place) = &miss.beyond_text {
        key.text(place).files_among(&side.read)?;
    }
    Ok(key.digest())
}
