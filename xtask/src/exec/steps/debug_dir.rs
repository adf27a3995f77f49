//! Sharing objects that have debug information among checkouts.
//!
//! Such an object names its build directory, from which its sources are found. So it is compiled with a
//! placeholder there, and the cache holds it so. Each build then writes its own directory over the placeholder.

use std::path::Path;

use anyhow::{Context, Result};
use memchr::memmem;

use super::call::Call;
use super::settings::Settings;
use crate::base::sections;

/// A longer build directory would not fit.
const ROOM: usize = 240;
/// Their strings are found by offset, so one may become shorter.
const STRING_SECTIONS: [&str; 2] = [".debug_str", ".debug_line_str"];
/// Starts of the flags with which the placeholder would end up out of reach, or the user names the directory.
const OBSTACLES: [&str; 9] = [
    "-emit-llvm",
    "-fdebug-compilation-dir",
    "-fdebug-prefix-map",
    "-fdebug-types-section",
    "-ffile-compilation-dir",
    "-ffile-prefix-map",
    "-flto",
    "-gsplit-dwarf",
    "-gz",
];

fn placeholder() -> String {
    format!("{:_<ROOM$}", "/xtask-build-directory")
}

/// The flag that puts the placeholder in, if this compile has debug information that `fill_in` can reach.
pub fn flag(call: &Call, words: &[&str], settings: &Settings) -> Option<String> {
    let has = |start: &str| words.iter().any(|word| word.starts_with(start));
    // GPU code that is left as bitcode gets its directory after the GPU link.
    let has_no_bundle = (has("-fgpu-rdc") && settings.sees_links)
        || has("--offload-host-only")
        || has("-fhip-emit-relocatable");
    let is_gpu_assembly = has("--offload-device-only") && words.contains(&"-S");
    let is_in_reach = (!call.is_hip_compile() || has_no_bundle || is_gpu_assembly)
        && !OBSTACLES.into_iter().any(has);
    let dir =
        settings.build_dir().to_str().filter(|dir| dir.len() <= ROOM && !dir.contains('='))?;
    (has("-g") && is_in_reach).then(|| format!("-fdebug-prefix-map={dir}={}", placeholder()))
}

/// Puts `build_dir` into an ELF file. False if it is none.
pub fn fill_in(file: &Path, build_dir: &Path) -> Result<bool> {
    let mut bytes = read(file)?;
    let Some(all) = sections::of(&bytes) else { return Ok(false) };
    let (placeholder, dir) = (placeholder(), build_dir.as_os_str().as_encoded_bytes());
    let mut is_changed = false;
    for section in all.into_iter().filter(|it| STRING_SECTIONS.contains(&it.name.as_str())) {
        for string in bytes[section.range].split_mut(|byte| *byte == 0) {
            let Some(rest) = string.strip_prefix(placeholder.as_bytes()) else { continue };
            // The end stays, since a linker may have let another string share it.
            let filled = [dir, rest, b"\0"].concat();
            string.iter_mut().zip(filled).for_each(|(old, new)| *old = new);
            is_changed = true;
        }
    }
    if is_changed {
        write(file, &bytes)?;
    }
    Ok(true)
}

/// The same for assembly. `check_path` has refused the characters that would need quoting there.
pub fn fill_in_text(file: &Path, build_dir: &Path) -> Result<()> {
    let (text, placeholder) = (read(file)?, placeholder());
    let (mut filled, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(&text, &placeholder) {
        filled.extend_from_slice(&text[done..at]);
        filled.extend_from_slice(build_dir.as_os_str().as_encoded_bytes());
        done = at + placeholder.len();
    }
    filled.extend_from_slice(&text[done..]);
    write(file, &filled)
}

fn read(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Half a file would pass for a finished one.
fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(file, bytes)
        .inspect_err(|_| _ = std::fs::remove_file(file))
        .with_context(|| format!("cannot write {}", file.display()))
}
