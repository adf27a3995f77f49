//! `strace` as an oracle: for each kind of action, all that its programs open is in its key.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::steps::{DRIVER, RDC, build};
use crate::support::tool;
use crate::support::words::WordsProject;

/// One process in the output of `strace`.
#[derive(Default)]
struct Process {
    /// The last program that it ran, with its arguments.
    command: String,
    opened: BTreeSet<PathBuf>,
    children: Vec<String>,
}

fn processes(dir: &Path) -> BTreeMap<String, Process> {
    let read = |file: PathBuf| {
        let mut process = Process::default();
        for line in std::fs::read_to_string(&file).unwrap().lines() {
            let result = line.rsplit_once(" = ").map_or("", |(_, result)| result);
            if line.starts_with("execve(") && result == "0" {
                process.command = line.to_owned();
                process.opened.extend(
                    line.split('"').nth(1).and_then(|it| Path::new(it).canonicalize().ok()),
                );
            } else if line.starts_with("open") && line.contains("O_RDONLY") {
                process.opened.extend(result.split(['<', '>']).nth(1).map(PathBuf::from));
            } else if line.starts_with("clone") || line.contains("fork(") {
                process.children.push(result.to_owned());
            }
        }
        (file.extension().unwrap().to_str().unwrap().to_owned(), process)
    };
    dir.read_dir().unwrap().map(|entry| read(entry.unwrap().path())).collect()
}

/// Leaves out what the tool itself opens, and what a driver opens to choose the jobs, since the jobs are in the key.
fn opened_by_programs(all: &BTreeMap<String, Process>, id: &str) -> BTreeSet<PathBuf> {
    let Some(process) = all.get(id) else { return BTreeSet::new() };
    let is_question =
        ["-###", "/ldd\"", "-M5;", "\"-dI\""].iter().any(|sign| process.command.contains(sign));
    if is_question {
        return BTreeSet::new();
    }
    let program = process.command.split('"').nth(1).unwrap_or_default().rsplit('/').next().unwrap();
    let is_driver =
        ["amdclang++", "clang"].contains(&program) && !process.command.contains("\"-cc1");
    // `cmake -E env` only sets variables, and a thread has no command.
    let is_ours = ["", "xtask", "cmake"].contains(&program);
    let own = process.opened.iter().filter(|_| !is_driver && !is_ours).cloned();
    own.chain(process.children.iter().flat_map(|child| opened_by_programs(all, child))).collect()
}

/// Builds the tree again under `strace`, with an empty store. Returns the kinds of action that it saw.
fn all_that_steps_open_is_in_their_keys(project: &WordsProject, tree: &str) -> Vec<String> {
    let sandbox = &project.sandbox;
    tool("strace");
    sandbox.sh(&format!(
        "mkdir trace; trace=$PWD/trace/process; cd {tree}; rm -r $XDG_CACHE_HOME/rocm-xtask/steps xtask-steps/run
        ninja -t clean; export CCC_OVERRIDE_OPTIONS=\"${{CCC_OVERRIDE_OPTIONS:-#}} +-fno-integrated-cc1\"
        XTASK_STEPS=$XTASK strace --seccomp-bpf -ff -y -s 400 -e trace=open,openat,%process -o $trace ninja"
    ));
    let mut keyed = BTreeMap::<String, BTreeSet<PathBuf>>::new();
    for line in sandbox.sh(&format!("cat {tree}/xtask-steps/run/journal")).lines() {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        assert!(line["reuse"].is_string(), "{line}");
        let reads = sandbox.sh(&format!(
            "tr '\\0' '\\n' < {tree}/xtask-steps/run/reads/{}",
            line["reads"].as_str().unwrap()
        ));
        let files = reads
            .lines()
            .chain(line["source"].as_str())
            .filter_map(|it| Path::new(it).canonicalize().ok());
        keyed.entry(line["process"].to_string()).or_default().extend(files);
    }
    let all = processes(&sandbox.path("trace"));
    // The loader's cache leads only to libraries, and the rest tell how to word a message or of the machine.
    let of_the_system = [
        "/etc/ld.so.cache",
        "/usr/lib/locale",
        "/usr/share/locale",
        "/etc/locale.alias",
        "/proc",
        "/sys",
        "/dev",
    ];
    let mut kinds = BTreeSet::new();
    for (id, keyed) in &keyed {
        let command = &all[id].command;
        let mut missed = &opened_by_programs(&all, id) - keyed;
        missed
            .retain(|file| file.is_file() && !of_the_system.iter().any(|it| file.starts_with(it)));
        // A link's inputs are in its key too, but are the build's own files, which the journal leaves out.
        missed.retain(|file| {
            !file.ends_with("gconv-modules.cache")
                && !command.contains(&format!("/{}\"", file.file_name().unwrap().display()))
        });
        assert!(missed.is_empty(), "{command}\n{missed:#?}");
        // An action that is asked for twice is reused, and starts no program.
        if opened_by_programs(&all, id).is_empty() {
            continue;
        }
        kinds.insert(
            command
                .split("xtask-steps\", \"")
                .nth(1)
                .unwrap()
                .split('"')
                .next()
                .unwrap()
                .to_owned(),
        );
    }
    kinds.into_iter().collect()
}

fn each_shape_opens_only_what_is_in_its_keys(with_driver: fn(WordsProject) -> WordsProject) {
    for (shape, kinds) in [
        (RDC, ["compile", "gpu-link", "hipify"]),
        (DRIVER, ["compile", "hipify", "kernel-compiler"]),
    ] {
        let project = with_driver(WordsProject::with_steps());
        project
            .sandbox
            .replace("repo/src/CMakeLists.txt", "-nogpuinc", "")
            .append("repo/src/init.cc", "#include <hip/hip_runtime.h>\n");
        build(&project, &format!("--ninja {shape}"));
        assert_eq!(all_that_steps_open_is_in_their_keys(&project, "repo/build/release"), kinds);
    }
    let project = with_driver(WordsProject::new("rocfft"));
    // The real helper compiles with libraries that it loads, where the fixture's starts a shell.
    project.sandbox.write("repo/library/src/aot.cpp", "#include <stdio.h>\nint main(int, char** words) { return fclose(fopen(words[2], \"w\")); }");
    project.run("$XTASK build rocfft --source repo --ninja");
    assert_eq!(
        all_that_steps_open_is_in_their_keys(&project, "repo/build/release"),
        ["compile", "kernel-generator"]
    );
}

#[test]
fn strace_sees_no_step_open_a_file_that_is_not_in_its_key() {
    each_shape_opens_only_what_is_in_its_keys(|project| project);
}

#[test]
#[ignore = "needs clang's new offload driver; scripts/test-current.sh runs it"]
fn under_the_new_driver_strace_sees_no_step_open_a_file_that_is_not_in_its_key() {
    each_shape_opens_only_what_is_in_its_keys(WordsProject::with_new_offload_driver);
}
