//! What a Python environment has of torch and FBGEMM.

use anyhow::Result;

use super::Item;
use crate::base::text::join;
use crate::exec::Executor;
use crate::python::Environment;
use crate::tasks::fbgemm::fit::{Package, torch_for};

pub fn items(exec: &Executor, environment: Option<&Result<Environment>>) -> Vec<Item> {
    let no_torch = |why: String| {
        vec![Item::missing(
            "torch",
            why,
            "`cargo xtask env create NAME --torch release`, then --env NAME".to_owned(),
        )]
    };
    let environment = match environment {
        None => return no_torch("no environment is active".to_owned()),
        Some(Err(error)) => return vec![Item::of_error("torch", error)],
        Some(Ok(environment)) => environment,
    };
    let python = match environment.describe(exec) {
        Ok(python) => python,
        Err(error) => return vec![Item::of_error("torch", &error)],
    };
    let place = format!("Python {} in {}", python.version, environment.prefix.display());
    let Some(torch) = &python.torch else { return no_torch(format!("not installed for {place}")) };
    let owners: Vec<Package> = environment
        .ask(exec, &["owners", &python.site.to_string_lossy()])
        .ok()
        .and_then(Result::ok)
        .unwrap_or_default();
    let broken = |problem: String| {
        Item::missing("FBGEMM", problem, "cargo xtask install fbgemm pip release".to_owned())
    };
    let fbgemm = match &owners[..] {
        [] => broken("not installed".to_owned()),
        [package] => package
            .variant_mismatch(torch)
            .or(package.version_mismatch(torch))
            .map(broken)
            .unwrap_or_else(|| {
                let fit = if torch_for(&package.version).is_some() {
                    "fits this torch"
                } else {
                    "only an import can tell whether it fits this torch"
                };
                Item::found("FBGEMM", format!("{} {}; {fit}", package.name, package.version))
            }),
        several => broken(format!(
            "{} overwrite each other's files",
            join(several.iter().map(|package| &package.name), " and ")
        )),
    };
    vec![
        Item::found("torch", format!("{} for {}; {place}", torch.version, torch.platform())),
        fbgemm,
    ]
}
