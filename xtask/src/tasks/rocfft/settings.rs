//! Everything but the commit that decides what a build gives.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Options;
use crate::base::files;
use crate::base::fingerprint::fingerprint;
use crate::base::variables::variable;
use crate::cmake::{self, CmakeOptions, Generator, UserOptions};
use crate::exec::Executor;
use crate::host::{self, Jobs};
use crate::rocm::gpu::{GpuTargets, LocalGpus, TARGET_VARIABLES as TARGETS};
use crate::rocm::{Rocm, Toolchain};

/// With its earlier name. Both are always defined, as are both names of the targets.
const BENCH: [&str; 2] = ["BUILD_CLIENTS_BENCH", "BUILD_CLIENTS_RIDER"];

const FLAG_VARIABLES: &[&str] = &[
    "CC",
    "CFLAGS",
    "CXXFLAGS",
    "HIPFLAGS",
    "LDFLAGS",
    "CMAKE_BUILD_TYPE",
    "CMAKE_PREFIX_PATH",
    "CMAKE_TOOLCHAIN_FILE",
    "LIBRARY_PATH",
];

pub struct Settings {
    pub cmake: &'static str,
    pub generator: Generator,
    pub options: CmakeOptions,
    pub no_compiler_cache: bool,
    pub jobs: Jobs,
    pub targets: GpuTargets,
    pub wants_bench: bool,
    pub hip: Toolchain,
    pub inputs: Inputs,
}

/// Two builds of one commit are the same when these are.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub compiler: PathBuf,
    pub rocm: PathBuf,
    pub rocm_version: Option<String>,
    pub targets: Vec<String>,
    pub options: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// Of the compiler's files, and of the files that the options name.
    pub toolchain: String,
}

impl Settings {
    pub fn resolve(exec: &Executor, asked: &Options) -> Result<Settings> {
        let mut user = UserOptions::joined(&asked.cmake_options);
        if user.value("CMAKE_INSTALL_PREFIX").is_some() {
            refuse!("--cmake-options sets CMAKE_INSTALL_PREFIX"; "choose the destination with --dest");
        }
        let files: Vec<PathBuf> = user.files().map(PathBuf::from).collect();
        if let Some(file) = files.iter().find(|file| !(file.is_absolute() && file.is_file())) {
            refuse!("--cmake-options names {}, which CMake will not find from the cache", file.display(); "give the absolute path of an existing file");
        }
        let rocm = cmake::choose_rocm(exec, &mut user)?;
        let targets = targets(exec, asked, &user, &rocm)?;
        let compilers = rocm.compilers()?;
        let bench = BENCH.iter().find_map(|name| user.value(name)).unwrap_or("ON");

        let mut options = CmakeOptions::new();
        options
            .path("CMAKE_CXX_COMPILER", &compilers.cxx)
            .path_if("CMAKE_C_COMPILER", compilers.c.as_ref())
            .path("ROCM_PATH", &rocm.root)
            .switch("ROCFFT_CALLBACKS_ENABLED", false)
            .switch("SINGLELIB", true)
            .text("CMAKE_INSTALL_LIBDIR", "lib")
            .user(&user);
        for (targets_name, bench_name) in TARGETS.into_iter().zip(BENCH) {
            options.list(targets_name, &targets.0).text(bench_name, bench);
        }
        let compiler = host::require(options.value("CMAKE_CXX_COMPILER").unwrap_or_default())?;
        let hip = Toolchain::new(rocm.clone(), compiler.clone());
        hip.warn_of_foreign_parts(exec);
        let inputs = Inputs {
            toolchain: fingerprint(files.iter().map(files::text_of).chain([hip.fingerprint()])),
            compiler,
            rocm: rocm.root.clone(),
            rocm_version: rocm.version().map(|(version, _)| version.to_string()),
            targets: targets.0.iter().map(ToString::to_string).collect(),
            options: options.argv(),
            environment: FLAG_VARIABLES
                .iter()
                .filter_map(|name| Some((name.to_string(), variable(name)?)))
                .collect(),
        };

        let fastest =
            if host::find("ninja").is_some() { Generator::Ninja } else { Generator::Make };
        let generator = user.generator().map_or(Ok(fastest), Generator::named)?;
        host::require(generator.program())?;
        Ok(Settings {
            cmake: cmake::program()?,
            generator,
            options,
            no_compiler_cache: asked.no_compiler_cache,
            jobs: host::compile_jobs(exec, asked.jobs)?,
            targets,
            wants_bench: !["", "0", "OFF", "NO", "N", "FALSE"]
                .contains(&bench.to_uppercase().as_str()),
            hip,
            inputs,
        })
    }
}

fn targets(
    exec: &Executor,
    asked: &Options,
    user: &UserOptions,
    rocm: &Rocm,
) -> Result<GpuTargets> {
    let named = match TARGETS.iter().find_map(|name| user.value(name)) {
        Some("") => {
            refuse!("--cmake-options empties the GPU targets, which builds for the compiler's default"; "name them with --gpu-targets")
        }
        Some(list) => Some(
            list.parse()
                .map_err(|problem| refusal!("{problem}"; "name the GPUs with --gpu-targets"))?,
        ),
        None => asked.gpu_targets.clone(),
    };
    match named {
        Some(named) if named.is_empty() => {
            refuse!("--gpu-targets is empty"; "name a GPU, as in --gpu-targets gfx90a")
        }
        Some(named) => {
            named.warn_of_unknown(exec);
            Ok(named)
        }
        None => LocalGpus::require_targets(exec, Some(rocm), "--gpu-targets"),
    }
}
