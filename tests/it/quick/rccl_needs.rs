//! What a checkout will miss is listed at once, refused before anything is deleted, and cured by the cure.

use crate::support::Sandbox;

const LIBRARY: &str = "build/release/librccl.so";

/// A checkout that needs what RCCL of late 2024 needs, on a ROCm like a distribution's.
fn demanding() -> Sandbox {
    let rccl = Sandbox::rccl().with_amd_layout().without(&["hipify-perl"]);
    rccl.append(
        "CMakeLists.txt",
        "file(READ ${ROCM_PATH}/.info/version release)\nfind_program(hipify-perl_executable hipify-perl REQUIRED)\n\
         target_compile_options(rccl PRIVATE -parallel-jobs=12)\n",
    );
    rccl.write("src/include/hip_rocm_version_info.h", "#include <rocm-core/rocm_version.h>\n")
        .append("src/all_reduce.cpp", "#include \"include/hip_rocm_version_info.h\"\n")
        .write(".gitmodules", "[submodule \"json\"]\r\n\tpath = ext-src/json\r\n")
        .write(
            "../rocm/include/rocm_version.h",
            "#define ROCM_VERSION_MAJOR 6\n#define ROCM_VERSION_MINOR 4\n",
        )
        .sh("rm ../rocm/.info/version; mkdir -p ext-src/json");
    rccl
}

/// CMake finds a hipify-perl in /usr/bin whatever the PATH says.
fn missing_hipify() -> &'static str {
    if std::path::Path::new("/usr/bin/hipify-perl").exists() { "" } else { "hipify-perl, " }
}

#[test]
fn doctor_lists_all_that_the_checkout_will_miss() {
    let run = demanding().without(&["make"]).xtask("doctor").succeeds();
    let readiness = run.stdout.lines().find(|line| line.starts_with("build rccl  ")).unwrap();
    assert!(
        readiness.ends_with(&format!(
            "needs Make, version file, version header, {}submodules, AMD's clang",
            missing_hipify()
        )),
        "{readiness}"
    );
    run.prints("git clone --recurse-submodules");
}

#[test]
fn a_build_refuses_the_certain_ones_together_and_their_cures_cure() {
    let rccl = demanding();
    rccl.write(LIBRARY, "an hour's work");
    let run = rccl.xtask("build rccl").refuses(&format!(
        "not here: version file, version header, {}AMD's clang\n",
        missing_hipify()
    ));
    assert_eq!(rccl.read(LIBRARY), "an hour's work");

    rccl.script("../rocm/bin/hipify-perl", "true");
    let commands = run.commands_offered();
    assert_eq!(commands.len(), 3, "{commands:?}");
    rccl.bash(&format!("{}; $XTASK build rccl", commands.join("; "))).succeeds();
    assert_eq!(rccl.device_code(LIBRARY), ["gfx90a"]);
}

#[test]
fn what_the_user_supplies_another_way_is_not_missed() {
    let rccl = demanding();
    rccl.write("elsewhere/rocm-core/rocm_version.h", "")
        .append("CMakeLists.txt", "set(EXPLICIT_ROCM_VERSION \"\" CACHE STRING \"\")");
    rccl.replace("CMakeLists.txt", "-parallel-jobs=12", "-O1");
    let build = "CPATH=$PWD/elsewhere $XTASK build rccl --dry-run --cmake-options '-Dhipify-perl_executable=/bin/true";
    rccl.bash(&format!("{build}'")).refuses("add `--cmake-options -DEXPLICIT_ROCM_VERSION=6.4.0");
    rccl.bash(&format!("{build} -DEXPLICIT_ROCM_VERSION=6.4.0'")).succeeds();
}
