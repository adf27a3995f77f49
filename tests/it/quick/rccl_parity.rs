//! `install-sh.jsonl` holds what RCCL's own script did for each flag and for seeded mixes.
//!
//! The script of mid 2026 ran on `tests/fixtures/rccl` with real CMake, and with a recorder in place of Make and Ninja.

use serde_json::Value;

use crate::support::Sandbox;

/// The tool passes these where the script relies on CMake's defaults. None changes what is built.
const ADDED: [&str; 3] = [
    "-GUnix Makefiles",
    "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    "-DCMAKE_LINK_DEPENDS_USE_LINKER=OFF",
];

fn words(command: &Value) -> Vec<&str> {
    command["argv"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

/// Whether an argument is one of the tool's own, which change nothing that is built.
pub fn is_added(word: &str) -> bool {
    ADDED.contains(&word) || word.starts_with("--trace-")
}

/// The script compiles and installs in one call, and packages without `-j`.
fn as_the_script_would(commands: &[Value], is_debug: bool) -> Vec<String> {
    let mut actions: Vec<String> = Vec::new();
    for command in commands {
        let words = words(command);
        let program = words[0].rsplit('/').next().unwrap();
        assert!(is_debug || !program.ends_with("Debug"));
        let action = match words[1..] {
            [.., "package"] => format!("{program} package"),
            _ if program.starts_with("rccl-") => {
                let xnack = if command["line"].as_str().unwrap().contains("HSA_XNACK=1") {
                    "xnack=1"
                } else {
                    "xnack="
                };
                [&[program], &words[1..], &[xnack]].concat().join(" ")
            }
            _ => words.join(" "),
        };
        if action.ends_with(" install") {
            assert_eq!(actions.pop().unwrap() + " install", action);
        }
        actions.push(action);
    }
    actions
}

#[test]
fn every_recorded_command_line_does_what_the_script_did() {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.set_gpus(&["gfx90a"]);
    let recorded = include_str!("../../fixtures/install-sh.jsonl");
    assert!(recorded.lines().count() > 100);
    for line in recorded.lines() {
        let script: Value = serde_json::from_str(line).unwrap();
        let typed = script["command"].as_str().unwrap();
        let ours = typed.replace(
            "build rccl",
            "build rccl --dry-run --reporter json --no-compiler-cache --allow-missing-gpus",
        );
        let commands = rccl.bash(&ours).succeeds().events("command");

        let cmake = words(&commands[0]);
        let [options @ .., "-S", _, "-B", dir] = &cmake[1..] else { panic!("{cmake:?}") };
        assert_eq!(rccl.path(script["dir"].as_str().unwrap()).to_str(), Some(*dir), "{typed}");
        let general = |word: &&str| {
            word.replace(rccl.work.to_str().unwrap(), "SOURCE")
                .replace(rccl.top.join("rocm").to_str().unwrap(), "ROCM")
        };
        let mut options: Vec<String> =
            options.iter().filter(|word| !is_added(word)).map(general).collect();
        options.sort();
        assert_eq!(options.join(" "), script["cmake"], "{typed}");
        assert_eq!(
            Value::from(as_the_script_would(&commands[1..], dir.ends_with("debug"))),
            script["then"],
            "{typed}"
        );
    }
}

#[test]
fn the_options_that_the_script_lists_and_then_aborts_on_are_accepted() {
    let rccl = Sandbox::rccl();
    let run = rccl.xtask(
        "build rccl --dry-run --disable-roctx --roctx-enable --disable-sym-kernels \
        --generate-sym-kernels --rm-legacy-include-dir",
    );
    run.succeeds().never_says("ROCTX").never_says("SYM_KERNELS").never_says("FILE_REORG");
    rccl.append("CMakeLists.txt", "option(BUILD_FILE_REORG_BACKWARD_COMPATIBILITY \"\" ON)\n");
    rccl.xtask("build rccl --dry-run --rm-leg")
        .succeeds()
        .prints("-DBUILD_FILE_REORG_BACKWARD_COMPATIBILITY=OFF");
}
