//! The library search path stored in a 64-bit little-endian ELF file.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::base::files;

const MAGIC: &[u8; 6] = b"\x7fELF\x02\x01";
const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const DT_NULL: u64 = 0;
const DT_STRTAB: u64 = 5;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;
const LONGEST_PATH: usize = 1 << 16;

/// A part of the file, and where the loader puts it.
struct Segment {
    kind: u64,
    offset: u64,
    address: u64,
    size: u64,
}

impl Segment {
    /// Where in the file `address` comes from, if this segment loads it.
    fn offset_of(&self, address: u64) -> Option<u64> {
        let distance = address.checked_sub(self.address)?;
        if self.kind == PT_LOAD && distance < self.size {
            self.offset.checked_add(distance)
        } else {
            None
        }
    }
}

/// One of the dynamic linker's settings.
struct DynamicEntry {
    offset: u64,
    tag: u64,
    value: u64,
}

struct Elf(File);

impl Elf {
    fn bytes<const N: usize>(&self, offset: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn segments(&self) -> io::Result<Vec<Segment>> {
        let header: [u8; 64] = self.bytes(0)?;
        let table = number(&header[32..40]);
        let entry_size = number(&header[54..56]);
        let count = number(&header[56..58]);
        let segment = |index: u64| {
            let entry: [u8; 40] = self.bytes(table.saturating_add(index * entry_size))?;
            Ok(Segment {
                kind: number(&entry[0..4]),
                offset: number(&entry[8..16]),
                address: number(&entry[16..24]),
                size: number(&entry[32..40]),
            })
        };
        (0..count).map(segment).collect()
    }

    fn dynamic_entries(&self, dynamic: &Segment) -> io::Result<Vec<DynamicEntry>> {
        let mut entries = Vec::new();
        for offset in (dynamic.offset..dynamic.offset.saturating_add(dynamic.size)).step_by(16) {
            let entry: [u8; 16] = self.bytes(offset)?;
            match number(&entry[..8]) {
                DT_NULL => break,
                tag => entries.push(DynamicEntry { offset, tag, value: number(&entry[8..]) }),
            }
        }
        Ok(entries)
    }

    fn text_at(&self, offset: u64) -> io::Result<Option<String>> {
        let mut bytes = vec![0; LONGEST_PATH];
        self.0.read_at(&mut bytes, offset)?;
        let Some(end) = memchr::memchr(0, &bytes) else { return Ok(None) };
        bytes.truncate(end);
        Ok(String::from_utf8(bytes).ok())
    }

    fn search_path(&self) -> io::Result<Option<SearchPath>> {
        if self.bytes(0)? != *MAGIC {
            return Ok(None);
        }
        let segments = self.segments()?;
        let Some(dynamic) = segments.iter().find(|segment| segment.kind == PT_DYNAMIC) else {
            return Ok(None);
        };
        let entries = self.dynamic_entries(dynamic)?;
        let tagged = |tag| entries.iter().find(|entry| entry.tag == tag);
        let (Some(path), Some(strings)) =
            (tagged(DT_RUNPATH).or(tagged(DT_RPATH)), tagged(DT_STRTAB))
        else {
            return Ok(None);
        };
        let address = strings.value.saturating_add(path.value);
        let Some(text_offset) = segments.iter().find_map(|segment| segment.offset_of(address))
        else {
            return Ok(None);
        };
        let text = self.text_at(text_offset)?;
        Ok(text.map(|text| SearchPath { text, text_offset, tag_offset: path.offset }))
    }
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Whether a read failed because the file's own tables point outside it.
fn is_out_of_bounds(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidInput)
}

/// Whether it is an ELF file that reaches the end of its table of sections, which linkers put last.
pub fn is_whole(path: &Path) -> Result<bool> {
    let read = || {
        let elf = Elf(File::open(path)?);
        let header: [u8; 64] = elf.bytes(0)?;
        let table_size = number(&header[58..60]) * number(&header[60..62]);
        let end = number(&header[40..48]).saturating_add(table_size);
        Ok(header.starts_with(MAGIC) && end <= elf.0.metadata()?.len())
    };
    match read() {
        Err(error) if is_out_of_bounds(&error) => Ok(false),
        found => found.with_context(|| format!("cannot read {}", path.display())),
    }
}

pub struct SearchPath {
    pub text: String,
    text_offset: u64,
    tag_offset: u64,
}

impl SearchPath {
    /// `None` for a file that has none, and for anything but such an ELF file, even a link to one.
    pub fn of(path: &Path) -> Result<Option<SearchPath>> {
        let read = || {
            if !path.symlink_metadata()?.is_file() {
                return Ok(None);
            }
            Elf(File::open(path)?).search_path()
        };
        match read() {
            Err(error) if files::is_absence(&error) || is_out_of_bounds(&error) => Ok(None),
            found => found.with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// The bytes to overwrite so that the path is `text`; `None` if that does not fit. It becomes an
    /// RPATH, because LD_LIBRARY_PATH, which often names a ROCm with its own rocFFT, beats a RUNPATH.
    pub fn edits(&self, text: &str) -> Option<[(u64, Vec<u8>); 2]> {
        let tag = (self.tag_offset, DT_RPATH.to_le_bytes().to_vec());
        (text.len() <= self.text.len())
            .then(|| [(self.text_offset, format!("{text}\0").into_bytes()), tag])
    }
}

#[cfg(test)]
#[allow(clippy::disallowed_methods)]
mod tests {
    use super::*;

    #[test]
    fn a_linked_path_is_read_and_damage_never_panics() {
        let dir = crate::base::scratch::tree(&[("main.c", "int main() {}")]);
        assert!(cmd!("cc main.c -Wl,-rpath,/a:/b").current_dir(&dir).status().unwrap().success());
        let path = dir.path().join("a.out");
        assert_eq!(SearchPath::of(&path).unwrap().unwrap().text, "/a:/b");

        let whole = std::fs::read(&path).unwrap();
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let mut damaged = whole[..rng.usize(900..whole.len())].to_vec();
            let at = rng.usize(6..800);
            damaged[at..at + 8].fill(rng.u8(250..));
            std::fs::write(&path, &damaged).unwrap();
            if let Some(found) = SearchPath::of(&path).unwrap() {
                assert!(found.text_offset <= damaged.len() as u64 || found.text.is_empty());
            }
        }
    }

    #[test]
    fn an_unreadable_file_is_not_one_without_a_path() {
        let dir = crate::base::scratch::tree(&[("short", "#!")]);
        std::os::unix::fs::symlink("loop", dir.path().join("loop")).unwrap();
        for name in ["short", "missing", "loop"] {
            assert!(SearchPath::of(&dir.path().join(name)).unwrap().is_none());
        }
        assert!(SearchPath::of(&dir.path().join("loop/program")).is_err());
    }
}
