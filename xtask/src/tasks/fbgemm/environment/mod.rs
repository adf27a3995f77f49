//! `env create`, `env list` and `env remove`.

mod create;
mod finishing;
mod packages;
mod receipt;
mod removal;
mod spec;
mod system_rocm;

use std::path::Path;

use anyhow::Result;
use serde_json::json;

pub use self::create::{Creation, create};
pub use self::finishing::cuda_toolkit;
pub use self::packages::conda_torch;
use self::receipt::Receipt;
pub use self::receipt::{is_ours, require_finished};
pub use self::removal::remove;
pub use self::spec::{Compiler, EnvironmentSpec, TorchInstaller};
use super::{Index, ReleaseSpec, Variant};
use crate::base::failure::is_interruption;
use crate::base::format::table;
use crate::base::text::unique;
use crate::base::{bucket, files, paths};
use crate::exec::Executor;
use crate::python::{PythonVersion, conda, is_environment};

const EXAMPLES: &str = "\
Examples:
  cargo xtask env create build --python 3.12 --compiler gcc --variant cuda/12.9.1 --torch nightly
  cargo xtask env create ./env --compiler none --torch 2.13 --installer conda
  cargo xtask env list
  cargo xtask env remove build";

/// Create, list and remove conda environments for FBGEMM
#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Command {
    /// Create an environment in one solve; the same request again changes nothing
    #[command(after_help = EXAMPLES)]
    Create(CreateOptions),
    /// List the conda environments here, and what this tool made them for
    #[command(after_help = EXAMPLES)]
    List,
    /// Delete an environment
    #[command(after_help = EXAMPLES)]
    Remove {
        #[arg(value_name = "NAME|PATH")]
        name: String,
    },
}

#[derive(clap::Args)]
pub struct CreateOptions {
    /// A conda name, or a path with a slash in it
    #[arg(value_name = "NAME|PATH")]
    name: String,
    /// Python's version; 3.14t is free-threaded
    #[arg(long, default_value = "3.12", value_name = "VERSION")]
    python: PythonVersion,
    /// `none` leaves out the build tools too
    #[arg(long, default_value = "gcc", value_name = "gcc|clang|none")]
    compiler: Compiler,
    /// cpu, cuda/12.9.1, rocm/7.0 or genai/12.9.1
    #[arg(long, default_value = "cpu")]
    variant: Variant,
    /// Also install torch: nightly, test, release, test/2.8.0 or 2.8.0
    #[arg(long, value_name = "CHANNEL[/VERSION]")]
    torch: Option<ReleaseSpec>,
    #[command(flatten)]
    sources: TorchSourceOptions,
    /// Install ROCm for the whole machine, as root, with AMD's installer
    #[arg(long)]
    install_rocm: bool,
    /// Replace an environment that was made some other way
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct IndexOption {
    /// Where wheels come from: PyTorch's index, pip's own, or a mirror laid out like PyTorch's
    #[arg(
        long,
        env = "XTASK_INDEX",
        hide_env_values = true,
        default_value = "pytorch",
        value_name = "pytorch|pypi|URL"
    )]
    pub index: Index,
}

#[derive(clap::Args)]
pub struct TorchSourceOptions {
    /// `conda` takes torch from conda-forge
    #[arg(long, default_value = "pip", value_name = "pip|conda")]
    pub installer: TorchInstaller,
    #[command(flatten)]
    pub wheels: IndexOption,
}

pub fn run(command: &Command, exec: &Executor) -> Result<()> {
    match command {
        Command::Create(options) => {
            let request = EnvironmentSpec {
                python: options.python.clone(),
                compiler: options.compiler,
                variant: options.variant.clone(),
                torch: options.torch.clone(),
                installer: options.sources.installer,
            };
            let prefix = conda::prefix_of(exec, &options.name)?;
            let creation = Creation {
                request,
                index: &options.sources.wheels.index,
                install_rocm: options.install_rocm,
                force: options.force,
                is_matrix_cell: false,
            };
            create(exec, &prefix, &creation)?;
            exec.report.fact("to enter it", enter_command(&prefix));
            Ok(())
        }
        Command::List => list(exec),
        Command::Remove { name } => {
            let prefix = conda::prefix_of(exec, name)?;
            if !is_environment(&prefix) {
                refuse!("{} is no environment", prefix.display(); "`cargo xtask env list` shows those that are here");
            }
            let _lock = exec.lock(&bucket::lock_file_for(&prefix))?;
            remove(exec, &prefix)
        }
    }
}

pub fn enter_command(prefix: &Path) -> String {
    let manager = crate::host::find_any(&["conda", "mamba", "micromamba"]).unwrap_or("conda");
    format!("{manager} activate {}", crate::base::text::quote(prefix))
}

fn list(exec: &Executor) -> Result<()> {
    let mut dirs = Vec::new();
    let mut is_complete = true;
    for answer in conda::environment_dirs(exec) {
        match answer {
            Ok(more) => dirs.extend(more),
            Err(error) if is_interruption(&error) => return Err(error),
            Err(error) => {
                exec.report.warn(format!("the list may lack some, since {error}"));
                is_complete = false;
            }
        }
    }
    dirs.push(removal::bookmarks_dir());
    let mut entries = Vec::new();
    for dir in dirs {
        match files::entries(&dir) {
            Ok(listed) => entries.extend(listed),
            Err(error) => exec.report.warn(format!("{error:#}")),
        }
    }
    let visible = entries.into_iter().filter(|entry| !paths::name_of(entry).starts_with('.'));
    let (mut rows, mut data) = (Vec::new(), Vec::new());
    let mut prefixes = unique(visible.map(|entry| paths::resolve(&entry)));
    prefixes.retain(|prefix| is_environment(prefix));
    for prefix in prefixes {
        let receipt = Receipt::of(&prefix)?;
        let (name, path) = (paths::name_of(&prefix), prefix.display().to_string());
        data.push(json!({"name": name, "path": path, "made": receipt}));
        let how = receipt.map_or("made some other way".to_owned(), |receipt| receipt.describe());
        rows.push(vec![name, path, how]);
    }
    if rows.is_empty() && is_complete {
        exec.report.note(crate::base::invocation::as_called(
            "there is no environment yet; `cargo xtask env create` makes one",
        ));
    }
    exec.report.result(&table(&rows), &json!({"environments": data}));
    Ok(())
}
