//! Reusing what `hipify-perl` makes of one file.

use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Result;

use super::call::Call;
use super::journal::Phase;
use super::key::Key;
use super::settings::Settings;
use super::store::{self, Step};
use crate::base::paths;

/// With any other option it may read or write more files.
const PLAIN_OPTIONS: [&str; 4] = ["-quiet-warnings", "-experimental", "-roc", "-miopen"];

pub fn run(settings: &Settings, call: Call) -> Result<ExitStatus> {
    store::reuse_in(Phase::Hipify, settings, &call, || step(&call))
}

fn step(call: &Call) -> Option<Step> {
    let mut key = Key::new("hipify");
    key.installed(&call.program);
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    let mut words = call.words()?.into_iter();
    while let Some(word) = words.next() {
        match word {
            "-o" => outputs.push(PathBuf::from(words.next()?)),
            _ if word.starts_with("-o=") => outputs.push(word["-o=".len()..].into()),
            _ if PLAIN_OPTIONS.contains(&word) => _ = key.text(word),
            _ if word.starts_with('-') => return None,
            _ => inputs.push(word),
        }
    }
    let [input] = inputs[..] else { return None };
    // Without an output it prints the result, and its warnings name the file.
    key.text([outputs.len() as u8]).text(paths::name_of(input.as_ref())).file(input)?;
    Some(Step { key, outputs })
}
