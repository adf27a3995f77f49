//! Whole outputs, compared with those in `tests/snapshots`.
//!
//! After a change that is meant, run the tests with `INSTA_UPDATE=always` and read the diff.

use super::{PROJECT, Sandbox, XTASK};

/// Stand-ins that are only ever asked for their version, so that no snapshot depends on the machine.
pub fn with_fixed_tools(sandbox: Sandbox) -> Sandbox {
    sandbox.sh("rm -rf ../rocm");
    sandbox
        .write("../rocm/.info/version", "6.4.1\n")
        .write("../rocm/amdgcn/bitcode/ocml.bc", "")
        .script("../bin/ccache", "echo ccache version 4.11")
        .script("../bin/sccache", "true")
        .script("../bin/c++", "echo g++ 12")
        .script("../bin/nvcc", "echo 'Cuda compilation tools, release 12.9, V12.9.86'");
    for program in [
        "../rocm/bin/amdclang++",
        "../rocm/bin/amdclang",
        "../rocm/bin/hipcc",
        "../bin/ninja",
        "../bin/uv",
    ] {
        sandbox.script(program, "true");
    }
    sandbox.set_gpus(&["gfx90a:xnack-"; 2]);
    let rocm = sandbox.top.join("rocm");
    let path = format!("{}:/usr/bin:/bin", sandbox.top.join("bin").display());
    let home = sandbox.top.join("home");
    sandbox
        .with("ROCM_PATH", rocm)
        .with("PATH", path)
        .with("HOME", home)
        .with("BUILD_PARALLELISM", "")
}

fn without_what_varies(sandbox: &Sandbox, output: &str) -> String {
    let mut parts = output.split("/logs/");
    let start = parts.next().unwrap().to_owned();
    let is_in_log_id = |c: char| c.is_ascii_digit() || c == '-';
    let output = parts
        .fold(start, |text, part| text + "/logs/ID-" + part.trim_start_matches(is_in_log_id))
        .replace(XTASK, "XTASK")
        .replace(sandbox.top.to_str().unwrap(), "TOP")
        .replace(std::env::consts::ARCH, "ARCH");
    let is_hash =
        |word: &str| word.len() >= 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let pieces = output.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    pieces
        .map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            if is_hash(word) { piece.replace(word, "HASH") } else { piece.to_owned() }
        })
        .collect()
}

/// Runs each command line, and shows its exit code and its two streams apart.
pub fn transcript(sandbox: &Sandbox, lines: &[&str]) -> String {
    // The machine's own settings for pip and uv would be printed with the commands.
    let unset = "unset $(compgen -e | grep -E '^(PIP_|UV_|SSL_|REQUESTS_|CURL_|CONDA|MAMBA)'); \
        export PIP_CONFIG_FILE=/dev/null SSL_CERT_FILE=/dev/null";
    let mut transcript = String::new();
    for line in lines {
        let run = sandbox.bash(&format!("{unset}; $XTASK {line}"));
        transcript += &format!("$ xtask {line}\n");
        for (name, text) in [("stdout", run.stdout), ("stderr", run.stderr)] {
            if !text.is_empty() {
                transcript += &format!("[{name}]\n{}", without_what_varies(sandbox, &text));
            }
        }
        transcript += &format!("[exit {}]\n\n", run.code);
    }
    transcript
}

#[track_caller]
pub fn matches_snapshot(name: &str, actual: &str) {
    insta::with_settings!({
        snapshot_path => format!("{PROJECT}/tests/snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, { insta::assert_snapshot!(name, actual) });
}
