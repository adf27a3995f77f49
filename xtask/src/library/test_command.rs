//! What the commands that test a library's working tree share.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::context::check_build_dir;
use super::{BuildFlags, Inherit, TreeFlags, choose_rocm, dependency};
use crate::base::text::unique;
use crate::cmake::{Cache, UserOptions};
use crate::exec::{Executor, Lock};
use crate::library::working_tree::{lock_file_of, start_log};
use crate::reuse::manifest::Manifest;
use crate::rocm::gpu::{GpuNames, GpuTargets, LocalGpus, TARGET_VARIABLES};
use crate::testing::TestFlags;

#[derive(clap::Args, Clone)]
pub struct TestCommand {
    /// The checkout, or the monorepo that holds it [default: the current directory]
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// Test the Debug build
    #[arg(long)]
    pub debug: bool,
    /// Holds release and debug [default: build in the checkout]
    #[arg(long, value_name = "DIR")]
    build_dir: Option<PathBuf>,
    /// GPUs to build for [default: those of the last build, else this machine's]
    #[arg(long, value_name = "LIST")]
    gpu_targets: Option<GpuNames>,
    /// Run the programs as they are, without bringing them up to date
    #[arg(long, conflicts_with_all = ["gpu_targets", "cmake_options"])]
    pub no_build: bool,
    #[command(flatten)]
    pub build: BuildFlags,
    #[command(flatten)]
    pub testing: TestFlags,
    /// The name of a configure preset. Only some commands have a flag for it.
    #[arg(skip)]
    pub preset: Option<String>,
}

impl TestCommand {
    pub const INHERITS: Inherit = Inherit::Options { cure: "build it again with its options" };

    fn typed_flags(&self) -> TreeFlags {
        TreeFlags {
            debug: self.debug,
            build_dir: self.build_dir.clone(),
            gpu_targets: self.gpu_targets.clone(),
            incremental: true,
            preset: self.preset.clone(),
            build: self.build.clone(),
            ..TreeFlags::default()
        }
    }

    pub fn dir(&self, source: &Path) -> PathBuf {
        self.typed_flags().dir(source, self.debug)
    }

    /// The flags of the build that comes first. A new tree is only for the GPUs on which its tests will run.
    pub fn tree_flags(&self, exec: &Executor, source: &Path) -> Result<TreeFlags> {
        let (mut flags, mut user) =
            (self.typed_flags(), UserOptions::joined(&self.build.cmake_options));
        let names_gpus = flags.gpu_targets.is_some()
            || TARGET_VARIABLES.into_iter().any(|name| user.value(name).is_some());
        if !names_gpus && self.preset.is_none() && !Cache::file(&self.dir(source)).exists() {
            let local = LocalGpus::detect(exec, Some(&choose_rocm(exec, &mut user)?))?;
            let visible = local.visible().into_iter().filter_map(|gpu| gpu.target);
            let processors = unique(visible.map(|gpu| gpu.without_features()));
            flags.gpu_targets = Some(GpuTargets(processors).into());
        }
        Ok(flags)
    }

    /// For `--no-build`: returns the cache of a tree that has been built, once `check` has accepted it.
    pub fn enter_built_tree(
        &self,
        exec: &Executor,
        source: &Path,
        check: impl FnOnce(&Cache) -> Result<()>,
    ) -> Result<(Cache, Lock)> {
        let dir = &self.dir(source);
        check_build_dir(dir, source)?;
        if !Cache::file(dir).exists() {
            refuse!("nothing has been built in {}", dir.display(); "leave out --no-build");
        }
        let lock = exec.lock(&lock_file_of(dir))?;
        let cache = Cache::of(dir)?;
        check(&cache)?;
        if let (Some(manifest), false) = (Manifest::of(dir)?, exec.is_dry_run()) {
            dependency::check::loading(exec, dir, &manifest)?;
        }
        start_log(exec, dir);
        Ok((cache, lock))
    }
}
