//! The command line of `matrix fbgemm`, and the cells that it names.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;

use super::cell::Cell;
use super::defaults::UpstreamLists;
use super::gate::Gate;
use super::state::Matrix;
use crate::base::paths;
use crate::base::text::{list_items, nearest, time_limit, unique};
use crate::host::Jobs;
use crate::python::PythonVersion;
use crate::tasks::fbgemm::environment::TorchSourceOptions;
use crate::tasks::fbgemm::testing::DEFAULT_TIMEOUT;
use crate::tasks::fbgemm::{Backend, Channel, Index, ReleaseSpec, Variant};
use crate::testing::Shard;

const EXAMPLES: &str = "\
Examples:
  cargo xtask matrix fbgemm cuda test/2.8.0 test/1.3.0 -j 4
  cargo xtask matrix fbgemm cpu release release --python 3.12,3.13 --index pypi --installer conda
  cargo xtask matrix fbgemm rocm nightly nightly --slurm --sbatch '--partition mi300 --time 4:00:00'
  cargo xtask matrix fbgemm genai/rocm test test --fail-on-unavailable --exclude 'py3.14-*'
  cargo xtask matrix fbgemm cpu 2.13 . --python 3.12
  cargo xtask matrix fbgemm cuda nightly nightly --list";

#[derive(Clone)]
pub enum Wheels {
    Published(ReleaseSpec),
    Files(PathBuf),
}

impl FromStr for Wheels {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<ReleaseSpec>() {
            Ok(release) => Ok(Wheels::Published(release)),
            Err(_) if paths::absolute(text).exists() => Ok(Wheels::Files(text.into())),
            Err(problem) => Err(format!("{problem}; there is no such wheel or directory either")),
        }
    }
}

/// Test every Python against every CUDA or ROCm version; the same command again resumes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[arg(value_name = "cpu|cuda|genai|rocm|genai/rocm", value_parser = Backend::from_word)]
    variant: Backend,
    #[arg(value_name = "TORCH_CHANNEL[/VERSION]")]
    torch: ReleaseSpec,
    /// Or a wheel, or a directory of wheels
    #[arg(value_name = "FBGEMM_CHANNEL[/VERSION]")]
    pub fbgemm: Wheels,
    /// Python versions; 3.14t is free-threaded [default: upstream's]
    #[arg(long, value_name = "LIST")]
    python: Option<String>,
    /// CUDA or ROCm versions [default: upstream's]
    #[arg(long, value_name = "LIST")]
    variant_versions: Option<String>,
    /// Leave out the cells of these names, in which * stands for anything; may be repeated
    #[arg(long, value_name = "LIST")]
    exclude: Vec<String>,
    /// The FBGEMM checkout with the tests [default: the current one, else ~/FBGEMM]
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// Run only this directory, file or file.py::Class::test; may be repeated
    #[arg(long = "test", value_name = "TEST")]
    pub tests: Vec<PathBuf>,
    /// Where state, logs, reports and environments go
    #[arg(long, default_value = super::DEFAULT_OUT, value_name = "DIR")]
    pub out: PathBuf,
    /// Cells to run at once, never two on one GPU [default: 1; no limit with --slurm]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<Jobs>,
    /// Print the cells as a GitHub Actions matrix, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Run only every Nth cell, from the Ith
    #[arg(long, default_value = "1/1", value_name = "I/N")]
    pub shard: Shard,
    /// Start no more cells after one has failed
    #[arg(long)]
    pub fail_fast: bool,
    /// Also write the JUnit XML here
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Run the cells as a Slurm job array
    #[arg(long)]
    pub slurm: bool,
    /// Options for sbatch, split as a shell would; may be repeated
    #[arg(long, requires = "slurm", allow_hyphen_values = true, value_name = "OPTIONS")]
    pub sbatch: Vec<String>,
    /// The time limit for each test file
    #[arg(long, default_value = DEFAULT_TIMEOUT, value_parser = time_limit, value_name = "TIME")]
    pub timeout: Duration,
    /// Test a torch and an FBGEMM that do not seem to fit
    #[arg(long)]
    pub allow_mismatch: bool,
    #[command(flatten)]
    pub gate: Gate,
    #[command(flatten)]
    sources: TorchSourceOptions,
}

impl Options {
    /// This index has its credentials, unlike the one that the matrix stores.
    pub fn index(&self) -> &Index {
        &self.sources.wheels.index
    }

    pub fn matrix(&self) -> Result<Matrix> {
        let upstream = UpstreamLists::of(self.source.as_deref())?;
        let pythons = self.python.clone().unwrap_or_else(|| upstream.pythons());
        let pythons: Result<Vec<_>, _> =
            list_items(&pythons).map(PythonVersion::from_str).collect();
        let pythons = unique(pythons.map_err(|problem| refusal!("{problem}"; "correct --python"))?);
        let versions =
            self.variant_versions.clone().unwrap_or_else(|| upstream.versions(self.variant));
        let variants: Result<Vec<_>, _> =
            list_items(&versions).map(|version| Variant::new(self.variant, version)).collect();
        let variants = unique(
            variants.map_err(|problem| refusal!("{problem}"; "correct --variant-versions"))?,
        );
        if pythons.is_empty() || variants.is_empty() {
            refuse!(
                "the matrix has no cell";
                "give --python and --variant-versions at least one version each, or leave them out"
            );
        }
        let cells = pythons.iter().flat_map(|python| {
            variants.iter().map(|variant| Cell { python: python.clone(), variant: variant.clone() })
        });
        let fbgemm = match &self.fbgemm {
            Wheels::Published(release) => release.clone(),
            Wheels::Files(_) => ReleaseSpec { channel: Channel::Release, version: None },
        };
        let cells = self.without_excluded(cells.collect())?;
        let is_named = [self.python.is_some(), self.variant_versions.is_some()];
        let versions = cells.iter().flat_map(|cell| cell.versions().into_iter().zip(is_named));
        Ok(Matrix {
            named: unique(versions.filter_map(|(version, is_named)| is_named.then_some(version))),
            variant: self.variant,
            torch: self.torch.clone(),
            fbgemm,
            has_wheel_files: matches!(self.fbgemm, Wheels::Files(_)),
            index: self.index().to_string(),
            installer: self.sources.installer,
            cells,
        })
    }

    fn without_excluded(&self, all: Vec<Cell>) -> Result<Vec<Cell>> {
        let names: Vec<String> = all.iter().map(Cell::name).collect();
        let mut cells = all;
        for typed in self.exclude.iter().flat_map(|list| list_items(list)) {
            let pattern = glob::Pattern::new(&typed.to_lowercase()).ok();
            let Some(pattern) =
                pattern.filter(|pattern| names.iter().any(|name| pattern.matches(name)))
            else {
                refuse!(
                    "--exclude {typed} matches no cell";
                    "give a name such as {}, with * for any part", nearest(typed, names.iter().map(String::as_str))
                );
            };
            cells.retain(|cell| !pattern.matches(&cell.name()));
        }
        if cells.is_empty() {
            refuse!("--exclude leaves no cell"; "exclude fewer");
        }
        Ok(cells)
    }
}
