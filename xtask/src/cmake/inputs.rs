//! Gathering what a tree is configured from, for its manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::rules::Rules;
use super::steps::is_step_script;
use super::{BuildTree, Cache, file_api, identified};
use crate::base::fingerprint::fingerprint;
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::exec::Executor;
use crate::host::{self, git::git};
use crate::reuse::manifest::Manifest;
use crate::rocm::gpu::GpuTargets;

const LOCAL_GPUS: &str = "the list of local GPUs";
/// Any variable may reach a program that CMake runs. These tell only of the shell, the terminal or the caches.
const PASSING: &str = "_ CLICOLOR* COLORTERM COLUMNS DISPLAY HOSTNAME LINES NO_COLOR OLDPWD PWD SHLVL STY TMPDIR \
    WINDOW* CARGO* *CCACHE_* DBUS_* GNOME_* ITERM_* KITTY_* KONSOLE_* SSH_* TERM* TMUX* VSCODE_* XDG_* XTASK_*";
/// These are for programs that run, or name a job. Each counts only if CMake's files name it.
const AT_RUN_TIME: &str = "AMD_LOG_* BUILDBOT_* CI_* GITHUB_* GPU_DEVICE_ORDINAL GTEST_* HSA_* NCCL_* OMPI_MCA_* \
    PMI* RCCL_* ROCFFT_LAYER ROCFFT_LOG_* RUNNER_* SLURM* SRUN_* UCX_* UT_* *_VISIBLE_DEVICES";
/// `find_package` reads these without naming them.
const PACKAGE_PLACES: &str =
    "GTEST_ROOT GTEST_DIR HSA_PATH NCCL_ROOT NCCL_DIR RCCL_ROOT RCCL_DIR UCX_ROOT UCX_DIR";
/// Under a prefix, these get a new entry when something is installed that CMake could find.
const SEARCHED: [&str; 9] = [
    "bin",
    "include",
    "lib",
    "lib64",
    "lib/cmake",
    "lib/*-linux-*",
    "lib/*-linux-*/cmake",
    "share",
    "share/cmake",
];

fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split_whitespace().any(|pattern| {
        match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
            (Some(_), Some(_)) => name.contains(pattern.trim_matches('*')),
            (Some(end), None) => name.ends_with(end),
            (None, Some(start)) => name.starts_with(start),
            (None, None) => name == pattern,
        }
    })
}

impl BuildTree {
    /// The inputs that are no files. `manifest` says which questions this project's CMake files ask.
    pub(super) fn named_inputs(
        &self,
        exec: &Executor,
        manifest: &Manifest,
    ) -> Result<BTreeMap<String, String>> {
        let mut inputs = BTreeMap::new();
        // A value may be a password.
        let mut add = |name: String, value: &[u8]| inputs.insert(name, fingerprint([value]));
        add("the source directory".to_owned(), self.source.as_os_str().as_encoded_bytes());
        add("the generator".to_owned(), self.generator.name().as_bytes());
        let (mut words, options) = (BTreeSet::new(), self.options.argv());
        for word in options.iter().filter(|word| !word.starts_with("-G")) {
            match word.strip_prefix("-D").and_then(|definition| definition.split_once('=')) {
                Some((name, value)) => {
                    _ = add(
                        format!("the option {}", name.split(':').next().unwrap_or(name)),
                        value.as_bytes(),
                    )
                }
                None => _ = words.insert(word),
            }
        }
        add("one of CMake's arguments".to_owned(), fingerprint(words).as_bytes());
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            let is_read =
                manifest.variables_read.contains(name.as_ref()) || is_among(&name, PACKAGE_PLACES);
            if !is_among(&name, PASSING) && (is_read || !is_among(&name, AT_RUN_TIME)) {
                add(format!("the variable {name}"), value.as_encoded_bytes());
            }
        }
        let Some(hip) = &self.toolchain.hip else { return Ok(inputs) };
        add("ROCm".to_owned(), format!("{:?} {:?}", hip.rocm.root, hip.rocm.version()).as_bytes());
        // Where git will not tell us, it will not tell the project either.
        let ask = |question| anyhow::Ok(exec.try_read(question)?.unwrap_or_default());
        let log = [
            "log",
            "-1",
            "--no-show-signature",
            "--format=%H %D",
            "--decorate-refs-exclude=refs/remotes",
        ];
        add("the commit".to_owned(), ask(git(&self.source, log))?.as_bytes());
        if manifest.asks_for_uncommitted_changes {
            let status = ["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"];
            let is_dirty = !ask(git(&self.source, status))?.is_empty();
            add("whether the version says `dirty`".to_owned(), &[u8::from(is_dirty)]);
        }
        for command in self.wrapped_compilers()? {
            let (program, arguments) = (&command[0], &command[1..]);
            let jobs = cmd!("{program} {arguments...} '-###' -E -x c /dev/null");
            let said = exec.probe(self.toolchain.environment.apply(&mut { jobs }).current_dir("/"));
            add(
                format!("the compiler behind {program}"),
                said.map(|it| it.stderr).unwrap_or_default().as_bytes(),
            );
        }
        // A run that keeps the tree's options does not look for GPUs.
        let local_gpus = self.local_gpus.as_ref().map(GpuTargets::to_string);
        let local_gpus = local_gpus.or_else(|| manifest.inputs.get(LOCAL_GPUS).cloned());
        inputs.extend(local_gpus.map(|gpus| (LOCAL_GPUS.to_owned(), gpus)));
        Ok(inputs)
    }

    /// The commands in which a launcher of the user's, or a script from outside ROCm, stands for a compiler.
    fn wrapped_compilers(&self) -> Result<Vec<Vec<String>>> {
        let mut commands = Vec::new();
        for language in ["C", "CXX"] {
            let Some(compiler) = identified(&self.dir, language, "COMPILER")? else { continue };
            let launcher = self
                .options
                .value(&format!("CMAKE_{language}_COMPILER_LAUNCHER"))
                .unwrap_or_default();
            let users =
                launcher.split(';').filter(|word| !word.is_empty() && !is_step_script(word));
            let is_rocms = self.toolchain.hip.iter().any(|hip| hip.rocm.holds(compiler.as_ref()));
            let is_script = !is_rocms && !host::elf::is_whole(compiler.as_ref()).unwrap_or(false);
            let command: Vec<String> = users.map(str::to_owned).chain([compiler]).collect();
            commands.extend((command.len() > 1 || is_script).then_some(command));
        }
        Ok(commands)
    }

    /// Notes in `manifest` which files CMake has just read, and which questions they ask.
    pub(super) fn add_cmake_files(&self, manifest: &mut Manifest) -> Result<()> {
        let users =
            self.options.users().files().map(|file| paths::absolute_from(&self.dir, file.as_ref()));
        manifest
            .read_by_cmake
            .extend(file_api::cmake_files(&self.source, &self.dir)?.into_iter().chain(users));
        for file in manifest.read_by_cmake.iter().filter(|file| file.is_file()) {
            let text = files::read_or_empty(file)?;
            let rests =
                text.split("ENV").skip(1).map(|rest| rest.trim_start_matches(['{', ' ', '\n']));
            let names = rests
                .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
            manifest
                .variables_read
                .extend(names.filter(|name| is_among(name, AT_RUN_TIME)).map(str::to_owned));
            let asks_git = |line: &str| {
                let has = |wanted| {
                    line.split_whitespace().any(|word| word.trim_matches(['"', ')']) == wanted)
                };
                line.contains("--dirty")
                    || (line.to_lowercase().contains("git")
                        && ["diff", "diff-index", "status"].into_iter().any(has))
            };
            manifest.asks_for_uncommitted_changes |=
                !file.starts_with(&self.dir) && text.lines().any(asks_git);
        }
        Ok(())
    }

    /// Besides CMake's own inputs: what it has made, what it has found, and where it has looked.
    pub(super) fn configured_files(
        &self,
        users_entries: &BTreeSet<String>,
    ) -> Result<BTreeSet<PathBuf>> {
        let mut found =
            BTreeSet::from_iter([Cache::file(&self.dir)].into_iter().chain(host::find(self.cmake)));
        let Some(hip) = &self.toolchain.hip else { return Ok(found) };
        let is_generated = |entry: &PathBuf| {
            let name = paths::name_of(entry);
            !users_entries.contains(&name) && !name.starts_with("xtask-")
        };
        add_generated(files::entries(&self.dir)?.into_iter().filter(is_generated), &mut found)?;

        let (cache, rules) = (Cache::of(&self.dir)?, Rules::of(&self.dir)?);
        let values = cache.lines().filter_map(|(_, line)| Some(line.split_once('=')?.1));
        let named = values
            .flat_map(|value| value.split(';'))
            .chain(rules.words())
            .filter(|word| word.starts_with('/'));
        let is_outside =
            |file: &&Path| !file.starts_with(&self.source) && !file.starts_with(&self.dir);
        let named = BTreeSet::from_iter(named).into_iter().map(Path::new).filter(is_outside);
        found.extend(named.filter(|file| file.is_file()).map(Path::to_owned));

        let defined = self
            .options
            .value("CMAKE_PREFIX_PATH")
            .unwrap_or_default()
            .split(';')
            .map(PathBuf::from);
        for prefix in
            hip.rocm.prefixes().into_iter().chain(defined).filter(|prefix| prefix.is_absolute())
        {
            for place in SEARCHED {
                found.extend(if place.contains('*') {
                    files::matching(&prefix, place)
                } else {
                    vec![prefix.join(place)]
                });
            }
        }
        found.extend(
            std::env::split_paths(&variable("PATH").unwrap_or_default())
                .filter(|dir| dir.is_absolute()),
        );
        Ok(found)
    }
}

/// The build tool changes what is in `CMakeFiles`, and git what is in a download's `.git`.
fn add_generated(
    entries: impl IntoIterator<Item = PathBuf>,
    found: &mut BTreeSet<PathBuf>,
) -> Result<()> {
    for entry in entries {
        let name = paths::name_of(&entry);
        if name.starts_with('.') || name == "CMakeFiles" || entry.is_symlink() {
            continue;
        } else if entry.is_dir() {
            add_generated(files::entries(&entry)?, found)?;
        } else {
            found.insert(entry);
        }
    }
    Ok(())
}
