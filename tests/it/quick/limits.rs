//! A file past its limit is refused at once, and the largest one that is allowed fits into memory.

use crate::rccl::checkout_that_runs;
use crate::support::{Run, Sandbox};

fn capped(sandbox: &Sandbox, megabytes: usize, line: &str) -> Run {
    sandbox.bash(&format!("ulimit -d {}; timeout 300 $XTASK {line}", megabytes << 10))
}

#[test]
fn a_file_that_is_huge_endless_or_a_fifo_is_refused() {
    for (file, line, limit) in [
        ("xtask.toml", "doctor", "256 KiB"),
        (".rocm-headers", "check headers", "256 KiB"),
        ("CMakeLists.txt", "build rccl", "16 MiB"),
        ("install.sh", "build rccl", "16 MiB"),
        (".gitignore", "check headers", "16 MiB"),
    ] {
        let repo = checkout_that_runs("true");
        for (make, cause) in
            [("truncate -s 9G", limit), ("ln -s /dev/zero", limit), ("mkfifo", "it is a FIFO")]
        {
            repo.sh(&format!("rm -f {file}; {make} {file}"));
            capped(&repo, 200, line).refuses(cause).says(file);
        }
    }
    let repo = Sandbox::new();
    repo.sh("truncate -s 9G a.h compile_commands.json; touch b.h");
    capped(&repo, 200, "check headers a.h").refuses("128 MiB");
    capped(&repo, 200, "check headers b.h --compile-commands .").refuses("8.0 GiB");
}

#[test]
fn compile_commands_are_read_as_a_stream() {
    let repo = Sandbox::new();
    let flags: String = (0..10).map(|at| format!(" -DMACRO_{at}={}", "x".repeat(400))).collect();
    let entry =
        |at: usize| format!(r#"{{"directory":".","file":"{at}.c","command":"cc -DOLD{flags}"}}"#);
    let entries: Vec<String> = (0..10_000).map(entry).collect();
    repo.write("compile_commands.json", format!("\u{feff}[{}]", entries.join(",")));
    repo.write("9999.c", "#ifndef OLD\n#include <rccl.h>\n#endif\n");
    capped(&repo, 32, "check headers 9999.c").exits(1);
    capped(&repo, 32, "check headers 9999.c --compile-commands .").succeeds();
    capped(&repo, 32, "check headers 9999.c --compile-commands <(cat *.json)").succeeds();
}
