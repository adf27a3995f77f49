//! Getting the output of a compile that the store does not have at once: here or on the fleet.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Result, ensure};
use blake3::Hash;

use super::arguments::Arguments;
use super::model::{Compile, Lookup, Preprocessed, SearchDirs};
use super::relative;
use super::shortcuts::{self, Miss};
use crate::reuse::launcher::action::{self, ActionResult};
use crate::reuse::launcher::call::{self, ProgramCall};
use crate::reuse::launcher::fleet::{self, Compiled};
use crate::reuse::launcher::history::ActionInputs;
use crate::reuse::launcher::journal::{Effort, Reuse, Saving};
use crate::reuse::launcher::{debug_dir, slots};

impl Compile<'_> {
    /// Restores or compiles, and stores what is new unless an input changed meanwhile.
    fn make(&self, call: &ProgramCall, source: Preprocessed) -> Result<(ActionResult, SearchDirs)> {
        let (settings, key) = (self.settings, source.this.result.into());
        let (output, reuse, effort) = match action::restore(settings, key, &self.outputs()) {
            Some(output) => (output, Reuse::Reused, Effort::default()),
            None => {
                let (output, effort) = self.run_anywhere(call, &source)?;
                (output, Reuse::Made, effort)
            }
        };
        if output.status.success() && source.is_sound() {
            if reuse == Reuse::Made {
                action::keep(settings, key, &output, &self.outputs());
            }
            if source.this.includes.is_repeatable {
                let texts =
                    [&source.this].into_iter().chain(&source.earlier).map(serde_json::to_vec);
                action::put(settings, source.command, &texts.collect::<Result<Vec<_>, _>>()?);
            }
        }
        let result = ActionResult { effort, ..ActionResult::new(output, reuse, &source.state) };
        Ok((result, source.this.includes.dirs))
    }

    fn run_anywhere(&self, call: &ProgramCall, source: &Preprocessed) -> Result<(Output, Effort)> {
        let (settings, mut effort) = (self.settings, Effort::default());
        // A launcher of the user's has no store, and may well have machines of its own.
        if let Some(fleet) = &settings.fleet
            && settings.store.is_some()
            && !self.is_test_compile()
        {
            let compiled;
            (compiled, effort) = fleet::compile(settings, fleet, call, source.inputs());
            if let Some(Compiled { object, output }) = compiled {
                call::write_output(self.arguments.output.as_ref(), &object)?;
                return Ok((output, effort));
            }
        }
        let _slot = slots::here(settings);
        let (output, savings) = self.run_here(source)?;
        Ok((output, Effort { savings, ..effort }))
    }

    fn run_here(&self, source: &Preprocessed) -> Result<(Output, Vec<Saving>)> {
        let miss = Miss {
            settings: self.settings,
            arguments: &self.arguments,
            dir: &self.dir,
            jobs: &source.jobs,
            includes: &source.this.includes,
            state: &source.state,
            result: source.this.result.into(),
            beyond_text: (!source.text_tells_all).then(|| self.place()),
            is_sound: &|| source.is_sound(),
            savings: RefCell::default(),
        };
        // No shortcut would pay for the proof that a test compile's options need.
        match (!self.is_test_compile()).then(|| shortcuts::compile(&miss)) {
            Some(Ok(output)) => Ok((output, miss.savings.into_inner())),
            _ => Ok((call::capture(&mut self.arguments.command())?, Vec::new())),
        }
    }

    /// Compiles for another machine. The digest is that of the inputs as this one sees them.
    pub fn make_on_node(mut self) -> Result<(Hash, Compiled, Vec<Saving>)> {
        let (command, scratch) = (self.command_key()?, self.settings.scratch_dir()?);
        self.arguments.output = scratch.path().join("object").to_string_lossy().into_owned();
        let source = self.preprocess(command, Vec::new())?;
        let (output, savings) = self.run_here(&source)?;
        ensure!(output.status.success() && source.is_sound(), "the compile has failed");
        let object = std::fs::read(&self.arguments.output)?;
        Ok((source.inputs(), Compiled { object, output }, savings))
    }

    fn describe(&self, inputs: &mut ActionInputs) {
        let Arguments { options, output, .. } = &self.arguments;
        let options = || options.iter().map(String::as_str);
        // A kernel driver compiles each source once for each GPU, into a temporary file.
        inputs.name = match self.dir.join(output).starts_with(self.settings.build_dir()) {
            true => output.clone(),
            false => options().filter(|word| word.starts_with("--offload-")).collect(),
        };
        inputs.add_flags(options());
        inputs.add_derived_flags(self.typical_jobs.words());
    }

    pub fn finish(&self, call: &ProgramCall, lookup: Lookup) -> Result<ActionResult> {
        let (mut result, search_dirs) = match lookup {
            Lookup::Hit(result, search_dirs) => (*result, search_dirs),
            Lookup::Miss(preprocessed) => self.make(call, *preprocessed)?,
        };
        let Arguments { source, output, depfile, .. } = &self.arguments;
        if result.output.status.success() && self.debug_flag.is_some() {
            let build_dir = self.settings.build_dir();
            if self.is_assembly() {
                debug_dir::fill_in_text(output.as_ref(), build_dir)?;
            } else if !debug_dir::fill_in(output.as_ref(), build_dir)? {
                let mut plain = self.arguments.clone();
                plain.unkeyed.retain(|word| Some(word) != self.debug_flag.as_ref());
                result.output = call::capture(&mut plain.command())?;
                result.reuse = Reuse::NotUnderstood(
                    "its debug information is compressed or in no ELF file".to_owned(),
                );
            }
        }
        if let Some(depfile) = depfile
            && result.output.status.success()
        {
            let source = Path::new(source);
            let others = result.reads.iter().filter(|file| *file != source);
            let mut inputs = vec![call::absolute_path(&self.dir, source)];
            inputs.extend(others.map(|file| call::absolute_path(&self.dir, file)));
            call::write_output(depfile.path.as_ref(), depfile.text(&inputs).as_bytes())?;
        }
        result.inputs.iter_mut().for_each(|inputs| self.describe(inputs));
        result.reads.extend(search_dirs.into_iter().map(PathBuf::from));
        result.output.stderr = relative::in_diagnostics(&result.output.stderr, &self.dir);
        Ok(result)
    }
}
