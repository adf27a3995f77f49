//! Keeping CMake from reporting what only the tool has caused.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;

use crate::base::text::join;
use crate::cmake::CmakeOptions;
use crate::exec::Executor;

const SCRIPT: &str = "xtask-quiet.cmake";
/// CMake warns of these policies only when it traces.
const POLICIES_OF_A_TRACE: &str = "0025 0047 0056 0060 0065 0066 0067 0082 0089 0102 0112 0116 0126 0128 0129 0133 \
    0156 0159 0172 0179 0181 0199 0200 0206";
/// CMake confirms each of its options for tracing with a line that starts like this.
const CONFIRMATIONS: [&str; 3] =
    ["Put cmake in trace mode", "Running with expanded trace", "Trace will be written to "];

/// Writes a script in `dir`, and returns the argument that runs it, which must follow the definitions.
pub fn script(exec: &Executor, dir: &Path, options: &CmakeOptions) -> Result<String> {
    // A definition that the script reads counts as used.
    let reads = options.unasked().map(|name| format!("set(xtask_read \"${{{name}}}\")\n"));
    let switches =
        POLICIES_OF_A_TRACE.split_whitespace().map(|it| format!("CMAKE_POLICY_WARNING_CMP{it}"));
    // A test compile is a project of its own, which is traced too.
    let passed_on =
        ("CMAKE_TRY_COMPILE_PLATFORM_VARIABLES".to_owned(), join(switches.clone(), " "));
    let silences =
        switches.map(|name| (name, "OFF".to_owned())).chain([passed_on]).map(|(name, value)| {
            format!("if(NOT DEFINED {name})\n  set({name} {value} CACHE INTERNAL \"\")\nendif()\n")
        });
    let file = dir.join(SCRIPT);
    exec.write(&file, reads.chain(silences).collect::<String>())?;
    Ok(format!("-C{}", file.display()))
}

/// Drops the lines in which CMake confirms the tool's own arguments.
pub fn without_confirmations(output: &[u8]) -> Cow<'_, [u8]> {
    let is_confirmation = |line: &[u8]| {
        CONFIRMATIONS.iter().any(|start| line.starts_with(start.as_bytes()))
            || (line.starts_with(b"loading ") && line.trim_ascii_end().ends_with(SCRIPT.as_bytes()))
    };
    let lines = output.split_inclusive(|byte| *byte == b'\n');
    lines.filter(|line| !is_confirmation(line)).flatten().copied().collect()
}
