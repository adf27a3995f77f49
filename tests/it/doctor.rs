use serde_json::Value;

use crate::support::Sandbox;

fn item(sandbox: &Sandbox, prefix: &str, name: &str) -> String {
    let report: Value =
        serde_json::from_str(&sandbox.sh(&format!("{prefix} $XTASK doctor --json"))).unwrap();
    let item =
        report["items"].as_array().unwrap().iter().find(|item| item["name"] == name).unwrap();
    format!("{} {} {}", item["ok"], item["detail"], item["cure"])
}

#[test]
fn it_says_what_is_here_where_that_came_from_and_what_each_command_lacks() {
    let machine = Sandbox::new().with_amd_layout().without(&["cmake", "cmake3"]);
    machine.set_gpus(&["gfx942:xnack-", "gfx1036", "gfx942:xnack-"]);
    let run = machine.bash("HSA_OVERRIDE_GFX_VERSION=9.4.2 $XTASK doctor").succeeds();
    let run = run
        .prints("rocm (from ROCM_PATH)")
        .prints("5.2.3 (from .info/version)")
        .prints("2 x gfx942:xnack-, 1 x gfx1036 (from rocminfo); HSA_OVERRIDE");
    assert!(run.stdout.lines().count() <= 52);
    run.prints("install cmake").prints("needs CMake");
    assert!(
        item(&machine, "ROCM_PATH=/gone", "ROCm")
            .starts_with("false \"ROCM_PATH=/gone is not a directory")
    );
    machine
        .script("../bin/rocm-sdk", "echo \"$PWD/../rocm\"")
        .sh("ln -s $PWD/../bin/rocm-sdk ../without-*/");
    assert!(item(&machine, "ROCM_PATH=", "ROCm").contains("from rocm-sdk"));
}

#[test]
fn it_says_why_there_is_no_gpu() {
    let machine = Sandbox::new().with_amd_layout();
    assert!(item(&machine, "ROCR_VISIBLE_DEVICES=", "GPUs").contains("ROCR_VISIBLE_DEVICES"));
    machine.script(
        "../rocm/bin/rocminfo",
        "printf '\\033[31mUnable to open /dev/kfd read-write: Permission denied\\n'; exit 1",
    );
    assert!(item(&machine, "", "GPUs").contains("usermod"));
}

#[test]
fn it_says_whether_torch_and_fbgemm_fit() {
    let machine = Sandbox::fbgemm();
    for (version, verdict) in [
        ("1.8.0", "true \"fbgemm-gpu-cpu 1.8.0; fits"),
        ("1.9.0", "false \"fbgemm-gpu-cpu 1.9.0 needs torch 2.14"),
    ] {
        machine.sh(&format!(
            "uv pip install -q {}",
            machine.fbgemm_wheel(".", "fbgemm_gpu_cpu", version, "cpu", "")
        ));
        assert!(item(&machine, "", "FBGEMM").starts_with(verdict));
    }
}
