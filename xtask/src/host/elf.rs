//! The library search path stored in a 64-bit little-endian ELF file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const DT_STRTAB: u64 = 5;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;

pub struct SearchPath {
    pub text: String,
    text_offset: u64,
    tag_offset: u64,
}

impl SearchPath {
    /// `None` for a file that has none, or is no such ELF file.
    pub fn of(path: &Path) -> Option<SearchPath> {
        let file = File::open(path).ok()?;
        let number = |offset: u64, size: usize| {
            let mut bytes = [0; 8];
            file.read_exact_at(&mut bytes[..size], offset).ok().map(|()| u64::from_le_bytes(bytes))
        };
        if number(0, 6)?.to_le_bytes()[..6] != *b"\x7fELF\x02\x01" {
            return None;
        }
        let (table, entry_size) = (number(0x20, 8)?, number(0x36, 2)?);
        // Each is its type, file offset, address and size.
        let segment = |index: u64| {
            let at = table.checked_add(index * entry_size)?;
            Some((number(at, 4)?, number(at + 8, 8)?, number(at + 16, 8)?, number(at + 32, 8)?))
        };
        let segments: Vec<_> = (0..number(0x38, 2)?).map_while(segment).collect();
        let &(_, dynamic, _, size) = segments.iter().find(|segment| segment.0 == PT_DYNAMIC)?;
        let entry =
            |at: u64| Some((number(at, 8).filter(|tag| *tag != 0)?, number(at + 8, 8)?, at));
        let entries: Vec<_> =
            (dynamic..dynamic.checked_add(size)?).step_by(16).map_while(entry).collect();
        let tagged = |tag| entries.iter().find(|entry| entry.0 == tag);

        let &(_, index, tag_offset) = tagged(DT_RUNPATH).or(tagged(DT_RPATH))?;
        let address = tagged(DT_STRTAB)?.1.checked_add(index)?;
        let holds = |&&(kind, _, start, size): &&_| {
            kind == PT_LOAD && address.checked_sub(start).is_some_and(|into| into < size)
        };
        let &(_, offset, start, _) = segments.iter().find(holds)?;
        let text_offset = offset.checked_add(address - start)?;
        let mut bytes = vec![0; 1 << 16];
        file.read_at(&mut bytes, text_offset).ok()?;
        bytes.truncate(memchr::memchr(0, &bytes)?);
        Some(SearchPath { text: String::from_utf8(bytes).ok()?, text_offset, tag_offset })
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
        assert_eq!(SearchPath::of(&path).unwrap().text, "/a:/b");

        let whole = std::fs::read(&path).unwrap();
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let mut damaged = whole[..rng.usize(900..whole.len())].to_vec();
            let at = rng.usize(6..800);
            damaged[at..at + 8].fill(rng.u8(250..));
            std::fs::write(&path, &damaged).unwrap();
            assert!(SearchPath::of(&path).is_none_or(|found| found.text_offset
                <= damaged.len() as u64
                || found.text.is_empty()));
        }
    }
}
