//! Precompiled headers, early stops and reuse by GPU give the bytes and the warnings of the plain command.

use crate::steps::{DRIVER, LIBRARY, RDC, build, fact};
use crate::support::Run;
use crate::support::words::{Edit, WordsProject};

/// With one job, each compile finds what the one before it left.
const IN_TURN: &str = "--ninja -j1 --precompile-headers";

fn project() -> WordsProject {
    WordsProject::with_steps().with_shared_headers()
}

fn uses(run: &Run, shortcut: &str) -> usize {
    fact(run, shortcut).map_or(0, |said| said.split(' ').next().unwrap().parse().unwrap())
}

/// Builds, and then again with `-v`, for which each compile runs as the plain command and nothing is reused.
#[track_caller]
fn build_like_plain(project: &WordsProject, flags: &str) -> Run {
    let made = || {
        project.sandbox.sh(
            "cd repo/build/release; find src -name '*.o' -not -name carrier.o | sort | xargs sha1sum
            grep -E 'warning|note:|included from' *.log | grep -v -e -cc1 || true",
        )
    };
    let run = build(project, &format!("{IN_TURN} {flags}"));
    let ours = made();
    let verbose = "CCACHE_READONLY=1 CXXFLAGS=-v $XTASK build rccl --source repo --reporter json -DKERNEL_FLAGS=-v";
    let plain = project.run(&format!("{verbose} {IN_TURN} {flags}"));
    assert_eq!(["precompiled", "stopped early", "by GPU"].map(|it| uses(&plain, it)), [0; 3]);
    assert_eq!(ours, made(), "{}", run.output());
    run
}

#[test]
fn kernels_share_their_headers_and_stop_early_after_an_edit_that_changes_none() {
    let project = project();
    let run = build_like_plain(&project, DRIVER);
    assert!(uses(&run, "precompiled") >= 2, "{}", run.output());

    project.edit(Edit::Declare("src/comm.h"));
    let can_stop = project.sandbox.clang_release() >= 18;
    // In each build, the kernel that checks the precompiled header is compiled in full.
    let stops = uses(&build_like_plain(&project, DRIVER), "stopped early");
    assert!(if can_stop { stops >= 5 } else { stops == 0 }, "{stops}");

    // The code is the same, but its lines have moved.
    project.sandbox.replace("repo/src/device/ring.h", "template", "\ntemplate");
    assert_eq!(uses(&build_like_plain(&project, DRIVER), "stopped early"), 0);
}

#[test]
fn both_sides_of_a_unit_share_clangs_forced_includes() {
    let project = WordsProject::with_steps();
    project.sandbox.replace("repo/src/CMakeLists.txt", "-nogpuinc ", "");
    for number in 0..3 {
        project.sandbox.write(&format!("repo/src/unit{number}.cc"), format!("int unit{number};"));
    }
    let run = build_like_plain(&project, RDC);
    let sides = if project.sandbox.clang_release() >= 21 { 2 } else { 1 };
    assert!(uses(&run, "precompiled") >= 2 * sides, "{}", run.output());
}

#[test]
fn a_warning_in_a_shared_header_is_given_for_each_source() {
    let project = project();
    let sandbox = &project.sandbox;
    // The first is given where the header is read, and the second where a source uses it.
    sandbox.replace(
        "repo/src/device/ring.h",
        "  asm volatile(\"s_nop 0\");",
        "  *sum = N / (N - 6);",
    );
    for edit in ["", "#warning read\n"] {
        sandbox.append("repo/src/comm.h", edit);
        build_like_plain(&project, RDC).prints("division by zero");
    }
}

#[test]
fn a_gpu_is_not_compiled_again_when_another_comes_or_goes() {
    gpus_come_and_go(WordsProject::with_steps);
}

#[test]
#[ignore = "needs clang's new offload driver; scripts/test-current.sh runs it"]
fn under_the_new_driver_a_gpu_is_not_compiled_again() {
    gpus_come_and_go(|| WordsProject::with_steps().with_new_offload_driver());
}

fn gpus_come_and_go(project: fn() -> WordsProject) {
    for links_gpu_code in [true, false] {
        let project = project();
        if !links_gpu_code {
            project.sandbox.sh("sed -i 's/-fgpu-rdc//' repo/src/CMakeLists.txt");
        }
        build(&project, &format!("{IN_TURN} {RDC} --gpu-targets gfx90a,gfx908"));
        for gpus in ["gfx90a", "gfx1030,gfx908"] {
            let run = build_like_plain(&project, &format!("{RDC} --gpu-targets {gpus}"));
            assert_eq!(uses(&run, "by GPU"), 4, "{}", run.output());
            let listed = format!(
                "$XTASK kernels list {LIBRARY} | grep -o '^gfx[0-9a-z]*' | sort -u | paste -sd,"
            );
            assert_eq!(project.sandbox.sh(&listed), gpus);
        }
    }
}

#[test]
fn a_compiler_that_does_more_than_its_jobs_always_runs_itself() {
    let project = project();
    let clang = project.sandbox.sh("readlink ../rocm/bin/amdclang++; rm ../rocm/bin/amdclang++");
    let stamping = format!(
        "{clang} \"$@\" || exit\ncase \"$*\" in *'-###'*) exit;; *' -c '*) ;; *) exit;; esac\n\
         while [ \"$1\" != -o ]; do shift; done; printf stamped >>\"$2\""
    );
    project.sandbox.script("../rocm/bin/amdclang++", &stamping);
    let run = build(&project, &format!("{IN_TURN} {RDC}"));
    assert_eq!(uses(&run, "precompiled"), 0);
    project.sandbox.sh("grep -q stamped $(find repo/build -name ring6.cc.o)");
}

#[test]
fn an_error_that_a_precompiled_header_forgets_fails_the_next_usual_build() {
    let project = project();
    let sandbox = &project.sandbox;
    sandbox
        .append("repo/src/comm.h", "int on_host();\ninline __attribute__((host, device)) int both() { return on_host(); }\n")
        .append("repo/src/device/ring6.cc", "DEVICE int use() { return false ? both() : 0; }\n");
    let line = "$XTASK build rccl --source repo --incremental";
    // Whether this one passes is up to the compiler.
    sandbox.bash(&format!("{line} {IN_TURN}"));
    sandbox.bash(&format!("{line} --ninja -j1")).exits(1).says("reference to __host__ function");
}

#[test]
fn a_header_that_names_the_source_names_each_one() {
    let project = project();
    let sandbox = &project.sandbox;
    sandbox
        .append(
            "repo/src/comm.h",
            "inline __attribute__((device)) const char* who() { return __BASE_FILE__; }\n",
        )
        .append("repo/src/device/ring6.cc", "DEVICE const char* use() { return who(); }\n");
    build_like_plain(&project, DRIVER);
}

#[test]
fn an_error_of_the_compilers_driver_fails_the_build() {
    let project = WordsProject::with_steps();
    project.sandbox.replace(
        "repo/src/CMakeLists.txt",
        "PRIVATE -xhip",
        "PRIVATE -Werror -Wl,unused -xhip",
    );
    project
        .sandbox
        .bash("$XTASK build rccl --source repo --ninja")
        .exits(1)
        .says("'linker' input unused");
}
