//! Reading the kernels of whatever a path names, with no ROCm installed.

mod code_object;
mod containers;
mod gpus;
mod rccl;
mod rocfft;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;

use super::inventory::Inventory;
use crate::base::limits::Limit;
use crate::base::text::is_among;
use crate::base::{files, paths};
use crate::cmake::Cache;

/// These directories of a build tree hold copies of what it has built, or nothing of its own.
const NOT_ITS_OWN: [&str; 4] = [".*", "xtask-*", "set-aside", "_CPack_Packages"];
/// These files are parts of what is linked from them.
const PARTS: [&str; 3] = ["*.o", "*.elf", "*.out"];
const KINDS: &str = "a library, program, object, archive, code object or build tree, or what `kernels list --json` printed";

pub fn inventory_of(path: &Path) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    if let Err(error) = read(&paths::resolve(&paths::absolute(path)), &mut inventory) {
        refuse!("cannot read the kernels of {}: {error:#}", path.display(); "name {KINDS}; build a damaged one again");
    }
    if inventory.kernels.is_empty() {
        refuse!(
            "{} has no machine code for a GPU", path.display();
            "with -fgpu-rdc only what is linked has any; where a package keeps its code in .kpack files, name a build of your own"
        );
    }
    Ok(inventory)
}

fn read(path: &Path, inventory: &mut Inventory) -> Result<()> {
    let mut found = TreeFiles::default();
    if path.is_dir() {
        found.walk(path, true)?;
    } else {
        read_file(path, inventory)?;
        found.built = rocfft::databases_of(path);
        if let Some(tree) = path.parent().filter(|dir| Cache::file(dir).exists()) {
            found.walk(tree, false)?;
        }
        // A saved list or an older copy of the library must not get the figures of a later build.
        let is_current = map(path)?.starts_with(containers::ELF)
            && found.resources.iter().all(|file| modified(file) <= modified(path));
        found.resources.retain(|_| is_current);
    }
    for file in &found.built {
        read_file(file, inventory).with_context(|| format!("in {}", file.display()))?;
    }
    // Of two files for one function, as after a source was renamed, the later one counts.
    found.resources.sort_by_cached_key(|file| modified(file));
    rccl::add_resources(&found.resources, inventory)
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|found| found.modified()).ok()
}

fn map(path: &Path) -> Result<Mmap> {
    ensure!(path.metadata()?.is_file(), "it is no plain file");
    // SAFETY: the bytes are only parsed, with every offset checked, and a linker replaces a file rather than editing it.
    Ok(unsafe { Mmap::map(&File::open(path)?) }?)
}

fn read_file(path: &Path, inventory: &mut Inventory) -> Result<()> {
    let bytes = map(path)?;
    if bytes.starts_with(rocfft::SQLITE) {
        rocfft::read(path, inventory)
    } else if containers::read(&bytes, inventory)? {
        Ok(())
    } else if bytes.iter().take(16).any(|byte| *byte == b'{') {
        inventory.add_json(&files::read_as_saved(path, Limit::Output)?)
    } else {
        bail!("it is of no kind that holds GPU code")
    }
}

#[derive(Default)]
struct TreeFiles {
    built: Vec<PathBuf>,
    resources: Vec<PathBuf>,
}

impl TreeFiles {
    /// Links are not followed, since each library has two or three.
    fn walk(&mut self, dir: &Path, takes_built: bool) -> Result<()> {
        for path in files::entries(dir)? {
            let (name, kind) = (paths::name_of(&path), path.symlink_metadata()?.file_type());
            if kind.is_dir() && !is_among(&name, NOT_ITS_OWN) {
                self.walk(&path, takes_built && name != "CMakeFiles" && !name.ends_with("-src"))?;
            } else if kind.is_file() && name.ends_with(rccl::ENDING) {
                self.resources.push(path);
            } else if kind.is_file() && takes_built && is_built(&path, &name)? {
                self.built.push(path);
            }
        }
        Ok(())
    }
}

fn is_built(path: &Path, name: &str) -> Result<bool> {
    if is_among(name, PARTS) && name != "a.out" {
        return Ok(false);
    }
    let bytes = map(path).with_context(|| format!("in {}", path.display()))?;
    let is_elf = bytes.starts_with(containers::ELF);
    let is_code_object = is_among(name, ["*.co", "*.hsaco"]) && !bytes.is_empty();
    Ok(is_elf
        || is_code_object
        || bytes.starts_with(containers::ARCHIVE)
        || name == rocfft::DATABASE)
}
