//! Which tests are meant by a directory, a file or `file.py::Class::test`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::{files, paths};
use crate::tasks::fbgemm::{BuildKind, FbgemmCheckout};

#[derive(Clone)]
pub struct TestFile {
    /// Reports show this path, which is relative to `fbgemm_gpu/`.
    pub name: String,
    /// pytest runs in this directory.
    pub dir: PathBuf,
    pub path: PathBuf,
    /// The user named these classes and tests in the file. An empty list means all.
    pub named: Vec<String>,
    /// With `--last-failed`, only these tests run. An empty list means all.
    pub only: Vec<String>,
}

impl TestFile {
    fn new(checkout: &FbgemmCheckout, build: BuildKind, path: PathBuf) -> TestFile {
        let holder = checkout.test_dirs(build).into_iter().find(|dir| path.starts_with(dir));
        TestFile {
            name: path.strip_prefix(checkout.package_dir()).unwrap_or(&path).display().to_string(),
            dir: holder.or(path.parent().map(Path::to_owned)).unwrap_or_default(),
            path,
            named: Vec::new(),
            only: Vec::new(),
        }
    }

    /// Returns the file or its named tests, as paths relative to `base`.
    pub fn selectors(&self, base: &Path) -> Vec<PathBuf> {
        let path = self.path.strip_prefix(base).unwrap_or(&self.path);
        if self.named.is_empty() {
            return vec![path.to_owned()];
        }
        self.named.iter().map(|name| format!("{}::{name}", path.display()).into()).collect()
    }

    /// Each argument starts with `./`, since pytest would take a leading dash for an option.
    pub fn arguments(&self) -> Vec<OsString> {
        self.selectors(&self.dir).iter().map(|path| Path::new(".").join(path).into()).collect()
    }
}

/// An empty `typed` selects all that upstream runs for `build`. The result is never empty.
pub fn select(
    checkout: &FbgemmCheckout,
    build: BuildKind,
    typed: &[PathBuf],
) -> Result<Vec<TestFile>> {
    let whole = |path| TestFile::new(checkout, build, path);
    if typed.is_empty() {
        return Ok(checkout.tests(build)?.into_iter().map(whole).collect());
    }
    let mut chosen: Vec<TestFile> = Vec::new();
    for word in typed {
        let text = word.to_string_lossy();
        let (path, name) = match text.trim().split_once("::") {
            Some((path, name)) => (Path::new(path), Some(name).filter(|name| !name.is_empty())),
            None => (word.as_path(), None),
        };
        for path in find(checkout, build, path, name.is_some())? {
            match (chosen.iter_mut().find(|file| file.path == path), name) {
                (Some(file), None) => file.named.clear(),
                (Some(file), Some(name)) => {
                    if !file.named.is_empty() && !file.named.iter().any(|named| named == name) {
                        file.named.push(name.to_owned());
                    }
                }
                (None, _) => {
                    let named = name.map(str::to_owned).into_iter().collect();
                    chosen.push(TestFile { named, ..whole(path) });
                }
            }
        }
    }
    Ok(chosen)
}

/// Looks for `typed` in the current directory, the checkout and its test directories.
fn find(
    checkout: &FbgemmCheckout,
    build: BuildKind,
    typed: &Path,
    is_file: bool,
) -> Result<Vec<PathBuf>> {
    let dirs = checkout.test_dirs(build);
    let bases = [paths::absolute("."), checkout.root.clone(), checkout.package_dir()];
    let candidates: Vec<PathBuf> = bases
        .iter()
        .chain(&dirs)
        .map(|base| paths::resolve(&paths::absolute_from(base, typed)))
        .collect();
    if let Some(file) = candidates.iter().find(|path| path.is_file()) {
        return Ok(vec![file.clone()]);
    }
    if !is_file {
        // `test` is also the C++ library's, and `tbe` a package, so a directory must have tests.
        let upstreams = checkout.tests(build).unwrap_or_default();
        for candidate in &candidates {
            let mut found = upstreams.clone();
            found.retain(|file| file.starts_with(candidate));
            if found.is_empty() && !dirs.iter().any(|dir| candidate.starts_with(dir)) {
                found = files::matching(candidate, "**/*_test.py");
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
    }
    refuse!(
        "there is no test file {}, nor such a directory with tests for {build}", typed.display();
        "give a path from here, or from {}", dirs[0].display()
    )
}
