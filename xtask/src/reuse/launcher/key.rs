//! The name of an action's result: a digest of all that the action reads.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use blake3::Hash;

use super::contents::HashedFile;
use super::settings::LauncherSettings;
use super::store::{FORMAT, Store};
use crate::base::files::Stamp;

#[derive(Clone)]
pub struct Key<'a> {
    store: Option<&'a Store>,
    hasher: blake3::Hasher,
    /// Each path that went in, with what it held then.
    files: BTreeMap<OsString, Option<HashedFile>>,
    /// Each variable that went in, as `NAME=value`.
    variables: Vec<String>,
}

impl<'a> Key<'a> {
    /// `kind` keeps actions of different kinds apart.
    pub fn new(settings: &'a LauncherSettings, kind: &str) -> Key<'a> {
        let store = settings.store.as_ref();
        let mut key = Key {
            store,
            hasher: blake3::Hasher::new(),
            files: BTreeMap::new(),
            variables: Vec::new(),
        };
        key.text(FORMAT).text(kind);
        key
    }

    /// A new key that takes each file to hold what this one saw there.
    pub fn anew(&self, kind: &str) -> Key<'a> {
        let mut key = Key { hasher: blake3::Hasher::new(), ..self.clone() };
        key.text(FORMAT).text(kind);
        key
    }

    pub fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.hasher.update(&(text.as_ref().len() as u64).to_le_bytes()).update(text.as_ref());
        self
    }

    pub fn texts(&mut self, texts: impl IntoIterator<Item: AsRef<[u8]>>) -> &mut Self {
        let mut count = 0_usize;
        for text in texts {
            self.text(text);
            count += 1;
        }
        self.text(count.to_le_bytes())
    }

    /// Adds the bytes of a file that must exist, and not its name.
    pub fn file(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        let path = path.as_ref();
        let digest =
            self.look_at(path)?.with_context(|| format!("{} is no file", path.display()))?;
        Ok(self.text(digest.as_bytes()))
    }

    /// Adds the name and the bytes of a file. Any other path adds nothing.
    pub fn file_if_there(&mut self, path: &Path) -> Result<()> {
        if let Some(digest) = self.look_at(path)? {
            self.text(path.as_os_str().as_encoded_bytes()).text(digest.as_bytes());
        }
        Ok(())
    }

    pub fn files_among(
        &mut self,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<&mut Self> {
        paths.into_iter().try_for_each(|path| self.file_if_there(path.as_ref()))?;
        Ok(self.text(""))
    }

    fn look_at(&mut self, path: &Path) -> Result<Option<Hash>> {
        if !self.files.contains_key(path.as_os_str()) {
            self.files.insert(path.into(), HashedFile::of(path, self.store)?);
        }
        Ok(self.files[path.as_os_str()].as_ref().map(|contents| contents.digest))
    }

    /// Adds the variables whose names `count`.
    pub fn variables(&mut self, count: impl Fn(&str) -> bool) -> &mut Self {
        let all: BTreeMap<_, _> = std::env::vars_os().collect();
        let chosen = all.iter().filter(|(name, _)| count(&name.to_string_lossy()));
        let chosen = Vec::from_iter(chosen);
        self.variables.extend(
            chosen.iter().map(|(name, value)| format!("{}={}", name.display(), value.display())),
        );
        self.texts(
            chosen
                .into_iter()
                .flat_map(|(name, value)| [name, value])
                .map(|it| it.as_encoded_bytes()),
        )
    }

    pub fn digest(&self) -> Hash {
        self.hasher.finalize()
    }

    pub fn noted_variables(&self) -> impl Iterator<Item = &String> {
        self.variables.iter()
    }

    pub fn digests(&self) -> impl Iterator<Item = (OsString, Hash)> {
        self.files
            .iter()
            .filter_map(|(path, contents)| Some((path.clone(), contents.as_ref()?.digest)))
    }

    /// The files that went in.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().filter(|(_, contents)| contents.is_some()).map(|(path, _)| path.into())
    }

    /// Whether each path still holds what went in. If not, the action may have read either form, or wrote there.
    pub fn is_still_true(&self) -> bool {
        let holds = |(path, then): (&OsString, &Option<HashedFile>)| {
            HashedFile::of(path.as_ref(), self.store).is_ok_and(|now| now == *then)
        };
        self.files.iter().all(holds)
    }

    /// Whether each file, and a link that stands for one, was last changed before `time`.
    pub fn is_older_than(&self, time: SystemTime) -> bool {
        let found = self.paths().flat_map(|path| [path.metadata(), path.symlink_metadata()]);
        found.into_iter().all(|file| file.is_ok_and(|file| Stamp::of(&file).changed_at() < time))
    }
}
