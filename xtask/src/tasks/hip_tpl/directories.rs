//! The directories of a run, and the checks that emptying its build directories loses nothing.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::{DEFAULT_SUITE_BUILD, DEFAULT_WORKDIR, Options};
use crate::base::files;
use crate::base::paths::{self, absolute, absolute_from, resolve};
use crate::cmake::{self, CmakeOptions, Start};
use crate::exec::{Executor, Ours, is_build_tree};
use crate::host::git;
use crate::report::is_on_buildbot;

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
        // The script resolves a relative path from the work directory, but people usually mean the current one.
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
        dirs.protect_inputs(exec)?;
        dirs.check_deletions(exec, options)?;
        Ok(dirs)
    }

    fn check(&self, exec: &Executor) -> Result<()> {
        for kept in [&self.llvm, &self.suite, &self.externals] {
            cmake::check_path("the directory", kept)?;
            exec.protect(kept);
        }
        exec.protect(&self.cache_file);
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
            cmake::check_path("the build directory", dir)?;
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

    /// Protects the compilers and the toolchain file that variables name. Refuses one that is missing.
    fn protect_inputs(&self, exec: &Executor) -> Result<()> {
        let start = Start::Tree { source: &self.llvm.join("llvm"), dir: &self.llvm_build };
        let options = CmakeOptions::new();
        let files = cmake::required_files(&options, start)?;
        let programs = cmake::required_programs(&options, None, start)?;
        files.iter().chain(&programs).for_each(|input| exec.protect(input));
        Ok(())
    }

    /// Refuses now any deletion that a step would have to refuse hours later.
    fn check_deletions(&self, exec: &Executor, options: &Options) -> Result<()> {
        if options.cleans() {
            let entries = files::entries(&self.workdir)?;
            for entry in &entries {
                exec.check_deletable(entry, Ours::Listed(&self.workdir))?;
            }
            let is_workdir = is_on_buildbot()
                || self.workdir.ends_with(DEFAULT_WORKDIR)
                || paths::is_present(&self.llvm_build);
            if !is_workdir
                && let Some(file) = entries.iter().find(|entry| **entry != self.suite_build)
            {
                refuse!(
                    "will not clean {}: it holds {}, and no llvm.build", self.workdir.display(), file.display();
                    "give --workdir a directory of its own, or leave out --clean"
                );
            }
        } else if !options.incremental {
            exec.check_emptiable(&self.llvm_build)?;
        }
        // The script owns its default build directory. Any other may have been named by mistake.
        let is_output = self.suite_build == self.suite.join(DEFAULT_SUITE_BUILD)
            || is_build_tree(&self.suite_build);
        if !is_output && let Some(file) = files::entries(&self.suite_build)?.first() {
            refuse!(
                "will not build in {}: it is no build tree, and holds {}", self.suite_build.display(), file.display();
                "give --test-suite-build-dir a directory of its own, or empty it yourself"
            );
        }
        exec.check_emptiable(&self.suite_build)
    }

    /// `llvm.build` goes last, so that a half-cleaned work directory is still known for one.
    pub fn clean(&self, exec: &Executor) -> Result<()> {
        let mut entries = files::entries(&self.workdir)?;
        entries.sort_by_key(|entry| *entry == self.llvm_build);
        entries.iter().try_for_each(|entry| exec.delete(entry, Ours::Listed(&self.workdir)))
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
        let is_output = is_build_tree(&real) || files::entries(&real)?.is_empty();
        Ok(if real.components().any(|part| part.as_os_str() == ".git") {
            Some("is in a .git directory".to_owned())
        } else if real.starts_with(resolve(&self.externals)) && !is_output {
            Some("is part of the externals".to_owned())
        } else if git::ask(exec, &real, ["ls-files"])?.is_some_and(|files| !files.is_empty()) {
            Some("holds files that git tracks".to_owned())
        } else {
            None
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

/// A build tree's own directory stays, since it may be a link, a mount point or the current directory.
pub fn empty(exec: &Executor, dir: &Path) -> Result<()> {
    let is_plain = !dir.is_symlink() && std::env::current_dir()? != resolve(dir);
    if is_plain && !is_build_tree(dir) {
        return exec.delete(dir, Ours::Output(dir));
    }
    exec.report.note(format!("emptying {}", dir.display()));
    exec.empty(dir, &[], || Ok(()))
}
