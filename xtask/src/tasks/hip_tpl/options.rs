//! The command line of `ci hip-tpl`, and the bot's variables.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::variables::variable;
use crate::host::Jobs;
use crate::rocm::gpu::GpuNames;
use crate::testing::gpus::GpuWaiver;

pub const DEFAULT_SUITE_BUILD: &str = "TS-build";
pub const DEFAULT_WORKDIR: &str = "hip-tpl.workdir";
const DEFAULT_JOBS: usize = 32;

const EXAMPLES: &str = "\
Examples:
  cargo xtask ci hip-tpl --source ../llvm.src --workdir .
  cargo xtask ci hip-tpl --source ~/llvm-project --test-suite-src ~/llvm-test-suite \\
      --test-suite-externals ~/External --amdgpu-arch gfx942 --incremental -j 16";

/// Build LLVM, then build and run Kokkos's tests with it, as the amdgpu-hip-tpl bot does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
// The script parses with argparse, which accepts any unambiguous prefix of a flag.
#[command(infer_long_args = true)]
pub struct Options {
    /// The llvm-project checkout [default: the current one, else the bot's ../llvm.src]
    #[arg(long, value_name = "LLVM")]
    pub source: Option<PathBuf>,
    /// The llvm-test-suite checkout; it is reset to origin/main and pulled
    #[arg(long, default_value = "/opt/botworker/llvm/llvm-test-suite", value_name = "DIR")]
    pub test_suite_src: PathBuf,
    /// The test suite's external dependencies
    #[arg(long, default_value = "/opt/botworker/llvm/External", value_name = "DIR")]
    pub test_suite_externals: PathBuf,
    /// Emptied on every run; a relative one is in the test suite
    #[arg(long, default_value = DEFAULT_SUITE_BUILD, value_name = "DIR")]
    pub test_suite_build_dir: PathBuf,
    /// GPUs to test on, or `native`
    // The script takes `--a` for this, which `--allow-missing-gpus` would make ambiguous.
    #[arg(long, alias = "a", default_value = "gfx90a", value_name = "LIST", value_parser = architectures)]
    pub amdgpu_arch: GpuNames,
    /// Holds llvm.build
    #[arg(long, default_value = DEFAULT_WORKDIR, value_name = "DIR")]
    pub workdir: PathBuf,
    /// LLVM's CMake cache file; a relative one is in the checkout
    #[arg(long, default_value = "offload/cmake/caches/AMDGPUBot.cmake", value_name = "FILE")]
    pub cachefile: PathBuf,
    /// Empty the whole work directory first [default: BUILDBOT_CLEAN]
    #[arg(long, overrides_with = "no_clean")]
    clean: bool,
    /// Do not, whatever BUILDBOT_CLEAN says
    #[arg(long)]
    no_clean: bool,
    /// Keep llvm.build, and configure afresh if the cache file changed
    #[arg(long, overrides_with = "no_incremental")]
    pub incremental: bool,
    /// Empty llvm.build first [default]
    #[arg(long)]
    no_incremental: bool,
    /// Compilers to run at once; 0 leaves it to Ninja [default: BUILDBOT_JOBS, else 32]
    // The script takes `--j` for this, which `--junit` would make ambiguous.
    #[arg(short, long, alias = "j", value_name = "N", allow_negative_numbers = true)]
    jobs: Option<u16>,
    /// Write the results of Kokkos's tests here, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Let the reset discard edits and commits in the test suite, as it does on a bot
    #[arg(long)]
    pub discard_local_changes: bool,
    #[command(flatten)]
    pub waiver: GpuWaiver,
    #[arg(from_global)]
    pub timings: Option<PathBuf>,
}

fn architectures(typed: &str) -> Result<GpuNames, String> {
    let names: GpuNames = typed.parse()?;
    if names.is_empty() {
        return Err("--amdgpu-arch is empty; name a GPU, as in --amdgpu-arch gfx90a".to_owned());
    }
    Ok(names)
}

impl Options {
    pub fn cleans(&self) -> bool {
        let is_true = |value: String| {
            !["0", "N", "NO", "FALSE", "OFF"].contains(&value.trim().to_uppercase().as_str())
        };
        self.clean || (!self.no_clean && variable("BUILDBOT_CLEAN").is_some_and(is_true))
    }

    pub fn jobs(&self) -> Result<Option<Jobs>> {
        if let Some(jobs) = self.jobs {
            return Ok((jobs > 0).then_some(Jobs(jobs.into())));
        }
        match variable("BUILDBOT_JOBS").filter(|text| text.trim() != "0") {
            Some(text) => text
                .parse()
                .map(Some)
                .map_err(|cure| refusal!("BUILDBOT_JOBS={text:?} is no number of jobs"; "{cure}")),
            None => Ok(Some(Jobs(DEFAULT_JOBS))),
        }
    }
}
