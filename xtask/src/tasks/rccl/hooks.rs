//! RCCL's own steps that can be reused: hipify, and what its kernel driver asks of clang.

use std::path::Path;

use anyhow::Result;

use super::checkout::Checkout;
use crate::base::paths;
use crate::base::variables::variable;
use crate::cmake::{self, Draft, Hook};
use crate::exec::steps::Kind;
use crate::host;
use crate::rocm::HipCompiler;

const HIPIFY: &str = "hipify-perl_executable";
const KERNEL_COMPILER: &str = "DL_CLANG";

/// Each program is the one that the checkout's `find_program` would give.
pub fn of(checkout: &Checkout, hip: &HipCompiler, draft: &Draft) -> Result<Vec<Hook>> {
    let kept = draft.kept_cache()?;
    let is_left_to_search = |option: &str| {
        let remembered = kept.as_ref().and_then(|cache| cache.value(option));
        let is_users = |value: &str| !cmake::is_step_script(value) && !value.ends_with("-NOTFOUND");
        checkout.code.has(&format!("find_program({}", option.to_lowercase()))
            && !remembered.is_some_and(is_users)
            && [option, "CMAKE_PROGRAM_PATH"].iter().all(|name| draft.options.value(name).is_none())
    };
    let in_prefixes = |name: &str| {
        let given = draft.options.value("CMAKE_PREFIX_PATH").unwrap_or_default().replace(';', ":");
        let inherited = variable("CMAKE_PREFIX_PATH").unwrap_or_default();
        let own = (!hip.rocm.is_system()).then_some(hip.rocm.root.as_path());
        let users = given.split(':').chain(inherited.split(':')).filter(|dir| !dir.is_empty());
        let mut places =
            users.map(Path::new).chain(own).map(|prefix| prefix.join("bin").join(name));
        places.find(|program| paths::is_executable(program))
    };
    let clang = |name: &str| {
        let hinted = [hip.cxx.with_file_name(name), hip.rocm.root.join("bin").join(name)];
        let hinted = hinted.into_iter().find(|program| paths::is_executable(program));
        in_prefixes(name).or(hinted).or_else(|| host::find(name))
    };

    let mut hooks = Vec::new();
    if is_left_to_search(HIPIFY)
        && let Some(program) = in_prefixes("hipify-perl").or_else(|| host::find("hipify-perl"))
    {
        hooks.push(Hook::Program { option: HIPIFY, program, kind: Kind::Hipify });
    }
    if is_left_to_search(KERNEL_COMPILER)
        && let Some(program) = clang("amdclang++").or_else(|| clang("clang++"))
    {
        hooks.push(Hook::Program { option: KERNEL_COMPILER, program, kind: Kind::KernelCompiler });
    }
    Ok(hooks)
}
