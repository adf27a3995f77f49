//! Telling when two builds have the same code, so that no difference in speed can come from them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memchr::memmem;
use object::elf::SHF_ALLOC;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::base::fingerprint::stored_fingerprint;
use crate::base::paths;

/// The compiler may put the version, which names the commit, into its instructions.
const VERSION_FUNCTION: &[u8] = b"rocfft_get_version_string";
const SHORTEST_HASH: usize = 7;
/// These directories hold no code, only the library's location for other projects.
const DESCRIPTIONS: [&str; 2] = ["cmake", "pkgconfig"];

/// Hashes the libraries and compiled kernels among `files`, ignoring their mentions of the commit `hash`. Returns
/// `None` if rocFFT's library is not among them.
pub fn digest<'a>(
    dir: &Path,
    files: impl Iterator<Item = &'a PathBuf>,
    hash: &str,
) -> Result<Option<String>> {
    // Commits before March 2022 install the libraries in `rocfft/lib`, so `lib` may be at any depth.
    let is_code = |name: &&PathBuf| {
        let lies_in = |dirs: [&str; 2]| name.iter().any(|part| dirs.iter().any(|dir| part == *dir));
        lies_in(["lib", "lib64"]) && !lies_in(DESCRIPTIONS) && !dir.join(name).is_symlink()
    };
    let (mut digests, mut has_library) = (Vec::new(), false);
    for file in files.filter(is_code).map(|name| dir.join(name)) {
        let bytes =
            std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        digests.push(of_file(bytes, hash));
        has_library |= paths::name_of(&file).starts_with("librocfft.");
    }
    digests.sort();
    Ok(has_library.then(|| stored_fingerprint(digests)))
}

fn of_file(mut bytes: Vec<u8>, hash: &str) -> String {
    let Ok(elf) = <ElfFile64>::parse(&bytes[..]) else { return stored_fingerprint([bytes]) };
    let loaded = elf.sections().filter(|section| {
        section.elf_section_header().sh_flags(elf.endian()).contains(SHF_ALLOC)
            && section.name() != Ok(".note.gnu.build-id")
    });
    let loaded: Vec<_> = loaded.map(|section| section.file_range().unwrap_or_default()).collect();
    for range in mentions(&bytes, hash).into_iter().chain(version_function(&elf)) {
        bytes.get_mut(range).unwrap_or_default().fill(0);
    }
    let contents = |(start, size): (u64, u64)| bytes.get(start as usize..)?.get(..size as usize);
    stored_fingerprint(loaded.into_iter().map(|range| contents(range).unwrap_or(&bytes)))
}

/// Finds the hash in `bytes`, at whatever length git has abbreviated it.
fn mentions(bytes: &[u8], hash: &str) -> Vec<Range<usize>> {
    let Some(start) = hash.get(..SHORTEST_HASH) else { return Vec::new() };
    let length =
        |at: usize| bytes[at..].iter().zip(hash.bytes()).take_while(|(a, b)| *a == b).count();
    memmem::find_iter(bytes, start).map(|at| at..at + length(at)).collect()
}

fn version_function(elf: &ElfFile64) -> Option<Range<usize>> {
    let symbol =
        elf.dynamic_symbols().find(|symbol| symbol.name_bytes() == Ok(VERSION_FUNCTION))?;
    let text = elf.section_by_name(".text")?;
    let offset = symbol.address().checked_sub(text.address())?;
    let (text_start, text_size) = text.file_range()?;
    let start = text_start.checked_add(offset)?;
    let end = start.checked_add(symbol.size())?;
    (end - text_start <= text_size).then_some(start as usize..end as usize)
}
