//! What each action of a build directory read when it last ran, from which `--explain` tells what has changed.
//!
//! No result depends on this history. It lies in the store, so that it outlives the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::call::absolute_path;
use super::key::Key;
use super::settings::LauncherSettings;
use super::store::{self, Store};
use crate::report::redact_text;

/// An upgrade of ROCm changes hundreds of headers for each of thousands of actions.
const MOST_CAUSES: usize = 50;
/// The compiler derives these from the flags, so they are a cause only if no flag is.
const DERIVED: &str = "the compiler's own flag ";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// A file, and words such as "changed".
    File(PathBuf, String),
    Other(String),
}

pub struct ActionInputs {
    /// With the source's name, this tells the action from the others in its directory.
    pub name: String,
    /// Each flag and variable, as a cause would name it.
    settings: Vec<String>,
    files: Vec<(OsString, Hash)>,
    /// The digests of its source or of its temporary inputs. Without those, thousands of kernels share one list of files.
    own: Vec<u8>,
}

impl ActionInputs {
    pub fn of(key: &Key) -> ActionInputs {
        let settings =
            key.noted_variables().map(|variable| format!("the variable {variable}")).collect();
        ActionInputs {
            name: String::new(),
            settings,
            files: key.digests().collect(),
            own: Vec::new(),
        }
    }

    pub fn add_flags<'a>(&mut self, flags: impl Iterator<Item = &'a str>) {
        self.settings.extend(flags.map(|flag| format!("the flag {flag}")));
    }

    pub fn add_derived_flags<'a>(&mut self, flags: impl Iterator<Item = &'a str>) {
        self.settings.extend(flags.map(|flag| format!("{DERIVED}{flag}")));
    }

    /// Takes the files that are the action's own out of the list.
    pub fn set_apart(&mut self, is_own: impl Fn(&OsStr) -> bool) {
        let own = self.files.extract_if(.., |(file, _)| is_own(file));
        // Temporary files have new names each time, so their order says nothing.
        self.own.extend(
            BTreeSet::from_iter(own.map(|(_, digest)| *digest.as_bytes())).iter().flatten(),
        );
    }

    /// Returns what differs from the last time if the action `needs_causes`, and remembers these inputs if it `has_succeeded`.
    pub fn compare_and_remember(
        mut self,
        settings: &LauncherSettings,
        source: Option<&str>,
        ActionEnd { needs_causes, has_succeeded }: ActionEnd,
    ) -> Vec<Cause> {
        let (Some(store), Ok(dir)) = (&settings.store, std::env::current_dir()) else {
            return Vec::new();
        };
        let source = source.map(|source| absolute_path(&dir, source.as_ref()));
        self.set_apart(|file| {
            let is_alike = |source: &PathBuf| {
                file.as_bytes().ends_with(source.file_name().unwrap_or_default().as_bytes())
            };
            source.as_ref().is_some_and(|source| {
                is_alike(source) && absolute_path(&dir, file.as_ref()) == *source
            })
        });
        let key = blake3::hash(format!("history {dir:?} {source:?} {}", self.name).as_bytes());
        let lists = self.lists();
        let now = [
            self.own,
            list_key(&lists[0]).as_bytes().into(),
            list_key(&lists[1]).as_bytes().into(),
        ];
        let before = store.load(key).unwrap_or_default();
        let mut causes = Vec::new();
        if needs_causes {
            causes = match (&before[..], stored_lists(store, &before)) {
                ([own, ..], Some(then)) => {
                    let linked = Cause::Other("the code that it links changed".to_owned());
                    let edit =
                        source.map_or(linked, |source| Cause::File(source, "changed".to_owned()));
                    differences((*own != now[0]).then_some(edit), &then, &lists, &dir)
                }
                _ => {
                    vec![Cause::Other("it has not been built in this directory before".to_owned())]
                }
            };
        }
        if has_succeeded && store.writes {
            lists.iter().filter(|list| !store.touch(list_key(list))).for_each(|list| {
                store.save(list_key(list), &store::pack(list_key(list), &[list]));
            });
            if before != now {
                store.save(key, &store::pack(key, &now));
            }
        }
        causes
    }

    /// The settings and the files, each as entries that a NUL ends. A file's entry starts with its digest.
    fn lists(&self) -> [Vec<u8>; 2] {
        let mut files = Vec::new();
        for (file, digest) in &self.files {
            [digest.to_hex().as_bytes(), file.as_bytes(), b"\0"]
                .iter()
                .for_each(|part| files.extend_from_slice(part));
        }
        let settings = self
            .settings
            .iter()
            .map(|it| if it.contains("://") { redact_text(it) } else { it.clone() });
        [settings.map(|it| it.replace('\0', "") + "\0").collect::<String>().into_bytes(), files]
    }
}

pub struct ActionEnd {
    pub needs_causes: bool,
    pub has_succeeded: bool,
}

fn list_key(list: &[u8]) -> Hash {
    blake3::Hasher::new().update(b"history list").update(list).finalize()
}

fn stored_lists(store: &Store, entry: &[Vec<u8>]) -> Option<[Vec<u8>; 2]> {
    let list = |at: usize| store.load(Hash::from_slice(entry.get(at)?).ok()?)?.pop();
    Some([list(1)?, list(2)?])
}

fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| *byte == 0).filter(|entry| !entry.is_empty())
}

/// `edit` is the change to the action's own input, if there is one.
fn differences(
    edit: Option<Cause>,
    then: &[Vec<u8>; 2],
    now: &[Vec<u8>; 2],
    dir: &Path,
) -> Vec<Cause> {
    let [old, new] = [then, now].map(|lists| BTreeSet::from_iter(entries(&lists[0])));
    let describe = |setting: &&[u8], how| format!("{} {how}", String::from_utf8_lossy(setting));
    let came = new.difference(&old).map(|setting| describe(setting, "is new"));
    let settings = came.chain(old.difference(&new).map(|setting| describe(setting, "is gone")));
    let (derived, given): (Vec<_>, Vec<_>) = settings.partition(|cause| cause.starts_with(DERIVED));

    let [old, new] = [then, now].map(|lists| {
        let pairs =
            entries(&lists[1]).filter_map(|entry| entry.split_at_checked(2 * blake3::OUT_LEN));
        BTreeMap::from_iter(pairs.map(|(digest, file)| (file, digest)))
    });
    let file = |name: &[u8], how: &str| {
        Cause::File(absolute_path(dir, OsStr::from_bytes(name).as_ref()), how.to_owned())
    };
    let changed =
        new.iter().filter(|(name, digest)| old.get(*name).is_some_and(|old| old != *digest));
    let mut causes: Vec<Cause> = changed.map(|(name, _)| file(name, "changed")).collect();
    causes.splice(0..0, edit.into_iter().chain(given.into_iter().map(Cause::Other)));
    // An edit or a flag brings other headers in, so those are a cause only if nothing else is.
    if causes.is_empty() {
        causes.extend(derived.into_iter().map(Cause::Other));
    }
    if causes.is_empty() {
        causes.extend(
            new.keys().filter(|name| !old.contains_key(*name)).map(|name| file(name, "is new")),
        );
        causes.extend(
            old.keys().filter(|name| !new.contains_key(*name)).map(|name| file(name, "is gone")),
        );
    }
    if causes.is_empty() {
        causes.push(Cause::Other(
            "its result is no longer in the cache, or depends on the time".to_owned(),
        ));
    }
    causes.truncate(MOST_CAUSES);
    causes
}
