//! Sharing objects that have debug information among checkouts.
//!
//! Such an object names its build directory, from which its sources are found. So it is compiled with a
//! placeholder there, and the cache holds it so. Each build then writes its own directory over the placeholder.

use std::path::Path;

use anyhow::{Context, Result};
use memchr::memmem;

use super::call::write_output;
use crate::base::elf;

/// The placeholder's length. A longer build directory would not fit.
const ROOM: usize = 240;
/// The strings in these sections are found by offset, so one may become shorter.
const STRING_SECTIONS: [&str; 2] = [".debug_str", ".debug_line_str"];

fn placeholder() -> String {
    format!("{:_<ROOM$}", "/xtask-build-directory")
}

/// The compiler's flag that puts the placeholder in, if `build_dir` can take its place later.
pub fn flag(build_dir: &Path) -> Option<String> {
    let dir = build_dir.to_str().filter(|dir| dir.len() <= ROOM && !dir.contains('='))?;
    Some(format!("-fdebug-prefix-map={dir}={}", placeholder()))
}

/// Puts `build_dir` into an ELF file. Returns false for any other file, and if the strings are compressed.
pub fn fill_in(file: &Path, build_dir: &Path) -> Result<bool> {
    let mut bytes = read(file)?;
    let Some(all) = elf::sections(&bytes) else { return Ok(false) };
    let (placeholder, dir) = (placeholder(), build_dir.as_os_str().as_encoded_bytes());
    let mut is_changed = false;
    for section in all.into_iter().filter(|it| STRING_SECTIONS.contains(&it.name.as_str())) {
        if section.is_compressed {
            return Ok(false);
        }
        for string in bytes[section.range].split_mut(|byte| *byte == 0) {
            let Some(rest) = string.strip_prefix(placeholder.as_bytes()) else { continue };
            // The old string's tail stays, since a linker may have let another string share it.
            let filled = [dir, rest, b"\0"].concat();
            string.iter_mut().zip(filled).for_each(|(old, new)| *old = new);
            is_changed = true;
        }
    }
    if is_changed {
        write_output(file, &bytes)?;
    }
    Ok(true)
}

/// Puts `build_dir` into assembly. `check_path` has refused the characters that would need quoting there.
pub fn fill_in_text(file: &Path, build_dir: &Path) -> Result<()> {
    let (text, placeholder) = (read(file)?, placeholder());
    let (mut filled, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(&text, &placeholder) {
        filled.extend_from_slice(&text[done..at]);
        filled.extend_from_slice(build_dir.as_os_str().as_encoded_bytes());
        done = at + placeholder.len();
    }
    filled.extend_from_slice(&text[done..]);
    write_output(file, &filled)
}

fn read(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
