//! Gathering what a tree is configured from, for its manifest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::trace::Trace;
use crate::base::fingerprint::fingerprint;
use crate::base::text::{is_among, unique};
use crate::base::variables::{describes_session, variable};
use crate::base::{elf, files, paths};
use crate::cmake::{Cache, Rules, UserOptions, definition_in, file_api, identified};
use crate::exec::Executor;
use crate::host::{self, git::git};
use crate::library::BuildTree;
use crate::reuse::SourceListing;
use crate::reuse::manifest::{Doubt, Manifest, NamedInputs};
use crate::reuse::scripts::is_launcher_script;
use crate::rocm::Rocm;
use crate::rocm::gpu::GpuTargets;

const LOCAL_GPUS: &str = "the list of local GPUs";
/// These variables steer a running program or name a CI job. Each counts only if CMake's files name it.
const AT_RUN_TIME: &str = "AMD_LOG_* AMD_SERIALIZE_* BUILDBOT_* CI_* GITHUB_* GPU_DEVICE_ORDINAL GPU_MAX_* GTEST_* \
    HIP_LAUNCH_BLOCKING HSA_* LLVM_PROFILE_FILE LSB_* OMP_* OMPI_MCA_* PBS_* PMI* RUNNER_* SLURM* SRUN_* UCX_* \
    *SAN_OPTIONS *_VISIBLE_DEVICES";
/// These are exceptions to `AT_RUN_TIME`, since `find_package` reads them without naming them.
const PACKAGE_PLACES: &str = "GTEST_ROOT GTEST_DIR HSA_PATH UCX_ROOT UCX_DIR";
/// Under a prefix, these get a new entry when something is installed that CMake could find.
const SEARCHED: &str =
    "bin include lib lib64 lib/cmake lib/*-linux-* lib/*-linux-*/cmake share share/cmake";

impl BuildTree {
    /// A project without HIP, such as LLVM, gets no list: its depfiles are complete, and its sources may be too many.
    pub(super) fn list_sources(&self) -> SourceListing {
        if self.toolchain.hip.is_none() {
            return SourceListing::default();
        }
        // The parent also holds the other build type, and the logs.
        let written =
            self.dir.parent().map(Path::to_owned).into_iter().chain(self.other_output_dirs());
        let holds_sources =
            |dir: &PathBuf| self.source.starts_with(dir) || dir.join("CMakeLists.txt").exists();
        let outputs = written.filter(|dir| dir.starts_with(&self.source) && !holds_sources(dir));
        let outputs = outputs.chain([self.dir.clone()]).flat_map(|dir| [paths::resolve(&dir), dir]);
        SourceListing::of(&self.source, &unique(outputs))
    }

    fn other_output_dirs(&self) -> Vec<PathBuf> {
        let words = self.options.argv();
        let definitions = words.iter().filter_map(|word| definition_in(word));
        let named = definitions
            .filter(|(name, _)| is_among(name, ["CMAKE_INSTALL_PREFIX", "*_OUTPUT_DIRECTORY*"]));
        let named = named.map(|(_, dir)| paths::absolute_from(&self.dir, dir.as_ref()));
        named.chain(self.toolchain.timings_dir.as_ref().map(paths::absolute)).collect()
    }

    /// The inputs that are no files. `manifest` says which variables, and what of git, this project looks at.
    pub(super) fn named_inputs(&self, exec: &Executor, manifest: &Manifest) -> Result<NamedInputs> {
        let mut inputs = NamedInputs::default();
        let arguments = &mut inputs.arguments;
        let mut other_words = Vec::new();
        for word in self.options.argv() {
            if let Some((name, value)) = definition_in(&word) {
                arguments.insert(format!("the option {name}"), value.to_owned());
            } else if !word.starts_with("-G") {
                other_words.push(word);
            }
        }
        arguments.insert("one of CMake's arguments".to_owned(), other_words.join(" "));
        arguments.insert("the generator".to_owned(), self.generator.name().to_owned());
        arguments.insert("the source directory".to_owned(), self.source.display().to_string());
        let dependencies = &self.toolchain.dependencies;
        if !dependencies.is_empty() {
            arguments.insert("what --with names".to_owned(), serde_json::to_string(dependencies)?);
        }
        if self.toolchain.precompiles {
            arguments.insert("--precompile-headers".to_owned(), String::new());
        }
        let salt = exec.salt_in(&self.dir)?;
        arguments.values_mut().for_each(|value| *value = salt.fingerprint(&value));
        for (name, value) in std::env::vars_os() {
            let name = name.display().to_string();
            if self.may_affect_build(&name, manifest) {
                inputs.variables.insert(name, salt.fingerprint(value.as_encoded_bytes()));
            }
        }
        let Some(hip) = &self.toolchain.hip else { return Ok(inputs) };

        let surroundings = &mut inputs.surroundings;
        surroundings
            .insert("ROCm".to_owned(), format!("{:?} {:?}", hip.rocm.root, hip.rocm.version()));
        surroundings.extend(self.commit(exec)?);
        if manifest.asks_for_uncommitted_changes {
            let status = git(
                &self.source,
                ["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"],
            );
            let is_dirty = exec.try_read(status)?.is_some_and(|edits| !edits.is_empty());
            surroundings
                .insert("whether the version says `dirty`".to_owned(), is_dirty.to_string());
        }
        for command in self.wrapped_compilers()? {
            let (program, arguments) = (&command[0], &command[1..]);
            let name = format!("the compiler behind {program}");
            // A downloaded checkout may bring a tree, and a dry run must not run what that names.
            if exec.is_dry_run() {
                let known = manifest.inputs.surroundings.get(&name).cloned();
                surroundings.insert(name, known.unwrap_or_default());
                continue;
            }
            let mut jobs = cmd!("{program} {arguments...} '-###' -E -x c /dev/null");
            let said = exec.probe(self.toolchain.environment.apply(&mut jobs).current_dir("/"));
            surroundings.insert(name, fingerprint(said.map(|it| it.stderr)));
        }
        // A run that keeps the tree's options does not look for GPUs.
        let local_gpus = self.local_gpus.as_ref().map(GpuTargets::to_string);
        let local_gpus =
            local_gpus.or_else(|| manifest.inputs.surroundings.get(LOCAL_GPUS).cloned());
        surroundings.extend(local_gpus.map(|gpus| (LOCAL_GPUS.to_owned(), gpus)));
        Ok(inputs)
    }

    /// Any variable may reach a program that CMake runs, so only those that are known not to matter are left out.
    fn may_affect_build(&self, variable: &str, manifest: &Manifest) -> bool {
        let own_places = self.toolchain.library_variables.package_places;
        !describes_session(variable)
            && (!self.is_for_run_time(variable)
                || is_in(variable, PACKAGE_PLACES)
                || is_in(variable, own_places)
                || manifest.variables_read.contains(variable))
    }

    fn is_for_run_time(&self, variable: &str) -> bool {
        is_in(variable, AT_RUN_TIME)
            || is_in(variable, self.toolchain.library_variables.at_run_time)
    }

    /// The commit with its branches and tags. If git fails here it fails for the project too, so that is no error.
    pub(super) fn commit(&self, exec: &Executor) -> Result<Option<(String, String)>> {
        if self.toolchain.hip.is_none() {
            return Ok(None);
        }
        let mut log = git(&self.source, ["log", "-1", "--no-show-signature", "--format=%H %D"]);
        log.arg("--decorate-refs-exclude=refs/remotes");
        Ok(Some(("the commit".to_owned(), exec.try_read(log)?.unwrap_or_default())))
    }

    /// The compiler commands that start with a user's launcher, or whose compiler is a script from outside ROCm.
    fn wrapped_compilers(&self) -> Result<Vec<Vec<String>>> {
        let mut commands = Vec::new();
        for language in ["C", "CXX", "HIP"] {
            let Some(compiler) = identified(&self.dir, language, "COMPILER")? else { continue };
            let launcher = self
                .options
                .value(&format!("CMAKE_{language}_COMPILER_LAUNCHER"))
                .unwrap_or_default();
            let users =
                launcher.split(';').filter(|word| !word.is_empty() && !is_launcher_script(word));
            let is_rocms = self.toolchain.hip.iter().any(|hip| hip.rocm.holds(compiler.as_ref()));
            let is_script = !is_rocms && !elf::is_whole(compiler.as_ref()).unwrap_or(false);
            let command: Vec<String> = users.map(str::to_owned).chain([compiler]).collect();
            if command.len() > 1 || is_script {
                commands.push(command);
            }
        }
        Ok(commands)
    }

    /// Notes in `manifest` what CMake has just read.
    pub(super) fn add_cmake_files(
        &self,
        manifest: &mut Manifest,
        trace: Option<Trace>,
    ) -> Result<()> {
        let given = UserOptions(self.options.argv());
        let named = given.files().map(|file| paths::absolute_from(&self.dir, file.as_ref()));
        manifest.read_by_cmake =
            file_api::cmake_files(&self.source, &self.dir)?.into_iter().chain(named).collect();
        for file in manifest.read_by_cmake.iter().filter(|file| file.is_file()) {
            let text = files::read_or_empty(file)?;
            let names = unique(variables_named_in(&text));
            let for_run_time = names.into_iter().filter(|name| self.is_for_run_time(name));
            manifest.variables_read.extend(for_run_time.map(str::to_owned));
        }
        if let Some(trace) = trace {
            manifest.read_by_cmake.extend(trace.files);
            manifest.asks_for_uncommitted_changes = trace.asks_for_uncommitted_changes;
        } else if self.toolchain.hip.is_some() {
            manifest.doubt.get_or_insert(Doubt::Untraced);
        }
        Ok(())
    }

    /// The files that CMake has generated or found, and the directories in which it has searched.
    pub(super) fn configured_files(
        &self,
        users_entries: &BTreeSet<PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        let mut found =
            BTreeSet::from_iter([Cache::file(&self.dir)].into_iter().chain(host::find(self.cmake)));
        let Some(hip) = &self.toolchain.hip else { return Ok(found) };
        self.add_generated(&self.dir, users_entries, &mut found)?;

        let (cache, rules) = (Cache::of(&self.dir)?, Rules::of(&self.dir)?);
        let values = cache.lines().filter_map(|(_, line)| Some(line.split_once('=')?.1));
        let named = values
            .flat_map(|value| value.split(';'))
            .chain(rules.words())
            .filter(|word| word.starts_with('/'));
        let mut ours = self.other_output_dirs();
        ours.retain(|dir| !hip.rocm.holds(dir));
        ours.extend([self.source.clone(), self.dir.clone()]);
        let is_outside = |file: &&Path| !ours.iter().any(|dir| file.starts_with(dir));
        let named = BTreeSet::from_iter(named).into_iter().map(Path::new).filter(is_outside);
        found.extend(named.filter(|file| file.is_file()).map(Path::to_owned));

        found.extend(self.searched_dirs(&hip.rocm));
        Ok(found)
    }

    /// Skips `CMakeFiles`, which the build tool changes, and hidden entries such as a download's `.git`.
    fn add_generated(
        &self,
        dir: &Path,
        users_entries: &BTreeSet<PathBuf>,
        found: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        for name in self.names_in(dir)?.into_iter().filter(|name| !users_entries.contains(name)) {
            let (entry, last_part) = (self.dir.join(&name), paths::name_of(&name));
            if last_part.starts_with('.') || last_part == "CMakeFiles" || entry.is_symlink() {
                continue;
            } else if entry.is_dir() {
                self.add_generated(&entry, users_entries, found)?;
            } else {
                found.insert(entry);
            }
        }
        Ok(())
    }

    fn searched_dirs(&self, rocm: &Rocm) -> Vec<PathBuf> {
        let defined = self.options.value("CMAKE_PREFIX_PATH").unwrap_or_default();
        let mut dirs = Vec::from_iter(std::env::split_paths(&variable("PATH").unwrap_or_default()));
        let prefixes = rocm.prefixes().into_iter().chain(defined.split(';').map(PathBuf::from));
        let prefixes =
            prefixes.chain(self.toolchain.dependencies.iter().map(|it| it.prefix.clone()));
        for prefix in prefixes.filter(|prefix| prefix.is_absolute()) {
            for place in SEARCHED.split_whitespace() {
                if place.contains('*') {
                    dirs.extend(files::matching(&prefix, place));
                } else {
                    // A directory that is missing is watched too, since a package may create it.
                    dirs.push(prefix.join(place));
                }
            }
        }
        dirs.retain(|dir| dir.is_absolute());
        dirs
    }
}

fn is_in(variable: &str, patterns: &str) -> bool {
    is_among(variable, patterns.split_whitespace())
}

/// Finds both `$ENV{NAME}` and the `ENV NAME` of commands such as `find_path`.
fn variables_named_in(code: &str) -> impl Iterator<Item = &str> {
    let rests = code.split("ENV").skip(1).map(|rest| rest.trim_start_matches(['{', ' ', '\n']));
    rests.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next())
}
