//! Each failure is produced for real, and must show both the tool's own error and the cure.

use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

const SOURCE: &str = "src/all_reduce.cpp";

#[track_caller]
fn explains(rccl: &Sandbox, line: &str, error: &str, cure: &str) {
    let run = rccl.bash(line);
    assert_ne!(run.code, 0);
    let ending =
        run.stderr.rsplit_once("==> summary").unwrap_or_else(|| panic!("{}", run.output())).1;
    let (problem, help) =
        ending.split_once("\nhelp: ").unwrap_or_else(|| panic!("no hint in:\n{}", run.output()));
    assert!(problem.contains(error) && help.contains(cure), "{ending}");
}

fn rccl() -> Sandbox {
    Sandbox::rccl().with_amd_layout()
}

#[test]
fn a_compiler_that_runs_out_of_memory_or_is_killed() {
    let rccl = checkout_that_runs("ulimit -v 100000; c++ -fsyntax-only huge.cpp");
    rccl.write(
        "huge.cpp",
        "#define TWICE(x) x x\n".to_owned() + &"TWICE(".repeat(40) + ";" + &")".repeat(40),
    );
    explains(&rccl, "$XTASK build rccl", "memory", "lower -j");
    // As the kernel does it.
    rccl.script(
        "work.sh",
        "cd $(dirname $0); c++ -wrapper timeout,--signal=KILL,0.3 -fsyntax-only huge.cpp",
    );
    explains(&rccl, "$XTASK build rccl", "Killed", "lower -j");
}

#[test]
fn a_full_disk() {
    let rccl = rccl().with_small_disk("build", "2m");
    rccl.append(SOURCE, "char ballast[4000000] = {1};");
    explains(
        &rccl,
        "on_small_disk '$XTASK build rccl --no-compiler-cache'",
        "No space left on device",
        "the disk is full",
    );
}

#[test]
fn a_moved_header() {
    let rccl = rccl();
    rccl.write(SOURCE, "#include <hipblas.h>");
    explains(
        &rccl,
        "$XTASK build rccl",
        "'hipblas.h' file not found",
        "hipblas/hipblas.h; `cargo xtask check headers --fix`",
    );
    explains(
        &checkout_that_runs("echo '#include <rocm-core/rocm_version.h>' | cc -nostdinc -I. -E -"),
        "$XTASK build rccl",
        "No such file",
        "--min-rocm",
    );
}

#[test]
fn a_gpu_that_the_compiler_does_not_know_or_the_checkout_drops() {
    let rccl = rccl();
    explains(
        &rccl,
        "$XTASK build rccl --amdgpu_targets gfx1499",
        "gfx1499",
        "does not know the GPU target gfx1499",
    );
    for generator in ["", "--ninja"] {
        let run = rccl.xtask(&format!("build rccl {generator} --amdgpu_targets gfx90a,gfx942 --cmake-options -DUNSUPPORTED_GPUS=gfx942"));
        run.succeeds().says("dropped the GPU target gfx942,");
    }
}

#[test]
fn a_missing_device_library_or_package_or_an_old_cmake() {
    let rccl = rccl();
    explains(
        &rccl,
        "CXXFLAGS=--rocm-device-lib-path=/none $XTASK build rccl",
        "cannot find ROCm device library",
        "rocm-device-libs",
    );
    rccl.append("CMakeLists.txt", "find_package(rocnothing REQUIRED)");
    explains(&rccl, "$XTASK build rccl", "Findrocnothing.cmake", "ROCm's package rocnothing");
    rccl.replace("CMakeLists.txt", "VERSION 3.16", "VERSION 99.1");
    explains(&rccl, "$XTASK build rccl", "or higher is required", "'cmake>=99.1'");
}

#[test]
fn a_misspelt_option_gets_the_nearest_one() {
    rccl()
        .xtask("build rccl --cmake-options -DDUMP_AMS=ON")
        .succeeds()
        .says("never read the option DUMP_AMS; did you mean DUMP_ASM?");
}

/// The message is the runtime's, from a stand-in: there is no such device here.
#[test]
fn no_permission_on_the_gpu() {
    let rccl = checkout_that_runs("true");
    rccl.script(
        "build/release/test/rccl-UnitTests",
        "echo 'Unable to open /dev/kfd read-write: Permission denied'; exit 1",
    );
    explains(&rccl, "$XTASK build rccl -r", "/dev/kfd read-write", "usermod");
}
