//! Making an environment, or finding that it is already made.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::receipt::Receipt;
use super::removal::{bookmark, check_removable, remove};
use super::spec::{Compiler, EnvironmentSpec, TorchInstaller};
use super::system_rocm::{self, Installation};
use super::{finishing, packages};
use crate::base::{bucket, paths};
use crate::exec::record::Record;
use crate::exec::{Executor, Ours};
use crate::python::conda::Conda;
use crate::python::{Environment, Installer, is_environment};
use crate::rocm::Rocm;
use crate::tasks::fbgemm::{Index, python_and_torch};

pub struct Creation<'a> {
    pub request: EnvironmentSpec,
    pub index: &'a Index,
    pub install_rocm: bool,
    pub force: bool,
    /// A matrix cell has its own log, names torch exactly as the index does, and imports torch later
    /// anyway.
    pub is_matrix_cell: bool,
}

enum RocmSource {
    NotNeeded,
    Found(PathBuf),
    Install(Installation),
}

pub fn create(exec: &Executor, prefix: &Path, creation: &Creation) -> Result<()> {
    let request = &creation.request;
    let specs = packages::specs(request)?;
    let from_wheel = request.torch_from(TorchInstaller::Pip);
    let mut torch =
        from_wheel.map(|torch| creation.index.torch(torch, &request.variant)).transpose()?;
    if creation.is_matrix_cell
        && let Some(exact) = from_wheel.and_then(|torch| torch.version.as_ref())
    {
        torch = torch.map(|torch| torch.exactly(exact));
    }
    let mut packages = specs.clone();
    packages.extend(torch.iter().map(|torch| format!("{torch} from {}", creation.index)));
    let mut wanted = Receipt { request: request.clone(), packages, finished: false };
    let conda = Conda::require()?;
    crate::python::conda::check_prefix(prefix)?;

    let _lock = exec.lock(&bucket::lock_file_for(prefix))?;
    if is_already_made(exec, prefix, &wanted, creation)? {
        exec.report.note(format!("{} is already as requested", prefix.display()));
        return Ok(());
    }
    let cure = "give a path that this user may write to";
    paths::require_writable_dir(prefix, "the environment", cure)?;
    let rocm = rocm_source(exec, creation)?;
    if !creation.is_matrix_cell {
        exec.log_as("env-create");
    }

    let rocm_root = match rocm {
        RocmSource::NotNeeded => None,
        RocmSource::Found(root) => Some(root),
        RocmSource::Install(installation) => {
            Some(exec.step("install ROCm", || installation.run(exec))?)
        }
    };
    let environment = exec.step("create environment", || {
        remove(exec, prefix)?;
        claim(exec, prefix, &wanted)?;
        conda.install(exec, prefix, &specs)?;
        finishing::finish(exec, prefix, request, rocm_root.as_deref())?;
        Environment::enter(exec, prefix.to_owned())
    })?;
    if request.compiler != Compiler::None
        && let Some(root) = rocm_root
    {
        exec.step("install amdsmi", || {
            system_rocm::install_smi_binding(exec, &environment, &root)
        })?;
    }
    if let Some(torch) = &torch {
        exec.step("install torch", || {
            Installer::find(&environment)?.install(exec, torch.url.as_deref(), &torch.arguments())
        })?;
    }
    exec.step("check environment", || check(exec, &environment, creation))?;
    wanted.finished = true;
    wanted.store(exec, &Receipt::file(prefix))
}

/// Also refuses whatever else is at `prefix` and must not be erased.
fn is_already_made(
    exec: &Executor,
    prefix: &Path,
    wanted: &Receipt,
    creation: &Creation,
) -> Result<bool> {
    if !prefix.exists() || is_empty_dir(prefix)? {
        return Ok(false);
    }
    if !is_environment(prefix) {
        refuse!("{} exists and is no environment", prefix.display(); "choose another name or path");
    }
    let is_whole = paths::is_executable(&prefix.join("bin/python"));
    match Receipt::of(prefix)? {
        _ if creation.force => {}
        Some(receipt) if !receipt.finished => {}
        Some(receipt)
            if receipt.request == wanted.request
                && receipt.packages == wanted.packages
                && is_whole =>
        {
            return Ok(true);
        }
        receipt => {
            let how = receipt.map_or("not by this tool".to_owned(), |receipt| receipt.describe());
            refuse!(
                "the environment {} exists, and was made another way ({how})", prefix.display();
                "choose another name, or add --force to replace it"
            );
        }
    }
    check_removable(exec, prefix).map(|()| false)
}

/// A directory that cannot be listed is an error, since an empty one is replaced without asking.
fn is_empty_dir(path: &Path) -> Result<bool> {
    if !path.is_dir() {
        return Ok(false);
    }
    let mut entries = path.read_dir().with_context(|| format!("cannot read {}", path.display()))?;
    Ok(entries.next().is_none())
}

/// The prefix appears with its receipt already in it, so an interrupted creation is known to be ours.
fn claim(exec: &Executor, prefix: &Path, unfinished: &Receipt) -> Result<()> {
    let draft = prefix.with_file_name(format!(".{}.xtask-new", paths::name_of(prefix)));
    exec.discard(&draft, Ours::Named)?;
    exec.write(&draft.join("conda-meta/history"), "")?;
    unfinished.store(exec, &Receipt::file(&draft))?;
    exec.rename(&draft, prefix)?;
    exec.link(prefix, &bookmark(prefix))
}

fn rocm_source(exec: &Executor, creation: &Creation) -> Result<RocmSource> {
    let EnvironmentSpec { variant, compiler, torch, .. } = &creation.request;
    let (true, Some(version)) = (variant.backend.uses_rocm(), &variant.version) else {
        if creation.install_rocm {
            refuse!("--install-rocm is for a ROCm variant, not {variant}"; "add --variant rocm/VERSION");
        }
        return Ok(RocmSource::NotNeeded);
    };
    let current = Rocm::find_if_usable(exec)?;
    let found = current.as_ref().map_or("none".to_owned(), Rocm::describe);
    if let Some(root) = system_rocm::root_of_series(version, current)? {
        return Ok(RocmSource::Found(root));
    }
    if creation.install_rocm {
        return Installation::plan(version).map(RocmSource::Install);
    }
    let absence = format!("ROCm {version} is not installed (found: {found})");
    if *compiler != Compiler::None || torch.is_none() {
        refuse!("{absence}"; "set ROCM_PATH to it, or add --install-rocm to install it for the whole machine");
    }
    exec.report.warn(format!("{absence}; the libraries in torch's wheel will have to do"));
    Ok(RocmSource::NotNeeded)
}

fn check(exec: &Executor, environment: &Environment, creation: &Creation) -> Result<()> {
    let EnvironmentSpec { variant, compiler, torch, .. } = &creation.request;
    let installed = exec.observe("what was installed", || python_and_torch(exec, environment))?;
    let Some((python, found)) = installed else { return Ok(()) };
    exec.report.fact("Python", &python.version);
    let mut modules = Vec::new();
    if *compiler != Compiler::None {
        let nvcc = variant.backend.uses_cuda().then_some("nvcc");
        for tool in ["cc", "c++", "cmake", "ninja", "make"].into_iter().chain(nvcc) {
            let program = environment.prefix.join("bin").join(tool);
            exec.read(environment.command(program).arg("--version"))?;
        }
        modules.extend(["build", "click", "hypothesis", "jinja2", "skbuild", "wheel"]);
    }
    if torch.is_some() {
        let Some(found) = found else {
            fail!("the installer reported success, and there is no torch")
        };
        if !variant.loads_into(&found) {
            fail!(
                "torch {} is built for {}, not {variant}", found.version, found.platform();
                "use --index pytorch, which has a torch for each variant"
            );
        }
        exec.report.fact("torch", format!("{}, for {}", found.version, found.platform()));
        modules.extend((!creation.is_matrix_cell).then_some("torch.distributed"));
    }
    if !modules.is_empty() {
        let import = format!("import {}", modules.join(", "));
        exec.read(environment.python().args(["-I", "-c", &import]))?;
    }
    Ok(())
}
