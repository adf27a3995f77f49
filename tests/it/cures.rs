//! The cures for whole classes of failures, and the words of a program that no rule knows.

use crate::diagnosis::{cures, explains};
use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

const BUILD: &str = "$XTASK build rccl";

fn checkout_with(cmake: &str) -> Sandbox {
    let rccl = checkout_that_runs("true").with_amd_layout();
    rccl.append("CMakeLists.txt", cmake);
    rccl
}

#[test]
fn whatever_cmake_or_the_build_did_not_find_is_named() {
    for (cmake, error, cure) in [
        ("find_package(SQLite3 99 MODULE REQUIRED)", "Could NOT find SQLite3", "libsqlite3-dev"),
        ("find_program(P no-such-tool REQUIRED)", "no-such-tool", "that has no-such-tool"),
        ("find_path(P none.h REQUIRED)", "none.h", "that has none.h"),
        ("file(READ /no/include/rocm_smi/a.h text)", "rocm_smi/a.h", "librocm-smi-dev"),
        ("add_custom_target(a ALL no-such-tool)", "no-such-tool", "that has no-such-tool"),
        ("add_custom_target(a ALL no-such-tool > b)", "no-such-tool", "that has no-such-tool"),
        ("add_custom_target(a ALL cc -lnothing)", "-lnothing", "that has nothing"),
        (
            "set(ENV{PKG_CONFIG_LIBDIR} /no)\nfind_package(PkgConfig)\npkg_check_modules(A REQUIRED libdrm)",
            "libdrm",
            "libdrm-dev",
        ),
    ] {
        explains(&checkout_with(cmake), BUILD, error, cure);
    }
}

#[test]
fn no_package_is_blamed_for_the_projects_own_file() {
    for target in ["./gone.sh", "true DEPENDS ${CMAKE_SOURCE_DIR}/gone.txt"] {
        let rccl = checkout_with(&format!("add_custom_target(a ALL {target})"));
        let run = rccl.xtask("build rccl --ninja").says("gone.").never_says("install the package");
        assert_ne!(run.code, 0);
    }
}

#[test]
fn the_build_and_doctor_name_the_option_that_avoids_a_package() {
    const OPTION: &str = "--cmake-options -DRCCL_ROCPROFILER_REGISTER=OFF";
    let rccl = checkout_with(
        "option(RCCL_ROCPROFILER_REGISTER \"\" ON)\n\
         if(RCCL_ROCPROFILER_REGISTER)\nfind_package(rocprofiler-register REQUIRED)\nendif()",
    );
    let run = explains(&rccl, BUILD, "rocprofiler-register", OPTION);
    let cure = run.stderr.lines().find(|line| line.starts_with("help: ")).unwrap();
    rccl.xtask("doctor").prints(cure);
    rccl.xtask(&format!("build rccl {OPTION}")).succeeds();
}

#[test]
fn a_path_that_an_installed_package_names_and_lacks() {
    let library = "enable_language(C)\nadd_library(a SHARED a.c)\nadd_library(b SHARED IMPORTED)\n\
        target_link_libraries(a b)\nset_target_properties(b PROPERTIES IMPORTED_LOCATION /gone/b.so)\n";
    let with_headers = format!("{library}target_include_directories(b INTERFACE /gone/include)");
    for (cmake, path) in [(library, "/gone/b.so"), (&with_headers, "/gone/include")] {
        let rccl = checkout_with(cmake);
        for generator in ["", "--ninja"] {
            let line = format!("{BUILD} {generator}");
            explains(rccl.write("a.c", ""), &line, path, &format!("names {path}, which is not"));
        }
    }
}

#[test]
fn the_loaders_line_is_the_cause_when_the_linker_cannot_start() {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.write("gone.c", "void gone(void) {}")
        .write("ld.c", "void gone(void); int main() { gone(); }");
    rccl.sh("cc -shared -fPIC gone.c -o libgone.so; cc ld.c -L. -lgone -o ld.odd; rm libgone.so");
    let option = "target_link_options(rccl PRIVATE --ld-path=${CMAKE_SOURCE_DIR}/ld.odd)";
    rccl.append("CMakeLists.txt", option);
    explains(&rccl, BUILD, "shared libraries: libgone.so", "cannot start without libgone.so");
}

#[test]
fn a_flag_from_the_users_variables_that_the_gpu_compile_rejects() {
    let rccl = Sandbox::rccl().with_amd_layout();
    let line = format!("CXXFLAGS='-O1 -Wno-such -mno-such-thing' {BUILD}");
    explains(&rccl, &line, "no-such-thing", "CXXFLAGS has -mno-such-thing");
}

#[test]
fn a_host_compiler_that_is_given_gpu_flags() {
    let rccl = checkout_that_runs("${CXX:-true} --offload-arch=gfx90a -x c++ -E /dev/null");
    cures(&rccl.with("CXX", "g++"), BUILD, "--offload-arch", "unset CXX");
}

#[test]
fn a_library_whose_parts_lie_too_far_apart() {
    let rccl = checkout_that_runs("cc -shared -fPIC far.c -Wl,--section-start=.far=0x100000000");
    let code =
        "__attribute__((section(\".far\"))) static volatile int a = 1; int f() { return a; }";
    explains(rccl.write("far.c", code), BUILD, "relocation truncated", "fewer GPU targets");
}

/// The two messages come from stand-ins, since Debian's HIP and the fixture's helper do not print them.
#[test]
fn hip_is_told_its_platform_and_an_empty_kernel_cache_is_turned_off() {
    let rccl = checkout_with(
        "if(NOT \"$ENV{HIP_PLATFORM}\" STREQUAL amd)\nmessage(FATAL_ERROR \"Unexpected HIP_PLATFORM\")\nendif()",
    );
    rccl.xtask("build rccl").succeeds();
    cures(&rccl.with("HIP_PLATFORM", "hcc"), BUILD, "Unexpected", "HIP_PLATFORM=amd");
    let rccl = checkout_that_runs("echo Usage: rocfft_aot_helper; exit 1");
    explains(&rccl, BUILD, "rocfft_aot_helper", "ROCFFT_KERNEL_CACHE_ENABLE=OFF");
}

#[test]
fn an_error_in_rocms_headers_shows_the_users_line() {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.write("src/all_reduce.cpp", "#define hipSuccess 1\n\n#include <hip/hip_runtime.h>\n");
    let run = rccl.xtask("build rccl --ninja").exits(1);
    let ending = run.stderr.rsplit_once("==> summary").unwrap().1;
    assert!(ending.contains("/include/hip/") && ending.contains("all_reduce.cpp:"), "{ending}");
}

#[test]
fn a_probe_that_fails_is_quoted_and_leads_to_no_guess() {
    let rccl = checkout_that_runs("true").with_amd_layout();
    rccl.script("../rocm/bin/rocminfo", "echo 'a reason of its own' >&2; exit 1");
    rccl.script("../bin/ninja", "echo 'too tired' >&2; exit 1");
    rccl.xtask("doctor").prints("rocminfo says \"a reason of its own\"").prints("too tired");
    rccl.script("../bin/rocm-sdk", "echo 'only the core is here' >&2; exit 1");
    let rccl = rccl.with("ROCM_PATH", "");
    rccl.xtask("build rccl").refuses("only the core is here").says("rocm[devel]");
    rccl.xtask("doctor").prints("only the core is here").prints("rocm[devel]");
}

#[test]
fn rocffts_clients_are_refused_without_hiprand_before_the_tree_is_deleted() {
    let rocfft = Sandbox::new().with_fixture("rocfft", ".").with_amd_layout();
    rocfft.write("clients/bench/CMakeLists.txt", "find_package(hiprand REQUIRED)");
    let row = |command: &str| rocfft.sh(&format!("$XTASK doctor | grep '^{command} '"));
    rocfft
        .write("build/release/kept", "")
        .xtask("build rocfft --clients")
        .refuses("libhiprand-dev");
    assert!(rocfft.has("build/release/kept") && row("perf-compare").contains("hipRAND"));
    assert!(row("build rocfft --clients").ends_with("needs hipRAND"));
    rocfft.write("../rocm/lib/cmake/hiprand/hiprand-config.cmake", "");
    assert!(row("build rocfft --clients").ends_with("ready"));
    rocfft.xtask("build rocfft --clients --dry-run").succeeds();
}
