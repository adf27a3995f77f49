//! Everything but the commit that decides what a build gives.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::files;
use crate::base::fingerprint::stored_fingerprint;
use crate::base::variables::variable;
use crate::cmake::{self, CmakeOptions, Generator, GeneratorWish, Start, UserOptions};
use crate::exec::Executor;
use crate::host::Jobs;
use crate::library::{BuildFlags, CompilerRule, Origin, Unnamed, WantedTargets};
use crate::rocm::HipCompiler;
use crate::rocm::gpu::{GpuNames, GpuTargets};
use crate::tasks::rocfft::library::{self, BENCH};

/// The variables with which people usually steer a build.
const RECORDED_VARIABLES: [&str; 8] = [
    "CC",
    "CFLAGS",
    "CXXFLAGS",
    "HIPFLAGS",
    "LDFLAGS",
    "CMAKE_BUILD_TYPE",
    "CMAKE_PREFIX_PATH",
    "CMAKE_TOOLCHAIN_FILE",
];

pub struct BuildSettings {
    pub generator: Generator,
    pub options: CmakeOptions,
    pub jobs: Jobs,
    pub targets: GpuTargets,
    pub wants_bench: bool,
    /// Whether `--rebuild` forbids the use of earlier results.
    pub rebuilds: bool,
    pub hip: HipCompiler,
    pub inputs: RecordedInputs,
}

/// What a build's record says of how it was made.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedInputs {
    pub compiler: PathBuf,
    pub rocm: PathBuf,
    pub rocm_version: Option<String>,
    pub targets: Vec<String>,
    pub options: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// A digest of the compiler's size and time, and of the files that the options name.
    pub toolchain: String,
}

impl RecordedInputs {
    /// Returns the form in which two are compared, since releases define the same options in different orders.
    pub fn sorted(&self) -> RecordedInputs {
        let mut sorted = self.clone();
        // The sort is stable, because the last definition of a name wins.
        sorted.options.sort_by_key(|word| word.split([':', '=']).next().map(str::to_owned));
        sorted
    }
}

impl BuildSettings {
    pub fn resolve(
        exec: &Executor,
        flags: &BuildFlags,
        named: Option<&GpuNames>,
        rebuilds: bool,
    ) -> Result<BuildSettings> {
        let mut user = UserOptions::joined(&flags.cmake_options);
        if user.value("CMAKE_INSTALL_PREFIX").is_some() {
            refuse!("--cmake-options sets CMAKE_INSTALL_PREFIX"; "choose the destination with --dest");
        }
        let rocm = crate::library::choose_rocm(exec, &mut user)?;
        let named = named.map(|names| names.resolve(exec, &rocm)).transpose()?;
        let wanted = WantedTargets::choose(
            exec,
            named.as_ref(),
            &user,
            &rocm,
            Unnamed::LocalGpus("--gpu-targets"),
        )?;
        let targets = require_list(wanted)?;

        let mut options = CmakeOptions::new();
        let hip = crate::library::choose_compiler(options.user(&user), rocm, CompilerRule::Rocms)?;
        options
            .switch("ROCFFT_CALLBACKS_ENABLED", false)
            .switch("SINGLELIB", true)
            .text("CMAKE_INSTALL_LIBDIR", "lib");
        library::define(&mut options, &targets, Some("ON"));
        cmake::required_programs(&options, Some(&hip.rocm), Start::Unknown)?;
        let users_files = cmake::required_files(&options, Start::Unknown)?;
        let users_files =
            users_files.iter().map(files::read_or_empty).collect::<Result<Vec<_>>>()?;
        let inputs = RecordedInputs {
            toolchain: stored_fingerprint(users_files.into_iter().chain([files::stamp(&hip.cxx)])),
            compiler: hip.cxx.clone(),
            rocm: hip.rocm.root.clone(),
            rocm_version: hip.rocm.version().map(|(version, _)| version.to_string()),
            targets: targets.0.iter().map(ToString::to_string).collect(),
            options: options.argv(),
            environment: RECORDED_VARIABLES
                .into_iter()
                .filter_map(|name| Some((name.to_owned(), variable(name)?)))
                .collect(),
        };
        cmake::program()?;
        // Only Ninja keeps the log from which a timeline is made.
        let wish =
            if flags.timings.is_some() { GeneratorWish::Ninja } else { GeneratorWish::Fastest };
        Ok(BuildSettings {
            generator: Generator::choose(exec, &user, wish, None)?,
            wants_bench: options.is_on(BENCH[0]),
            rebuilds,
            options,
            jobs: flags.local_jobs(exec)?,
            targets,
            hip,
            inputs,
        })
    }
}

/// A build needs a list of targets: its record names them, and without one the compiler would choose its own.
fn require_list(wanted: WantedTargets) -> Result<GpuTargets> {
    match wanted.origin {
        _ if !wanted.list.is_empty() => Ok(wanted.list),
        Origin::Definition(name) => {
            refuse!("{name} in --cmake-options is no list of GPU targets"; "name them with --gpu-targets")
        }
        _ => refuse!("--gpu-targets is empty"; "name a GPU, as in --gpu-targets gfx90a"),
    }
}
