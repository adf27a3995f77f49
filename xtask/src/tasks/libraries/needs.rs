//! Which of the libraries that a row needs are not to be had.

use super::row::{Need, Row};
use super::rows::ROWS;
use crate::base::variables::variable;
use crate::cmake::{CmakeCode, CmakeOptions};
use crate::library::Lack;
use crate::rocm::Rocm;
use crate::tasks::rccl::RCCL;

/// `supplied` has the names of the packages that `--with` brings.
pub fn lacks(
    row: &Row,
    code: &CmakeCode,
    options: &CmakeOptions,
    rocm: &Rocm,
    supplied: &[String],
) -> Vec<Lack> {
    let has_clients =
        [row.tests, row.benchmarks, row.samples].concat().iter().any(|name| options.is_on(name));
    let is_lacking = |need: &&Need| {
        let is_off = |switch: &str| options.value(switch).is_some() && !options.is_on(switch);
        (has_clients || !need.is_for_clients)
            && !need.unless_off.is_some_and(is_off)
            && code.has_call("find_package", &[need.package])
            && !supplied.iter().any(|name| name == need.package)
            && !rocm.sees_package(need.package)
    };
    let lack = |need: &Need| {
        let mut lack = Lack::of_package(need.package, !may_be_elsewhere(need, options));
        let known = ROWS
            .iter()
            .map(|row| &row.library)
            .chain([&RCCL])
            .find(|it| it.project == need.package);
        let name = known.map_or(need.package, |library| library.name);
        lack.cure = format!("{}; or add --with and the path of your own {name}", lack.cure);
        lack
    };
    row.needs.iter().filter(is_lacking).map(lack).collect()
}

/// The libraries have many options of their own for this, such as `ROCRAND_PATH` and `DOWNLOAD_ROCPRIM`.
fn may_be_elsewhere(need: &Need, options: &CmakeOptions) -> bool {
    let (given, upper) = (options.given(), need.package.to_uppercase());
    let leads_there = |name: &str| {
        name.to_uppercase().contains(&upper) && Some(name) != need.unless_off
            || ["CMAKE_PREFIX_PATH", "DEPENDENCIES_FORCE_DOWNLOAD", "BUILD_WITH_LIB", "USE_CUDA"]
                .contains(&name)
    };
    let mut places = [need.package, &upper]
        .into_iter()
        .flat_map(|name| ["DIR", "ROOT"].map(|end| format!("{name}_{end}")));
    places.any(|name| variable(&name).is_some())
        || given.definitions().any(|(name, _)| leads_there(name))
        || given.files().next().is_some()
}
