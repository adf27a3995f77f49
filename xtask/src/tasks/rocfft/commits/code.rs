//! Telling when two builds have the same code, so that no difference in speed can come from them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memchr::memmem;

use crate::base::fingerprint::stored_fingerprint;
use crate::base::paths;
use crate::base::sections::{self, Section, number};

/// The compiler may put the version, which names the commit, into its instructions.
const VERSION_FUNCTION: &[u8] = b"rocfft_get_version_string";
const SHORTEST_HASH: usize = 7;
const SYMBOL_SIZE: usize = 24;
/// These only tell other projects where the library is.
const DESCRIPTIONS: [&str; 2] = ["cmake", "pkgconfig"];

/// Of the libraries and compiled kernels among `files`, apart from their mention of the commit `hash`.
/// `None` if rocFFT's library is not among them.
pub fn digest<'a>(
    dir: &Path,
    files: impl Iterator<Item = &'a PathBuf>,
    hash: &str,
) -> Result<Option<String>> {
    // Before March 2022 they are in `rocfft/lib`.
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
    let Some(all) = sections::of(&bytes) else { return stored_fingerprint([bytes]) };
    let mut version = mentions(&bytes, hash);
    version.extend(version_function(&bytes, &all));
    version.into_iter().for_each(|range| bytes[range].fill(0));
    let loaded =
        all.into_iter().filter(|it| it.address.is_some() && it.name != ".note.gnu.build-id");
    stored_fingerprint(loaded.map(|section| &bytes[section.range]))
}

/// Of the hash, at whatever length git has cut it.
fn mentions(bytes: &[u8], hash: &str) -> Vec<Range<usize>> {
    let Some(start) = hash.get(..SHORTEST_HASH) else { return Vec::new() };
    let length =
        |at: usize| bytes[at..].iter().zip(hash.bytes()).take_while(|(a, b)| *a == b).count();
    memmem::find_iter(bytes, start).map(|at| at..at + length(at)).collect()
}

fn version_function(bytes: &[u8], all: &[Section]) -> Option<Range<usize>> {
    let named = |name: &str| all.iter().find(|section| section.name == name);
    let (names, text) = (&bytes[named(".dynstr")?.range.clone()], named(".text")?);
    let name_of =
        |symbol: &[u8]| names.get(number(symbol, 0..4)?..)?.split(|byte| *byte == 0).next();
    let mut symbols = bytes[named(".dynsym")?.range.clone()].chunks(SYMBOL_SIZE);
    let symbol = symbols.find(|symbol| name_of(symbol) == Some(VERSION_FUNCTION))?;
    let start = text.range.start.checked_add(number(symbol, 8..16)?.checked_sub(text.address?)?)?;
    let end = start.checked_add(number(symbol, 16..24)?)?;
    (end <= text.range.end).then_some(start..end)
}
