//! The command line of `build rccl`: all of `install.sh`'s, and a little more.

use anyhow::Result;
use clap::Args;

use super::script::InstallScript;
use super::switches::{COVERAGE, DEVICE_LINKER, MPI_TESTS, ROCSHMEM, ROCSHMEM_GIN, Switches};
use crate::library::{Inherit, TestCommand, TreeFlags};
use crate::testing::gpus::GpuWaiver;

const AFTER_HELP: &str = "\
Environment:
  ROCM_PATH             ROCm's root [default: found]
  ONLY_FUNCS            Generate only these collectives, as in \"AllReduce|SendRecv\"
  ROCSHMEM_INSTALL_DIR  A built rocSHMEM for --rocshmem
  UT_MIN_GPUS           The fewest GPUs that the unit tests use [default: the checkout's, or 2]
  XTASK_GIB_PER_JOB     Memory to allow each job when -j is not given [default: 2]

Examples:
  cargo xtask build rccl -l                        a clean build for this machine's GPUs
  cargo xtask build rccl --incremental -l -t -r    rebuild what changed, and run the quick tests
  cargo xtask build rccl --amdgpu_targets gfx90a,gfx942 --ninja --prefix ~/rccl";

/// Build, install, package and test RCCL; takes every option of its install.sh, from ROCm 5.4 on
#[derive(Args, Default)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("gpu_targets", |targets| targets.long("amdgpu_targets").visible_alias("gpu-targets")))]
#[command(mut_arg("prefix", |prefix| prefix.help("Install here; implies --install [default: ROCm's root]")))]
pub struct Flags {
    #[command(flatten)]
    pub tree: TreeFlags,
    /// As --debug, without link-time optimisation
    #[arg(long)]
    pub debug_fast: bool,
    /// Install after building
    #[arg(short, long)]
    pub install: bool,
    /// Build only for this machine's GPUs
    #[arg(short, long = "local_gpu_only")]
    pub local_gpu_only: bool,
    /// Keep the build directory and whatever its CMake cache remembers
    #[arg(long = "no_clean")]
    pub no_clean: bool,
    /// Make packages after building
    #[arg(short, long = "package_build")]
    pub package_build: bool,
    /// Run every unit test
    #[arg(long = "run_tests_all")]
    pub run_tests_all: bool,
    /// Run the AllReduce unit tests, or those of GTEST_FILTER
    #[arg(short, long = "run_tests_quick")]
    pub run_tests_quick: bool,
    #[command(flatten)]
    pub waiver: GpuWaiver,
    /// Only warn if the checkout leaves out some of the GPUs that were asked for
    #[arg(long)]
    pub allow_dropped_gpus: bool,
    /// Build the unit tests
    #[arg(short, long = "tests_build")]
    pub tests_build: bool,
    /// Build with Ninja, then run the checkout's time-trace tool
    #[arg(long)]
    pub time_trace: bool,
    /// Compile with the hcc of ROCm 3.3 and earlier
    #[arg(long, overrides_with = "hip_clang")]
    pub hcc: bool,
    /// Compile with clang [default]
    #[arg(long)]
    hip_clang: bool,
    /// Without -j, run at most 16 compilers at once
    #[arg(long, overrides_with = "max_jobs")]
    pub limit_nprocs: bool,
    /// Without -j, use every core that memory allows [default]
    #[arg(long)]
    max_jobs: bool,
    #[command(
        flatten,
        next_help_heading = "Options of install.sh that set one of CMake's; a checkout that cannot give one refuses it"
    )]
    pub switches: Switches,
    /// The build is for `test rccl` or for `--with`.
    #[arg(skip)]
    keeps_options: bool,
}

impl Flags {
    pub fn keeping_options(tree: TreeFlags, tests_build: bool) -> Flags {
        Flags { tree, tests_build, keeps_options: true, ..Flags::default() }
    }

    pub fn is_debug(&self) -> bool {
        self.tree.debug || self.debug_fast
    }

    pub fn is_local_only(&self) -> bool {
        self.switches.has("fast") || self.local_gpu_only
    }

    pub fn installs(&self) -> bool {
        self.install || self.tree.prefix.is_some()
    }

    pub fn runs_tests(&self) -> bool {
        self.run_tests_quick || self.run_tests_all
    }

    /// Running the tests without `-t` means the tests of the last build, so its options stay.
    pub fn inherits(&self) -> Inherit {
        if self.no_clean {
            Inherit::Everything
        } else if self.keeps_options {
            TestCommand::INHERITS
        } else if self.runs_tests() && !self.tests_build && !self.tree.incremental {
            Inherit::Options { cure: "give the options again, with -t" }
        } else {
            Inherit::Nothing
        }
    }

    pub fn refuse_conflicts(&self, script: &InstallScript) -> Result<()> {
        let switches = &self.switches;
        if self.tree.incremental && self.no_clean {
            refuse!("--incremental forgets dropped options, and --no_clean remembers them"; "give one of the two");
        }
        if !self.tree.builds_all() && (self.install || self.package_build || self.runs_tests()) {
            refuse!(
                "installing, packaging and running the tests need the whole build";
                "leave out --target and --configure-only"
            );
        }
        if self.time_trace && (self.tree.build_dir.is_some() || self.tree.configure_only) {
            refuse!(
                "the checkout's time-trace tool needs a build in build/release";
                "use --timings, or leave out --build-dir and --configure-only"
            );
        }
        if switches.turn_on(MPI_TESTS) && !self.is_debug() {
            refuse!("--enable-mpi-tests needs a debug build"; "add --debug");
        }
        if switches.turn_on(COVERAGE)
            && !self.is_debug()
            && script.says("coverage requires --debug")
        {
            refuse!("in this checkout, coverage needs a debug build"; "add --debug");
        }
        if switches.has("enable-rccl-ep-tests") && !switches.turn_on(MPI_TESTS) {
            refuse!("--enable-rccl-ep-tests needs the MPI tests"; "add --enable-mpi-tests and --debug");
        }
        if switches.turn_on(ROCSHMEM_GIN) && switches.turn_on(ROCSHMEM) {
            refuse!("--rocshmem and --rocshmem-gin exclude each other"; "give one of the two");
        }
        if switches.turn_on(ROCSHMEM_GIN) && switches.value(DEVICE_LINKER) == Some(false) {
            refuse!("--rocshmem-gin needs the device linker"; "leave out --no-device-linker");
        }
        Ok(())
    }
}
