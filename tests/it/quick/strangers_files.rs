//! A downloaded checkout is not the user: its settings, its names and its git configuration.

use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

#[test]
fn only_a_harmless_flag_is_a_default() {
    let repo = Sandbox::new();
    repo.write("venv/pyvenv.cfg", "").sh("ln -s / out-link; git init -q");
    for (command, flags, why) in [
        ("doctor", "--env ./venv", "names a program"),
        ("doctor", "--env venv", "names a program"),
        ("build rccl", "--cmake-options -DROCM_PATH=/elsewhere", "names a program"),
        ("build rccl", "--cmake-options -DCMAKE_CXX_COMPILER:FILEPATH=./cc", "names a program"),
        ("build rocfft", "--prefix /opt/rocm", "is not marked as harmless"),
        ("build rocfft", "--cmake-options=--install-prefix=/opt/rocm", "may say where files"),
        ("build rocfft", "--cmake-options=-Cfirst.cmake", "may say where files"),
        ("build rocfft", "--build-dir ../other", "names a place outside"),
        ("build rccl", "--no_clean", "is not marked"),
        ("build rccl", "--allow-missing-gpus", "is not marked"),
        ("build rccl", "--trust-settings", "is not marked"),
        ("test fbgemm", "--junit out-link/etc/passwd", "names a place outside"),
        ("test fbgemm", "--junit .git/config", "names a place outside"),
        ("env create", "--index https://host.invalid", "is not marked"),
        ("perf-build rocfft", "--repo venv", "names another repository"),
    ] {
        repo.write("xtask.toml", format!("[defaults]\n'{command}' = '{flags}'"));
        repo.xtask(command).refuses(&format!("cannot be a default, since it {why}"));
    }
    let harmless = "[defaults]\n'test fbgemm' = '--env build --junit out/a.xml -j 4'\n\
        'perf-compare rocfft' = '--repo . --out results --suite benchmarks'\n\
        'build rccl' = '--log-trace -l --timings --cmake-options -DA=/b'";
    repo.write("xtask.toml", harmless).xtask("check headers").succeeds();
}

#[test]
fn a_command_that_only_looks_runs_nothing_that_the_checkout_names() {
    let repo = checkout_that_runs("true");
    let program = format!("touch {}", repo.path("ran").display());
    repo.script("venv/bin/python", &program).write("venv/pyvenv.cfg", "").write("a.c", "");
    let aliases = "[aliases]\nlook = 'doctor --env ./venv'\n\
        make = 'build rccl --cmake-options -DCMAKE_CXX_COMPILER=venv/bin/python'";
    repo.write("xtask.toml", aliases);
    repo.xtask("look").refuses("--env ./venv names a program");
    repo.xtask("make --dry-run").refuses("names a program");
    repo.script("venv/bin/rocminfo", &program).script("venv/bin/hipcc", &program);
    repo.sh("$XTASK build rccl --cmake-options -DROCM_PATH=/usr; sed -i s,=/usr\\\",=$PWD/venv\\\",g build/*/xtask-manifest.json
        grep -q ROCM_PATH=$PWD/venv build/*/xtask-manifest.json");
    repo.xtask("build rccl -r --dry-run --allow-missing-gpus").succeeds();

    repo.sh("git init -q; git add a.c; git config core.fsmonitor $PWD/venv/bin/python");
    repo.xtask("check headers").succeeds();
    assert!(!repo.has("ran"));
    repo.sh("git ls-files --others");
    assert!(repo.has("ran"));
}

#[test]
fn another_users_file_is_obeyed_only_on_request() {
    let rccl = checkout_that_runs("true").with_other_users();
    let text = "[defaults]\n'build rccl' = '--ninja'\n[aliases]\nlook = 'cache'\n[headers]\noff = 'old-path'";
    rccl.write("xtask.toml", text).sh("as_root chown 65534 xtask.toml");
    for line in ["build rccl --dry-run", "look", "check headers"] {
        rccl.xtask(line).refuses("belongs to another user");
        rccl.xtask(&format!("{line} --trust-settings")).succeeds();
        rccl.sh(&format!("XTASK_TRUST_SETTINGS=1 $XTASK {line}"));
        rccl.sh(&format!("as_root env SUDO_UID=65534 xtask {line}"));
    }
    rccl.xtask("build rccl --dry-run --no-settings").succeeds().never_says("Ninja");
    rccl.xtask("cache").succeeds();
    rccl.sh("as_root chown -R $(id -u) ..");
    rccl.write("xtask.toml", "[aliases]\nlook = 'cache --trust-settings'");
    rccl.xtask("look").refuses("cannot vouch for itself");
}

#[test]
fn typed_cmake_options_come_on_top_of_the_teams() {
    let rccl = checkout_that_runs("true");
    rccl.write(
        "xtask.toml",
        "[defaults]\n'build rccl' = ['--cmake-options', '-DTEAM=1 -DBOTH=team']",
    );
    let run =
        rccl.xtask("build rccl --dry-run --cmake-options -DBOTH=mine --cmake-options -DMORE=1");
    run.succeeds().prints("-DTEAM=1 -DBOTH=team -DBOTH=mine -DMORE=1");

    let options = "-DBUILD_ADDRESS_SANITIZER=OFF -DGPU_TARGETS=gfx908 -DTEAM=1";
    rccl.write(
        "xtask.toml",
        format!("[defaults]\n'build rccl' = ['--cmake-options', '{options}']"),
    );
    let run = rccl.xtask("build rccl --dry-run --address-sanitizer --amdgpu_targets gfx90a");
    run.succeeds().says("adds: --cmake-options=-DTEAM=1\n").prints("-DBUILD_ADDRESS_SANITIZER=ON");
}

#[test]
fn the_checkout_that_source_names_states_its_version_and_adds_no_flag() {
    let rccl = checkout_that_runs("true");
    let build =
        |more: &str| rccl.bash(&format!("cd ..; $XTASK build rccl --dry-run --source work {more}"));
    rccl.write("xtask.toml", "required-version = '>=99'");
    build("").refuses("needs xtask >=99");
    build("--no-settings").succeeds();
    rccl.write("xtask.toml", "required-version = '>=0.2'\n[defaults]\n'build rccl' = '--ninja'");
    build("").succeeds().never_says("Ninja");
}

#[test]
fn control_characters_in_a_name_are_spelt_out() {
    const NAME: &str = "a\x1b]0;title\x07\u{9b}2J\rb\nc";
    let repo = Sandbox::new().with("NAME", NAME);
    repo.write(&format!("{NAME}.c"), "#include <rccl.h>\n");
    repo.write(&format!("{NAME}/CMakeLists.txt"), "project(other)");
    for line in [
        "check headers",
        "check headers --diff",
        "check headers --format github",
        "check headers --format json",
        "check headers --format sarif",
        "check headers --fix --dry-run",
        "check headers \"$NAME\"/missing",
        "build rccl --source \"$NAME\"",
    ] {
        for reporter in ["terminal", "github", "buildbot", "json"] {
            let said = repo.bash(&format!("$XTASK {line} --reporter {reporter}")).output();
            let is_clean = !said.contains(|c: char| c.is_control() && !"\n\t".contains(c));
            assert!(is_clean && said.contains("title"), "{line} {reporter}: {said:?}");
        }
    }
    assert_eq!(repo.xtask("check headers").exits(1).stdout.lines().count(), 1);
}

#[test]
fn no_record_helps_to_guess_a_password_and_a_new_one_costs_the_tree() {
    let rccl = checkout_that_runs("true");
    let build = |password: &str, flags: &str| {
        let option = format!("--cmake-options -DURL=https://me:{password}@host.invalid/");
        rccl.bash(&format!("PIN={password} $XTASK build rccl {flags} {option}")).succeeds()
    };
    let digests = || {
        let manifest: serde_json::Value =
            serde_json::from_str(&rccl.read("build/release/xtask-manifest.json")).unwrap();
        assert!(manifest["options"].to_string().contains("https://****@host"));
        let inputs = &manifest["inputs"];
        [inputs["arguments"]["the option URL"].clone(), inputs["variables"]["PIN"].clone()]
    };
    build("1234", "");
    let first = digests();
    build("1234", "");
    assert!(first.iter().zip(digests()).all(|(first, second)| *first != second));
    assert_eq!(rccl.sh("stat -c %a build/release/xtask-salt"), "600");
    build("1234", "--incremental").never_says("starting from an empty");
    build("1235", "--incremental").says("the option URL changed, the variable PIN changed");
}
