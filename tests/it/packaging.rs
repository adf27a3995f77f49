use crate::support::{PROJECT, Sandbox, tool};

#[test]
fn the_crate_installs_from_its_package_and_from_git_and_builds_from_anywhere() {
    let target = format!("{}/installed", env!("CARGO_TARGET_TMPDIR"));
    let sandbox = Sandbox::new()
        .with_fixture("rccl", "rccl")
        .with("CARGO_TARGET_DIR", &target)
        .with("PROJECT", PROJECT);
    sandbox.sh("mkdir crate && (cd \"$PROJECT\" && cargo package --quiet --locked --allow-dirty --no-verify)
        tar -xzf \"$CARGO_TARGET_DIR\"/package/rocm-xtask-*.crate -C crate --strip-components=1 --touch
        cargo install --quiet --locked --debug --path crate --root from-package");
    sandbox
        .bash("cd / && $OLDPWD/from-package/bin/xtask build rccl --source $OLDPWD/rccl")
        .succeeds();
    assert_eq!(sandbox.device_code("rccl/build/release/librccl.so"), ["gfx90a"]);

    sandbox.sh("cd crate && git init -q && git add . && git commit -qm crate && cd ..
        cargo install --quiet --locked --debug --git file://$PWD/crate --root from-git");
    sandbox.write("rccl/.cargo/config.toml", "[alias]\nxtask = \"rocm-xtask\"\n");
    sandbox
        .bash("PATH=$PWD/from-git/bin:$PATH; cd rccl && cargo xtask build rccl --incremental")
        .succeeds()
        .says("done in");
    assert_eq!(sandbox.sh("ls from-git/bin"), "cargo-rocm-xtask\nxtask");
}

#[test]
fn pre_commit_installs_both_hooks_from_a_git_url() {
    tool("pre-commit");
    let repo = Sandbox::new()
        .with("PROJECT", PROJECT)
        // pre-commit makes a release build, and optimising it would take minutes.
        .with("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
        .with("CARGO_PROFILE_RELEASE_LTO", "off")
        .with("CARGO_TARGET_DIR", format!("{}/hooks", env!("CARGO_TARGET_TMPDIR")));
    repo.sh(
        "mkdir ../hooks; cd ../hooks; cp -r \"$PROJECT\"/{Cargo.*,xtask,.pre-commit-hooks.yaml} .
        git init -q; git add .; git commit -qm hooks",
    );
    let (url, revision) = (repo.top.join("hooks"), repo.sh("git -C ../hooks rev-parse HEAD"));
    let hooks = "  - id: rocm-headers\n  - id: rocm-headers-fix\n    args: [--min-rocm, '5.6']\n";
    let entry = format!("- repo: file://{}\n  rev: {revision}\n  hooks:\n{hooks}", url.display());
    let config = format!("default_language_version: {{rust: system}}\nrepos:\n{entry}");
    repo.write(".pre-commit-config.yaml", config);
    repo.write("kernel.hip", "#include <hipblas.h>\n")
        .write("OTHER.CU", "#include <rocm_version.h>\n")
        .sh("git init -q; git add .; pre-commit install");
    repo.bash("git commit -m first")
        .exits(1)
        .says("kernel.hip:1: error")
        .says("files were modified by this hook");
    assert!(repo.read("OTHER.CU").contains("__has_include"));
    repo.bash("git commit -am first").succeeds().says("Passed");
    repo.sh("pre-commit validate-config \"$PROJECT/.pre-commit-config.yaml\"");
}
