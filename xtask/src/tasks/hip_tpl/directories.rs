//! The directories of a run, and the proof that emptying two of them loses nothing.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::Options;
use crate::base::files;
use crate::base::paths::{self, absolute, absolute_from, resolve};
use crate::cmake::Cache;
use crate::exec::{Executor, Ours};
use crate::host::git;

pub struct Directories {
    pub llvm: PathBuf,
    pub cache_file: PathBuf,
    pub suite: PathBuf,
    pub externals: PathBuf,
    pub workdir: PathBuf,
    pub llvm_build: PathBuf,
    pub suite_build: PathBuf,
}

impl Directories {
    pub fn resolve(exec: &Executor, options: &Options) -> Result<Directories> {
        let llvm = find_llvm(options.source.as_deref())?;
        let cache_file = absolute_from(&llvm, &options.cachefile);
        if !cache_file.is_file() {
            refuse!(
                "the cache file {} does not exist", cache_file.display();
                "give --cachefile a path from the top of the LLVM checkout"
            );
        }
        let workdir = absolute(&options.workdir);
        // The script reads these from the work directory, and people mean the current one.
        let existing = |flag: &str, typed: &Path| {
            let found = [absolute_from(&workdir, typed), absolute(typed)]
                .into_iter()
                .find(|dir| dir.is_dir());
            found.ok_or_else(
                || refusal!("{} is not a directory", absolute(typed).display(); "correct {flag}"),
            )
        };
        let suite = existing("--test-suite-src", &options.test_suite_src)?;
        let externals = existing("--test-suite-externals", &options.test_suite_externals)?;
        let suite_build = absolute_from(&suite, &options.test_suite_build_dir);
        let dirs = Directories {
            llvm_build: workdir.join("llvm.build"),
            llvm,
            cache_file,
            suite,
            externals,
            workdir,
            suite_build,
        };
        dirs.check(exec)?;
        Ok(dirs)
    }

    fn check(&self, exec: &Executor) -> Result<()> {
        for kept in [&self.llvm, &self.suite, &self.externals] {
            crate::cmake::check_path("the directory", kept)?;
            exec.protect(kept);
        }
        for (flag, dir) in [
            ("--workdir", &self.workdir),
            ("--workdir", &self.llvm_build),
            ("--test-suite-build-dir", &self.suite_build),
        ] {
            if let Some(problem) = self.loss_from_emptying(exec, dir)? {
                refuse!(
                    "will not build in {}: it {problem}", dir.display();
                    "give {flag} a directory that holds only build output"
                );
            }
            crate::cmake::check_path("the build directory", dir)?;
            paths::require_writable_dir(dir, "the build directory", &format!("correct {flag}"))?;
        }
        let (compiler, tests) = (resolve(&self.llvm_build), resolve(&self.suite_build));
        if compiler.starts_with(&tests) || tests.starts_with(&compiler) {
            refuse!(
                "the test suite's build directory {} overlaps LLVM's", tests.display();
                "give --test-suite-build-dir a directory of its own"
            );
        }
        Ok(())
    }

    fn loss_from_emptying(&self, exec: &Executor, dir: &Path) -> Result<Option<String>> {
        let real = resolve(dir);
        let kept = [
            (PathBuf::from("/"), "the root directory"),
            (paths::home(), "the home directory"),
            (self.llvm.clone(), "the LLVM checkout"),
            (self.suite.clone(), "the test suite"),
            (self.externals.clone(), "the externals"),
            (self.cache_file.clone(), "the cache file"),
        ];
        // The path as given counts too: it may pass through a link that lies in `dir`.
        if let Some((path, name)) =
            kept.iter().find(|(path, _)| resolve(path).starts_with(&real) || path.starts_with(dir))
        {
            let relation = if dir.is_symlink() {
                "links to"
            } else if resolve(path) == real {
                "is"
            } else {
                "holds"
            };
            return Ok(Some(format!("{relation} {name}")));
        }
        let is_build_tree = || {
            Cache::file(&real).exists()
                || real.join("CMakeFiles").exists()
                || files::entries(&real).is_ok_and(|entries| entries.is_empty())
        };
        Ok(if real.components().any(|part| part.as_os_str() == ".git") {
            Some("is in a .git directory".to_owned())
        } else if real.starts_with(resolve(&self.externals)) && !is_build_tree() {
            Some("is part of the externals".to_owned())
        } else if let Some(repository) = repository_under(&real)? {
            Some(format!("holds {}", repository.display()))
        } else if git::ask(exec, &real, ["ls-files"])?.is_some_and(|files| !files.is_empty()) {
            Some("holds files that git tracks".to_owned())
        } else {
            (dir.is_symlink() && dir != self.workdir && !is_build_tree())
                .then(|| format!("links to {}, which is no build tree", real.display()))
        })
    }
}

fn find_llvm(source: Option<&Path>) -> Result<PathBuf> {
    let start = absolute(source.unwrap_or(Path::new(".")));
    let candidates: Vec<PathBuf> = match source {
        Some(_) => vec![start.clone()],
        None => start.ancestors().map(Path::to_owned).chain([absolute("../llvm.src")]).collect(),
    };
    let found = candidates.into_iter().find(|dir| dir.join("llvm/CMakeLists.txt").is_file());
    found.ok_or_else(|| {
        refusal!(
            "{} is no LLVM checkout: it has no llvm/CMakeLists.txt", start.display();
            "name one with --source"
        )
    })
}

/// A `.git` anywhere but inside a build tree, where CMake clones Kokkos.
fn repository_under(dir: &Path) -> Result<Option<PathBuf>> {
    if paths::is_present(&dir.join(".git")) {
        return Ok(Some(dir.join(".git")));
    }
    if Cache::file(dir).exists() {
        return Ok(None);
    }
    let below =
        files::entries(dir)?.into_iter().filter(|entry| !entry.is_symlink() && entry.is_dir());
    below.map(|entry| repository_under(&entry)).find_map(Result::transpose).transpose()
}

/// Keeps the directory itself, which may be a link to a larger disk. The CMake cache goes last, so
/// that a tree which is only half deleted is still known for a build tree.
pub fn empty(exec: &Executor, dir: &Path) -> Result<()> {
    if !dir.is_symlink() && !Cache::file(dir).exists() {
        return exec.delete(dir, Ours::Output(dir));
    }
    exec.report.note(format!("emptying {}", dir.display()));
    let mut entries = files::entries(dir)?;
    entries.sort_by_key(|entry| *entry == Cache::file(dir));
    entries.iter().try_for_each(|entry| exec.discard(entry, Ours::Output(dir)))
}
