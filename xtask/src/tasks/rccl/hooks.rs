//! RCCL's own actions that can be reused: hipify, and what its kernel driver asks of clang. rccl-tests has the first too.

use std::path::{Path, PathBuf};

use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::cmake::CmakeCode;
use crate::host;
use crate::library::BuildContext;
use crate::reuse::launcher::ActionKind;
use crate::reuse::scripts::Hook;
use crate::rocm::HipCompiler;

const HIPIFY: &str = "hipify-perl_executable";
const KERNEL_COMPILER: &str = "DL_CLANG";

/// Each program is the one that the checkout's `find_program` would give.
pub fn of(code: &CmakeCode, source: &Path, hip: &HipCompiler, context: &BuildContext) -> Vec<Hook> {
    let options = context.options();
    let users = options.given();
    let users_files: Vec<String> = (users.scripts().chain(users.toolchain_file()))
        .flat_map(|file| [context.dir(), source].map(|dir| files::read_best_effort(dir.join(file))))
        .collect();
    let is_left_to_search = |option: &str| {
        let remembered = context.kept_cache().and_then(|cache| cache.value(option));
        let is_users = |value: &str| {
            !crate::reuse::scripts::is_launcher_script(value) && !value.ends_with("-NOTFOUND")
        };
        code.has_call("find_program", &[option])
            && !remembered.is_some_and(is_users)
            && options.value(option).is_none()
            && !users_files.iter().any(|text| text.contains(option))
    };
    let listed = |name: &str| {
        let given = options.value(name).unwrap_or_default().split(';').map(PathBuf::from);
        let inherited = variable(name).unwrap_or_default();
        (given.collect::<Vec<_>>(), std::env::split_paths(&inherited).collect::<Vec<_>>())
    };
    let (mut given, mut inherited) = listed("CMAKE_PREFIX_PATH");
    let (given_dirs, inherited_dirs) = listed("CMAKE_PROGRAM_PATH");
    let root = &hip.rocm.root;
    // CMake searches its own variables before those of the environment, to which the tool adds the ROCm.
    if code.has("list(append cmake_prefix_path ${rocm_path}") {
        given.extend([root.clone(), root.join("hip"), root.join("llvm")]);
    }
    inherited.extend((!hip.rocm.is_system()).then(|| root.clone()));
    let bins = |prefixes: Vec<PathBuf>| prefixes.iter().map(|it| it.join("bin")).collect();
    let dirs = [bins(given), given_dirs, bins(inherited), inherited_dirs].concat();
    let in_prefixes = |name: &str| {
        let mut places = dirs.iter().filter(|dir| dir.is_absolute()).map(|dir| dir.join(name));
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
        hooks.push(Hook::Program { option: HIPIFY, program, kind: ActionKind::Hipify });
    }
    if is_left_to_search(KERNEL_COMPILER)
        && let Some(program) = clang("amdclang++").or_else(|| clang("clang++"))
    {
        hooks.push(Hook::Program {
            option: KERNEL_COMPILER,
            program,
            kind: ActionKind::KernelCompiler,
        });
    }
    hooks
}
