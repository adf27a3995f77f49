//! The digest of a file's bytes.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use blake3::Hash;

use super::store::{self, Store};
use crate::base::files::{self, Stamp};

/// A file with fewer bytes is hashed about as quickly as its digest is looked up.
const LARGE: u64 = 256 << 10;
/// No file system's clock ticks more slowly, so an edit to a file of this age changes its stamp.
const SETTLED: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub struct HashedFile {
    pub stamp: Stamp,
    pub digest: Hash,
}

impl HashedFile {
    /// Gives `None` where there is no file. Without a `store` no digest is ever used, so the file is not read.
    pub fn of(path: &Path, store: Option<&Store>) -> Result<Option<HashedFile>> {
        let metadata = match path.metadata() {
            Err(error) if files::is_absence(&error) => return Ok(None),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidFilename => return Ok(None),
            found => found.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if metadata.is_dir() || path == Path::new("/dev/null") {
            return Ok(None);
        } else if !metadata.is_file() {
            bail!("{} is no plain file", path.display());
        }
        let digest = match store {
            None => blake3::hash(&[]),
            Some(store) if metadata.len() >= LARGE => remembered(path, &metadata, store)?,
            Some(_) => hash(path)?,
        };
        Ok(Some(HashedFile { stamp: Stamp::of(&metadata), digest }))
    }
}

fn remembered(path: &Path, metadata: &Metadata, store: &Store) -> Result<Hash> {
    let stamp = Stamp::of(metadata);
    let key = blake3::hash(format!("digest {} {stamp}", metadata.dev()).as_bytes());
    if let Some(digest) = store.load(key).and_then(|parts| Hash::from_slice(parts.first()?).ok()) {
        return Ok(digest);
    }
    let is_settled = stamp.changed_at() + SETTLED < SystemTime::now();
    let digest = hash(path)?;
    if is_settled && path.metadata().is_ok_and(|now| Stamp::of(&now) == stamp) {
        store.save(key, &store::pack(key, &[digest.as_bytes()]));
    }
    Ok(digest)
}

fn hash(path: &Path) -> Result<Hash> {
    let digest = || anyhow::Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize());
    digest().with_context(|| format!("cannot read {}", path.display()))
}
