//! Parsing once what many sources start with: clang's forced includes, and their own first ones.
//!
//! The compiles of a run tell each other by files how far each start has got. One that several sources have had is
//! precompiled. The next source with it is compiled both ways, and only if the bytes are equal do others use it.
//!
//! clang holds back an error in an inline `__host__ __device__` function until that is used, and a precompiled header
//! forgets it. Nothing outside the compiler can find those errors, so the user must ask for this shortcut.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::context::Miss;
use super::source_start::leading_includes;
use crate::base::{files, paths};
use crate::reuse::launcher::compile::includes::Includes;
use crate::reuse::launcher::compile::jobs::{Job, MODES, MacroUse};
use crate::reuse::launcher::compile::running;
use crate::reuse::launcher::journal::{Shortcut, timed};
use crate::reuse::launcher::store::write_atomically;

/// By then a start has cost about as much as precompiling and checking it does.
const SOURCES_BEFORE_PRECOMPILING: u64 = 4;

/// clang emits a precompiled header's definitions in the order of their names, and a source's in their own order.
/// With `-fgpu-rdc` these two of its forced includes stay in the output, so they get names that sort as they stand.
const KEEP_ORDER: &str = "\
#pragma redefine_extname __0_pure_virtual __cxa_pure_virtual
#define __cxa_pure_virtual __0_pure_virtual
#pragma redefine_extname __1_deleted_virtual __cxa_deleted_virtual
#define __cxa_deleted_virtual __1_deleted_virtual
";

/// The endings of a start's files.
mod ending {
    /// This file gets a byte for each source that had the start and could not use it.
    pub const SEEN: &str = "seen";
    pub const CLAIMED: &str = "claimed";
    pub const HEADER: &str = "pch";
    /// The `Receipt` has these three names in turn.
    pub const MADE: &str = "made";
    pub const CHECKING: &str = "checking";
    pub const READY: &str = "ready";
    pub const UNUSABLE: &str = "unusable";
}

/// The forced includes, and a source's own up to one of them.
struct Start {
    stem: PathBuf,
    last_include: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Receipt<I> {
    /// What the source read from which the header was made. The header holds as long as these lookups do.
    includes: I,
    state: [u8; 32],
    seconds_saved: f64,
}

impl Start {
    fn file(&self, ending: &str) -> PathBuf {
        self.stem.with_extension(ending)
    }

    /// Counts one more source, and returns how many there have been.
    fn count_source(&self) -> Result<u64> {
        let mut file = File::options().create(true).append(true).open(self.file(ending::SEEN))?;
        file.write_all(b".")?;
        Ok(file.metadata()?.len())
    }

    fn boundary(&self) -> Option<String> {
        self.last_include.as_ref().map(|name| format!("-pch-through-header={name}"))
    }
}

struct FrontEnd<'a> {
    miss: &'a Miss<'a>,
    job: Job<'a>,
    /// The directory for all jobs with these options.
    dir: PathBuf,
    /// A precompiled header makes its files' names absolute, and these options make them relative again.
    renaming: Vec<String>,
}

/// Has `run` do the job, with the options for a precompiled header if there is one.
pub fn run(miss: &Miss, job: Job, run: &dyn Fn(&[String]) -> Result<Output>) -> Result<Output> {
    let Ok(front_end) = FrontEnd::of(miss, job) else { return run(job.command) };
    let mut starts = front_end.starts()?;
    let ready = starts
        .iter()
        .enumerate()
        .find_map(|(at, start)| Some((at, front_end.valid_receipt(&start.file(ending::READY))?)));
    let ready = ready.map(|(at, receipt)| (starts.split_off(at).swap_remove(0), receipt));
    if let Some(done) = front_end.advance(&starts)? {
        return Ok(done);
    }
    if let Some((start, receipt)) = ready {
        let (done, seconds) = timed(|| run(&front_end.using(&start)));
        let done = done?;
        if done.status.success() && !names_a_header(&done, &receipt.includes, miss) {
            miss.note_use(Shortcut::PrecompiledHeaders, receipt.seconds_saved);
            return Ok(done);
        }
        miss.note_cost(Shortcut::PrecompiledHeaders, seconds);
    }
    run(job.command)
}

/// A diagnostic about a precompiled file would say that another source included it.
fn names_a_header(done: &Output, precompiled: &Includes, miss: &Miss) -> bool {
    let said = String::from_utf8_lossy(&done.stderr);
    let mut headers = precompiled.read.iter().filter(|file| **file != miss.arguments.source);
    !said.is_empty()
        && headers.any(|file| said.contains(&format!("/{}:", paths::name_of(file.as_ref()))))
}

impl<'a> FrontEnd<'a> {
    /// An error means that the job can have no precompiled header.
    fn of(miss: &'a Miss<'a>, job: Job<'a>) -> Result<FrontEnd<'a>> {
        ensure!(miss.settings.precompiles, "it is not allowed");
        let is_full_debug =
            |word: &String| word.starts_with("-debug-info-kind=") && !word.contains("=line-");
        ensure!(
            !job.command.iter().any(is_full_debug),
            "types would be described in another order"
        );
        ensure!(!job.has("-include-pch") && !job.has("-fcoverage-mapping"), "it does not fit");

        let (read, here) = (&miss.includes.read, format!("{}/", miss.dir.display()));
        let has_dot =
            |file: &String| file.contains("//") || file.split('/').any(|name| name == ".");
        let mut renaming = Vec::new();
        ensure!(!read.iter().any(has_dot), "a file's name would be tidied");
        if read.iter().any(|file| !file.starts_with('/')) {
            let is_ambiguous =
                here.contains('=') || read.iter().any(|file| file.starts_with(&here));
            ensure!(!is_ambiguous, "the names could not be made as they were");
            renaming.extend(["macro", "debug"].map(|kind| format!("-f{kind}-prefix-map={here}=")));
        }
        let options = miss.key_of("precompiled", job, MacroUse::Keyed)?.text(&here).digest();
        let dir = miss.settings.precompiled_dir().join(options.to_string());
        ensure!(!dir.with_extension(ending::UNUSABLE).exists(), "it has given other bytes");
        std::fs::create_dir_all(&dir)?;
        Ok(FrontEnd { miss, job, dir, renaming })
    }

    /// The starts of this source, the longest first.
    fn starts(&self) -> Result<Vec<Start>> {
        let source = Path::new(&self.miss.arguments.source);
        let mut key = self.miss.state.anew("start");
        let mut starts = vec![Start { stem: self.dir.join("forced"), last_include: None }];
        for include in leading_includes(&files::read_or_empty(source)?) {
            // Sources in two directories have the same start, unless a header beside one of them is found first.
            let beside = source.with_file_name(include.name);
            key.text(include.name).text([u8::from(include.is_quoted)]).file_if_there(&beside)?;
            let stem = self.dir.join(key.digest().to_string());
            starts.push(Start { stem, last_include: Some(include.name.to_owned()) });
        }
        starts.reverse();
        Ok(starts)
    }

    fn state_of(&self, includes: &Includes) -> Result<[u8; 32]> {
        let mut key = self.miss.state.anew("precompiled files");
        includes.add_to(&mut key)?;
        Ok(key.digest().into())
    }

    fn valid_receipt(&self, file: &Path) -> Option<Receipt<Includes>> {
        let receipt: Receipt<Includes> = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        (self.state_of(&receipt.includes).ok()? == receipt.state).then_some(receipt)
    }

    fn using(&self, start: &Start) -> Vec<String> {
        let header = start.file(ending::HEADER).to_string_lossy().into_owned();
        let more = ["-include-pch".to_owned(), header].into_iter().chain(start.boundary());
        self.job.command.iter().cloned().chain(more).chain(self.renaming.clone()).collect()
    }

    /// Brings the longest common one of these `starts` a step further. That may do the job too.
    fn advance(&self, starts: &[Start]) -> Result<Option<Output>> {
        let mut common = None;
        for start in starts.iter().filter(|start| !start.file(ending::UNUSABLE).exists()) {
            if start.count_source()? >= SOURCES_BEFORE_PRECOMPILING {
                common = common.or(Some(start));
            }
        }
        let Some(start) = common else { return Ok(None) };
        let outcome = if File::create_new(start.file(ending::CLAIMED)).is_ok() {
            let (made, seconds) = timed(|| self.precompile(start));
            self.miss.note_cost(Shortcut::PrecompiledHeaders, seconds);
            made.map(|()| None)
        } else if std::fs::rename(start.file(ending::MADE), start.file(ending::CHECKING)).is_ok() {
            self.check(start).map(Some)
        } else {
            Ok(None)
        };
        outcome.or_else(|_| Ok(File::create(start.file(ending::UNUSABLE)).map(|_| None)?))
    }

    fn precompile(&self, start: &Start) -> Result<()> {
        let Miss { arguments, includes, is_sound, .. } = *self.miss;
        ensure!(includes.is_repeatable, "the same files may give another text");
        ensure!(!includes.names_its_source, "each source would get this one's name");
        let mut words = self.job.command.to_vec();
        for word in &mut words {
            if MODES.contains(&word.as_str()) {
                *word = "-emit-pch".to_owned();
            } else if *word == arguments.source && start.last_include.is_none() {
                *word = "/dev/null".to_owned();
            }
        }
        if self.job.is_for_gpu() && self.job.has("-fgpu-rdc") {
            let file = start.file("h");
            std::fs::write(&file, KEEP_ORDER)?;
            words.splice(2..2, ["-include".to_owned(), file.to_string_lossy().into_owned()]);
        }
        let mut command = running::command(&words);
        command.args(start.boundary()).arg("-o").arg(start.file(ending::HEADER));
        let done = command.output()?;
        // What the headers warn of now would be missing from each compile that uses them.
        ensure!(done.status.success() && done.stderr.is_empty() && is_sound(), "it is not clean");
        let receipt = Receipt { includes, state: self.state_of(includes)?, seconds_saved: 0.0 };
        Ok(write_atomically(&start.file(ending::MADE), &serde_json::to_vec(&receipt)?)?)
    }

    /// Does the job with the header and without. The output that stays is the plain one.
    fn check(&self, start: &Start) -> Result<Output> {
        let receipt = self.valid_receipt(&start.file(ending::CHECKING));
        let receipt = receipt.ok_or_else(|| anyhow::anyhow!("a header has changed"))?;
        let attempt = |words: &[String]| {
            let (done, seconds) = timed(|| running::capture(words));
            let done = done?;
            ensure!(done.status.success(), "the job failed");
            Ok((std::fs::read(self.job.output()?)?, done, seconds))
        };
        let (code, done, seconds) = attempt(&self.using(start))?;
        self.miss.note_cost(Shortcut::PrecompiledHeaders, seconds);
        let (plain_code, plain, plain_seconds) = attempt(self.job.command)?;
        let says_the_same =
            done.stderr == plain.stderr || names_a_header(&done, &receipt.includes, self.miss);
        if code == plain_code && says_the_same {
            let receipt = Receipt { seconds_saved: plain_seconds - seconds, ..receipt };
            write_atomically(&start.file(ending::READY), &serde_json::to_vec(&receipt)?)?;
        } else {
            File::create(self.dir.with_extension(ending::UNUSABLE))?;
        }
        Ok(plain)
    }
}
