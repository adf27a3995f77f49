//! Reusing what `hipify-perl` makes of one file.

use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

use anyhow::{Context, Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};

use super::action::{ActionResult, KeyedAction};
use super::call::{self, ProgramCall};
use super::journal::Phase;
use super::key::Key;
use super::programs;
use super::settings::LauncherSettings;
use crate::base::paths;

/// With any other option, hipify may read or write more files.
const PLAIN_OPTIONS: [&str; 4] = ["-quiet-warnings", "-experimental", "-roc", "-miopen"];

struct Hipify<'a> {
    options: Vec<&'a str>,
    input: &'a str,
    /// Without an output file, hipify prints its result.
    output: Option<PathBuf>,
}

pub fn run(settings: &LauncherSettings, call: ProgramCall) -> Result<ExitStatus> {
    let understood =
        Hipify::parse(&call).and_then(|it| Ok((it.action(settings, &call.program)?, it)));
    let (mut result, source) = match understood {
        Ok((action, hipify)) => {
            (action.reuse_or(settings, || hipify.run(settings, &call))?, Some(hipify.input))
        }
        Err(reason) => (ActionResult::not_understood(&call, &reason)?, None),
    };
    if let Some(inputs) = &mut result.inputs {
        inputs.add_flags(call.words()?.into_iter().filter(|word| PLAIN_OPTIONS.contains(word)));
    }
    result.conclude(settings, Phase::Hipify, source)
}

impl<'a> Hipify<'a> {
    fn parse(call: &'a ProgramCall) -> Result<Hipify<'a>> {
        let (mut options, mut inputs, mut output) = (Vec::new(), Vec::new(), None);
        let mut words = call.words()?.into_iter();
        while let Some(word) = words.next() {
            match word {
                "-o" => output = words.next().map(PathBuf::from),
                _ if word.starts_with("-o=") => output = Some(word["-o=".len()..].into()),
                _ if PLAIN_OPTIONS.contains(&word) => options.push(word),
                _ if word.starts_with('-') => bail!("hipify has the option {word}"),
                _ => inputs.push(word),
            }
        }
        let [input] = inputs[..] else { bail!("hipify has {} inputs", inputs.len()) };
        Ok(Hipify { options, input, output })
    }

    fn action<'s>(
        &self,
        settings: &'s LauncherSettings,
        program: &Path,
    ) -> Result<KeyedAction<'s>> {
        let mut key = Key::new(settings, "hipify");
        programs::add(settings, &mut key, program)?;
        key.texts(&self.options).text([u8::from(self.output.is_some())]);
        // The file's name counts, because hipify's warnings show it.
        key.text(paths::name_of(self.input.as_ref())).file(self.input)?;
        Ok(KeyedAction { key, outputs: Vec::from_iter(self.output.clone()) })
    }

    /// hipify exits with 0 when the disk is full, so it writes to memory, and we write the file.
    fn run(&self, settings: &LauncherSettings, call: &ProgramCall) -> Result<Output> {
        let Some(output) = &self.output else { return call::capture(&mut call.command()) };
        let memory = memfd_create("hipified", MemfdFlags::CLOEXEC)
            .context("cannot make a file in memory")?;
        let scratch = settings.scratch_dir()?;
        let link = scratch.path().join(paths::name_of(output));
        let in_memory = format!("/proc/{}/fd/{}", std::process::id(), memory.as_raw_fd());
        std::os::unix::fs::symlink(in_memory, &link).context("cannot make a temporary file")?;
        let mut hipify = Command::new(&call.program);
        let done = call::capture(hipify.args(&self.options).args([self.input, "-o"]).arg(&link))?;
        if done.status.success() {
            call::write_output(output, &std::fs::read(&link).context("hipify left no output")?)?;
        }
        Ok(done)
    }
}
