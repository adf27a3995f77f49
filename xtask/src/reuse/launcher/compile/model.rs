//! One compile: the form in which it runs, its keys, and looking it up.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result};
use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use super::includes::Includes;
use super::jobs::{CompilerJobs, MacroUse, without_macros};
use super::{relative, trust};
use crate::base::fingerprint::fingerprint;
use crate::exec::next_tick;
use crate::reuse::launcher::action::{self, ActionResult};
use crate::reuse::launcher::call::ProgramCall;
use crate::reuse::launcher::debug_dir;
use crate::reuse::launcher::journal::Reuse;
use crate::reuse::launcher::key::Key;
use crate::reuse::launcher::settings::LauncherSettings;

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

pub struct Compile<'a> {
    pub settings: &'a LauncherSettings,
    pub arguments: Arguments,
    /// The output that was asked for. On a node of the fleet, that of the arguments is another.
    object: String,
    /// The current directory.
    pub dir: PathBuf,
    /// The jobs of an empty source with the same options.
    pub typical_jobs: CompilerJobs,
    /// The flag that puts a placeholder for the build directory into the debug information.
    pub debug_flag: Option<String>,
}

/// One state of a source's headers, with the result that it gave.
#[derive(Serialize, Deserialize)]
pub struct HeaderState {
    pub includes: Includes,
    /// The digest of the command and of all that `includes` led to.
    state: [u8; 32],
    pub result: [u8; 32],
}

/// The directories in which the preprocessor looks for headers.
pub type SearchDirs = BTreeSet<String>;

pub enum Lookup<'a> {
    /// The headers are in a remembered state, so the preprocessor did not run.
    Hit(Box<ActionResult>, SearchDirs),
    Miss(Box<Preprocessed<'a>>),
}

pub struct Preprocessed<'a> {
    pub command: Hash,
    pub jobs: CompilerJobs,
    /// This key holds every file that the compile reads.
    pub state: Key<'a>,
    pub this: HeaderState,
    pub earlier: Vec<HeaderState>,
    /// Whether the preprocessed text decides the output.
    pub text_tells_all: bool,
    started: SystemTime,
}

impl Preprocessed<'_> {
    /// Whether the inputs are still those that the preprocessor saw.
    pub fn is_sound(&self) -> bool {
        let mut now = self.state.clone();
        // A second look finds a header that has appeared meanwhile, and that header then counts as too new.
        self.this.includes.add_to(&mut now).is_ok()
            && now.is_older_than(self.started)
            && now.is_still_true()
    }

    /// Two machines that get the same digest compile the same thing.
    pub fn inputs(&self) -> Hash {
        self.state.clone().text(self.this.result).digest()
    }
}

impl<'a> Compile<'a> {
    pub fn of(settings: &'a LauncherSettings, call: &ProgramCall) -> Result<Compile<'a>> {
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
        let object = arguments.output.clone();
        let mut compile =
            Compile { settings, arguments, object, dir, typical_jobs, debug_flag: None };
        if base.is_some() && compile.can_replace_debug_dir() {
            compile.debug_flag = debug_dir::flag(settings.build_dir());
        }
        compile.arguments.unkeyed =
            compile.unit_id().into_iter().chain(compile.debug_flag.clone()).collect();
        Ok(compile)
    }

    /// clang derives a unit's id, which is in its GPU code, from its whole path and command line. With an id that
    /// all checkouts and all lists of GPUs share, the same GPU code has the same bytes.
    fn unit_id(&self) -> Option<String> {
        let Compile { settings, arguments, .. } = self;
        let is_users = arguments.has("-cuid") || arguments.has("-fuse-cuid");
        if settings.store.is_none() || !self.typical_jobs.is_hip() || is_users {
            return None;
        }
        let object = self.dir.join(&self.object);
        let id = if object.starts_with(settings.build_dir()) {
            // No two units of a build have the same object.
            let inner = settings.base.as_ref().and_then(|base| object.strip_prefix(base).ok());
            fingerprint([inner.unwrap_or(&object).as_os_str().as_encoded_bytes()])
        } else {
            // A kernel driver's output has a new name each time.
            fingerprint(arguments.around(&arguments.source).map(str::as_bytes))
        };
        Some(format!("-cuid={id}"))
    }

    pub fn is_test_compile(&self) -> bool {
        self.object.contains(TEST_COMPILE_TARGET)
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
        let mut key = Key::new(self.settings, kind);
        let has_both_sides =
            self.typical_jobs.has_device_side() && !self.arguments.has("--offload-device-only");
        if has_both_sides && !self.is_test_compile() {
            let base = self.settings.base.as_deref().unwrap_or("/".as_ref());
            key.text(relative::in_argument(&self.object, base, &self.dir));
        }
        key
    }

    pub fn is_assembly(&self) -> bool {
        self.arguments.options.iter().any(|option| option == "-S")
    }

    /// Whether the output tells more of the source than its preprocessed text has: columns, checksums, the directory.
    fn describes_its_source(jobs: &CompilerJobs) -> bool {
        jobs.has_debug_information() || jobs.has("-fcoverage-mapping") || jobs.has_sanitizer()
    }

    pub fn outputs(&self) -> [PathBuf; 1] {
        [self.arguments.output.clone().into()]
    }

    /// What debug information says of the current directory.
    pub fn place(&self) -> Vec<u8> {
        let inner =
            self.debug_flag.as_ref().and(self.dir.strip_prefix(self.settings.build_dir()).ok());
        let dir = inner.unwrap_or(&self.dir).as_os_str().as_encoded_bytes();
        [dir, &[u8::from(self.debug_flag.is_some())]].concat()
    }

    pub fn command_key(&self) -> Result<Key<'a>> {
        let source = &self.arguments.source;
        let mut command = self.new_key("command");
        command.texts(self.arguments.around(source)).file(source)?;
        self.typical_jobs.add_to(&mut command, MacroUse::Keyed)?;
        if Compile::describes_its_source(&self.typical_jobs) {
            command.text(self.place());
        }
        Ok(command)
    }

    /// An error means that the compile is not understood, and that nothing of it has run.
    pub fn look_up(&self) -> Result<Lookup<'a>> {
        let (settings, command) = (self.settings, self.command_key()?);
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

    pub fn preprocess(
        &self,
        command: Key<'a>,
        earlier: Vec<HeaderState>,
    ) -> Result<Preprocessed<'a>> {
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
            trust::require_all_sides(settings, arguments, &jobs)?;
        }
        includes.read.extend(result.paths().map(|file| file.to_string_lossy().into_owned()));
        let mut state = command.clone();
        includes.add_to(&mut state)?;
        // A comment can decide a warning, and with `-Werror` the result.
        let text_tells_all = !(Compile::describes_its_source(&jobs)
            || jobs.has("-Werror")
            || includes.text_is_ambiguous);
        if !text_tells_all {
            result.text(state.digest().as_bytes());
        }
        let this =
            HeaderState { includes, state: state.digest().into(), result: result.digest().into() };
        Ok(Preprocessed {
            command: command.digest(),
            jobs,
            state,
            this,
            earlier,
            text_tells_all,
            started,
        })
    }
}
