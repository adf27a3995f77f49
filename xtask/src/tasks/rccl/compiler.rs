//! The compiler that a checkout's own script and toolchain file would use.

use std::path::PathBuf;

use anyhow::Result;

use super::checkout::Checkout;
use crate::cmake::CmakeOptions;
use crate::host;
use crate::paths::variable;
use crate::rocm::{Rocm, Toolchain};

/// Also defines the compilers where the checkout would not find them by itself.
pub fn choose(options: &mut CmakeOptions, checkout: &Checkout, rocm: Rocm) -> Result<Toolchain> {
    let users = users_compiler(options, checkout)?;
    let name = checkout.compiler_name();
    let cxx = match (&users, rocm.hipcc()) {
        (Some(users), _) => users.clone(),
        (None, Some(hipcc)) if name == Some("hipcc") || !checkout.has_toolchain_file() => hipcc.cxx,
        (None, _) => rocm.compilers()?.cxx,
    };
    let hip = Toolchain { rocm, cxx, needs_rocm_path: checkout.exports_rocm_path() };

    // The toolchain file looks in the `bin` of the variable ROCM_PATH, or else in /opt/rocm.
    let by_itself = |name: &str| {
        Some(hip.rocm.root.join("bin").join(name))
            .filter(|path| hip.exports_rocm_path() && path.exists())
    };
    if users.is_none() && name.and_then(by_itself).as_ref() != Some(&hip.cxx) {
        options.path("CMAKE_CXX_COMPILER", &hip.cxx);
    }
    let c_name = if name == Some("hipcc") { "hipcc" } else { "amdclang" };
    if checkout.has_toolchain_file() && variable("CC").is_none() && by_itself(c_name).is_none() {
        options.path_if("CMAKE_C_COMPILER", hip.rocm.tool("amdclang").or_else(|| host::find("cc")));
    }
    Ok(hip)
}

fn users_compiler(options: &CmakeOptions, checkout: &Checkout) -> Result<Option<PathBuf>> {
    // The scripts of older checkouts set CXX themselves, so the user's does not count there.
    let from_environment = if checkout.has_toolchain_file() { variable("CXX") } else { None };
    let Some(chosen) = options.value("CMAKE_CXX_COMPILER").map(str::to_owned).or(from_environment)
    else {
        return Ok(None);
    };
    match host::find(&chosen).or_else(|| host::find(chosen.split_whitespace().next()?)) {
        Some(program) => Ok(Some(program)),
        None => {
            refuse!("the C++ compiler {chosen} was not found"; "correct CXX or CMAKE_CXX_COMPILER, or unset it")
        }
    }
}
