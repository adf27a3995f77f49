//! A mistake that can be known beforehand costs no earlier build.

use crate::deletion::refuses_untouched;
use crate::hip_tpl::{ARGUMENTS, machine};
use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

fn built_rccl() -> Sandbox {
    let rccl = checkout_that_runs("true");
    rccl.xtask("build rccl").succeeds();
    rccl
}

#[test]
fn a_missing_compiler_launcher_or_cmake_file_is_refused() {
    let rccl = built_rccl();
    rccl.write("beside.cmake", "");
    for (variable, option, cause) in [
        ("CC=no-such-cc", "", "the C compiler no-such-cc"),
        ("CC='ccache no-such-cc -O2'", "", "the C compiler no-such-cc"),
        ("", "-DCMAKE_C_COMPILER=/no/cc", "the C compiler /no/cc was not found\n"),
        ("CMAKE_CXX_COMPILER_LAUNCHER=no-such-cache", "", "the launcher no-such-cache"),
        ("CMAKE_TOOLCHAIN_FILE=/no/file.cmake", "", "CMAKE_TOOLCHAIN_FILE names /no/file.cmake"),
        ("", "--toolchain typo.cmake", "names typo.cmake"),
        ("", "-DCMAKE_TOOLCHAIN_FILE:FILEPATH=typo.cmake", "names typo.cmake"),
        ("", "-C beside.cmake", "work/build/release"),
    ] {
        let line = format!("{variable} $XTASK build rccl --cmake-options='{option}'");
        refuses_untouched(&rccl, &line, cause);
    }
    let options = "--toolchain beside.cmake -C ../../beside.cmake";
    rccl.sh(&format!("CC='ccache cc -O2' $XTASK build rccl --cmake-options='{options}'"));
}

#[test]
fn an_input_inside_the_build_directory_is_refused_and_an_output_is_not() {
    let rccl = built_rccl();
    rccl.append("CMakeLists.txt", "set(extras $ENV{EXTRAS})\n");
    rccl.write("build/release/mine/a.cmake", "").script("build/release/mine/cc", "exec cc \"$@\"");
    rccl.sh(
        "ln -s build/release/mine into; mkdir elsewhere; ln -s $PWD/elsewhere build/release/out",
    );
    let mine = "$PWD/build/release/mine";
    for (variable, option, cause) in [
        ("", format!("-C {mine}/a.cmake"), "mine/a.cmake"),
        ("", "--toolchain mine/a.cmake".to_owned(), "mine/a.cmake"),
        ("", format!("-DCMAKE_CXX_FLAGS='-O2 -I{mine}'"), "which CMAKE_CXX_FLAGS names"),
        ("", "-DDATA=$PWD/into".to_owned(), "which DATA names"),
        ("", "-DDATA=$PWD/build/release/out".to_owned(), "which DATA names"),
        ("CC=$PWD/into/cc", String::new(), "which CC names"),
        ("EXTRAS=$PWD/into", String::new(), "which EXTRAS names"),
    ] {
        let line = format!("{variable} $XTASK build rccl --cmake-options=\"{option}\"");
        refuses_untouched(&rccl, &line, cause);
    }
    // CMake may keep the tree here, so the refusal can come later.
    rccl.bash(&format!("$XTASK build rccl --incremental --cmake-options \"-C {mine}/a.cmake\""));
    assert!(rccl.has("build/release/mine/a.cmake"));
    rccl.sh(&format!(
        "LD_LIBRARY_PATH={mine} UNREAD={mine} CMAKE_PREFIX_PATH=$PWD/build/release LDFLAGS=-Wl,-rpath,{mine} \
         $XTASK build rccl"
    ));
    assert!(!rccl.has("build/release/mine") && rccl.has("elsewhere"));
}

#[test]
fn a_store_that_cannot_be_written_is_left_out() {
    // Not even root can write below a file.
    let line = "XDG_CACHE_HOME=$PWD/work.sh/cache CCACHE_DIR=$PWD/work.sh/store $XTASK build rccl";
    built_rccl()
        .bash(line)
        .succeeds()
        .says("nothing is reused")
        .says("set XDG_CACHE_HOME")
        .never_says("_LAUNCHER=");
}

#[test]
fn hip_tpl_looks_before_it_clobbers_llvm() {
    let machine = machine();
    machine.script("work/llvm.build/bin/clang", "exec cc \"$@\"").write("file", "");
    machine.append(
        "llvm.src/offload/cmake/caches/AMDGPUBot.cmake",
        "set(CMAKE_C_COMPILER_LAUNCHER \"ccache\" CACHE STRING \"\")\n",
    );
    let line = format!("$XTASK {ARGUMENTS} --workdir work");
    for (variable, cause) in [
        ("CC=no-such-cc", "the C compiler no-such-cc"),
        ("CXX=no-such-c++", "the C++ compiler no-such-c++"),
        ("CMAKE_TOOLCHAIN_FILE=typo.cmake", "names typo.cmake"),
        ("CC=$PWD/work/llvm.build/bin/clang", "llvm.build/bin/clang"),
        ("CCACHE_DIR=$PWD/file/store", "the cache file names ccache"),
        ("XDG_CACHE_HOME=$PWD/file/cache", "set XDG_CACHE_HOME"),
    ] {
        refuses_untouched(&machine, &format!("{variable} {line}"), cause);
    }
    refuses_untouched(&machine.without(&["cc", "gcc", "clang"]), &line, "cc");
}
