//! Every file of a checkout with its stamp, whatever git thinks of it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::files::Stamp;
use crate::base::paths;

/// A directory with one of these files is some tool's output.
const SIGNS_OF_OUTPUT: [&str; 5] =
    ["CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg", "xtask-build.json", "xtask-manifest.json"];
/// What git, editors, Python and this tool keep in a checkout.
const SCRATCH_NAMES: [&str; 10] = [
    ".git",
    ".gitignore",
    ".cache",
    ".idea",
    ".vscode",
    "__pycache__",
    "compile_commands.json",
    "kernels-diff.html",
    "kernels-diff.json",
    "xtask.toml",
];
/// Backups, logs and prose. The manifest watches one of these only if CMake or a compile reads it.
const SCRATCH_ENDS: [&str; 10] =
    ["~", "#", ".swp", ".swo", ".orig", ".rej", ".log", ".out", ".md", ".rst"];

/// Names from the top of the checkout and their stamps, each ended by a NUL. It is stored and compared as it is,
/// because parsing it would take longer than the rest of an idle build.
#[derive(Default, PartialEq)]
pub struct SourceListing(pub Vec<u8>);

impl SourceListing {
    /// `outputs` are the directories that builds write to, with their links resolved.
    pub fn of(root: &Path, outputs: &[PathBuf]) -> SourceListing {
        let mut walk =
            SourceWalk { outputs, entered: vec![paths::resolve(root)], listing: Vec::new() };
        walk.directory(root, b"");
        SourceListing(walk.listing)
    }

    pub fn digest(&self) -> String {
        blake3::hash(&self.0).to_string()
    }

    pub fn stamps(&self) -> BTreeMap<&OsStr, &[u8]> {
        let fields: Vec<&[u8]> = self.0.split(|byte| *byte == 0).collect();
        fields.chunks_exact(2).map(|pair| (OsStr::from_bytes(pair[0]), pair[1])).collect()
    }
}

struct SourceWalk<'a> {
    outputs: &'a [PathBuf],
    /// The real paths of the trees that are covered, so that a cycle of links ends.
    entered: Vec<PathBuf>,
    listing: Vec<u8>,
}

impl SourceWalk<'_> {
    /// `prefix` is the directory's name in the listing. What this user cannot read, a build cannot read either.
    fn directory(&mut self, dir: &Path, prefix: &[u8]) {
        let listed =
            dir.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).unwrap_or_default();
        let mut entries: Vec<_> = listed.iter().map(|entry| (entry.file_name(), entry)).collect();
        entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let has = |wanted: &str| {
            entries.binary_search_by(|(name, _)| name.as_os_str().cmp(wanted.as_ref())).is_ok()
        };
        if !prefix.is_empty() && SIGNS_OF_OUTPUT.into_iter().any(has) && !has("CMakeLists.txt") {
            return;
        }
        for (name, entry) in entries.iter().filter(|(name, _)| !is_scratch(name.as_bytes())) {
            let name = [prefix, name.as_bytes()];
            match entry.metadata() {
                Ok(found) if found.is_file() => self.note(name, Stamp::of(&found)),
                Ok(found) if found.is_symlink() => self.link(&entry.path(), name),
                Ok(found) if found.is_dir() && !self.outputs.contains(&entry.path()) => {
                    self.directory(&entry.path(), &[name[0], name[1], b"/"].concat());
                }
                _ => {}
            }
        }
    }

    fn link(&mut self, path: &Path, name: [&[u8]; 2]) {
        let written = path.read_link().unwrap_or_default();
        let target = paths::resolve(&paths::absolute_from(path.parent().unwrap_or(path), &written));
        if self.outputs.iter().any(|output| target.starts_with(output)) {
            return;
        }
        match path.metadata() {
            Ok(found) if found.is_file() => self.note(name, Stamp::of(&found)),
            _ => self.note(name, target.display()),
        }
        let is_covered = self.entered.iter().any(|tree| target.starts_with(tree));
        if target.is_dir() && !is_covered && !self.entered[0].starts_with(&target) {
            self.entered.push(target);
            self.directory(path, &[name[0], name[1], b"/"].concat());
        }
    }

    fn note(&mut self, name: [&[u8]; 2], stamp: impl std::fmt::Display) {
        name.iter().for_each(|part| self.listing.extend_from_slice(part));
        let _ = write!(self.listing, "\0{stamp}\0");
    }
}

fn is_scratch(name: &[u8]) -> bool {
    // The tool's locks and records lie beside each build directory, which may be in the checkout.
    [".#", ".xtask-", "xtask-"].iter().any(|start| name.starts_with(start.as_bytes()))
        || SCRATCH_NAMES.iter().any(|known| name == known.as_bytes())
        || SCRATCH_ENDS.iter().any(|end| name.ends_with(end.as_bytes()))
}
