//! `--explain` names the file, flag or program that kept each step from being reused.

use crate::support::Sandbox;

fn causes(rccl: &Sandbox, variables: &str, flags: &str) -> Vec<String> {
    let run =
        rccl.bash(&format!("{variables} $XTASK build rccl --ninja --explain {flags}")).succeeds();
    let lines = run.stderr.lines().filter_map(|line| line.strip_prefix("  not reused:"));
    lines.map(|line| line.trim().replace(rccl.top.to_str().unwrap(), "TOP")).collect()
}

#[test]
fn each_cause_is_one_line_and_names_the_real_file() {
    let rccl = Sandbox::new().with_fixture("rccl-steps", ".").with_amd_layout();
    let linked = "-DENABLE_DEVICE_LINKER=OFF";
    let first = causes(&rccl, "", linked);
    assert!(matches!(&first[..], [line] if line.starts_with("it has not been built")), "{first:?}");
    assert_eq!(causes(&rccl, "", linked), [""; 0]);

    rccl.append("src/device/primitives.h", "static DEVICE int more;").replace(
        "src/init.cc",
        "-0",
        "-1",
    );
    assert_eq!(
        causes(&rccl, "", linked),
        [
            "src/device/primitives.h changed, for 3 steps: gather.cc, primitives.h, reduce.cc",
            "src/init.cc changed, for 2 steps: init.cc",
            "the code that it links changed, for 1 step: GPU link",
        ]
    );
    assert_eq!(
        causes(&rccl, "", &format!("{linked} -DCMAKE_CXX_FLAGS_RELEASE='-O2 -DNDEBUG'"))[0],
        "the flag -O2 is new, the flag -O3 is gone, for 4 steps: gather.cc, init.cc, plain.cpp, reduce.cc"
    );
    rccl.xtask("build rccl --explain --no-compiler-cache").refuses("--explain");
}

#[test]
fn a_program_or_a_variable_is_a_cause_also_for_a_kernel_drivers_compiles() {
    let rccl = Sandbox::new().with_fixture("rccl-steps", ".").with_amd_layout();
    let targets = "--gpu-targets gfx906,gfx90a";
    rccl.sh("cp $(readlink -f $(command -v hipify-perl)) ../bin");
    rccl.xtask(&format!("build rccl --ninja {targets}")).succeeds();

    rccl.append("../bin/hipify-perl", "\n");
    let said = causes(&rccl, "", targets);
    assert!(
        matches!(&said[..], [line] if line.starts_with("TOP/bin/hipify-perl changed, for 5 steps")),
        "{said:?}"
    );
    let said = causes(&rccl, "SOURCE_DATE_EPOCH=1", targets);
    assert!(
        matches!(&said[..], [line] if line.starts_with("the variable SOURCE_DATE_EPOCH=1 is new, ") && line.contains("gather.cc")),
        "{said:?}"
    );
}
