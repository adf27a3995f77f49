//! The command line of `ci hip-tpl`, and the bot's variables.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::variables::variable;
use crate::host::Jobs;
use crate::rocm::gpu::GpuTargets;

const DEFAULT_JOBS: usize = 32;

const EXAMPLES: &str = "\
Examples:
  cargo xtask ci hip-tpl --source ../llvm.src --workdir .
  cargo xtask ci hip-tpl --source ~/llvm-project --test-suite-src ~/llvm-test-suite \\
      --test-suite-externals ~/External --amdgpu-arch gfx942 --incremental -j 16";

/// Build LLVM, then build and run Kokkos's tests with it, as the amdgpu-hip-tpl bot does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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
    #[arg(long, default_value = "TS-build", value_name = "DIR")]
    pub test_suite_build_dir: PathBuf,
    /// GPUs to test on, or `native`
    #[arg(long, default_value = "gfx90a", value_name = "LIST")]
    amdgpu_arch: String,
    /// Holds llvm.build
    #[arg(long, default_value = "hip-tpl.workdir", value_name = "DIR")]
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
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    jobs: Option<u16>,
    /// Let the reset discard edits and commits in the test suite, as it does on a bot
    #[arg(long)]
    pub discard_local_changes: bool,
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

    pub fn architectures(&self, exec: &crate::exec::Executor) -> Result<Vec<String>> {
        let typed = self.amdgpu_arch.to_lowercase();
        let (native, named): (Vec<&str>, Vec<&str>) =
            crate::base::text::list_items(&typed).partition(|name| *name == "native");
        let targets: GpuTargets = named
            .join(",")
            .parse()
            .map_err(|problem| refusal!("{problem}"; "correct --amdgpu-arch"))?;
        if targets.is_empty() && native.is_empty() {
            refuse!("--amdgpu-arch is empty"; "name a GPU, as in --amdgpu-arch gfx90a");
        }
        targets.warn_of_unknown(exec);
        Ok(targets
            .0
            .iter()
            .map(ToString::to_string)
            .chain(native.first().map(ToString::to_string))
            .collect())
    }
}
