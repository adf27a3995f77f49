//! Stopping a GPU's job after its front end, when the optimiser has had the same input before.
//!
//! The job is the real one, and only also writes its unoptimised code to a file. So a miss costs next to nothing,
//! and gives exactly what the plain command gives.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Output};
use std::time::Duration;

use anyhow::Result;
use blake3::Hash;
use rustix::process::{Pid, Signal, kill_process};

use super::context::Miss;
use crate::base::files;
use crate::reuse::launcher::compile::jobs::{Job, MacroUse};
use crate::reuse::launcher::compile::running;
use crate::reuse::launcher::journal::{Shortcut, cpu_seconds};
use crate::reuse::launcher::key::Key;
use crate::reuse::launcher::{action, call};

/// The first pass of each optimising pipeline. The dump after it shows that the one before it is whole.
const FIRST_PASS: &str = "annotation2metadata";
const POLL: Duration = Duration::from_millis(5);

/// Runs `words`, which are those of `job` and perhaps more. `entry` is the key that will hold the code.
pub fn run(miss: &Miss, job: Job, words: &[String], entry: Hash) -> Result<Output> {
    if !can_dump(miss, job)? {
        return running::capture(words);
    }
    let (scratch, started) = (miss.settings.scratch_dir()?, cpu_seconds());
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| scratch.path().join(name));
    let mut command = running::command(words);
    command.args(dump_options(scratch.path())).env_remove(call::PROGRAM_VARIABLE);
    let mut child =
        command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;
    let is_silent =
        || [&stdout, &stderr].iter().all(|file| file.metadata().is_ok_and(|it| it.len() == 0));

    let dump = wait_for_dump(&mut child, scratch.path());
    let key = dump.and_then(|dump| key_of(miss, job, &std::fs::read(dump).ok()?).ok());
    // A warning of the optimiser's names a line of the source, so only a job that prints nothing is cut short.
    let known = key.filter(|_| is_silent()).and_then(|key| known_code(miss, key));
    if known.is_some() && child.try_wait()?.is_none() {
        // At this signal clang removes its unfinished output.
        let _ = kill_process(Pid::from_child(&child), Signal::TERM);
    }
    let mut status = child.wait()?;
    let mut whole_cost = cpu_seconds() - started;
    if let Some((code, earlier_cost)) = known {
        call::write_output(job.output()?, &code)?;
        miss.note_use(Shortcut::EarlyStop, (earlier_cost - whole_cost).max(0.0));
        (status, whole_cost) = (ExitStatus::default(), earlier_cost);
    }
    if let Some(key) = key.filter(|_| status.success() && is_silent()) {
        miss.store(key, &[entry.as_bytes(), &serde_json::to_vec(&whole_cost)?]);
    }
    Ok(Output { status, stdout: std::fs::read(stdout)?, stderr: std::fs::read(stderr)? })
}

fn dump_options(dir: &Path) -> impl Iterator<Item = String> {
    let options = [
        format!("-print-before={FIRST_PASS}"),
        format!("-print-after={FIRST_PASS}"),
        format!("-ir-dump-directory={}", dir.display()),
    ];
    options.into_iter().flat_map(|option| ["-mllvm".to_owned(), option])
}

/// LLVM writes dumps to files from release 18 on. A job that prints its own would lose them.
fn can_dump(miss: &Miss, job: Job) -> Result<bool> {
    if job.command.iter().any(|word| word.trim_start_matches('-').starts_with("print-")) {
        return Ok(false);
    }
    let question = Key::new(miss.settings, "dumps").text(&job.command[0]).digest();
    miss.settings.once_per_run(question, || {
        let mut trial = running::command(&job.command[..2]);
        trial.args(dump_options(&miss.settings.run_dir())).args([
            "-fsyntax-only",
            "-xc",
            "/dev/null",
        ]);
        Ok(call::capture(&mut trial)?.status.success())
    })
}

/// Gives `None` if the job ends without a dump, as it does with an error or without optimisation.
fn wait_for_dump(child: &mut Child, dir: &Path) -> Option<PathBuf> {
    loop {
        let has_ended = child.try_wait().ok()?.is_some();
        let dumps = files::entries(dir).ok()?;
        let ending = |end: &'static str| {
            dumps.iter().filter(move |file| file.to_string_lossy().ends_with(end))
        };
        if ending("-after.ll").next().is_some() {
            return ending("-before.ll").min().cloned();
        } else if has_ended {
            return None;
        }
        std::thread::sleep(POLL);
    }
}

fn key_of(miss: &Miss, job: Job, dump: &[u8]) -> Result<Hash> {
    let mut key = miss.key_of("unoptimised", job, MacroUse::LeftToText)?;
    key.texts(&miss.includes.diagnostic_pragmas);
    Ok(key.texts(without_source_offsets(dump)).digest())
}

/// The optimised code, and the CPU time that the whole job took.
fn known_code(miss: &Miss, key: Hash) -> Option<(Vec<u8>, f64)> {
    let [entry, cost] = <[_; 2]>::try_from(action::get(miss.settings, key)?).ok()?;
    let code = action::get(miss.settings, Hash::from_slice(&entry).ok()?)?.into_iter().next()?;
    Some((code, serde_json::from_slice(&cost).ok()?))
}

/// The pieces of LLVM's text around the nodes that serve only as `!srcloc`. Those hold the byte offsets of inline
/// assembly for diagnostics, which any edit to any header moves.
fn without_source_offsets(text: &[u8]) -> Vec<&[u8]> {
    let (mut definitions, mut offsets, mut others) = (Vec::new(), HashSet::new(), HashSet::new());
    for at in memchr::memchr_iter(b'!', text) {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let number = &after[..after.iter().take_while(|byte| byte.is_ascii_digit()).count()];
        if before.ends_with(b"\n") {
            definitions.push((number, at));
        } else if before.ends_with(b"!srcloc ") {
            offsets.insert(number);
        } else {
            others.insert(number);
        }
    }
    let (mut pieces, mut from) = (Vec::new(), 0);
    for (number, at) in definitions {
        if !number.is_empty() && offsets.contains(number) && !others.contains(number) {
            pieces.push(&text[from..at]);
            from = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length);
        }
    }
    pieces.push(&text[from..]);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn a_node_is_left_out_only_if_nothing_but_a_source_offset_uses_it() {
        const LINES: &[&str] = &[
            "  call void asm \"\", \"\"(), !srcloc !1\n",
            "  %0 = load ptr, ptr %1, !align !1\n",
            "  call void asm \"\", \"\"(), !dbg !12, !srcloc !13\n",
            "!named = !{!12}\n",
        ];
        check(texts(LINES, 4), |code| {
            let kept = |value: u8| {
                let text = format!("\n{code}!1 = !{{i64 {value}}}\n!12 = !{{}}\n");
                without_source_offsets(text.as_bytes()).concat()
            };
            assert_eq!(kept(4) == kept(8), code.contains(LINES[0]) && !code.contains(LINES[1]));
            assert!(kept(4).starts_with(format!("\n{code}").as_bytes()));
            assert!(kept(4).ends_with(b"\n!12 = !{}\n"));
        });
    }
}
