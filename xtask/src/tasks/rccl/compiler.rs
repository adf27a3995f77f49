//! The compiler that a checkout's own script and toolchain file would use.

use std::path::PathBuf;

use anyhow::Result;

use super::checkout::Checkout;
use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::CmakeOptions;
use crate::host;
use crate::rocm::{Rocm, Toolchain};

const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

/// Also defines the compilers where the checkout would not find them by itself.
pub fn choose(options: &mut CmakeOptions, checkout: &Checkout, rocm: Rocm) -> Result<Toolchain> {
    let users = users_compiler(options, checkout)?;
    let name = checkout.compiler_name();
    let (cxx, cxx_arguments) = match (&users, rocm.hipcc()) {
        (Some(users), _) => users.clone(),
        (None, Some(hipcc)) if name == Some("hipcc") || !checkout.has_toolchain_file() => {
            (hipcc.cxx, Vec::new())
        }
        (None, _) => (rocm.compilers()?.cxx, Vec::new()),
    };
    let hip = Toolchain { rocm, cxx, cxx_arguments, needs_rocm_path: checkout.exports_rocm_path() };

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

/// The program and its arguments, without a launcher before them.
fn users_compiler(
    options: &CmakeOptions,
    checkout: &Checkout,
) -> Result<Option<(PathBuf, Vec<String>)>> {
    // The scripts of older checkouts set CXX themselves, so the user's does not count there.
    let from_environment = if checkout.has_toolchain_file() { variable("CXX") } else { None };
    let Some(chosen) = options.value("CMAKE_CXX_COMPILER").map(str::to_owned).or(from_environment)
    else {
        return Ok(None);
    };
    if let Some(program) = host::find(&chosen) {
        return Ok(Some((program, Vec::new())));
    }
    let is_launcher = |word: &&str| LAUNCHERS.contains(&paths::name_of(word.as_ref()).as_str());
    let mut words = chosen.split_whitespace().skip_while(is_launcher);
    match words.next().and_then(host::find) {
        Some(program) => Ok(Some((program, words.map(str::to_owned).collect()))),
        None => {
            refuse!("the C++ compiler {chosen} was not found"; "correct CXX or CMAKE_CXX_COMPILER, or unset it")
        }
    }
}
