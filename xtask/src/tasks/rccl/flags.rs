//! The command line of `build rccl`: all of `install.sh`'s, and a little more.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Command};

use crate::cmake::UserOptions;
use crate::gpu::GpuTargets;
use crate::host::Jobs;

const AFTER_HELP: &str = "\
Environment:
  ROCM_PATH             ROCm's root [default: found]
  ONLY_FUNCS            Generate only these collectives, as in \"AllReduce|SendRecv\"
  ROCSHMEM_INSTALL_DIR  A built rocSHMEM for --rocshmem
  XTASK_GIB_PER_JOB     Memory to allow each job when -j is not given [default: 2]

Examples:
  cargo xtask build rccl -l                        a clean build for this machine's GPUs
  cargo xtask build rccl --incremental -l -t -r    rebuild what changed, and run the quick tests
  cargo xtask build rccl --amdgpu_targets gfx90a,gfx942 --ninja --prefix ~/rccl";

/// Build, install, package and test RCCL; takes every option of its install.sh
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Flags {
    /// The RCCL checkout, or the monorepo that holds it [default: the current directory]
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// Keep the build directory, and still get what a clean build would give
    #[arg(long)]
    pub incremental: bool,
    /// Do not compile through ccache or sccache
    #[arg(long)]
    pub no_compiler_cache: bool,
    #[command(flatten)]
    pub script: ScriptFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Options of install.sh")]
pub struct ScriptFlags {
    /// Instrument with AddressSanitizer; tests then run with HSA_XNACK=1
    #[arg(long)]
    pub address_sanitizer: bool,
    /// GPUs to build for, such as gfx90a,gfx942:xnack- [default: the checkout's list]
    #[arg(long = "amdgpu_targets", value_name = "LIST")]
    pub amdgpu_targets: Option<GpuTargets>,
    /// More arguments for CMake, split as a shell would; they come last and win
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    pub cmake_options: Vec<UserOptions>,
    /// Make a Debug build in build/debug
    #[arg(long)]
    pub debug: bool,
    /// The same without link-time optimisation
    #[arg(long)]
    pub debug_fast: bool,
    /// Let CMake fetch and build what RCCL depends on
    #[arg(short, long)]
    pub dependencies: bool,
    /// Link device code with the device linker [default]
    #[arg(long, overrides_with = "no_device_linker")]
    device_linker: bool,
    /// Link device code with -fgpu-rdc
    #[arg(long)]
    pub no_device_linker: bool,
    /// Leave out ROCTX markers
    #[arg(long)]
    pub disable_roctx: bool,
    /// Keep ROCTX markers [default]
    #[arg(long, overrides_with = "disable_roctx")]
    roctx_enable: bool,
    /// Leave out the symmetric-memory kernels
    #[arg(long)]
    pub disable_sym_kernels: bool,
    /// Keep the symmetric-memory kernels [default]
    #[arg(long, overrides_with = "disable_sym_kernels")]
    generate_sym_kernels: bool,
    /// Do not ask for the WARP_SPEED kernels
    #[arg(long)]
    pub disable_warp_speed: bool,
    /// Write the device code's assembly beside the library
    #[arg(long)]
    pub dump_asm: bool,
    /// Instrument for coverage
    #[arg(short = 'c', long)]
    pub enable_code_coverage: bool,
    /// Print backtraces through BFD
    #[arg(long = "enable_backtrace")]
    pub enable_backtrace: bool,
    /// Also build the tests that use MPI; needs --debug
    #[arg(long)]
    pub enable_mpi_tests: bool,
    /// The same as --local_gpu_only
    #[arg(short, long)]
    pub fast: bool,
    /// Pipeline every reduction
    #[arg(long)]
    pub force_reduce_pipeline: bool,
    /// Install after building
    #[arg(short, long)]
    pub install: bool,
    /// Compilers to run at once [default: as many as the cores and memory allow]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<Jobs>,
    /// Report each kernel's registers, scratch and spills when linking
    #[arg(long)]
    pub kernel_resource_use: bool,
    /// Build only for this machine's GPUs
    #[arg(short, long = "local_gpu_only")]
    pub local_gpu_only: bool,
    /// Compile in what NCCL_DEBUG=TRACE prints
    #[arg(long)]
    pub log_trace: bool,
    /// Build with Ninja, or with Make if there is none
    #[arg(long)]
    pub ninja: bool,
    /// Keep the build directory and whatever its CMake cache remembers
    #[arg(long = "no_clean")]
    pub no_clean: bool,
    /// Use OpenMP in the unit tests
    #[arg(long)]
    pub openmp_test_enable: bool,
    /// Make packages after building
    #[arg(short, long = "package_build")]
    pub package_build: bool,
    /// Install here; implies --install [default: ROCm's root]
    #[arg(long, value_name = "DIR")]
    pub prefix: Option<PathBuf>,
    /// Silence most compiler warnings
    #[arg(short, long)]
    pub quiet_warnings: bool,
    /// Install no headers at their places from before ROCm 5.2
    #[arg(long)]
    pub rm_legacy_include_dir: bool,
    /// Build with rocSHMEM: from ROCSHMEM_INSTALL_DIR, or from the monorepo's pinned commit
    #[arg(long)]
    pub rocshmem: bool,
    /// Run every unit test
    #[arg(long = "run_tests_all")]
    pub run_tests_all: bool,
    /// Run the AllReduce unit tests
    #[arg(short, long = "run_tests_quick")]
    pub run_tests_quick: bool,
    /// Make a static library
    #[arg(long = "static")]
    pub static_library: bool,
    /// Build the unit tests
    #[arg(short, long = "tests_build")]
    pub tests_build: bool,
    /// Build with Ninja, then run the checkout's time-trace tool
    #[arg(long)]
    pub time_trace: bool,
    /// Print each compiler command
    #[arg(long)]
    pub verbose: bool,
}

impl ScriptFlags {
    pub fn is_debug(&self) -> bool {
        self.debug || self.debug_fast
    }

    pub fn is_local_only(&self) -> bool {
        self.fast || self.local_gpu_only
    }

    pub fn installs(&self) -> bool {
        self.install || self.prefix.is_some()
    }

    pub fn runs_tests(&self) -> bool {
        self.run_tests_quick || self.run_tests_all
    }
}

/// Spells out each abbreviation that `install.sh` accepts, so that our own options cannot make it
/// ambiguous: `--in` stays `--install` beside `--incremental`.
pub fn expand_abbreviations(words: &mut [OsString]) {
    let script = ScriptFlags::augment_args(Command::new("install.sh"));
    let names: Vec<&str> = script.get_arguments().filter_map(|flag| flag.get_long()).collect();
    let mut is_cmake_value = false;
    for word in words {
        let option = word.to_str().and_then(|word| word.strip_prefix("--"));
        let Some(option) = option.filter(|_| !std::mem::take(&mut is_cmake_value)) else {
            is_cmake_value = false;
            continue;
        };
        let (typed, value) = option.split_at(option.find('=').unwrap_or(option.len()));
        let meant: Vec<_> = names.iter().filter(|name| name.starts_with(typed)).collect();
        if let [name] = meant[..] {
            is_cmake_value = *name == "cmake-options" && value.is_empty();
            *word = format!("--{name}{value}").into();
        }
    }
}
