//! The sections and the library search path of a 64-bit little-endian ELF file.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache, ReadRef};

use crate::base::files;

const LONGEST_RUN_PATH: u64 = 64 << 10;

fn header<'a>(file: impl ReadRef<'a>) -> Option<&'a FileHeader64<LE>> {
    FileHeader64::parse(file).ok().filter(|header| header.is_little_endian())
}

/// Reads no more than an ELF header takes, since the file may be large and of another kind.
fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(size_of::<FileHeader64<LE>>() as u64).read_to_end(&mut start)?;
    Ok(start)
}

/// Whether `path` is an ELF file that reaches the end of its section table, which linkers put last.
pub fn is_whole(path: &Path) -> Result<bool> {
    let read = || -> io::Result<bool> {
        let start = read_start(path)?;
        let Some(header) = header(&start[..]) else { return Ok(false) };
        let table_size = u64::from(header.e_shentsize(LE)) * u64::from(header.e_shnum(LE));
        Ok(header.e_shoff(LE).saturating_add(table_size) <= path.metadata()?.len())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub struct Section {
    pub name: String,
    /// Where its bytes are in the file.
    pub range: Range<usize>,
    pub is_compressed: bool,
}

/// The sections of `file`, or `None` unless it is a whole ELF file that has some.
pub fn sections(file: &[u8]) -> Option<Vec<Section>> {
    let table = header(file)?.sections(LE, file).ok().filter(|table| !table.is_empty())?;
    let (mut sections, mut name_bytes) = (Vec::new(), 0);
    for section in table.iter() {
        // The null section's size field may hold the number of sections.
        let is_null = section.sh_type(LE) == elf::SHT_NULL;
        let (start, size) = if is_null { None } else { section.file_range(LE) }.unwrap_or_default();
        let end = start.checked_add(size).filter(|end| *end <= file.len() as u64)?;
        let name = table.section_name(LE, section).ok()?;
        // Names may share their ends, but not so often that they would fill the memory.
        name_bytes += name.len();
        if name_bytes > 8 * file.len() {
            return None;
        }
        sections.push(Section {
            name: String::from_utf8_lossy(name).into_owned(),
            range: start as usize..end as usize,
            is_compressed: section.sh_flags(LE).contains(elf::SHF_COMPRESSED),
        });
    }
    Some(sections)
}

/// A file's RUNPATH, or else its RPATH.
pub struct RunPath {
    pub text: String,
    text_offset: u64,
    tag_offset: u64,
}

impl RunPath {
    /// Gives `None` for a file without a search path, for a link, and for anything but an ELF file.
    pub fn of(path: &Path) -> Result<Option<RunPath>> {
        let read = || {
            if !path.symlink_metadata()?.is_file() || header(&read_start(path)?[..]).is_none() {
                return Ok(None);
            }
            // A library can take gigabytes, so only the parts that are needed are read.
            Ok(RunPath::parse(&ReadCache::new(File::open(path)?)))
        };
        match read() {
            Err(error) if files::is_absence(&error) => Ok(None),
            found => found.with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// Goes by the segments, as the loader does, since a file need not have sections.
    fn parse<'a>(file: impl ReadRef<'a>) -> Option<RunPath> {
        let segments = header(file)?.program_headers(LE, file).ok()?;
        let dynamic = segments.iter().find(|segment| segment.p_type(LE) == elf::PT_DYNAMIC)?;
        let entries = dynamic.dynamic(LE, file).ok()??;
        let position = |tag| {
            let mut live = entries.iter().take_while(|entry| entry.tag(LE) != elf::DT_NULL);
            live.position(|entry| entry.tag(LE) == tag)
        };
        let index = position(elf::DT_RUNPATH).or(position(elf::DT_RPATH))?;
        let strings = entries[position(elf::DT_STRTAB)?].val(LE);
        let address = strings.checked_add(entries[index].val(LE))?;
        let text_offset = segments.iter().find_map(|segment| {
            let distance = address.checked_sub(segment.p_vaddr(LE))?;
            let is_loaded = segment.p_type(LE) == elf::PT_LOAD && distance < segment.p_filesz(LE);
            if is_loaded { segment.p_offset(LE).checked_add(distance) } else { None }
        })?;
        let rest = file.len().ok()?.checked_sub(text_offset)?.min(LONGEST_RUN_PATH);
        let text = CStr::from_bytes_until_nul(file.read_bytes_at(text_offset, rest).ok()?).ok()?;
        let tag_offset = dynamic.p_offset(LE) + size_of_val(&entries[..index]) as u64;
        Some(RunPath { text: text.to_str().ok()?.to_owned(), text_offset, tag_offset })
    }

    /// The bytes to overwrite so that the path is `text`, or `None` if that does not fit. The path becomes an
    /// RPATH, because LD_LIBRARY_PATH beats a RUNPATH, and often names a ROCm with its own copy of the library.
    pub fn edits(&self, text: &str) -> Option<[(u64, Vec<u8>); 2]> {
        let tag = (self.tag_offset, elf::DT_RPATH.0.to_le_bytes().to_vec());
        (text.len() <= self.text.len())
            .then(|| [(self.text_offset, format!("{text}\0").into_bytes()), tag])
    }
}

#[cfg(test)]
#[allow(clippy::disallowed_methods)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::property::check;

    #[test]
    fn a_programs_sections_are_found_and_damage_never_leads_outside_it() {
        let whole = std::fs::read("/bin/sh").unwrap();
        let text =
            sections(&whole).unwrap().into_iter().find(|section| section.name == ".text").unwrap();
        assert!(!text.range.is_empty());
        assert!(sections(&whole[..whole.len() - 1]).is_none());

        let table = header(&whole[..]).unwrap().e_shoff(LE) as usize;
        check((prop_oneof![0..64_usize, table..whole.len()], any::<u8>()), |(at, byte)| {
            let mut file = whole.clone();
            file[at] = byte;
            assert!(sections(&file).into_iter().flatten().all(|it| file.get(it.range).is_some()));
        });
    }

    #[test]
    fn a_linked_path_is_read_and_damage_never_panics() {
        let dir = crate::base::scratch::tree(&[("main.c", "int main() {}")]);
        let mut cc = std::process::Command::new("cc");
        assert!(
            cc.args(["main.c", "-Wl,-rpath,/a:/b"]).current_dir(&dir).status().unwrap().success()
        );
        let path = dir.path().join("a.out");
        assert_eq!(RunPath::of(&path).unwrap().unwrap().text, "/a:/b");

        let whole = std::fs::read(&path).unwrap();
        check((900..whole.len(), 6..800_usize, 250_u8..), |(length, at, byte)| {
            let mut damaged = whole[..length].to_vec();
            damaged[at..at + 8].fill(byte);
            assert!(RunPath::parse(&damaged[..]).is_none_or(|it| it.text_offset <= length as u64));
        });
    }

    #[test]
    fn an_unreadable_file_is_not_one_without_a_path() {
        let dir = crate::base::scratch::tree(&[("short", "#!")]);
        std::os::unix::fs::symlink("loop", dir.path().join("loop")).unwrap();
        for name in ["short", "missing", "loop"] {
            assert!(RunPath::of(&dir.path().join(name)).unwrap().is_none());
        }
        assert!(RunPath::of(&dir.path().join("loop/program")).is_err());
    }
}
