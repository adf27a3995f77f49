//! What is settled about a build before the library adds its own options: the directory, the ROCm and what is kept.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::text::is_among;
use crate::base::{files, paths};
use crate::cmake::{
    Cache, CmakeOptions, HIP_COMPILER, Preset, UserOptions, check_path, definition_in, file_api,
};
use crate::exec::Executor;
use crate::host::Jobs;
use crate::library::tree::last_options;
use crate::library::{BuildFlags, Keep, TreeFlags, choose_rocm};
use crate::report::has_hidden_password;
use crate::reuse::manifest::Manifest;
use crate::rocm::Rocm;
use crate::rocm::gpu::GpuTargets;

/// The tool itself runs what these CMake options name, even in a dry run.
pub const NAMING_PROGRAMS: [&str; 3] = ["ROCM_PATH", "*_COMPILER", "*_LAUNCHER"];

/// These options say where a build writes.
pub const NAMING_DESTINATIONS: [&str; 5] = [
    "CMAKE_INSTALL_*",
    "CMAKE_STAGING_PREFIX",
    "CMAKE_*_OUTPUT_DIRECTORY*",
    "CPACK_*_DIRECTORY",
    "FETCHCONTENT_BASE_DIR",
];

pub struct BuildDir {
    pub is_debug: bool,
    pub inherits: Inherit,
    /// Whether the library's own scripts delete the usual directory too. If not, only a tree of the tool's is replaced.
    pub is_disposable: bool,
}

/// Which settings a build takes over from the last one in its directory.
#[derive(Clone, Copy, PartialEq)]
pub enum Inherit {
    Nothing,
    /// The last build's options. `cure` tells the user what to do if they cannot be recovered.
    Options {
        cure: &'static str,
    },
    /// The whole tree, with whatever CMake's cache remembers.
    Everything,
}

/// A library reads this to write its `Recipe`, and cannot change it.
pub struct BuildContext<'a> {
    pub(super) flags: &'a TreeFlags,
    pub(super) source: &'a Path,
    pub(super) dir: PathBuf,
    rocm: Rocm,
    pub(super) options: CmakeOptions,
    pub(super) keep: Keep,
    pub(super) jobs: Jobs,
    /// These flags include what is inherited.
    pub(super) build_flags: BuildFlags,
    pub(super) presets_variables: Vec<(String, String)>,
    /// The last build's CMake cache, if this build inherits anything from it.
    pub(super) earlier_cache: Option<Cache>,
}

impl<'a> BuildContext<'a> {
    pub fn resolve(
        exec: &Executor,
        flags: &'a TreeFlags,
        source: &'a Path,
        BuildDir { is_debug, inherits, is_disposable }: BuildDir,
    ) -> Result<BuildContext<'a>> {
        let mut user = UserOptions::joined(&flags.build.cmake_options);
        let build_type = if is_debug { "Debug" } else { "Release" };
        let dir = flags.dir(source, is_debug);
        exec.protect(source);
        check_build_dir(&dir, source)?;
        if !is_disposable
            && !files::entries(&dir)?.is_empty()
            && !is_made_by_the_tool(&dir, source)?
        {
            refuse!(
                "will not build in {}: it holds files, and this tool did not make it for this project", dir.display();
                "empty it yourself, or build that project elsewhere with --build-dir"
            );
        }
        let mut preset = flags
            .preset
            .as_ref()
            .map(|name| Preset::read(exec, source, name))
            .transpose()?
            .unwrap_or_default();
        for (name, option) in [
            ("CC", "CMAKE_C_COMPILER"),
            ("CXX", "CMAKE_CXX_COMPILER"),
            ("HIPCXX", HIP_COMPILER),
            ("ROCM_PATH", "ROCM_PATH"),
        ] {
            let values = preset.variables.iter().filter(|(own, _)| own == name);
            preset
                .definitions
                .0
                .splice(..0, values.map(|(_, value)| format!("-D{option}={value}")));
        }
        let mut build_flags = flags.build.clone();
        let model = flags.copies_options_of.as_ref().unwrap_or(&dir);
        let mut inherited = match inherits {
            Inherit::Options { cure } => {
                let manifest = Manifest::of(model)?;
                build_flags.no_compiler_cache |= manifest.as_ref().is_some_and(|it| it.shuns_cache);
                let mut options = inherited_options(model, manifest.as_ref(), cure)?;
                if let (Some(manifest), Some(_)) = (&manifest, &flags.copies_options_of) {
                    // A project in a monorepo may name files beside it.
                    let [from, to] = [&manifest.source, source]
                        .map(|dir| paths::top_of_checkout(dir).unwrap_or(dir));
                    options.0 = moved(&options.0, [(model, &dir), (from, to)]);
                }
                options
            }
            Inherit::Nothing | Inherit::Everything => UserOptions::default(),
        };
        if exec.is_dry_run() {
            // A downloaded checkout may bring a tree, and a dry run must not run what that names.
            inherited.0.retain(|word| !names_program_in(source, word));
            preset.definitions.0.retain(|word| !names_program_in(source, word));
        }
        let (keep, reads_cache) = match inherits {
            Inherit::Everything => (Keep::Everything, Cache::file(&dir).exists()),
            _ if !inherited.words().is_empty() => (Keep::WhatIsSafe, true),
            _ if flags.incremental => (Keep::WhatIsSafe, false),
            _ => (Keep::Nothing, false),
        };
        let earlier_cache = if reads_cache { Some(Cache::of(model)?) } else { None };
        if let (None, Some(root)) = (
            user.value("ROCM_PATH"),
            inherited.value("ROCM_PATH").or(preset.definitions.value("ROCM_PATH")),
        ) {
            user.0.insert(0, format!("-DROCM_PATH={root}"));
        }
        let rocm = choose_rocm(exec, &mut user)?;
        let mut options = CmakeOptions::new();
        if let Some(name) = &flags.preset {
            options.preset(name, preset.definitions);
        }
        options.inherit(inherited).user(&user).default_value("CMAKE_BUILD_TYPE", build_type);
        let jobs = flags.build.local_jobs(exec)?;
        Ok(BuildContext {
            flags,
            source,
            dir,
            rocm,
            options,
            keep,
            jobs,
            build_flags,
            presets_variables: preset.variables,
            earlier_cache,
        })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn rocm(&self) -> &Rocm {
        &self.rocm
    }

    /// The scripts take an empty list for none.
    pub fn named_gpus(&self, exec: &Executor) -> Result<Option<GpuTargets>> {
        let names = self.flags.gpu_targets.as_ref().filter(|names| !names.is_empty());
        names.map(|names| names.resolve(exec, &self.rocm)).transpose()
    }

    /// The build type, the user's options and any inherited ones.
    pub fn options(&self) -> &CmakeOptions {
        &self.options
    }

    /// CMake's cache from an earlier run, if that is to stay as it is.
    pub fn kept_cache(&self) -> Option<&Cache> {
        if self.keep == Keep::Everything { self.earlier_cache.as_ref() } else { None }
    }
}

pub(super) fn check_build_dir(dir: &Path, source: &Path) -> Result<()> {
    check_path("the build directory", dir)?;
    let usual_parent = source.join("build");
    let is_locked = |made: &&Path| dir.starts_with(made) && paths::is_locked_by_another_user(made);
    if !paths::is_writable_dir(dir)
        && let Some(made) = [&usual_parent, dir].into_iter().find(is_locked)
    {
        refuse!(
            "cannot write to the build directory {}: another user owns it, as after a build under sudo", dir.display();
            "{}", paths::chown_cure(made)
        );
    }
    // The replaced scripts own the checkout's `build`. Anywhere else, a folder may be called `release` by chance.
    if dir.parent() == Some(&usual_parent) {
        return paths::require_writable_dir(
            dir,
            "the build directory",
            "use a checkout that this user owns",
        );
    }
    paths::require_writable_dir(dir, "the build directory", "choose another --build-dir")?;
    if !may_replace(dir, source)? {
        refuse!(
            "will not build in {}: it holds files, and is no build tree of this checkout", dir.display();
            "choose another --build-dir, or empty it yourself"
        );
    }
    Ok(())
}

/// The tool leaves a query for CMake before anything else, so a run that was killed has left that too.
fn is_made_by_the_tool(dir: &Path, source: &Path) -> Result<bool> {
    Ok(match Manifest::of(dir)? {
        Some(manifest) => paths::resolve(&manifest.source) == paths::resolve(source),
        None => file_api::was_asked(dir),
    })
}

fn names_program_in(checkout: &Path, word: &str) -> bool {
    definition_in(word).is_some_and(|(name, value)| {
        let is_inside = |program: &str| {
            program.contains('/') && paths::resolve(&paths::absolute(program)).starts_with(checkout)
        };
        is_among(name, NAMING_PROGRAMS)
            && value.split([' ', '\t', ';']).chain([value]).any(is_inside)
    })
}

fn inherited_options(dir: &Path, manifest: Option<&Manifest>, cure: &str) -> Result<UserOptions> {
    let words = last_options(dir, manifest)?;
    if let Some(word) = words.iter().find(|word| has_hidden_password(word)) {
        refuse!(
            "the last build in {} had {word}, and its password is no longer known", dir.display();
            "{cure}"
        );
    }
    Ok(UserOptions(words))
}

/// The options of one checkout's tree for another's, so that they neither read its sources nor write into it.
/// An input that the other checkout lacks, such as a dependency that git does not track, stays where it is.
fn moved(options: &[String], [tree, checkout]: [(&Path, &Path); 2]) -> Vec<String> {
    let moved_path = |path: &str, is_output: bool| {
        let below =
            |(from, to): (&Path, &Path)| Some(to.join(Path::new(path).strip_prefix(from).ok()?));
        let is_there = |new: &PathBuf| is_output || new.exists() || !Path::new(path).exists();
        let new = below(tree).or_else(|| below(checkout).filter(is_there));
        new.map_or(path.to_owned(), |new| new.components().as_path().display().to_string())
    };
    let moved_word = |word: &String| {
        let is_output =
            definition_in(word).is_some_and(|(name, _)| is_among(name, NAMING_DESTINATIONS));
        let mut pieces = String::new();
        for piece in word.split_inclusive([';', ' ']) {
            let (start, rest) = piece.split_at(piece.find('/').unwrap_or(0));
            let path = rest.trim_end_matches([';', ' ']);
            pieces += &format!("{start}{}{}", moved_path(path, is_output), &rest[path.len()..]);
        }
        pieces
    };
    options.iter().map(moved_word).collect()
}

/// Whether `dir` is empty, or a tree that was configured from `source`.
fn may_replace(dir: &Path, source: &Path) -> Result<bool> {
    if files::entries(dir)?.is_empty() {
        return Ok(true);
    }
    let configured_from = match Cache::of(dir)?.value("CMAKE_HOME_DIRECTORY") {
        Some(home) => Some(PathBuf::from(home)),
        None => Manifest::of(dir)?.map(|manifest| manifest.source),
    };
    let is_ours =
        configured_from.is_some_and(|from| paths::resolve(&from) == paths::resolve(source));
    Ok(is_ours && !dir.join(".git").exists())
}
