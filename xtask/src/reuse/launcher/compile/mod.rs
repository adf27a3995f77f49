//! Reusing a compile, in a form that other checkouts can reuse too.
//!
//! A result's key holds the compile's jobs, the files that they name, and the preprocessed text for the host and
//! each GPU. Under a second key, that of the command, the store remembers what the preprocessor read, so that it
//! need not run while those files are unchanged.

mod arguments;
mod assembler;
mod includes;
mod jobs;
mod relative;
mod trust;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::process::ExitStatus;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use blake3::Hash;
use serde::{Deserialize, Serialize};

use self::arguments::Arguments;
pub use self::arguments::is_source;
use self::includes::Includes;
use self::jobs::{CompilerJobs, MacroUse, without_macros};
use super::action::{self, ActionResult, KeyedAction};
use super::call::{self, ProgramCall, value_of};
use super::debug_dir;
use super::history::ActionInputs;
use super::journal::{Phase, Reuse};
use super::key::Key;
use super::settings::LauncherSettings;
use crate::base::fingerprint::fingerprint;
use crate::exec::next_tick;

/// A source under a directory with one of these names counts as a kernel. The guess affects only the summary.
const KERNEL_DIRS: [&str; 2] = ["device", "gensrc"];
/// With these options the user says how paths are written, or an object names its files in a way we cannot change.
const NEED_ABSOLUTE_PATHS: [&str; 7] = [
    "-fcoverage-",
    "-fdebug-compilation-dir",
    "-fdebug-prefix-map",
    "-ffile-compilation-dir",
    "-ffile-prefix-map",
    "-fmacro-prefix-map",
    "-fprofile-prefix-map",
];
/// With these options the directory in debug information ends up where it cannot be replaced.
const HIDE_DEBUG_DIR: [&str; 4] = ["-emit-llvm", "-fdebug-types-section", "-flto", "-gz"];
/// CMake gives each test compile a target with a random name that has this prefix.
const TEST_COMPILE_TARGET: &str = "cmTC_";
/// How many states of its headers are remembered for one source, which is enough to switch among a few branches.
const STATES_KEPT: usize = 4;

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
        let result = action::reuse(settings, &call, assembler_action(settings, &call))?;
        result.without_temporaries(&call).uncounted().conclude(settings, Phase::Kernels, None)
    } else if words.contains(&"-c") || words.contains(&"-S") {
        compile(settings, &call, true)
    } else {
        call.exec()
    }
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
    let understood =
        Compile::of(settings, call).and_then(|compile| Ok((compile.look_up()?, compile)));
    let result = match understood {
        Ok((lookup, compile)) => compile.finish(lookup)?,
        Err(reason) => ActionResult::not_understood(call, &reason)?,
    };
    let is_kernel = is_kernel && !call.arguments.iter().any(|word| word == "--offload-host-only");
    let phase = if is_kernel { Phase::Kernels } else { Phase::HostCode };
    result.conclude(settings, phase, arguments::likely_source(&call.arguments))
}

struct Compile<'a> {
    settings: &'a LauncherSettings,
    arguments: Arguments,
    /// The current directory.
    dir: PathBuf,
    /// The jobs of an empty source with the same options.
    typical_jobs: CompilerJobs,
    /// The flag that puts a placeholder for the build directory into the debug information.
    debug_flag: Option<String>,
}

/// One state of a source's headers, with the result that it gave.
#[derive(Serialize, Deserialize)]
struct HeaderState {
    includes: Includes,
    /// The digest of the command and of all that `includes` led to.
    state: [u8; 32],
    result: [u8; 32],
}

/// The directories in which the preprocessor looks for headers.
type SearchDirs = BTreeSet<String>;

enum Lookup<'a> {
    /// The headers are in a remembered state, so the preprocessor did not run.
    Hit(Box<ActionResult>, SearchDirs),
    Miss(Box<Preprocessed<'a>>),
}

struct Preprocessed<'a> {
    command: Hash,
    /// This key holds every file that the compile reads.
    state: Key<'a>,
    this: HeaderState,
    earlier: Vec<HeaderState>,
    started: SystemTime,
}

impl<'a> Compile<'a> {
    fn of(settings: &'a LauncherSettings, call: &ProgramCall) -> Result<Compile<'a>> {
        let mut arguments = Arguments::parse(call, &settings.users_launchers)?;
        let dir = std::env::current_dir().context("cannot read the current directory")?;
        let is_shared =
            settings.store.is_some() && !NEED_ABSOLUTE_PATHS.iter().any(|it| arguments.has(it));
        let base = settings.base.as_deref().filter(|base| is_shared && dir.starts_with(base));
        if let Some(base) = base {
            for word in arguments.options.iter_mut().chain([&mut arguments.source]) {
                *word = relative::in_argument(word, base, &dir);
            }
        }
        let typical_jobs = CompilerJobs::of_any_source(settings, &arguments)?;
        let mut compile = Compile { settings, arguments, dir, typical_jobs, debug_flag: None };
        if let Some(base) = base {
            compile.arguments.options.extend(compile.unit_id(base));
            if compile.can_replace_debug_dir() {
                compile.debug_flag = debug_dir::flag(settings.build_dir());
            }
        }
        Ok(compile)
    }

    /// clang derives a unit's id, which is in its GPU code, from its whole path. With an id that all checkouts share,
    /// a host edit to a unit that another checkout compiled leaves the GPU link's inputs as they were.
    fn unit_id(&self, base: &Path) -> Option<String> {
        let has = |start| self.arguments.has(start);
        let is_one_side = has("--offload-host-only") || has("--offload-device-only");
        let is_users = has("-cuid") || has("-fuse-cuid");
        if !self.typical_jobs.has("-fgpu-rdc") || is_one_side || is_users {
            return None;
        }
        // No two units of a build have the same object.
        let object = self.dir.join(&self.arguments.output);
        let inner = object.strip_prefix(base).ok()?;
        Some(format!("-cuid={}", fingerprint([inner.as_os_str().as_encoded_bytes()])))
    }

    fn can_replace_debug_dir(&self) -> bool {
        let (jobs, has) = (&self.typical_jobs, |start| self.arguments.has(start));
        if !jobs.has_debug_information() || HIDE_DEBUG_DIR.into_iter().any(has) {
            return false;
        }
        if !jobs.has_device_side() {
            return true;
        }
        if has("--offload-device-only") {
            return self.is_assembly() || (has("-fhip-emit-relocatable") && !has("-fgpu-rdc"));
        }
        // GPU code that is left as bitcode gets its directory after the GPU link.
        jobs.has("-fgpu-rdc") && self.settings.sees_links && !self.is_assembly()
    }

    /// An object with host and GPU code has a symbol that must be unique in its library, so its name is in the key.
    fn new_key(&self, kind: &str) -> Key<'a> {
        let (mut key, output) = (Key::new(self.settings, kind), &self.arguments.output);
        let has_both_sides =
            self.typical_jobs.has_device_side() && !self.arguments.has("--offload-device-only");
        if has_both_sides && !output.contains(TEST_COMPILE_TARGET) {
            let base = self.settings.base.as_deref().unwrap_or("/".as_ref());
            key.text(relative::in_argument(output, base, &self.dir));
        }
        key
    }

    fn is_assembly(&self) -> bool {
        self.arguments.options.iter().any(|option| option == "-S")
    }

    /// Whether the output tells more of the source than its preprocessed text has: columns, checksums, the directory.
    fn describes_its_source(jobs: &CompilerJobs) -> bool {
        jobs.has_debug_information() || jobs.has("-fcoverage-mapping") || jobs.has_sanitizer()
    }

    fn outputs(&self) -> [PathBuf; 1] {
        [self.arguments.output.clone().into()]
    }

    /// An error means that the compile is not understood, and that nothing of it has run.
    fn look_up(&self) -> Result<Lookup<'a>> {
        let Compile { settings, arguments, .. } = self;
        let mut command = self.new_key("command");
        command.texts(arguments.around(&arguments.source)).file(&arguments.source)?;
        self.typical_jobs.add_to(&mut command, MacroUse::Keyed)?;
        if Compile::describes_its_source(&self.typical_jobs) {
            let inner =
                self.debug_flag.as_ref().and(self.dir.strip_prefix(settings.build_dir()).ok());
            command.text(inner.unwrap_or(&self.dir).as_os_str().as_encoded_bytes());
            command.text([u8::from(self.debug_flag.is_some())]);
        }
        let stored = action::get(settings, command.digest()).unwrap_or_default();
        let mut earlier = Vec::new();
        for known in
            stored.iter().filter_map(|text| serde_json::from_slice::<HeaderState>(text).ok())
        {
            let mut state = command.clone();
            if known.includes.add_to(&mut state).is_ok() && state.digest() == known.state {
                if let Some(output) =
                    action::restore(settings, known.result.into(), &self.outputs())
                {
                    let result = ActionResult::new(output, Reuse::Reused, &state);
                    return Ok(Lookup::Hit(Box::new(result), known.includes.dirs));
                }
            } else if earlier.len() + 1 < STATES_KEPT {
                earlier.push(known);
            }
        }
        Ok(Lookup::Miss(Box::new(self.preprocess(command, earlier)?)))
    }

    fn preprocess(&self, command: Key<'a>, earlier: Vec<HeaderState>) -> Result<Preprocessed<'a>> {
        let Compile { settings, arguments, .. } = self;
        let started = next_tick(&settings.dir)?;
        // A script in the compiler's place may treat this source unlike others.
        let jobs = CompilerJobs::of(settings, arguments)?;
        let mut result = self.new_key("compile");
        jobs.add_to(&mut result, MacroUse::LeftToText)?;
        // The driver itself warns of some options, and CMake's checks go by that.
        result.texts(without_macros(&arguments.options)).text(&arguments.source);
        let mut includes = Includes::by_preprocessing(&jobs, &arguments.source, &mut result)?;
        if settings.store.is_some() {
            trust::require_proof(settings, arguments, &jobs)?;
        }
        includes.read.extend(result.paths().map(|file| file.to_string_lossy().into_owned()));
        let mut state = command.clone();
        includes.add_to(&mut state)?;
        // A comment can decide a warning, and with `-Werror` the result.
        if Compile::describes_its_source(&jobs) || jobs.has("-Werror") || includes.text_is_ambiguous
        {
            result.text(state.digest().as_bytes());
        }
        let this =
            HeaderState { includes, state: state.digest().into(), result: result.digest().into() };
        Ok(Preprocessed { command: command.digest(), state, this, earlier, started })
    }

    /// Restores or compiles, and stores what is new unless an input changed meanwhile.
    fn make(&self, preprocessed: Preprocessed) -> Result<(ActionResult, SearchDirs)> {
        let Preprocessed { command, state, this, earlier, started } = preprocessed;
        let (settings, result) = (self.settings, this.result.into());
        let (output, reuse) = match action::restore(settings, result, &self.outputs()) {
            Some(output) => (output, Reuse::Reused),
            None => (call::capture(self.arguments.command().args(&self.debug_flag))?, Reuse::Made),
        };
        let mut now = state.clone();
        // A second look finds a header that has appeared meanwhile, and that header then counts as too new.
        let is_sound = this.includes.add_to(&mut now).is_ok()
            && now.is_older_than(started)
            && now.is_still_true();
        if output.status.success() && is_sound {
            if reuse == Reuse::Made {
                action::keep(settings, result, &output, &self.outputs());
            }
            if this.includes.is_repeatable {
                let texts = [&this].into_iter().chain(&earlier).map(serde_json::to_vec);
                action::put(settings, command, &texts.collect::<Result<Vec<_>, _>>()?);
            }
        }
        Ok((ActionResult::new(output, reuse, &state), this.includes.dirs))
    }

    fn describe(&self, inputs: &mut ActionInputs) {
        let Arguments { options, output, .. } = &self.arguments;
        let options =
            || options.iter().map(String::as_str).filter(|word| !word.starts_with("-cuid="));
        // A kernel driver compiles each source once for each GPU, into a temporary file.
        inputs.name = match self.dir.join(output).starts_with(self.settings.build_dir()) {
            true => output.clone(),
            false => options().filter(|word| word.starts_with("--offload-")).collect(),
        };
        inputs.add_flags(options());
        inputs.add_derived_flags(self.typical_jobs.words());
    }

    fn finish(&self, lookup: Lookup) -> Result<ActionResult> {
        let (mut result, search_dirs) = match lookup {
            Lookup::Hit(result, search_dirs) => (*result, search_dirs),
            Lookup::Miss(preprocessed) => self.make(*preprocessed)?,
        };
        let Arguments { source, output, depfile, .. } = &self.arguments;
        if result.output.status.success() && self.debug_flag.is_some() {
            let build_dir = self.settings.build_dir();
            if self.is_assembly() {
                debug_dir::fill_in_text(output.as_ref(), build_dir)?;
            } else if !debug_dir::fill_in(output.as_ref(), build_dir)? {
                result.output = call::capture(&mut self.arguments.command())?;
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
