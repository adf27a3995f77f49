//! What a Python environment has of torch and FBGEMM.

use anyhow::Result;

use super::Capability;
use crate::base::text::join;
use crate::exec::Executor;
use crate::python::Environment;
use crate::tasks::fbgemm::fit::{Package, torch_for};
use crate::tasks::fbgemm::{Torch, python_and_torch};

pub fn items(exec: &Executor, environment: Option<&Result<Environment>>) -> Vec<Capability> {
    let cure = "`cargo xtask env create NAME --torch release`, then --env NAME";
    let no_torch = |why: String| vec![Capability::missing("torch", why, Some(cure))];
    let environment = match environment {
        None => return no_torch("no environment is active".to_owned()),
        Some(Err(error)) => return vec![Capability::of_error("torch", error)],
        Some(Ok(environment)) => environment,
    };
    let (python, torch) = match python_and_torch(exec, environment) {
        Ok(found) => found,
        Err(error) => return vec![Capability::of_error("torch", &error)],
    };
    let place = format!("Python {} in {}", python.version, environment.prefix.display());
    let Some(torch) = &torch else { return no_torch(format!("not installed for {place}")) };
    let fbgemm = match Package::all_in(exec, environment, &python.site) {
        Ok(owners) => fbgemm_item(&owners, torch),
        Err(error) => Capability::of_error("FBGEMM", &error),
    };
    vec![
        Capability::found("torch", format!("{} for {}; {place}", torch.version, torch.platform())),
        fbgemm,
    ]
}

fn fbgemm_item(owners: &[Package], torch: &Torch) -> Capability {
    let cure = "cargo xtask install fbgemm pip release";
    let broken = |problem: String| Capability::missing("FBGEMM", problem, Some(cure));
    let package = match owners {
        [] => return broken("not installed".to_owned()),
        [package] => package,
        several => {
            let names = join(several.iter().map(|package| &package.name), " and ");
            return broken(format!("{names} overwrite each other's files"));
        }
    };
    if let Some(problem) = package.variant_mismatch(torch).or(package.version_mismatch(torch)) {
        return broken(problem);
    }
    let fit = match torch_for(&package.version) {
        Some(_) => "fits this torch",
        None => "only an import can tell whether it fits this torch",
    };
    Capability::found("FBGEMM", format!("{} {}; {fit}", package.name, package.version))
}
