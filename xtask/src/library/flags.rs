//! The flags that the build commands share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::base::paths;
use crate::cmake::UserOptions;
use crate::exec::Executor;
use crate::host::{self, Jobs};
use crate::reuse::cluster::ClusterFlags;
use crate::rocm::gpu::GpuNames;

pub(super) const UNUSED_FLAG_CURE: &str =
    "leave it out, or add --allow-unused-flags to build without it";

/// A preset's tree has this before its name.
const PRESET_TREE: &str = "preset-";

/// The flags of any command that compiles.
#[derive(Args, Clone, Default)]
pub struct BuildFlags {
    /// Compilers to run at once [default: as many as the cores and memory allow]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<Jobs>,
    /// More arguments for CMake, split as a shell would; they come last and win. A plain -DNAME=VALUE needs no flag
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    pub cmake_options: Vec<UserOptions>,
    /// Reuse no object or GPU code of an earlier build, and store none
    #[arg(long)]
    pub no_compiler_cache: bool,
    /// Say of each step that was not reused what has changed
    #[arg(long, conflicts_with = "no_compiler_cache")]
    pub explain: bool,
    /// Parse the headers that HIP sources share only once; clang may then miss an error in them
    #[arg(long)]
    pub precompile_headers: bool,
    /// Print each compiler command, and at a terminal all output
    #[arg(long)]
    pub verbose: bool,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[arg(from_global)]
    pub timings: Option<PathBuf>,
}

impl BuildFlags {
    /// How many jobs run on this machine. With other machines, `-j` is about those.
    pub fn local_jobs(&self, exec: &Executor) -> Result<Jobs> {
        host::compile_jobs(exec, self.jobs.filter(|_| !self.cluster.are_given()))
    }
}

/// The flags of a command that builds a library's working tree.
#[derive(Args, Default)]
pub struct TreeFlags {
    /// The checkout, or the monorepo that holds it [default: the current directory]
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// GPUs to build for, such as gfx90a,gfx942:xnack-, mi300x, gfx110X-all or native [default: the checkout's list]
    #[arg(long, value_name = "LIST")]
    pub gpu_targets: Option<GpuNames>,
    /// Make a Debug build in build/debug
    #[arg(long)]
    pub debug: bool,
    /// Holds release and debug [default: build in the checkout]
    #[arg(long, value_name = "DIR")]
    pub build_dir: Option<PathBuf>,
    /// Build only this CMake target, and install nothing; may be repeated
    #[arg(long, value_name = "NAME", value_parser = target_name, conflicts_with = "prefix")]
    pub target: Vec<String>,
    /// Stop after CMake has run
    #[arg(long, conflicts_with_all = ["target", "prefix"])]
    pub configure_only: bool,
    /// Install here
    #[arg(long, value_name = "DIR")]
    pub prefix: Option<PathBuf>,
    /// Keep the build directory, and still get what a clean build would give
    #[arg(long)]
    pub incremental: bool,
    /// Build with Ninja, or with Make if there is none
    #[arg(long)]
    pub ninja: bool,
    /// Only warn of a flag that asks for something which this checkout cannot give
    #[arg(long)]
    pub allow_unused_flags: bool,
    #[command(flatten)]
    pub build: BuildFlags,
    /// The name of a configure preset. Only some commands have a flag for it.
    #[arg(skip)]
    pub preset: Option<String>,
    /// A tree of another checkout, whose options are kept in place of this tree's own.
    #[arg(skip)]
    pub copies_options_of: Option<PathBuf>,
}

fn target_name(typed: &str) -> Result<String, String> {
    match typed.trim() {
        // CMake also has such targets as `install/strip` and `src/install`.
        name if name.split('/').any(|part| part == "install" || part == "package") => {
            Err("that step has a flag of its own; see --help".to_owned())
        }
        // Make would take these for an option or a variable, and build everything.
        name if name.is_empty() || name.starts_with('-') || name.contains('=') => {
            Err("name one of CMake's targets".to_owned())
        }
        name => Ok(name.to_owned()),
    }
}

impl TreeFlags {
    /// The build directory of the checkout at `source`.
    pub fn dir(&self, source: &Path, is_debug: bool) -> PathBuf {
        let parent = self.build_dir.as_ref().map_or(source.join("build"), paths::absolute);
        match &self.preset {
            Some(preset) => parent.join(format!("{PRESET_TREE}{preset}")),
            None => parent.join(if is_debug { "debug" } else { "release" }),
        }
    }

    /// The flags that choose the tree `dir`, if it has one of our names.
    pub fn choosing(dir: &Path) -> Option<TreeFlags> {
        let name = paths::name_of(dir);
        let (debug, preset) = (name == "debug", name.strip_prefix(PRESET_TREE).map(str::to_owned));
        let is_ours = debug || preset.is_some() || name == "release";
        is_ours.then(|| TreeFlags {
            build_dir: dir.parent().map(Path::to_owned),
            debug,
            preset,
            ..TreeFlags::default()
        })
    }

    /// Whether the whole library is built, which installing, packaging and testing need.
    pub fn builds_all(&self) -> bool {
        self.target.is_empty() && !self.configure_only
    }

    /// Refuses `flag`, which asks for something that the checkout has no option for.
    pub fn refuse_unknown(&self, exec: &Executor, flag: &str) -> Result<()> {
        let problem = format!("{flag} has no effect: this checkout has no such option");
        if !self.allow_unused_flags {
            refuse!("{problem}"; "{UNUSED_FLAG_CURE}");
        }
        exec.report.warn(problem);
        Ok(())
    }
}
