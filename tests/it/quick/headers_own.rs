//! What `check headers` leaves alone because it is the project's, and what the project can tell it.

use crate::quick::headers::places;
use crate::support::Sandbox;

const NONE: [&str; 0] = [];

#[test]
fn a_generated_header_is_the_projects_and_only_a_flag_rewrites_a_doubtful_include() {
    let repo = Sandbox::new();
    let script = "GENERATE_EXPORT_HEADER(rocfft EXPORT_FILE_NAME ${B}/include/rocfft/rocfft-export.h)\n\
        configure_file(version.in \"${B}/include/rocfft-version.h\")\n\
        configure_file(${ROCM_PATH}/include/hipfft.h copy.h)";
    repo.write("library/src/CMakeLists.txt", script)
        .write("library/include/rocfft.h", "#include \"rocfft-export.h\"")
        .write("library/src/a.cpp", "#include <rocfft-version.h>\n#include <hipfft.h>")
        .write("samples/b.cpp", "#include \"rocfft-export.h\"")
        .write("runtime/inc/hsa.h", "")
        .write("tools/c.cpp", "#include <hsa.h>");
    assert_eq!(places(&repo, ""), ["library/src/a.cpp:2 error", "samples/b.cpp:1 warning"]);
    repo.xtask("check headers --fix").succeeds().says("--unsafe-fixes shows likely changes for 1");
    assert_eq!(repo.read("samples/b.cpp"), "#include \"rocfft-export.h\"");
    repo.xtask("check headers --unsafe-fixes").refuses("add --diff");
    repo.xtask("check headers --diff --unsafe-fixes")
        .succeeds()
        .prints("+#include \"rocfft/rocfft-export.h\"");
    repo.xtask("check headers --fix --unsafe-fixes").succeeds().says("0 warnings");
    assert_eq!(repo.read("library/include/rocfft.h"), "#include \"rocfft-export.h\"");
}

#[test]
fn what_a_build_file_makes_or_defines_is_the_projects() {
    let repo = Sandbox::new();
    let script = "generate_export_header(a EXPORT_FILE_NAME ${B}/${PROJECT_NAME}-export.h)\n\
        add_definitions(-D__AMDGCN_WAVEFRONT_SIZE=64)";
    repo.write("CMakeLists.txt", script).write("Makefile", "$(OUT)/rccl.h: nccl.h.in\n");
    repo.write(
        "a.hip",
        "#include <rocfft-export.h>\n#include <rccl.h>\nf(__AMDGCN_WAVEFRONT_SIZE);",
    );
    assert_eq!(places(&repo, ""), ["a.hip:1 warning"]);
}

#[test]
fn a_name_that_another_file_declares_is_the_projects() {
    let repo = Sandbox::new();
    let uses = "hipblasDatatype_t a;\nrocprim::warp_size();\nf()->gcnArch;\n#ifdef __HIP_PLATFORM_HCC__\n#endif";
    repo.write("a.hip", uses)
        .write(".rocm-headers", "exclude = vendor/")
        .write("b.c", "int warp_size;");
    assert_eq!(
        places(&repo, "a.hip"),
        ["a.hip:1 error", "a.hip:2 error", "a.hip:3 warning", "a.hip:4 error"]
    );
    repo.write("vendor/stub.h", "typedef enum { A } hipblasDatatype_t; struct P { int gcnArch; };")
        .write("vendor/rocprim/rocprim.hpp", "")
        .write("Makefile", "FLAGS = -D__HIP_PLATFORM_HCC__ -D__HIP_PLATFORM_AMD__");
    for paths in ["", "a.hip"] {
        assert_eq!(places(&repo, paths), ["a.hip:4 warning"]);
    }
}

const NEEDY: &str =
    "#include <hipblas.h>\n#include <rccl.h>\n#ifndef MODERN\nhipblasComplex a;\n#endif\n";

#[test]
fn settings_and_flags_state_what_the_build_gives_and_turn_rules_off_or_down() {
    let repo = Sandbox::new();
    repo.write("src/a.hip", NEEDY).write("deps/net/rccl.h", "");
    assert_eq!(places(&repo, "").len(), 3);
    assert_eq!(places(&repo, "-I /opt/rocm/include/hipblas -Ideps/net -D MODERN"), NONE);
    for (settings, expected) in [
        ("include-dirs = $ROCM_PATH/include/hipblas/, deps/net\r\ndefines = MODERN=1", &NONE[..]),
        ("own-headers = [\"hipblas.h\", 'gen/rccl.h'] # ours\noff = \"removed-name\"", &NONE),
        ("OFF = OLD_PATH, Removed-Name", &NONE),
        (
            "warn = old-path, removed-name",
            &["src/a.hip:1 warning", "src/a.hip:2 warning", "src/a.hip:4 warning"],
        ),
    ] {
        assert_eq!(places(repo.write(".rocm-headers", settings), ""), expected, "{settings}");
    }
    for (settings, said) in [
        ("\noff = old-paths", ":2: \"old-paths\" is no rule"),
        ("min-rcom = 5.6", "did you mean min-rocm?"),
        ("min-rocm: 5.6", "each line is KEY = VALUE"),
        ("# ours\rmin-rocm = 5.6", "with LF or CRLF"),
        ("defines = A-B", "NAME=VALUE"),
        ("defines = -DA", "NAME=VALUE"),
        ("defines = [A, B]", "write a list as"),
        ("exclude = [a, b]", "write a list as"),
        ("exclude = d, \"third party\"", "write a list as"),
        ("exclude = ./a", "drop the dot"),
        ("include-dirs = -Ia", "drop the -I"),
        ("own-headers = <a.h>", "drop the <>"),
    ] {
        repo.write(".rocm-headers", settings).xtask("check headers").refuses(said);
    }
}

#[test]
fn cmakes_compile_commands_give_the_directories_and_macros() {
    let repo = Sandbox::new();
    let script = "cmake_minimum_required(VERSION 3.14)\nproject(p C)\n\
        include_directories(SYSTEM /opt/rocm/include/hipblas \"my deps\")\n\
        add_library(a src/a.c)\nadd_library(b src/b.c)\ntarget_compile_definitions(a PRIVATE MODERN ROCM_VERSION=1)";
    repo.write("CMakeLists.txt", script).write("my deps/rccl.h", "").write(".gitignore", "build");
    repo.write("src/a.c", NEEDY).write("src/b.c", NEEDY).write("src/c.h", NEEDY);
    repo.xtask("check headers --compile-commands build").refuses("CMAKE_EXPORT_COMPILE_COMMANDS");
    repo.write(".rocm-headers", "compile-commands = build");
    repo.xtask("check headers").exits(1).says("going on without build");
    repo.sh("cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON");
    assert_eq!(places(&repo, ""), ["src/b.c:4 error", "src/c.h:4 error"]);
    repo.write("build/compile_commands.json", "[{")
        .xtask("check headers")
        .refuses("no list of compile commands");
}

#[test]
fn a_named_path_that_is_not_checked_gets_its_reason_and_build_files_are_checked() {
    let repo = Sandbox::new();
    repo.write(".rocm-headers", "exclude = a.c").write("a.c", "").write("docs/b.pyx", "");
    repo.write("GNUmakefile", "A = -I$(ROCM_PATH)/hip/include");
    repo.write("setup.py", "a = os.path.join(ROCM_HOME, 'rocblas', 'lib')");
    repo.xtask("check headers a.c docs/b.pyx docs GNUmakefile setup.py")
        .succeeds()
        .says("a.c was not checked: the project's settings exclude it")
        .says("docs/b.pyx was not checked: its name")
        .says("docs was not checked: it has no source")
        .prints("GNUmakefile:1: warning")
        .prints("setup.py:1: warning")
        .says("headers up to 7.2");
}

#[test]
fn a_header_that_came_late_is_an_error_only_against_a_stated_oldest_release() {
    let repo = Sandbox::new();
    repo.write("a.hip", "#include <hip/hip_fp8.h>");
    assert_eq!(places(&repo, ""), ["a.hip:1 warning"]);
    assert_eq!(places(&repo, "--min-rocm 6.1"), ["a.hip:1 error"]);
    assert_eq!(places(&repo, "--min-rocm 6.2"), NONE);
}

#[test]
fn a_mended_platform_test_takes_amds_branch_whichever_macro_is_defined() {
    let repo = Sandbox::new();
    let tests = [
        "#ifdef @",
        "#ifndef @\n#else",
        "#if 1 && defined @",
        "#if !defined(@)\n#else",
        "#if 0\n#elif defined(@)",
    ];
    let text =
        tests.map(|test| test.replace('@', "__HIP_PLATFORM_HCC__") + "\namd\n#endif\n").concat();
    repo.write("a.c", text).xtask("check headers --fix").succeeds();
    for (name, taken) in [("HCC", "5"), ("AMD", "5"), ("NVIDIA", "0")] {
        assert_eq!(
            repo.sh(&format!("g++ -E -D__HIP_PLATFORM_{name}__= a.c | grep -c amd || true")),
            taken
        );
    }
}

#[test]
fn a_space_in_quotes_and_braces_in_an_ignore_file_hide_no_other_file() {
    let repo = Sandbox::new();
    for file in ["third party/a.c", "third/b.c", "c.c", "d.{c,h}/e.c"] {
        repo.write(file, "#include <rccl.h>\n");
    }
    repo.write(".rocm-headers", "exclude = \"third party\"").write(".gitignore", "*.{c,h}\n");
    assert_eq!(places(&repo, ""), ["c.c:1 error", "third/b.c:1 error"]);
}

#[test]
fn a_flat_name_is_no_finding_where_the_build_adds_its_directory_or_the_library_is_the_project() {
    let repo = Sandbox::new();
    repo.write("a.hip", "#include <hiprand_kernel.h>\n#include \"roctx.h\"\n");
    repo.write(
        "CMakeLists.txt",
        "# hip::hiprand\ninclude_directories(${ROCM}/include/roctracer2 ours/include/roctracer)\n\
        install(FILES a DESTINATION rocm/include/roctracer)",
    );
    assert_eq!(places(&repo, "").len(), 2);
    let lists = "link_libraries(hip::hiprand)\ninclude_directories(${ROCM}/include/roctracer)";
    assert_eq!(places(repo.write("CMakeLists.txt", lists), ""), NONE);

    repo.write("library/include/hipblas.h", "").write("clients/b.cpp", "#include \"hipblas.h\"");
    assert_eq!(places(&repo, ""), ["clients/b.cpp:1 warning"]);
    assert_eq!(places(repo.append("CMakeLists.txt", "\nproject( hipblas CXX )"), ""), NONE);
}

#[test]
fn a_field_in_a_branch_for_cuda_is_not_hips() {
    let repo = Sandbox::new();
    let code =
        "#if defined(MY_USING_CUDA)\nf(attr.memoryType);\n#else\nf(attr.memoryType);\n#endif";
    repo.write("a.cpp", format!("void g(hipPointerAttribute_t);\n{code}"));
    assert_eq!(places(&repo, ""), ["a.cpp:5 warning"]);
}
