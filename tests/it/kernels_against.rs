//! `kernels diff --against` builds another commit as the user's tree was built, and leaves their checkout alone.

use crate::steps::{RDC, build};
use crate::support::words::WordsProject;

#[test]
fn an_edit_that_takes_scratch_is_caught_against_the_commit_before_it() {
    let project = WordsProject::with_steps();
    let sandbox = &project.sandbox;
    let kernel = "#ifdef __HIP_DEVICE_COMPILE__\n__attribute__((global)) void look_up(int* at) { volatile int table[SIZE * 1] = {}; *at = table[*at]; }\n#endif\n";
    sandbox
        .write("repo/src/device/table.cc", kernel)
        .write("repo/size.cmake", "add_compile_definitions(SIZE=8)");
    project.commit();
    let diff = |more: &str| sandbox.bash(&format!("cd repo; $XTASK kernels diff --against {more}"));
    diff("HEAD").refuses("is no tree that this tool has built");

    // The other build compiles only with these options, and with its own commit's file for the last one.
    let options =
        format!("{RDC} --gpu-targets gfx908 -DCMAKE_PROJECT_INCLUDE=$PWD/repo/size.cmake");
    build(&project, &options);
    diff("HEAD").succeeds().says("100% hits").prints("0 worse");
    diff("nowhere").refuses("is no commit");

    sandbox.replace("repo/size.cmake", "=8", "=64");
    diff("HEAD").refuses("size.cmake has changed since it was built");
    build(&project, &format!("{options} --configure-only"));
    diff("HEAD").refuses("was of only a part");
    build(&project, &options);
    let files = || sandbox.sh("find repo -type f -printf '%p %s %T@\\n' | sort");
    let before = files();
    diff("HEAD").exits(1).prints("worse    gfx908  look_up(int*)");
    assert_eq!(files(), before);
    diff("HEAD --dry-run").succeeds();
}

#[test]
fn any_project_in_a_larger_repository_is_compared() {
    let sandbox = crate::kernels::sample();
    sandbox.write(
        "top/inner/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(inner CXX)\nadd_library(inner SHARED sample.cpp)\n\
         target_compile_options(inner PRIVATE -xhip -include hip/hip_runtime.h --offload-arch=${GPU_TARGETS})\n",
    );
    let build = "$XTASK build project --gpu-targets gfx90a --build-dir ../../elsewhere -DCMAKE_CXX_COMPILER=$ROCM_PATH/bin/amdclang++";
    sandbox.sh(&format!(
        "cp sample.hip top/inner/sample.cpp; cd top; git init -q; git add .; git commit -qm first
        cd inner; sed -i 's/PRESSURE 4/PRESSURE 100/' sample.cpp; {build}"
    ));
    sandbox.xtask("kernels diff --against HEAD elsewhere/release").exits(1).prints("tight(float*)");
}
