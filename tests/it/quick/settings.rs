//! `xtask.toml`.

use crate::quick::headers::places;
use crate::support::{PROJECT, Sandbox};

fn documented() -> String {
    let page = std::fs::read_to_string(format!("{PROJECT}/docs/settings.md")).unwrap();
    page.split("```")
        .find_map(|block| block.strip_prefix("toml\n"))
        .unwrap()
        .replace("gfx942", "gfx908")
}

#[test]
fn the_documented_file_builds_and_the_command_line_wins() {
    let rccl = Sandbox::rccl();
    rccl.write("xtask.toml", documented()).sh("git init -q");
    rccl.xtask("quick -j 1")
        .succeeds()
        .says("quick is: build rccl --debug-fast --incremental")
        .says("xtask.toml adds: ")
        .says("--amdgpu_targets=gfx908");
    assert!(rccl.has("build/debug/build.ninja"));
    assert_eq!(rccl.device_code("build/debug/librccl.so"), ["gfx908"]);

    let plan =
        |line: &str| rccl.bash(&format!("cd src; $XTASK --dry-run {line} --source ..")).succeeds();
    plan("build rccl --gpu-targets gfx90a").says("adds: --ninja\n").never_says("gfx908");
    plan("build rccl --no-settings").never_says("xtask.toml").never_says("Ninja");
    rccl.xtask("quick --no-settings").refuses("unrecognized subcommand");
    rccl.xtask("quik").refuses("xtask.toml has these aliases: quick");
}

#[test]
fn a_typed_flag_or_a_variable_drops_the_default_that_it_contradicts() {
    let rccl = Sandbox::rccl().with_amd_layout();
    let defaults = "--incremental --amdgpu_targets gfx908 --no-device-linker --reporter json -j3 --cmake-options -DA=1";
    rccl.write("xtask.toml", format!("[defaults]\n'build rccl' = '{defaults}'"));
    rccl.set_gpus(&["gfx90a"]);
    rccl.bash(
        "XTASK_REPORTER=terminal $XTASK build rccl --dry-run --no_clean -l --device-linker -j 2",
    )
    .succeeds()
    .says("xtask.toml adds: --cmake-options=-DA=1\n");
    assert_eq!(rccl.xtask("build rccl --dry-run").succeeds().events("finished").len(), 1);

    rccl.write(
        "a.c",
        "#ifndef A\n#include <rccl.h>\n#endif\n#ifndef B\n#include <hipfft.h>\n#endif",
    );
    rccl.write("xtask.toml", "[defaults]\n'check headers' = ['-DA', '--format', 'sarif']");
    rccl.xtask("check headers a.c --diff -DB").succeeds().says("adds: --define=A\n");
}

#[test]
fn a_typed_flag_wins_over_an_alias_and_a_default_waits_for_the_flag_that_it_needs() {
    let rccl = Sandbox::rccl();
    let file = "[aliases]\nq = 'build rccl --incremental --ninja'\nlint = 'check headers -- a.c'\n\
        cells = 'matrix fbgemm cpu --list'\n\
        [defaults]\n'matrix fbgemm' = '--sbatch=-N1 --python 3.12,3.13'\n'install fbgemm pip' = '--timeout 10'";
    rccl.write("xtask.toml", file).write("a.c", "").write("b.c", "");
    rccl.xtask("--dry-run q --no_clean").succeeds().prints("Ninja");
    rccl.xtask("lint --format json b.c").succeeds().prints("\"files\": 2");
    rccl.xtask("cells test test").succeeds().says("adds: --python=3.12").never_says("sbatch");
    rccl.xtask("matrix fbgemm cpu test test --slurm --source none").says("--sbatch=-N1");
    rccl.xtask("build q").refuses("unrecognized subcommand 'q'");

    // A file that says nothing of headers does not hide the settings above it.
    rccl.write(".rocm-headers", "exclude = sub").write("sub/xtask.toml", "[aliases]");
    rccl.write("sub/a.c", "#include <rccl.h>").xtask("check headers sub/a.c").succeeds();
}

#[test]
fn the_file_is_read_as_people_save_it_and_only_inside_its_checkout() {
    let repo = Sandbox::new();
    let text = "\u{feff}Required_Version = ' >= 0.2 '\r\n[Headers]\r\nMIN_ROCM = 5.6\r\nexclude = 'b.c, c.c'\r\n\
        [aliases]\r\nLint = 'check headers'\r\n[defaults]\r\n'Check  Headers' = []\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in ["a.c", "b.c", "d.c", "inner/e.c"] {
        repo.write(file, "#include <rocm-core/rocm_version.h>");
    }
    repo.write(".rocm-headers", "min-rocm = 6.0\nexclude = d.c").sh("git init -q inner");
    for saved in [text.as_bytes(), &utf16] {
        assert_eq!(places(repo.write("xtask.toml", saved), "a.c b.c d.c"), ["a.c:1 error"]);
        repo.xtask("lint a.c").exits(1).says("xtask.toml sets").says("min-rocm");
    }
    repo.xtask("check headers --no-settings").succeeds();
    repo.bash("cd inner; $XTASK lint").refuses("unrecognized subcommand");
}

#[test]
fn a_mistake_is_refused_with_its_line_and_its_cure() {
    let repo = Sandbox::new();
    for (text, said) in [
        ("\n[default]", ":2: \"default\" is no setting\nhelp: did you mean defaults?"),
        ("newer = 1\nrequired-version = '>=99'", ":2: this checkout needs xtask >=99"),
        ("required-version = 'latest'", ":1: \"latest\" is no range"),
        ("aliases = 1", "start it with the line [aliases]"),
        ("[aliases]\na = [“b”]", ":2: "),
        ("[aliases]\na = true", ":2: \"a\" has no usable value"),
        ("[aliases]\nbuild = ['doctor']", ":2: build is a command"),
        ("[aliases]\na = ['build', 'rcl']", ":2: unrecognized subcommand 'rcl'"),
        ("[aliases]\na = ['a']", ":2: an alias cannot call an alias"),
        ("[aliases]\nrequired-version = '1'", "move it to the top"),
        ("[defaults]\ndoctor = []\nDoctor = []", ":3: \"doctor\" is there twice"),
        ("[defaults]\n'build rccl' = '--prefix /opt/rocm'", "--prefix cannot be a default"),
        ("[defaults]\n'check headers' = '--fix'", "--fix cannot be a default"),
        ("[aliases]\na = []", ":2: this runs no command"),
        ("[defaults]\n'build rcl' = []", "did you mean \"build rccl\"?"),
        ("[defaults]\n'build rocfft' = ['--nnja']", "--ninja"),
        ("[defaults]\n'check headers' = ['src']", ":2: a default must be a flag"),
        ("[defaults]\n'ci hip-tpl' = ['--discard']", "--discard-local-changes cannot be a default"),
        ("[defaults]\n'env create' = ['--install-rocm']", "--install-rocm cannot be a default"),
        ("[defaults]\n'env create' = ['--force']", "--force cannot be a default"),
        ("[defaults]\n'build rccl' = ['-ti']", "--install cannot be a default"),
        ("[defaults]\n'build rccl' = ['--dry-run']", "--dry-run cannot be a default"),
        ("[headers]\n\nmin-rcom = '6.0'", ":3: \"min-rcom\" is no setting; did you mean min-rocm?"),
    ] {
        repo.write("xtask.toml", text).xtask("check headers").refuses(said).says("--no-settings");
        repo.xtask("check headers --no-settings").succeeds();
        repo.xtask("check headers --help").succeeds();
    }
}
