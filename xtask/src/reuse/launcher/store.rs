//! The results of actions on this machine: a file for each key, checked whenever it is read.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake3::Hash;
use serde::{Deserialize, Serialize};

use crate::base::{files, paths};

/// The entries' format. It names their directory and is part of every key, so releases can share a storage.
pub const FORMAT: &str = "v2";
/// The prefix of a file that is still being written.
const DRAFT: &str = ".xtask-draft";

#[derive(Clone, Serialize, Deserialize)]
pub struct Store {
    pub dir: PathBuf,
    /// The limit is in bytes.
    pub size_limit: u64,
    /// This is false when everything is to be made again.
    pub reads: bool,
    pub writes: bool,
    /// The ccache that reaches the team's storage, if its settings name one.
    pub ccache: Option<PathBuf>,
}

impl Store {
    /// Each build writes this file. The `cache` command takes the directory's time for that of its last use.
    pub fn use_marker(&self) -> PathBuf {
        self.dir.join("used")
    }

    fn file_of(&self, key: Hash) -> PathBuf {
        let name = key.to_string();
        self.dir.join(FORMAT).join(&name[..2]).join(&name)
    }

    /// The parts of a sound entry, which now counts as the last one used.
    pub(super) fn load(&self, key: Hash) -> Option<Vec<Vec<u8>>> {
        let parts = unpack(key, &std::fs::read(self.file_of(key)).ok()?)?;
        self.touch(key);
        Some(parts)
    }

    /// Marks an entry as the last one used. Returns whether there is one.
    pub(super) fn touch(&self, key: Hash) -> bool {
        File::open(self.file_of(key))
            .inspect(|file| _ = file.set_modified(SystemTime::now()))
            .is_ok()
    }

    /// An entry that cannot be written costs only time.
    pub(super) fn save(&self, key: Hash, entry: &[u8]) {
        let _ = write_atomically(&self.file_of(key), entry);
    }

    /// Deletes the entries that have been unused for longest, until the rest fit the limit.
    pub fn trim(&self) {
        let is_ours = |file: &PathBuf| {
            let name = paths::name_of(file);
            name.starts_with(DRAFT) || Hash::from_hex(name).is_ok()
        };
        let found = files::files_under(&self.dir.join(FORMAT)).unwrap_or_default();
        let described = found.into_iter().filter(is_ours).filter_map(|file| {
            let metadata = file.symlink_metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.blocks() * 512, file))
        });
        let mut entries: Vec<_> = described.collect();
        entries.sort();
        let mut total = 0;
        for (_, size, file) in entries.into_iter().rev() {
            total += size;
            if total > self.size_limit {
                let _ = std::fs::remove_file(file);
            }
        }
    }
}

/// Writes atomically, so that a reader finds the whole file or none.
pub(super) fn write_atomically(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = file.parent().unwrap_or(file);
    std::fs::create_dir_all(dir)?;
    let mut builder = tempfile::Builder::new();
    // With this mode the umask decides who may read the file, as for any other.
    builder.prefix(DRAFT).permissions(PermissionsExt::from_mode(0o666));
    let mut draft = builder.tempfile_in(dir)?;
    draft.write_all(bytes)?;
    Ok(draft.persist(file).map(drop)?)
}

/// The checksum covers the key, so no storage can pass one entry off as another.
pub(super) fn pack(key: Hash, parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut joined = Vec::new();
    for part in parts {
        joined.extend((part.as_ref().len() as u64).to_le_bytes());
        joined.extend(part.as_ref());
    }
    let mut body = (joined.len() as u64).to_le_bytes().to_vec();
    body.extend(lz4_flex::compress(&joined));
    [blake3::keyed_hash(key.as_bytes(), &body).as_slice(), &body].concat()
}

pub(super) fn unpack(key: Hash, entry: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (checksum, body) = entry.split_first_chunk()?;
    if blake3::keyed_hash(key.as_bytes(), body) != *checksum {
        return None;
    }
    let (length, compressed) = split_length(body)?;
    let joined = lz4_flex::decompress(compressed, length).ok()?;
    let (mut parts, mut rest) = (Vec::new(), joined.as_slice());
    while let Some((length, after)) = split_length(rest) {
        let (part, after) = after.split_at_checked(length)?;
        parts.push(part.to_vec());
        rest = after;
    }
    Some(parts)
}

fn split_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    Some((u64::from_le_bytes(*length).try_into().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::base::property::check;

    #[test]
    fn an_entry_comes_back_whole_and_under_its_own_key_or_not_at_all() {
        let [key, other_key] = [b"one", b"two"].map(|name| blake3::hash(name));
        let parts = vec(vec(0..3_u8, ..20), ..5);
        check((parts, any::<prop::sample::Index>(), 1_u8..), |(parts, place, flipped)| {
            let mut entry = pack(key, &parts);
            assert_eq!(unpack(key, &entry), Some(parts));
            assert_eq!(unpack(other_key, &entry), None);
            let at = place.index(entry.len());
            assert_eq!(unpack(key, &entry[..at]), None);
            entry[at] ^= flipped;
            assert_eq!(unpack(key, &entry), None);
        });
    }
}
