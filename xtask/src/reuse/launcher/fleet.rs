//! Having another machine do a compile, and answering as that machine.
//!
//! The fleet's prefix starts a shell, which reads from its input how to start this tool. The answer comes back on
//! the output, so the object may be meant for a directory that only this machine has.

use std::io::{Seek, Write};
use std::process::{Command, ExitStatus, Output};

use anyhow::{Context, Result};
use blake3::Hash;

use super::call::{self, FLAG, ProgramCall};
use super::journal::{Effort, Placement, Saving, cpu_seconds};
use super::settings::{Fleet, LauncherSettings};
use super::{slots, store};
use crate::base::text::{is_among, join, quote};

/// The kind of the action that answers.
pub const ON_NODE: &str = "on-node";

/// A login script or a prolog may print before the answer, which follows this.
const ANSWER: &[u8] = b"\0xtask-answer\0";
const ATTEMPTS: usize = 3;
/// Each machine keeps its own values of these variables.
const NOT_SENT: [&str; 6] = ["SLURM*", "SRUN_*", "SSH_*", "TMPDIR", "PWD", "HOSTNAME"];

pub struct Compiled {
    pub object: Vec<u8>,
    pub output: Output,
}

/// `inputs` is the digest of all that the compile reads. An answer counts only if the other machine got the same.
pub fn compile(
    settings: &LauncherSettings,
    fleet: &Fleet,
    call: &ProgramCall,
    inputs: Hash,
) -> (Option<Compiled>, Effort) {
    let _slot = slots::on(fleet);
    let mut reason = String::new();
    for retries in 0..ATTEMPTS {
        match ask(settings, fleet, call).map(|answer| read(&answer, inputs)) {
            Ok(Some((compiled, (savings, cpu_seconds)))) => {
                let placement = Some(Placement::Elsewhere { retries, cpu_seconds });
                return (Some(compiled), Effort { savings, placement });
            }
            // The machine may have been shutting down, so only this one can tell whether the source is at fault.
            Ok(None) => {
                reason = "it failed on the node, or the node has other files".to_owned();
                break;
            }
            Err(error) => reason = format!("{error:#}"),
        }
    }
    (None, Effort { savings: Vec::new(), placement: Some(Placement::Here(reason)) })
}

fn ask(settings: &LauncherSettings, fleet: &Fleet, call: &ProgramCall) -> Result<Vec<u8>> {
    let mut input = tempfile::tempfile_in(&fleet.locks)?;
    input.write_all(script(settings, call)?.as_bytes())?;
    input.rewind()?;
    let (program, words) = fleet.prefix.split_first().context("the prefix is empty")?;
    let done = Command::new(program).args(words).arg("sh").stdin(input).output()?;
    let said = String::from_utf8_lossy(&done.stderr);
    let start = memchr::memmem::find(&done.stdout, ANSWER).filter(|_| done.status.success());
    let start =
        start.with_context(|| said.lines().next().unwrap_or("no answer came").to_owned())?;
    Ok(done.stdout[start + ANSWER.len()..].to_vec())
}

/// The variables are not arguments, since everyone on the node could read those.
fn script(settings: &LauncherSettings, call: &ProgramCall) -> Result<String> {
    let mut script = String::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_plain && !is_among(&name, NOT_SENT) {
            // With `command`, a name that the shell holds read-only does not end it.
            script += &format!("command export {name}={} 2>/dev/null\n", quote(value));
        }
    }
    let (dir, tool) = (quote(std::env::current_dir()?), quote(std::env::current_exe()?));
    let (scripts, compiler) = (quote(&settings.dir), quote(&call.program));
    let words = join(call.arguments.iter().map(quote), " ");
    Ok(script
        + &format!(
            "cd {dir} && exec {tool} {FLAG} {scripts} {ON_NODE} {compiler} {words} </dev/null\n"
        ))
}

fn read(answer: &[u8], inputs: Hash) -> Option<(Compiled, (Vec<Saving>, f64))> {
    let [object, stdout, stderr, effort] = store::unpack(inputs, answer)?.try_into().ok()?;
    let output = Output { status: ExitStatus::default(), stdout, stderr };
    Some((Compiled { object, output }, serde_json::from_slice(&effort).ok()?))
}

/// Prints the answer, which is empty for a compile that has failed.
pub fn answer(done: Option<(Hash, Compiled, Vec<Saving>)>) -> Result<ExitStatus> {
    let mut answer = ANSWER.to_vec();
    if let Some((inputs, Compiled { object, output }, savings)) = done {
        let effort = serde_json::to_vec(&(savings, cpu_seconds()))?;
        answer.extend(store::pack(inputs, &[object, output.stdout, output.stderr, effort]));
    }
    call::pass_on(&answer, &[]).map(|()| ExitStatus::default())
}
