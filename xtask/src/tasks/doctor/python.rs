//! What a Python environment has of torch and FBGEMM.

use anyhow::Result;

use super::Capability;
use crate::base::text::join;
use crate::exec::Executor;
use crate::python::Environment;
use crate::tasks::fbgemm::fit::{Package, torch_for};
use crate::tasks::fbgemm::testing::{how_to_install, missing_requirements};
use crate::tasks::fbgemm::{BuildKind, FbgemmCheckout, Torch, python_and_torch, sees_gpu};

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
    let mut items = vec![Capability::found(
        "torch",
        format!("{} for {}; {place}", torch.version, torch.platform()),
    )];
    match Package::all_in(exec, environment, &python.site) {
        Ok(owners) => {
            items.push(fbgemm_item(&owners, torch));
            let build = owners.first().and_then(|package| package.build_name().parse().ok());
            let of_tests = build.into_iter().flat_map(|build| test_items(exec, environment, build));
            items
                .extend(of_tests.map(|item| Capability { needed_by: Some("test fbgemm"), ..item }));
        }
        Err(error) => items.push(Capability::of_error("FBGEMM", &error)),
    }
    items
}

fn test_items(exec: &Executor, environment: &Environment, build: BuildKind) -> Vec<Capability> {
    let packages = || {
        let checkout = FbgemmCheckout::open(None)
            .map_err(|error| Capability::of_error("FBGEMM checkout", &error))?;
        let missing = missing_requirements(exec, environment, &checkout, build, &[])
            .map_err(|error| Capability::of_error("test packages", &error))?;
        if missing.is_empty() {
            return Ok(Capability::found("test packages", "all are there"));
        }
        let cure = how_to_install(environment, &checkout);
        Err(Capability::missing(
            "test packages",
            format!("missing: {}", missing.join(", ")),
            Some(&cure),
        ))
    };
    let mut items = vec![packages().unwrap_or_else(|lacking| lacking)];
    if build.variant.uses_gpu() {
        items.push(match sees_gpu(exec, environment) {
            Ok(true) => Capability::found("torch's GPU", "it sees one"),
            Ok(false) => Capability::missing("torch's GPU", "it sees none", None),
            Err(error) => Capability::of_error("torch's GPU", &error),
        });
    }
    items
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
