//! Finding out, once CMake has run, what the build takes from outside its source tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::names::key;
use super::outside::{Input, hands_on};
use super::place::Place;
use super::sources::Sources;
use super::trace::Trace;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::cmake::cache::{Cache, identified, languages};
use crate::cmake::compiler_cache::CompilerCache;
use crate::host;

/// These tell of the machine, and change all the time.
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];

/// What one run of CMake has shown.
pub struct Findings<'a> {
    pub place: &'a Place,
    pub sources: &'a Sources,
    pub trace: &'a Trace,
    /// Those that CMake lists as its own inputs.
    pub cmake_files: &'a [PathBuf],
    /// The words of the rules' command lines.
    pub flags: &'a [String],
    pub started: SystemTime,
}

impl Findings<'_> {
    pub fn outside_inputs(&self) -> Result<BTreeSet<Input>> {
        let mut inputs = BTreeSet::new();
        self.add_traced(&mut inputs);
        self.add_variables(&mut inputs)?;
        self.add_programs(&mut inputs)?;
        self.add_headers(&mut inputs)?;
        Ok(inputs)
    }

    fn is_outside(&self, path: &Path) -> bool {
        let Place { source, dir, .. } = self.place;
        if [dir.as_path()]
            .into_iter()
            .chain(NOT_FILES.map(Path::new))
            .any(|dir| path.starts_with(dir))
        {
            return false;
        }
        // Among the sources, so is what lies in a directory that the survey passes over.
        let nearest_dir = path.ancestors().find(|dir| dir.is_dir());
        !path.starts_with(source)
            || nearest_dir.is_some_and(|dir| !self.sources.has(&key(source, dir)))
    }

    fn add_traced(&self, inputs: &mut BTreeSet<Input>) {
        let Trace { files, sought, listed, run_by_cmake, run_by_build, programs, .. } = self.trace;
        // Among a command's arguments, a file that has just been written is its output.
        let is_older = |path: &&PathBuf| {
            path.metadata().is_ok_and(|file| {
                file.is_file() && file.modified().is_ok_and(|at| at < self.started)
            })
        };
        let arguments =
            run_by_cmake.iter().chain(run_by_build).filter(|path| self.is_outside(path));
        for path in arguments.filter(is_older).chain(files).chain(sought).chain(self.cmake_files) {
            if self.is_outside(path) {
                inputs.insert(Input::File(path.clone()));
                if let (true, Some(dir)) =
                    (path.extension().is_some_and(|suffix| suffix == "py"), path.parent())
                {
                    inputs.extend(files::matching(dir, "*.py").into_iter().map(Input::File));
                }
            }
        }
        // CMake's own modules list the system's directories to find things, which the cache then names.
        let is_system =
            |dir: &Path| dir.parent().is_none() || dir.starts_with("/usr") || self.is_in_rocm(dir);
        let trees = listed.iter().filter(|dir| self.is_outside(dir) && !is_system(dir));
        inputs.extend(trees.cloned().map(Input::Tree));
        inputs.extend(programs.iter().cloned().map(Input::Program));
    }

    fn is_in_rocm(&self, path: &Path) -> bool {
        path.starts_with(&self.place.rocm) || path.starts_with(paths::resolve(&self.place.rocm))
    }

    fn add_variables(&self, inputs: &mut BTreeSet<Input>) -> Result<()> {
        for file in self.cmake_files.iter().filter(|file| file.is_file()) {
            let text = files::read_or_empty(file)?;
            let names = text.split("ENV{").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
            // The programs that it leads to are inputs by themselves.
            inputs.extend(
                names.filter(|name| *name != "PATH").map(|name| Input::Variable(name.to_owned())),
            );
        }
        Ok(())
    }

    fn add_programs(&self, inputs: &mut BTreeSet<Input>) -> Result<()> {
        let dir = &self.place.dir;
        let cache = Cache::of(dir)?;
        let entries = cache.lines().filter(|(name, _)| *name != "CMAKE_MAKE_PROGRAM");
        let mut found: Vec<PathBuf> =
            entries.filter_map(|(_, line)| Some(line.split_once(":FILEPATH=")?.1.into())).collect();
        for language in languages(dir) {
            let Some(compiler) = identified(dir, &language, "COMPILER")? else { continue };
            let arguments = identified(dir, &language, "COMPILER_ARG1")?.unwrap_or_default();
            let launcher = cache.value(&format!("CMAKE_{language}_COMPILER_LAUNCHER"));
            let launcher =
                launcher.filter(|value| !CompilerCache::is_launcher(value)).unwrap_or_default();
            let words = launcher.split(';').chain([compiler.as_str()]).chain(arguments.split(' '));
            let words: Vec<String> =
                words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
            // The toolchain's fingerprint knows what hipcc starts, and asking it is slow.
            let is_hipcc =
                paths::name_of(compiler.as_ref()) == "hipcc" && self.is_in_rocm(compiler.as_ref());
            if words.len() > 1 || (!is_hipcc && hands_on(compiler.as_ref())) {
                inputs.insert(Input::Wrapper(words));
            }
            found.push(compiler.into());
        }
        for path in found.into_iter().filter(|path| path.is_absolute() && self.is_outside(path)) {
            // Another of that name may come to stand before it on the PATH.
            let name = paths::name_of(&path);
            if host::find(&name).as_ref() == Some(&path) && !self.place.is_named_in_full(&path) {
                inputs.insert(Input::Program(name));
            }
            inputs.insert(Input::File(path));
        }
        Ok(())
    }

    fn add_headers(&self, inputs: &mut BTreeSet<Input>) -> Result<()> {
        let dir = &self.place.dir;
        let mut system = vec![self.place.rocm.join("include")];
        for language in languages(dir) {
            let implicit =
                identified(dir, &language, "IMPLICIT_INCLUDE_DIRECTORIES")?.unwrap_or_default();
            system.extend(implicit.split(';').map(PathBuf::from));
        }
        let mut users: Vec<PathBuf> = self.trace.source_dirs.iter().cloned().collect();
        for list in
            ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"].into_iter().filter_map(variable)
        {
            users.extend(std::env::split_paths(&list));
        }
        let next_words = self.flags.iter().skip(1).map(String::as_str).chain([""]);
        for (word, next) in self.flags.iter().zip(next_words) {
            let value_of = |flag| {
                word.strip_prefix(flag).map(|rest| if rest.is_empty() { next } else { rest })
            };
            let named = ["-I", "-isystem", "-iquote", "-idirafter"].into_iter().find_map(value_of);
            users.extend(named.map(|named| paths::absolute_from(dir, named.as_ref())));
            let forced = ["-include", "-imacros"].into_iter().find_map(value_of).map(PathBuf::from);
            inputs.extend(
                forced.filter(|file| file.is_absolute() && self.is_outside(file)).map(Input::File),
            );
        }
        let is_system = |dir: &PathBuf| dir.starts_with("/usr") || self.is_in_rocm(dir);
        let is_users = |dir: &PathBuf| users.contains(dir) && !is_system(dir);
        let all =
            system.iter().chain(&users).filter(|dir| dir.is_absolute() && self.is_outside(dir));
        let all: BTreeSet<&PathBuf> = all.collect();
        for dir in &all {
            if is_users(dir) {
                inputs.insert(Input::Headers((*dir).clone()));
            } else if !all.iter().any(|other| other != dir && dir.starts_with(other)) {
                inputs.insert(Input::SystemHeaders((*dir).clone()));
            }
        }
        Ok(())
    }
}
