//! Choosing the ROCm and the compiler of a HIP library.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::variables::variable;
use crate::cmake::{CmakeOptions, UserOptions, is_launcher};
use crate::exec::Executor;
use crate::host;
use crate::rocm::{HipCompiler, Rocm};

/// How the replaced script chooses its compiler. `--cmake-options` overrides every rule.
#[derive(Clone, Copy, PartialEq)]
pub enum CompilerRule {
    /// `amdclang++` or else `hipcc`, whatever `CXX` says.
    Rocms,
    /// `hipcc`, whatever `CXX` says.
    Hipcc,
    /// `CXX` and `CC`, or else ROCm's.
    Environment,
    /// The project's toolchain file takes `CXX` and `CC`, or else the program that it `names` from
    /// `$ROCM_PATH/bin`. The project may also export `ROCM_PATH` to the programs that it runs.
    ToolchainFile { names: Option<&'static str>, exports_rocm_path: bool },
}

/// A `ROCM_PATH` in the user's options has the last word, and is corrected there if the root lies below it.
pub fn choose_rocm(exec: &Executor, user: &mut UserOptions) -> Result<Rocm> {
    let defined = user.value("ROCM_PATH").map(PathBuf::from);
    let Some(named) = defined.filter(|root| root.is_absolute() && root.is_dir()) else {
        return Rocm::require(exec);
    };
    let rocm = Rocm::at(named.clone(), "--cmake-options")?;
    if rocm.root != named {
        user.redefine("ROCM_PATH", &rocm.root.to_string_lossy());
    }
    Ok(rocm)
}

/// Also defines `ROCM_PATH`, and the compilers where the project would not find them by itself.
pub fn choose_compiler(
    options: &mut CmakeOptions,
    rocm: Rocm,
    rule: CompilerRule,
) -> Result<HipCompiler> {
    let reads_environment = !matches!(rule, CompilerRule::Rocms | CompilerRule::Hipcc);
    let from_environment = |name| if reads_environment { variable(name) } else { None };
    let named = options.value("CMAKE_CXX_COMPILER").map(str::to_owned).or(from_environment("CXX"));
    let (file_takes, needs_rocm_path) = match rule {
        CompilerRule::ToolchainFile { names, exports_rocm_path } => (names, exports_rocm_path),
        _ => (None, false),
    };
    let prefers_hipcc = rule == CompilerRule::Hipcc || file_takes == Some("hipcc");
    let (cxx, cxx_arguments) = match (&named, rocm.tool("hipcc")) {
        (Some(named), _) => program_and_arguments(named)?,
        (None, Some(hipcc)) if prefers_hipcc => (hipcc, Vec::new()),
        (None, _) => (rocm.compiler()?, Vec::new()),
    };
    let hip = HipCompiler { rocm, cxx, cxx_arguments, needs_rocm_path };

    let found_by_file = |name: &str| {
        let path = hip.rocm.root.join("bin").join(name);
        (hip.exports_rocm_path() && path.exists()).then_some(path)
    };
    if named.is_none() && file_takes.and_then(found_by_file).as_ref() != Some(&hip.cxx) {
        options.path("CMAKE_CXX_COMPILER", &hip.cxx);
    }
    // `hipcc` would compile C as HIP.
    let amdclang = hip.rocm.tool("amdclang");
    let c_compiler = match rule {
        _ if from_environment("CC").is_some()
            || options.given().value("CMAKE_C_COMPILER").is_some() =>
        {
            None
        }
        CompilerRule::Hipcc => None,
        CompilerRule::Rocms | CompilerRule::Environment => amdclang,
        CompilerRule::ToolchainFile { .. } => {
            match found_by_file(if prefers_hipcc { "hipcc" } else { "amdclang" }) {
                Some(_) => None,
                None => amdclang.or_else(|| host::find("cc")),
            }
        }
    };
    options.path_if("CMAKE_C_COMPILER", c_compiler).path("ROCM_PATH", &hip.rocm.root);
    Ok(hip)
}

/// Splits a compiler's command into its program and its arguments, and drops any launcher before them.
fn program_and_arguments(named: &str) -> Result<(PathBuf, Vec<String>)> {
    if let Some(program) = host::find(named) {
        return Ok((program, Vec::new()));
    }
    let mut words = named
        .split([' ', '\t', ';'])
        .filter(|word| !word.is_empty())
        .skip_while(|word| is_launcher(word));
    let Some(program) = words.next().and_then(host::find) else {
        refuse!("the C++ compiler {named} was not found"; "correct CXX or CMAKE_CXX_COMPILER, or unset it");
    };
    Ok((program, words.map(str::to_owned).collect()))
}
