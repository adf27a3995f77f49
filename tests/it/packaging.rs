use crate::support::{PROJECT, Sandbox};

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
