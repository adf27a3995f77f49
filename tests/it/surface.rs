//! What programs may rely on: `docs/reference.md` describes it, and these tests pin it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::rccl::checkout_that_runs;
use crate::support::{PROJECT, Sandbox};

/// Each command with its help.
pub fn commands(sandbox: &Sandbox, path: &str) -> Vec<(String, String)> {
    let help = sandbox.xtask(&format!("{path} --help")).succeeds().stdout;
    let listed = help
        .split_once("Commands:\n")
        .map_or("", |(_, rest)| rest)
        .lines()
        .take_while(|line| !line.is_empty());
    let names: Vec<String> = listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .map(|name| format!("{path} {name}").trim().to_owned())
        .collect();
    let own = (names.is_empty() || path.is_empty()).then(|| (path.to_owned(), help));
    own.into_iter().chain(names.iter().flat_map(|name| commands(sandbox, name))).collect()
}

#[test]
fn every_command_has_examples() {
    for (command, help) in commands(&Sandbox::new(), "") {
        // A unit test in cli/mod.rs parses them.
        assert!(help.contains("Examples:\n"), "`{command}` has no examples");
    }
}

#[test]
fn the_version_and_completions_are_there() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.sh("$XTASK --version"), concat!("xtask ", env!("CARGO_PKG_VERSION")));
    let offered = sandbox.sh("eval \"$($XTASK completions bash)\"; \
         COMP_WORDS=(xtask build rccl --amd) COMP_CWORD=3; _xtask xtask --amd rccl; echo $COMPREPLY");
    assert_eq!(offered, "--amdgpu_targets");
    sandbox.xtask("completions zsh").succeeds().prints("#compdef xtask");
}

#[test]
fn every_json_event_has_the_documented_keys() {
    let rccl =
        checkout_that_runs("echo 'a.c:1:1: error: no'; exit 1").with("XTASK_REPORTER", "json");
    // A default gives a note on any machine.
    rccl.write("xtask.toml", "[defaults]\n'build rccl' = '-j1'");
    let mut lines = rccl.xtask("build rccl --amdgpu_targets gfx1499").stdout;
    lines += &rccl.bash("$XTASK cache; $XTASK completions fish").stdout;
    let shape = |line| {
        let event: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
        assert_eq!(event["version"], 1);
        let keys: Vec<String> = event
            .keys()
            .filter(|key| !["version", "event"].contains(&key.as_str()))
            .map(|key| format!("`{key}`"))
            .collect();
        format!("| `{}` | {} |", event["event"].as_str().unwrap(), keys.join(", "))
    };
    let shapes: BTreeSet<String> = lines.lines().map(shape).collect();
    let page = std::fs::read_to_string(format!("{PROJECT}/docs/reference.md")).unwrap();
    assert_eq!(shapes.len(), 11, "{shapes:#?}");
    shapes.iter().for_each(|shape| assert!(page.contains(shape), "{shape}"));
}

/// The files in `stored-v1` were written by the first release, and must never be edited.
#[test]
fn stored_state_of_format_1_opens_whole_and_a_newer_format_is_refused() {
    let sandbox = Sandbox::python().with_fixture("stored-v1", ".");
    let merged = sandbox.xtask("matrix merge matrix --out matrix --reporter json").exits(1);
    for cell in merged.events("result")[0]["data"]["cells"].as_array().unwrap() {
        let mut stored: Value = serde_json::from_str(
            &sandbox.read(&format!("matrix/cells/{}/result.json", cell["name"].as_str().unwrap())),
        )
        .unwrap();
        stored.as_object_mut().unwrap().remove("format");
        assert_eq!(cell["result"], stored);
    }

    sandbox.sh("mkdir -p ../envs/old/conda-meta; cp xtask-env.json ../envs/old");
    sandbox
        .xtask("env list")
        .succeeds()
        .prints("Python 3.12, compiler gcc, cpu, torch release/2.13");

    let rccl = checkout_that_runs("true");
    rccl.write("build/release/xtask-configure.json", sandbox.read("xtask-configure.json"));
    rccl.xtask("build rccl --incremental").succeeds().says("it has no manifest");

    let rccl = checkout_that_runs("true").with_fixture("stored-0.2", "../stored");
    rccl.sh("mkdir -p build/release; cp ../stored/xtask-{configure,proof}.json build/release");
    rccl.xtask("build rccl --incremental").succeeds().says("it has no manifest");

    let rocfft = crate::rocfft::history();
    rocfft
        .write("build-one/xtask-build.json", sandbox.read("xtask-build.json"))
        .write("build-one/bin/rocfft-bench", [0; 16056]);
    rocfft
        .xtask("perf-build rocfft one --repo repo --dry-run")
        .succeeds()
        .prints("build-one/bin/rocfft-bench");

    sandbox
        .replace("matrix/matrix.json", "\"format\": 1", "\"format\": 99")
        .xtask("matrix merge matrix")
        .refuses("upgrade rocm-xtask");
}
