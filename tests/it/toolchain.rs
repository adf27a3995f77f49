//! The ROCm that the summary names is the one that is used, its compiler keeps working, and the cache is right.

use crate::rccl::checkout_that_runs;
use crate::rocfft;
use crate::support::Sandbox;

const LIBRARY: &str = "build/release/librccl.so";

/// Gives the prefix a HIP package that says where it is.
fn with_hip_package(sandbox: &Sandbox, prefix: &str) {
    let config = format!("message(STATUS \"HIP of {prefix}.\")");
    sandbox
        .write(&format!("../{prefix}/lib/cmake/hip/hip-config.cmake"), config)
        .write(&format!("../{prefix}/bin/tool"), "");
}

#[test]
fn the_distributions_compiler_works_whoever_sets_rocm_path() {
    let rccl = Sandbox::rccl();
    rccl.xtask("build rccl").succeeds().never_says(" ROCM_PATH=/usr");
    rccl.bash("ROCM_PATH=/usr $XTASK build rccl --no-compiler-cache").succeeds();
    rccl.bash("ROCM_PATH=/usr $XTASK doctor").succeeds().prints("compiles and links");
    // As the newest RCCL does.
    rccl.replace("CMakeLists.txt", "project(", "set(ENV{ROCM_PATH} ${ROCM_PATH})\nproject(");
    rccl.xtask("build rccl").succeeds();
    assert_eq!(rccl.device_code(LIBRARY), ["gfx90a"]);

    let rocfft = Sandbox::new().with_fixture("rocfft", "repo");
    rocfft.sh("git init -q repo");
    rocfft::commit(&rocfft, "one");
    rocfft.xtask("perf-build rocfft one --repo repo --gpu-targets gfx90a").succeeds();
    assert_eq!(rocfft.device_code("build-one/lib/librocfft.so"), ["gfx90a"]);
}

#[test]
fn the_distributions_compiler_works_with_the_variables_of_fbgemms_source_build() {
    let fbgemm = Sandbox::rccl().with_fixture("fbgemm", "repo");
    fbgemm.sh(r#"python3 -m venv --without-pip venv; cd venv/lib/*/site-packages; mkdir pip torch
        printf '__version__ = "2.13.0"\nhip = "6.4"\n' > torch/version.py"#);
    let plan = fbgemm
        .xtask("install fbgemm wheel --env venv --source repo --allow-mismatch --dry-run")
        .succeeds();
    let line = plan.stdout.lines().find(|line| line.contains("-m build")).unwrap();
    let is_for_hip = |word: &&str| word.starts_with("ROCM_PATH=") || word.starts_with("HIP_");
    let variables = line.split(' ').filter(is_for_hip).collect::<Vec<_>>().join(" ");
    assert!(variables.contains("ROCM_PATH=/usr"), "{line}");
    fbgemm.sh(&format!("{variables} hipcc --offload-arch=gfx90a -c src/all_reduce.cpp"));
}

#[test]
fn hip_comes_from_the_named_rocm_whatever_the_search_paths_say() {
    let rocfft = rocfft::history();
    rocfft::commit(
        rocfft.append("repo/CMakeLists.txt", "find_package(HIP CONFIG REQUIRED)\n"),
        "two",
    );
    with_hip_package(&rocfft, "rocm");
    with_hip_package(&rocfft, "other");
    let other = "other=$(realpath ../other); PATH=$other/bin:$PATH CMAKE_PREFIX_PATH=$other";
    let run = rocfft.bash(&format!("{other} $XTASK perf-build rocfft two --repo repo"));
    run.succeeds().says("HIP of rocm.").never_says("HIP of other.");
}

#[test]
fn a_hip_package_from_elsewhere_fails_the_build_unless_the_user_named_it() {
    let rccl = checkout_that_runs("true").with_amd_layout();
    with_hip_package(&rccl, "other");
    rccl.append(
        "CMakeLists.txt",
        "list(APPEND CMAKE_PREFIX_PATH ${CMAKE_SOURCE_DIR}/../other)\nfind_package(hip \
        CONFIG REQUIRED)\n",
    );
    let run =
        rccl.xtask("build rccl").exits(1).says("CMake took HIP from").never_says("==> compile");
    let cure = run.stderr.split_once("add --cmake-options").unwrap().1.lines().next().unwrap();
    rccl.xtask(&format!("build rccl --cmake-options {cure}"))
        .succeeds()
        .says("warning: CMake took HIP from");
    for variable in ["hip_DIR", "CMAKE_PREFIX_PATH"] {
        let run = rccl.bash(&format!("{variable}=$(realpath ../other) $XTASK build rccl"));
        run.succeeds().says("warning: CMake took HIP from");
    }
}

#[test]
fn a_compiler_from_elsewhere_fails_the_build_unless_the_user_named_it() {
    let rccl = checkout_that_runs("true").with_amd_layout();
    rccl.replace("CMakeLists.txt", "NONE", "CXX").write(
        "toolchain-linux.cmake",
        "set(CMAKE_CXX_COMPILER $ENV{ROCM_PATH}/bin/amdclang++ CACHE PATH \"\")",
    );
    rccl.bash("$XTASK build rccl --cmake-options -DCMAKE_CXX_COMPILER=$(command -v g++)")
        .succeeds()
        .says("warning: the compiler");
    rccl.xtask("build rccl --no_clean")
        .exits(1)
        .says("CMake chose the compiler")
        .says("build clean");
    rccl.xtask("build rccl").succeeds().never_says("not part of");
}

#[test]
fn amds_newer_layout_works_however_its_root_is_named() {
    let rccl = checkout_that_runs("true").with_amd_layout();
    rccl.append(
        "CMakeLists.txt",
        "file(STRINGS ${ROCM_PATH}/.info/version release)\nmessage(STATUS \"release \
        ${release}\")\n",
    );
    rccl.sh("cd ..; mkdir -p top/core-9.9/.info; echo 9.9.0 > top/core-9.9/.info/version; mv rocm top/core-5.2; \
        ln -s core-5.2/bin top/bin");
    for link in ["true", "ln -s core-5.2 ../top/core"] {
        rccl.sh(link);
        for naming in
            ["ROCM_PATH=../top", "ROCM_PATH= ROCM_HOME=../top", "ROCM_PATH=../top/core-5.2"]
        {
            rccl.bash(&format!("{naming} $XTASK build rccl")).succeeds().says("-- release 5.2.3");
        }
    }
    let defined = "ROCM_PATH= $XTASK build rccl --cmake-options -DROCM_PATH=$(realpath ../top)";
    rccl.bash(defined).succeeds().says("-- release 5.2.3");
}

#[test]
fn doctor_says_ready_only_when_a_kernel_compiles_and_links() {
    let machine = Sandbox::new().with_amd_layout();
    machine
        .xtask("doctor")
        .succeeds()
        .prints("a kernel for gfx90a compiles and links")
        .never_says("needs HIP");
    let run = machine.bash("CXXFLAGS=--rocm-device-lib-path=/none $XTASK doctor").succeeds();
    run.prints("cannot find ROCm device library")
        .prints("rocm-device-libs")
        .prints("needs HIP build");
}

#[test]
fn doctor_tries_the_compiler_that_cxx_names_for_rccl_alone() {
    let rccl = Sandbox::rccl().with_amd_layout();
    let needs = |cxx: &str| {
        let run = rccl.bash(&format!("CXX='{cxx}' $XTASK doctor --json")).succeeds();
        let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        let commands = report["commands"].as_array().unwrap();
        ["build rccl", "build rocfft"].map(|name| {
            commands.iter().find(|one| one["command"] == name).unwrap()["needs"].to_string()
        })
    };
    assert_eq!(needs("ccache ../rocm/bin/hipcc -O1"), ["[]", "[]"]);
    assert_eq!(needs("g++"), [r#"["RCCL build"]"#, "[]"]);
}

#[test]
fn a_compiler_cache_that_the_user_names_gives_way_to_the_store() {
    let rccl = Sandbox::rccl().with_amd_layout().with("CCACHE_DEPEND", "1");
    rccl.replace(
        "toolchain-linux.cmake",
        "if(NOT DEFINED ENV{CXX})",
        "if(DEFINED ENV{CXX})\nset(CMAKE_CXX_COMPILER $ENV{CXX})\nelse()",
    )
    .append("src/all_reduce.cpp", "#ifdef __HIP_DEVICE_COMPILE__\n#include \"device.h\"\n#endif\n")
    .script("../bin/sccache", "exit 1");
    for (word, line) in [
        ("word-1", "CXX=\"ccache $ROCM_PATH/bin/amdclang++\" $XTASK build rccl"),
        ("word-2", "PATH=$PATH:$ROCM_PATH/bin CXX='ccache amdclang++' $XTASK build rccl"),
        ("word-3", "CMAKE_CXX_COMPILER_LAUNCHER=sccache $XTASK build rccl"),
        ("word-4", "$XTASK build rccl --cmake-options -DCMAKE_CXX_COMPILER_LAUNCHER=ccache"),
    ] {
        rccl.write("src/device.h", format!("__device__ char word[] = \"{word}\";"));
        rccl.bash(line).succeeds().says("0% hits (0 of 1)").never_says("not part of");
        assert!(rccl.read(LIBRARY).contains(word), "{line}");
    }
    rccl.bash("CMAKE_CXX_COMPILER_LAUNCHER=sccache $XTASK build rccl --no-compiler-cache")
        .succeeds();
}

/// The machine's own HIP stays in /usr/include, and the ROCm gets a copy that says whose it is.
fn with_headers_of_its_own() -> Sandbox {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.sh("cd ../rocm/include; mv hip link; cp -rL link hip; rm link
        echo '#define WHOSE \"the-chosen-hip\"' >> hip/hip_runtime.h");
    rccl.append("src/all_reduce.cpp", "const char* whose = WHOSE;\n");
    rccl
}

#[test]
fn hips_headers_are_the_chosen_rocms_with_either_compiler() {
    let rccl = with_headers_of_its_own();
    for compiler in ["amdclang++", "hipcc"] {
        rccl.bash(&format!("CXX=$ROCM_PATH/bin/{compiler} $XTASK build rccl")).succeeds();
        assert!(rccl.read(LIBRARY).contains("the-chosen-hip"), "{compiler}");
    }
    rccl.bash("CPATH=/usr/include $XTASK build rccl").succeeds();
    assert!(rccl.read(LIBRARY).contains("the-chosen-hip"));
    rccl.sh("mkdir other; ln -s /usr/include/hip other");
    rccl.bash("CPATH=$PWD/other $XTASK build rccl").refuses("take it out of CPATH");
}

#[test]
fn doctor_checks_whose_hip_headers_are_compiled() {
    let rccl = with_headers_of_its_own();
    rccl.xtask("doctor").succeeds().prints("compiles and links").never_says("HIP's headers");
    rccl.sh("mkdir other; ln -s /usr/include/hip other");
    let run = rccl.bash("CXXFLAGS=-I$PWD/other $XTASK doctor").succeeds();
    run.prints("the compiler takes HIP's headers from").prints("needs HIP build");
}

#[test]
#[ignore = "needs a compiler that compresses device code; scripts/test-current.sh runs it"]
fn a_header_edit_is_seen_behind_compressed_device_code_also_under_plain_make() {
    let rccl = Sandbox::rccl();
    rccl.append("CMakeLists.txt", "target_compile_options(rccl PRIVATE --offload-compress)\n")
        .append("src/all_reduce.cpp", "#include \"word.h\"\nconst char* word = WORD;\n");
    let plain_make = "rm build/release/CMakeFiles/rccl.dir/src/*.o; make -C build/release";
    for (word, build) in
        [("word-1", "$XTASK build rccl"), ("word-2", "$XTASK build rccl"), ("word-3", plain_make)]
    {
        rccl.write("src/word.h", format!("#define WORD \"{word}\"")).bash(build).succeeds();
        assert!(rccl.read(LIBRARY).contains(word), "{word}");
    }
    rccl.write("src/word.h", "#define WORD \"word-1\"")
        .xtask("build rccl")
        .succeeds()
        .says("100% hits");
    assert!(rccl.read(LIBRARY).contains("word-1"));
}
