//! A program that holds something for as long as this process wants it.

use std::io::{BufRead, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::Result;

use super::process::{end_with_this_process, failure_of};
use super::{Executor, signals};
use crate::report::Shown;

/// The program lets go when its input ends, so it does that even if this process is killed.
pub struct Holder(Child);

impl Drop for Holder {
    fn drop(&mut self) {
        // Waiting closes the input first.
        let _ = self.0.wait();
    }
}

impl Executor {
    /// Starts `command`, and waits for it to print the line `mark`. A dry run gives `None`.
    pub fn hold(&self, mut command: Command, mark: &str) -> Result<Option<Holder>> {
        signals::check()?;
        self.announce(&command, Shown::All);
        if self.dry_run {
            return Ok(None);
        }
        signals::listen();
        let mut errors = tempfile::tempfile()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
        // A SIGKILL for this process's whole group must leave the program to let go.
        command.process_group(0);
        let mut holder = Holder(end_with_this_process(&mut command).spawn()?);
        let lines =
            holder.0.stdout.take().into_iter().flat_map(|output| BufReader::new(output).lines());
        let is_holding = lines.map_while(Result::ok).any(|line| line == mark);
        signals::check()?;
        if is_holding {
            return Ok(Some(holder));
        }
        let (status, mut said) = (holder.0.wait()?, Vec::new());
        errors.rewind()?;
        errors.read_to_end(&mut said)?;
        Err(failure_of(&command, status, &said, &Default::default()).into())
    }
}
