//! The packages that the tests need, which are fewer than a build's.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::base::failure::{Failure, FailureKind};
use crate::base::files;
use crate::base::text::quote;
use crate::exec::Executor;
use crate::python::{Environment, Installer, required_name};
use crate::tasks::fbgemm::checkout::TEST_TOOLS;
use crate::tasks::fbgemm::{BuildKind, FbgemmCheckout, Site};

/// Lists the checkout's requirements that its tests or its package import, and that are absent or too old.
/// `chosen` are the tests to run, among which the user may have named one that upstream ignores.
pub fn missing_requirements(
    exec: &Executor,
    environment: &Environment,
    checkout: &FbgemmCheckout,
    build: BuildKind,
    chosen: &[PathBuf],
) -> Result<Vec<String>> {
    let mut imported = BTreeSet::new();
    for file in checkout.python_files_of_tests(build).iter().chain(chosen) {
        imported.extend(imports_in(&files::read_text(file)?.unwrap_or_default()));
    }
    let is_imported = |line: &&String| {
        let name = required_name(line);
        // A few packages are not called like their module, as PyYAML and python-dateutil are not.
        let mut names =
            ["", "py", "python-"].into_iter().filter_map(|start| name.strip_prefix(start));
        names.any(|name| imported.contains(name))
    };
    let listed = checkout.requirement_lines()?;
    let wanted =
        listed.iter().filter(is_imported).map(String::as_str).chain(TEST_TOOLS.iter().copied());
    environment.absent_or_too_old(exec, &Vec::from_iter(wanted))
}

/// Names each top module as a requirement would be named.
fn imports_in(code: &str) -> Vec<String> {
    let modules = code.lines().map(str::trim_start).flat_map(|line| {
        match (line.strip_prefix("import "), line.strip_prefix("from ")) {
            (Some(list), _) => list.split(',').collect(),
            (_, one) => Vec::from_iter(one),
        }
    });
    let tops = modules.filter_map(|module| module.trim_start().split(['.', ' ']).next());
    tops.filter(|top| !top.is_empty()).map(required_name).collect()
}

/// Asks no index if nothing is missing, since a compute node may reach none.
pub(super) fn install_missing(
    exec: &Executor,
    site: &Site,
    checkout: &FbgemmCheckout,
    build: BuildKind,
    chosen: &[PathBuf],
) -> Result<()> {
    let missing = missing_requirements(exec, &site.environment, checkout, build, chosen)?;
    if missing.is_empty() {
        return Ok(());
    }
    let need = format!("the tests need {}", missing.join(", "));
    let installer = Installer::find(&site.environment)?;
    let installed = &site.python.distributions;
    let mut arguments = installer.downgrading_nothing(exec, installed)?;
    arguments.extend(installer.leaving_alone(exec, "torch", installed.get("torch"))?);
    arguments.extend(missing.into_iter().map(Into::into));
    let Some(said) = installer.why_index_is_unreachable(exec)? else {
        return installer.install(exec, None, &arguments).context(need);
    };
    // The user's settings may name a directory that has all the wheels.
    arguments.push("--no-index".into());
    if installer.install(exec, None, &arguments).is_ok() {
        return Ok(());
    }
    exec.check_interruption()?;
    let cure = format!(
        "on a machine with a network, such as a login node, {}",
        how_to_install(&site.environment, checkout)
    );
    let problem = format!("{need}, and the index cannot be reached");
    Err(Failure::new(FailureKind::Failed, problem).details(said).help(cure).into())
}

pub fn how_to_install(environment: &Environment, checkout: &FbgemmCheckout) -> String {
    let (env, source) = (quote(&environment.prefix), quote(&checkout.root));
    format!(
        "run `cargo xtask test fbgemm --env {env} --source {source} --list`, which installs them and needs no GPU"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn each_form_of_import_names_its_top_module() {
        const LINES: &[&str] = &[
            "import a_b.c as d, yaml\r\n",
            "    from numpy.linalg import norm\n",
            "from . import own\n",
            "# import é\n",
        ];
        check(texts(LINES, 5), |code| {
            let expected = [("a-b", LINES[0]), ("numpy", LINES[1]), ("yaml", LINES[0])];
            let expected = expected.into_iter().filter(|(_, line)| code.contains(line));
            let found = BTreeSet::from_iter(imports_in(&code));
            assert!(found.iter().eq(expected.map(|(name, _)| name)));
        });
    }
}
