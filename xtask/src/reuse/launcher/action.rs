//! Reusing an action's result: its files, and what it printed.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{ExitStatus, Output};

use anyhow::Result;
use blake3::Hash;

use super::call::{self, ProgramCall};
use super::history::{ActionEnd, ActionInputs};
use super::journal::{Effort, JournalLine, Phase, Reuse};
use super::key::Key;
use super::settings::LauncherSettings;
use super::{remote, store};
use crate::base::text::join;

/// An action whose inputs and outputs are all known.
pub struct KeyedAction<'a> {
    pub key: Key<'a>,
    pub outputs: Vec<PathBuf>,
}

/// What became of an action.
pub struct ActionResult {
    pub output: Output,
    pub reuse: Reuse,
    /// The files that it read and the directories that it searched, as far as they are known.
    pub reads: Vec<PathBuf>,
    pub inputs: Option<ActionInputs>,
    pub effort: Effort,
}

impl ActionResult {
    /// `key` holds all that the action read.
    pub fn new(output: Output, reuse: Reuse, key: &Key) -> ActionResult {
        ActionResult {
            output,
            reuse,
            reads: key.paths().collect(),
            inputs: Some(ActionInputs::of(key)),
            effort: Effort::default(),
        }
    }

    /// Runs an action that cannot be reused for this `reason`, just as it was given.
    pub fn not_understood(call: &ProgramCall, reason: &anyhow::Error) -> Result<ActionResult> {
        let output = call::capture(&mut call.command())?;
        // A mistake in the source also stops the preprocessor, and is no fault of ours.
        let reuse = match output.status.success() {
            true => Reuse::NotUnderstood(format!("{reason:#}")),
            false => Reuse::Made,
        };
        Ok(ActionResult {
            output,
            reuse,
            reads: Vec::new(),
            inputs: None,
            effort: Effort::default(),
        })
    }

    /// Drops the files that `call` names from the reads, because they are temporary and the manifest cannot watch them.
    pub fn without_temporaries(mut self, call: &ProgramCall) -> ActionResult {
        let words = call.words().unwrap_or_default();
        let is_given =
            |file: &OsStr| words.iter().any(|word| word.ends_with(&*file.to_string_lossy()));
        self.reads.retain(|file| !is_given(file.as_os_str()));
        self.inputs.iter_mut().for_each(|inputs| inputs.set_apart(is_given));
        self
    }

    /// Marks a small part of a larger action. The summary names such a part only if it is not understood.
    pub fn uncounted(self) -> ActionResult {
        match self.reuse {
            Reuse::NotUnderstood(_) => self,
            _ => ActionResult { reuse: Reuse::Uncounted, inputs: None, ..self },
        }
    }

    /// Passes on what the action printed, and adds its line to the journal.
    pub fn conclude(
        self,
        settings: &LauncherSettings,
        phase: Phase,
        source: Option<&str>,
    ) -> Result<ExitStatus> {
        call::pass_on(&self.output.stdout, &self.output.stderr)?;
        let needs_causes = settings.explains && self.reuse == Reuse::Made;
        let end = ActionEnd { needs_causes, has_succeeded: self.output.status.success() };
        let causes = self.inputs.map(|inputs| inputs.compare_and_remember(settings, source, end));
        JournalLine::add(
            settings,
            phase,
            (self.reuse, causes.unwrap_or_default(), self.effort),
            source,
            &self.reads,
        )?;
        Ok(self.output.status)
    }
}

impl KeyedAction<'_> {
    /// `make` runs the action, unless its result is stored.
    pub fn reuse_or(
        &self,
        settings: &LauncherSettings,
        make: impl FnOnce() -> Result<Output>,
    ) -> Result<ActionResult> {
        let key = self.key.digest();
        if let Some(output) = restore(settings, key, &self.outputs) {
            return Ok(ActionResult::new(output, Reuse::Reused, &self.key));
        }
        let output = make()?;
        if is_clean_success(&output) && self.key.is_still_true() {
            keep(settings, key, &output, &self.outputs);
        }
        Ok(ActionResult::new(output, Reuse::Made, &self.key))
    }
}

/// Runs `call` as it is, unless it is an `action` whose result is stored.
pub fn reuse(
    settings: &LauncherSettings,
    call: &ProgramCall,
    action: Result<KeyedAction>,
) -> Result<ActionResult> {
    let mut result = match action {
        Ok(action) => action.reuse_or(settings, || call::capture(&mut call.command()))?,
        Err(reason) => ActionResult::not_understood(call, &reason)?,
    };
    if let Some(inputs) = &mut result.inputs {
        // A word with a slash in it may name a temporary file.
        let words = call.words().unwrap_or_default().into_iter().filter(|word| !word.contains('/'));
        inputs.name = join(words.clone().filter(|word| word.contains("=gfx")), " ");
        inputs.add_flags(words);
    }
    Ok(result)
}

/// A program may report an error and still exit with 0, as rocFFT's generator does when it cannot store a kernel.
fn is_clean_success(output: &Output) -> bool {
    let errors = String::from_utf8_lossy(&output.stderr).to_lowercase();
    output.status.success() && !errors.contains("error:")
}

/// Writes a stored result to `outputs`, and returns what its action printed.
pub fn restore(settings: &LauncherSettings, key: Hash, outputs: &[PathBuf]) -> Option<Output> {
    let mut parts = get(settings, key).filter(|parts| parts.len() == outputs.len() + 2)?;
    let (stderr, stdout) = (parts.pop()?, parts.pop()?);
    for (file, bytes) in outputs.iter().zip(parts) {
        call::write_output(file, &bytes).ok()?;
    }
    Some(Output { status: ExitStatus::default(), stdout, stderr })
}

pub fn keep(settings: &LauncherSettings, key: Hash, printed: &Output, outputs: &[PathBuf]) {
    // `/dev/null` does not give back what was written to it.
    let read = |file: &PathBuf| if file.is_file() { std::fs::read(file).ok() } else { None };
    if let Some(mut parts) = outputs.iter().map(read).collect::<Option<Vec<_>>>() {
        parts.extend([printed.stdout.clone(), printed.stderr.clone()]);
        put(settings, key, &parts);
    }
}

/// What a build with precompiled headers stores must reach no other build, which would have to report any error.
fn own_key(settings: &LauncherSettings, key: Hash) -> Hash {
    if settings.precompiles { blake3::keyed_hash(key.as_bytes(), b"precompiled") } else { key }
}

pub fn get(settings: &LauncherSettings, key: Hash) -> Option<Vec<Vec<u8>>> {
    let own = own_key(settings, key);
    load(settings, own).or_else(|| (own != key).then(|| load(settings, key)).flatten())
}

/// Reads an entry from this machine's store, or else from the team's.
fn load(settings: &LauncherSettings, key: Hash) -> Option<Vec<Vec<u8>>> {
    let store = settings.store.as_ref().filter(|store| store.reads)?;
    store.load(key).or_else(|| {
        let entry = remote::fetch(settings, key)?;
        let parts = store::unpack(key, &entry)?;
        if store.writes {
            store.save(key, &entry);
        }
        Some(parts)
    })
}

pub fn put(settings: &LauncherSettings, key: Hash, parts: &[impl AsRef<[u8]>]) {
    if let Some(store) = settings.store.as_ref().filter(|store| store.writes) {
        let key = own_key(settings, key);
        let entry = store::pack(key, parts);
        store.save(key, &entry);
        remote::send(settings, key, &entry);
    }
}
