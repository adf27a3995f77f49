//! What went into a build tree, as a list of named inputs. Comparing it decides whether the tree may stay, and
//! the difference says why not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::SourceListing;
use super::launcher::is_source;
use super::launcher::journal::{ActionJournal, Reuse};
use crate::base::files::{self, Stamp};
use crate::base::fingerprint::fingerprint;
use crate::base::paths;
use crate::exec::record::Record;

pub const MANIFEST: &str = "xtask-manifest.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub source: PathBuf,
    pub doubt: Option<Doubt>,
    pub inputs: NamedInputs,
    /// What CMake or an action read, and the directories in which they looked, each with its state.
    files: BTreeMap<PathBuf, String>,
    pub read_by_cmake: BTreeSet<PathBuf>,
    /// The checkout's files that an action compiles or translates.
    units: BTreeSet<PathBuf>,
    /// The names, up to the first dot, of the source files that others include.
    included_units: BTreeSet<String>,
    /// The sources and headers that CMake has written in the tree.
    pub generated_sources: BTreeSet<PathBuf>,
    /// The variables that CMake's files name, though they usually matter only when a program runs.
    pub variables_read: BTreeSet<String>,
    pub asks_for_uncommitted_changes: bool,
    /// What CMake and the build have made in the tree. The rest is the user's.
    pub outputs: BTreeSet<PathBuf>,
    /// Some of the rest was there before the tool knew the tree, and may be an earlier build's.
    pub has_unknown_entries: bool,
    /// CMake's arguments, for a run that keeps the tree's options.
    pub options: Vec<String>,
    /// The build had `--no-compiler-cache`, which such a run keeps too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shuns_cache: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Dependency>,
    /// The digest of the `SourceListing` from which everything was last built.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_from: Option<String>,
    /// The definitions that the project never read.
    pub unused: Vec<String>,
}

impl Record for Manifest {
    const FORMAT: u64 = 1;
}

/// Libraries that a build must take in place of ROCm's.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    /// The prefix, checkout or build tree that `--with` named.
    pub named: PathBuf,
    /// The names of their CMake packages, in lower case.
    pub packages: Vec<String>,
    /// Where they are installed or staged.
    pub prefix: PathBuf,
    /// Whether this build's own `--with` named it.
    pub is_direct: bool,
    /// Whether the build may do without it, as when it is there for another of the dependencies.
    pub may_be_unused: bool,
}

/// The inputs that are no files, by the names that a note gives them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NamedInputs {
    /// A salted digest of each thing that CMake was told, since it may hold a password.
    pub arguments: BTreeMap<String, String>,
    /// What CMake may find out by itself, such as the commit.
    pub surroundings: BTreeMap<String, String>,
    /// A salted digest of each variable.
    pub variables: BTreeMap<String, String>,
}

/// Why a tree may hold something else than its manifest says.
#[derive(Clone, Serialize, Deserialize)]
pub enum Doubt {
    NoManifest,
    Killed,
    CmakeFailed,
    Unchecked,
    Untraced,
    /// An action was not understood, for this reason.
    UnknownInputs(String),
}

pub enum InputChange {
    Doubt(Doubt),
    File { path: PathBuf, description: String },
    Argument(String),
    Surroundings(String),
}

impl fmt::Display for InputChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            InputChange::File { description, .. }
            | InputChange::Argument(description)
            | InputChange::Surroundings(description) => description,
            InputChange::Doubt(Doubt::NoManifest) => "it has no manifest",
            InputChange::Doubt(Doubt::Killed) => "the last build was killed",
            InputChange::Doubt(Doubt::CmakeFailed) => "CMake did not finish",
            InputChange::Doubt(Doubt::Unchecked) => "the last build kept it without checking it",
            InputChange::Doubt(Doubt::Untraced) => {
                "what CMake reads is known only from 3.17 on, and without --trace options"
            }
            InputChange::Doubt(Doubt::UnknownInputs(reason)) => {
                return write!(f, "a step's inputs are not known, because {reason}");
            }
        })
    }
}

impl Manifest {
    pub fn new(source: &Path, options: &[String]) -> Manifest {
        Manifest { source: source.to_owned(), options: options.to_vec(), ..Manifest::default() }
    }

    pub fn of(dir: &Path) -> Result<Option<Manifest>> {
        Manifest::load(&dir.join(MANIFEST))
    }

    pub fn changed_inputs(&self, now: &NamedInputs) -> Vec<InputChange> {
        let then = &self.inputs;
        let described = |then, now, start: &str| -> Vec<String> {
            let describe = |(name, how)| format!("{start}{name} {how}");
            differences(then, now).into_iter().map(describe).collect()
        };
        let mut others = described(&then.variables, &now.variables, "the variable ");
        others.extend(described(&then.surroundings, &now.surroundings, ""));
        let arguments =
            described(&then.arguments, &now.arguments, "").into_iter().map(InputChange::Argument);
        arguments.chain(others.into_iter().map(InputChange::Surroundings)).collect()
    }

    pub fn watches(&self, file: &Path) -> bool {
        self.files.contains_key(file)
    }

    pub fn has_changed(&self, file: &Path) -> bool {
        self.files.get(file) != Some(&state_of(file))
    }

    pub fn changed_files(&self) -> Vec<InputChange> {
        let changed = self.files.keys().filter(|file| self.has_changed(file));
        changed
            .map(|file| self.change(file, if file.exists() { "changed" } else { "is gone" }))
            .collect()
    }

    /// Leaves out the edits that the build tool will see by itself. `built_at` is the end of the last build.
    pub fn changed_sources(
        &self,
        then: &SourceListing,
        now: &SourceListing,
        built_at: SystemTime,
    ) -> Vec<InputChange> {
        if then == now {
            return Vec::new();
        }
        let (then, now) = (then.stamps(), now.stamps());
        let files =
            differences(&then, &now).into_iter().map(|(name, how)| (self.source.join(name), how));
        let unseen =
            files.filter(|(file, how)| *how != "changed" || !self.is_plain_edit(file, built_at));
        unseen.map(|(file, how)| self.change(&file, how)).collect()
    }

    fn change(&self, file: &Path, how: &str) -> InputChange {
        let name = file.strip_prefix(&self.source).unwrap_or(file).display();
        let what = if file.is_dir() { "the directory " } else { "" };
        InputChange::File { path: file.to_owned(), description: format!("{what}{name} {how}") }
    }

    /// Whether only its own compile reads `file`, and its time shows the build tool that it is new.
    fn is_plain_edit(&self, file: &Path, built_at: SystemTime) -> bool {
        self.units.contains(file)
            && !self.watches(file)
            && !self.included_units.contains(&stem_of(file))
            && file.metadata().and_then(|file| file.modified()).is_ok_and(|at| at > built_at)
    }

    /// Adds files that a run has read. One outside the tree `dir` that was edited after the run `started` gets a
    /// state that never matches, since an action may have read it before the edit.
    pub fn watch(
        &mut self,
        files: impl IntoIterator<Item = PathBuf>,
        dir: &Path,
        started: SystemTime,
    ) {
        for file in files.into_iter().filter(|file| file.to_str().is_some()) {
            let found = file.metadata().ok().filter(|found| found.is_file());
            let is_in_tree = file.starts_with(dir);
            // Directories in the checkout are left out, because `SourceListing` covers them.
            if found.is_some() || !(is_in_tree || file.starts_with(&self.source)) {
                let is_new = found.is_some_and(|found| Stamp::of(&found).changed_at() >= started);
                let state = |file: &PathBuf| {
                    if is_new && !is_in_tree { "unsettled".to_owned() } else { state_of(file) }
                };
                self.files.entry(file).or_insert_with_key(state);
            }
        }
    }

    /// Adds what the actions of a build have read.
    pub fn add_actions(&mut self, journal: &ActionJournal, dir: &Path, started: SystemTime) {
        let is_in_checkout = |file: &Path| file.starts_with(&self.source) && !file.starts_with(dir);
        let is_unit = |file: &Path| file.to_str().is_some_and(is_source);
        let (units, others): (Vec<_>, Vec<_>) = journal
            .sources()
            .map(Path::to_owned)
            .partition(|file| is_in_checkout(file) && is_unit(file));
        self.units.extend(units);
        for line in &journal.lines {
            if let Reuse::NotUnderstood(reason) = &line.reuse {
                self.doubt.get_or_insert(Doubt::UnknownInputs(reason.clone()));
            }
        }
        self.included_units
            .extend(journal.reads.iter().filter(|file| is_unit(file)).map(|file| stem_of(file)));
        self.watch(others.into_iter().chain(journal.reads.iter().cloned()), dir, started);
    }

    /// Records the files in the tree `dir` as a run has left them, and returns whether any has changed.
    pub fn restamp(&mut self, dir: &Path) -> bool {
        let mut has_changed = false;
        for (file, state) in self.files.iter_mut().filter(|(file, _)| file.starts_with(dir)) {
            let now = state_of(file);
            has_changed |= now != *state;
            *state = now;
        }
        has_changed
    }
}

/// A directory is known by the names in it, so a program or a package that is installed later shows.
fn state_of(path: &Path) -> String {
    match path.metadata() {
        Ok(found) if found.is_dir() => {
            let entries = files::entries(path).unwrap_or_default();
            let names = entries.iter().filter_map(|it| Some(it.file_name()?.as_encoded_bytes()));
            fingerprint(names.filter(|name| !name.starts_with(b".")))
        }
        Ok(found) => Stamp::of(&found).to_string(),
        Err(error) => error.kind().to_string(),
    }
}

/// The name up to the first dot, which a hipified copy shares with its original.
fn stem_of(file: &Path) -> String {
    paths::name_of(file).split('.').next().unwrap_or_default().to_owned()
}

fn differences<'a, K: Ord, V: PartialEq>(
    then: &'a BTreeMap<K, V>,
    now: &'a BTreeMap<K, V>,
) -> Vec<(&'a K, &'static str)> {
    let changed = now.iter().filter_map(|(name, value)| match then.get(name) {
        None => Some((name, "is new")),
        Some(old) => (old != value).then_some((name, "changed")),
    });
    let gone = then.keys().filter(|name| !now.contains_key(name)).map(|name| (name, "is gone"));
    changed.chain(gone).collect()
}
