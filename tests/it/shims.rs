//! Using the tool on a machine that has no Rust.

use crate::support::{PROJECT, Sandbox, tool};

fn with_no_rust() -> Sandbox {
    let sandbox = Sandbox::new().without(&["cargo", "xtask"]).with("PROJECT", PROJECT);
    let path = format!("{}:{}", sandbox.top.join("bin").display(), sandbox.sh("echo $PATH"));
    sandbox.with("PATH", path)
}

#[test]
fn each_shim_takes_the_installed_tool_or_says_how_to_get_one() {
    let sandbox = with_no_rust();
    let script = "from perflib.build import build_rocfft\nimport sys\nbuild_rocfft(sys.argv[1])";
    sandbox
        .write("perf/rocfft-perf", script)
        .write("perf/perflib/__init__.py", "")
        .write("perf/perflib/build.py", "1 / 0");
    let shims = [
        ("install.sh -l", "build rccl -l"),
        ("hip-tpl.py --clean", "ci hip-tpl --clean"),
        ("rocfft_perf.py perf/rocfft-perf abc", "perf-build rocfft -- abc"),
    ];
    let run = |shim: &str| sandbox.bash(&format!("unset XTASK; \"$PROJECT\"/scripts/{shim}"));
    for (shim, _) in shims {
        assert_ne!(run(shim).says("set XTASK").code, 0);
    }
    sandbox.script("../bin/xtask", "echo called with \"$@\"");
    for (shim, words) in shims {
        run(shim).succeeds().prints(&format!("called with {words}\n"));
    }
    assert_eq!(sandbox.sh("find perf -type f | wc -l"), "3");
}

#[test]
fn hints_name_the_tool_as_it_was_called() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir none; touch none/a; ln -s $XTASK rx; ln -s $XTASK cargo-rocm-xtask");
    for (call, name) in [
        ("$XTASK", "xtask"),
        ("./rx", "rx"),
        ("./cargo-rocm-xtask", "cargo xtask"),
        ("CARGO_PKG_NAME=rocm-xtask $XTASK", "cargo xtask"),
    ] {
        sandbox.bash(&format!("{call} env remove ./none")).refuses(&format!("`{name} env list`"));
        sandbox.bash(&format!("{call} doctor --help")).prints(&format!("\n  {name} doctor\n"));
    }
}

#[test]
fn pre_commit_runs_the_hooks_that_compile_nothing() {
    tool("pre-commit");
    let repo = with_no_rust();
    repo.sh("ln -s $XTASK ../bin/xtask; mkdir ../hooks; cd ../hooks; cp \"$PROJECT\"/.pre-commit-hooks.yaml .
        git init -q; git add .; git commit -qm hooks");
    let hooks = "  - id: rocm-headers-installed\n  - id: rocm-headers-fix-installed\n";
    let revision = repo.sh("git -C ../hooks rev-parse HEAD");
    repo.write(
        ".pre-commit-config.yaml",
        format!("repos:\n- repo: ../hooks\n  rev: {revision}\n  hooks:\n{hooks}"),
    );
    repo.write("kernel.hip", "#include <hipblas.h>\n").write("Makefile", "A = /opt/rocm/hip/lib\n");
    repo.sh("git init -q; git add .; pre-commit install");
    repo.bash("git commit -m first")
        .exits(1)
        .says("kernel.hip:1: error")
        .says("Makefile:1: warning");
    repo.bash("git commit -am first").succeeds().says("Passed");
}

#[test]
fn the_actions_steps_install_the_archive_and_name_the_cache() {
    let sandbox =
        Sandbox::new().with("GITHUB_ACTION_PATH", format!("{PROJECT}/.github/actions/setup"));
    let action =
        std::fs::read_to_string(format!("{PROJECT}/.github/actions/setup/action.yml")).unwrap();
    let script = |step: &str| {
        step.lines().take_while(|line| line.starts_with("        ")).collect::<Vec<_>>().join("\n")
    };
    let steps: Vec<String> = action.split("run: |\n").skip(1).map(script).collect();
    sandbox.script("release/xtask", "echo installed").sh("tar czf 'a b.tar.gz' release");
    let run = |checksum: &str| {
        let runner = "RUNNER_TEMP=$PWD/temp GITHUB_PATH=path GITHUB_ENV=variables FAMILY=ours/ ARCHIVE='a b.tar.gz'";
        sandbox.bash(&format!("set -e; {runner} SHA256={checksum}\n{}", steps.join("\n")))
    };
    run(&"0".repeat(64)).refuses("has the checksum");
    assert!(!sandbox.has("temp"));
    run("$(sha256sum < 'a b.tar.gz')").succeeds();
    assert_eq!(sandbox.sh("$(cat path)/xtask"), "installed");
    let variables = sandbox.read("variables");
    let path = format!("\nXTASK_CACHE_PATH={}/cache/rocm-xtask/steps\n", sandbox.top.display());
    assert!(variables.starts_with("XTASK_CACHE_KEY=ours/") && variables.ends_with(&path));
}
