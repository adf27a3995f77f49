//! Reusing a compile, in a form that other checkouts can reuse too.
//!
//! A result's key holds the compile's jobs, the files that they name, and the preprocessed text for the host and
//! each GPU. Under a second key, that of the command, the store remembers what the preprocessor read, so that it
//! need not run while those files are unchanged.

mod arguments;
mod assembler;
mod directives;
mod includes;
mod jobs;
mod making;
mod model;
mod relative;
mod running;
mod shortcuts;
mod trust;

use std::path::{Component, Path};
use std::process::ExitStatus;

use anyhow::{Result, ensure};

use self::arguments::Arguments;
pub use self::arguments::is_source;
use self::jobs::{CompilerJobs, MacroUse};
use self::model::Compile;
use super::action::{self, ActionResult, KeyedAction};
use super::call::{ProgramCall, value_of};
use super::journal::Phase;
use super::key::Key;
use super::settings::LauncherSettings;
use super::{fleet, slots};

/// A source under a directory with one of these names counts as a kernel. The guess affects only the summary.
const KERNEL_DIRS: [&str; 2] = ["device", "gensrc"];

pub fn for_cmake(settings: &LauncherSettings, call: ProgramCall) -> Result<ExitStatus> {
    let source = Path::new(arguments::likely_source(&call.arguments).unwrap_or_default());
    let inner = source.strip_prefix(settings.base.as_deref().unwrap_or(settings.build_dir()));
    let is_kernel_dir = |dir: Component| KERNEL_DIRS.iter().any(|name| dir.as_os_str() == *name);
    let is_kernel = source.extension().is_some_and(|suffix| suffix == "hip")
        || inner.is_ok_and(|inner| inner.components().any(is_kernel_dir));
    compile(settings, &call, is_kernel)
}

pub fn for_kernel_driver(settings: &LauncherSettings, call: ProgramCall) -> Result<ExitStatus> {
    let words = call.words().unwrap_or_default();
    if value_of(&words, "-x") == Some("assembler") {
        let _slot = slots::here(settings);
        let result = action::reuse(settings, &call, assembler_action(settings, &call))?;
        result.without_temporaries(&call).uncounted().conclude(settings, Phase::Kernels, None)
    } else if words.contains(&"-c") || words.contains(&"-S") {
        compile(settings, &call, true)
    } else {
        call.exec()
    }
}

pub fn on_node(mut settings: LauncherSettings, call: ProgramCall) -> Result<ExitStatus> {
    // Nothing would ever trim a store that only this node has.
    if let Some(store) = &mut settings.store {
        store.writes &= store.use_marker().exists();
    }
    fleet::answer(Compile::of(&settings, &call).and_then(Compile::make_on_node).ok())
}

/// The assembler's input has a new name each time, so only its bytes count.
fn assembler_action<'a>(
    settings: &'a LauncherSettings,
    call: &ProgramCall,
) -> Result<KeyedAction<'a>> {
    let arguments = Arguments::parse(call, &[])?;
    ensure!(
        !arguments.has("-g") && arguments.depfile.is_none(),
        "the object would name its source"
    );
    let mut key = Key::new(settings, "assembler");
    CompilerJobs::of_any_source(settings, &arguments)?.add_to(&mut key, MacroUse::Keyed)?;
    key.file(&arguments.source)?;
    for file in assembler::inputs(&std::fs::read(&arguments.source)?)? {
        key.file(file)?;
    }
    Ok(KeyedAction { key, outputs: vec![arguments.output.into()] })
}

fn compile(settings: &LauncherSettings, call: &ProgramCall, is_kernel: bool) -> Result<ExitStatus> {
    let slot = slots::here(settings);
    let understood =
        Compile::of(settings, call).and_then(|compile| Ok((compile.look_up()?, compile)));
    let result = match understood {
        Ok((lookup, compile)) => {
            drop(slot);
            compile.finish(call, lookup)?
        }
        Err(reason) => ActionResult::not_understood(call, &reason)?,
    };
    let is_kernel = is_kernel && !call.arguments.iter().any(|word| word == "--offload-host-only");
    let phase = if is_kernel { Phase::Kernels } else { Phase::HostCode };
    result.conclude(settings, phase, arguments::likely_source(&call.arguments))
}
